//! Prints the first batches of a recipe's stage as text, to inspect the training examples.
//!
//! `cargo run --release -p sidetalk-train --example show_examples -- RECIPE.toml`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap::Parser;
use sidetalk::TokenId;
use sidetalk_train::data::{ExampleBuilder, Mixture, Stream};
use sidetalk_train::{Recipe, create_rng};

#[derive(Parser)]
struct Arguments {
    /// A recipe with a base model
    recipe: PathBuf,
    /// The directory against which the recipe's relative paths are resolved
    #[arg(long)]
    root: Option<PathBuf>,
    /// The stage number, starting at 1
    #[arg(long, default_value = "1")]
    stage: usize,
}

fn main() -> ExitCode {
    sidetalk_terminal::run_command(|Arguments { recipe, root, stage }| {
        let recipe = Recipe::read(&recipe, root.as_deref())?;
        let message = format!("--stage is {stage}, but must be from 1 to {}", recipe.stages.len());
        let stage = recipe.stages.get(stage.wrapping_sub(1)).context(message)?;
        let base = recipe.open_base()?.context("`model.base` is unset")?;
        anyhow::ensure!(recipe.teacher.is_none(), "a recipe with `teacher` is not supported");
        let (corpora, builder) =
            (recipe.read_corpora()?, ExampleBuilder::new(&base, recipe.resolve_context(&base)?)?);
        let streams = Stream::create_all(&stage.train, &corpora, &builder, recipe.seed)?;
        let decode_tokens = |tokens: &[TokenId]| {
            let turns = tokens.split(|&token| Some(token) == builder.layout.separator());
            turns.map(|turn| base.tokenizer().decode(turn)).collect::<Vec<_>>().join(" | ")
        };
        let batches = Mixture::new(stage, streams).sample_batches(&mut create_rng(&[recipe.seed]));
        for example in batches.concat() {
            println!("{}\t{}", decode_tokens(&example.source), decode_tokens(&example.target));
        }
        Ok(())
    })
}
