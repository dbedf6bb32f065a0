//! Prints how much probability each word of a sentence gains from its context.
//!
//! Each input line is a JSON list of sentences, of which the last is scored. Each output line lists
//! `[start_byte, end_byte, gain]` for each of its words.

use std::iter::zip;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap::Parser;
use sidetalk_train::masking::{LanguageModel, ScoringInput, find_maskable_words};

#[derive(Parser)]
struct Arguments {
    /// The directory of a GPT-2 or XLM-RoBERTa model
    model: PathBuf,
}

fn main() -> ExitCode {
    sidetalk_terminal::run_command(|Arguments { model }| {
        let model = LanguageModel::open(&model, &candle_core::Device::Cpu)?;
        let lines = std::io::stdin().lines().map(|line| Ok(serde_json::from_str(&line?)?));
        let lines = lines.collect::<anyhow::Result<Vec<Vec<String>>>>()?;
        let mut inputs = Vec::new();
        for line in &lines {
            let (sentence, context) = line.split_last().context("an input list is empty")?;
            let context = context.iter().map(String::as_str).collect();
            inputs.push(ScoringInput { context, sentence, words: find_maskable_words(sentence) });
        }
        for (input, gains) in zip(&inputs, model.compute_gains(&inputs)?) {
            let words = zip(&input.words, gains).map(|(word, gain)| (word.start, word.end, gain));
            println!("{}", serde_json::to_string(&Vec::from_iter(words))?);
        }
        Ok(())
    })
}
