use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sidetalk::internal::context::TokenizedPair;
use sidetalk::{Language, Model, Worker};
use sidetalk_eval::raw::RawTranslator;

use crate::json_lines::answer_requests;
use crate::model::{ModelArguments, resolve_language};

/// Score given translations, with JSON Lines as input and output
///
/// A line {"from":"en","to":"de","source":"It broke.","targets":["Es brach.","Sie brach."]} returns
/// {"scores":[...]}: each target's summed log-probability, including its end token. Previous turns
/// go in "context":[{"source":...,"target":...}], oldest first.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sidetalk score requests.jsonl")]
pub struct Arguments {
    /// The requests [default: standard input]
    file: Option<PathBuf>,
    #[command(flatten)]
    model: ModelArguments,
}

#[derive(Deserialize)]
#[serde(expecting = "a JSON object")]
struct Request {
    from: Language,
    to: Language,
    speaker: Option<String>,
    context: Option<Vec<Turn>>,
    source: String,
    targets: Vec<String>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with a source and a target")]
struct Turn {
    speaker: Option<String>,
    source: String,
    target: String,
}

#[derive(Serialize)]
struct Response {
    scores: Vec<f32>,
}

pub fn run_command(arguments: Arguments) -> Result<()> {
    let model = arguments.model.load_model()?;
    let mut worker = arguments.model.create_worker(&model)?;
    answer_requests(arguments.file.as_deref(), |request| {
        Ok(Response { scores: score_request(&model, &mut worker, request)? })
    })
}

fn score_request(model: &Model, worker: &mut Worker, request: Request) -> Result<Vec<f32>> {
    let Request { from, to, speaker, context, source, targets } = request;
    let encode = |text: &String| model.tokenizer().encode(text);
    let tokenize_turn = |turn: &Turn| TokenizedPair {
        source: encode(&turn.source),
        target: encode(&turn.target),
        // A turn by another speaker was originally written in the target language.
        written_in_target: speaker.is_some() && turn.speaker.is_some() && turn.speaker != speaker,
    };
    let context: Vec<_> = context.iter().flatten().map(tokenize_turn).collect();
    let languages = [resolve_language(model, from)?, resolve_language(model, to)?];
    Ok(RawTranslator::new(model, worker, None)
        .score_targets(languages, &context, &source, &targets)?)
}
