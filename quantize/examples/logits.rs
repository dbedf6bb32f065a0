//! Writes a model's logits for forced targets, for tests/compare_transformers.py.
//!
//! Each line of standard input is `[source ids, target ids]`. Standard output gets one row of
//! little-endian f32 for each target token.

use std::io::{self, Write};

use anyhow::Context;
use sidetalk::{Model, TokenId};
use sidetalk_quantize::ModelRunner;

fn main() -> anyhow::Result<()> {
    let model = Model::open(std::env::args_os().nth(1).context("usage: logits MODEL")?)?;
    let mut runner = ModelRunner::new(model)?;
    for line in io::stdin().lines() {
        let [source, target]: [Vec<TokenId>; 2] = serde_json::from_str(&line?)?;
        runner.force_decode(&source, &target)?;
        for state in 0..target.len() {
            io::stdout().write_all(bytemuck::cast_slice(&runner.worker.compute_logits(state)?))?;
        }
    }
    Ok(io::stdout().flush()?)
}
