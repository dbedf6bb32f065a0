//! Tests of valid, older, unrecognized and corrupt model files.

mod corruption;
mod integrity;
mod loading;
mod tokenizer;

use std::alloc::System;

use cap::Cap;
use serde::Deserialize;
use sidetalk::{Model, TokenId};

/// Aborts the tests if a corrupt length field causes a large allocation.
#[global_allocator]
static ALLOCATOR: Cap<System> = Cap::new(System, 256 << 20);

const FORMAT_1: &[u8] = include_bytes!("../data/format-1.gguf");
const FORMAT_2: &[u8] = include_bytes!("../data/format-2.gguf");
const FORMAT_3: &[u8] = include_bytes!("../data/format-3.gguf");

/// The outputs of transformers for the checkpoint that all fixtures were converted from.
#[derive(Deserialize)]
struct Expected {
    texts: Vec<(String, Vec<TokenId>)>,
    source: Vec<TokenId>,
    target: Vec<TokenId>,
    logits: Vec<f32>,
}

fn load_expected() -> Expected {
    serde_json::from_str(include_str!("../data/expected.json")).unwrap()
}

fn load_fixture_model() -> Model {
    Model::from_static(FORMAT_1).unwrap()
}
