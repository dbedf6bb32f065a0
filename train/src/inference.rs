//! Runs a checkpoint through the runtime's chat layer.

use std::collections::BTreeSet;
use std::path::Path;
use std::{fs, iter};

use sidetalk::internal::format::Precision;
use sidetalk::{
    Conversation, Message, Model, Translation, TranslationOptions, Translator, Worker,
    WorkerOptions,
};
use sidetalk_checkpoint::Checkpoint;
use sidetalk_eval::corpus::{Dialogue, Turn};
use sidetalk_quantize::{ConvertOptions, convert};

use crate::error::{Result, WithPath};

/// A turn needs the translations of the turns before it, so long dialogues are split into sections
/// that are translated in parallel.
const MAX_SECTION_TURNS: usize = 32;
/// The number of sections per batch.
pub const BATCH_SIZE: usize = 64;

/// Converts without calibration, so that converted models differ only in their weights.
pub fn convert_to_q8(checkpoint: &Checkpoint, path: &Path) -> Result<()> {
    let defaults = ConvertOptions {
        full_output_layer: true,
        no_calibration: true,
        ..ConvertOptions::default()
    };
    let options = ConvertOptions { precision: Some(Precision::Q8), ..defaults };
    Ok(convert(checkpoint, path, &options, &mut |_| {}).map(drop)?)
}

/// Creates a translator with the trainer's thread count. A checkpoint that is not a model file is
/// converted in `scratch_directory`.
pub fn create_translator(checkpoint: &Checkpoint, scratch_directory: &Path) -> Result<Translator> {
    let model = match checkpoint.model() {
        Some(model) => model.clone(),
        None => {
            let path = scratch_directory.join("converted.gguf");
            convert_to_q8(checkpoint, &path)?;
            let model = Model::from_bytes(fs::read(&path).with_path(&path)?)?;
            fs::remove_file(&path).with_path(&path)?;
            model
        }
    };
    let threads = Some(rayon::current_num_threads());
    let worker = Worker::new(&model, &WorkerOptions { threads, ..WorkerOptions::default() })?;
    Ok(Translator::with_decoder(&model, worker))
}

pub fn split_into_sections(dialogues: &[Dialogue]) -> Vec<&[Turn]> {
    dialogues.iter().flat_map(|dialogue| dialogue.turns.chunks(MAX_SECTION_TURNS)).collect()
}

/// Translates each of `sections` as a conversation. Turns with the same index form a batch.
pub fn translate_sections(
    translator: &mut Translator,
    options: &TranslationOptions,
    sections: &[&[Turn]],
) -> Result<Vec<Vec<Translation>>> {
    let mut conversations = vec![Conversation::new(); sections.len()];
    let mut results = vec![Vec::new(); sections.len()];
    for index in 0..sections.iter().map(|turns| turns.len()).max().unwrap_or(0) {
        let turns = Vec::from_iter(sections.iter().map(|turns| turns.get(index)));
        for to in BTreeSet::from_iter(turns.iter().flatten().map(|turn| turn.to)) {
            let create_message = |turn: &Turn| Message {
                from: Some(turn.from),
                ..Message::new(index.to_string(), &*turn.speaker, &turn.source)
            };
            let messages = turns.iter().map(|turn| turn.filter(|turn| turn.to == to));
            let messages = Vec::from_iter(messages.map(|turn| turn.map(create_message)));
            let (mut batch, outputs): (Vec<_>, Vec<_>) = iter::zip(&mut conversations, &messages)
                .zip(&mut results)
                .filter_map(|((conversation, message), output)| {
                    Some(((conversation, message.as_ref()?), output))
                })
                .unzip();
            let translations = translator.translate_each(&mut batch, to, options)?;
            iter::zip(outputs, translations).for_each(|(output, result)| output.push(result));
        }
    }
    Ok(results)
}
