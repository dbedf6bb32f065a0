//! Trains tiny models from scratch, on corpora that the tests write.

mod bases;
mod comparison;
mod data;
mod distillation;
mod gradients;
mod layouts;
mod masking;
mod methods;
mod recipes;
mod review;
mod runs;
mod splitting;

use std::fs;
use std::path::PathBuf;

use serde_json::json;
use sidetalk::internal::format::Precision;
use sidetalk_checkpoint::Checkpoint;
use sidetalk_quantize::{ConvertOptions, convert};
use sidetalk_train::{Recipe, TrainError, train};
use tempfile::TempDir;

const NEW_MODEL: &str = "[model.new]
    vocabulary = 200
    width = 32
    encoder = { layers = 1, heads = 2, feed_forward = 64 }
    decoder = { layers = 2, heads = 4, feed_forward = 32 }";

/// The English noun, the German noun phrase, and its German pronoun.
const NOUNS: [[&str; 3]; 3] =
    [["table", "der Tisch", "Er"], ["lamp", "die Lampe", "Sie"], ["book", "das Buch", "Es"]];

/// A temporary directory with the corpus "chats", in which translating "it" requires context.
struct Project(TempDir);

impl Project {
    fn new() -> Self {
        let project = Self(TempDir::new().unwrap());
        let lines = NOUNS.map(|[english, german, pronoun]| {
            let question = json!({
                "conversation": english, "speaker": "ana", "from": "de", "to": "en",
                "text": format!("Wo ist {german}?"), "translation": format!("Where is the {english}?"),
            });
            let reply = json!({
                "conversation": english, "speaker": "ben", "from": "en", "to": "de",
                "text": "It is here.", "translation": format!("{pronoun} ist hier."),
            });
            format!("{question}\n{reply}\n")
        });
        project.write_file("chats.jsonl", &lines.concat());
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write_file(&self, name: &str, text: &str) -> PathBuf {
        fs::write(self.path(name), text).unwrap();
        self.path(name)
    }

    /// Returns a one-stage recipe with the extra TOML `tables` and the extra `stage` keys.
    fn format_recipe(output: &str, tables: &str, stage: &str) -> String {
        format!(
            "output = {output:?}
            {tables}
            [corpora.chats]
            format = 'jsonl'
            path = 'chats.jsonl'
            [[stages]]
            train = [{{ corpus = 'chats' }}]
            batch_tokens = 60
            rate = 0.01
            {stage}"
        )
    }

    fn read_recipe(&self, output: &str, tables: &str, stage: &str) -> Recipe {
        let path = self.write_file("recipe.toml", &Self::format_recipe(output, tables, stage));
        Recipe::read(&path, None).unwrap()
    }

    fn train(&self, output: &str, tables: &str, stage: &str) -> Result<Checkpoint, TrainError> {
        train(&self.read_recipe(output, tables, stage), &mut |_| {})?;
        Ok(Checkpoint::open(self.path(output))?)
    }

    fn convert(&self, checkpoint: &Checkpoint, precision: Precision) -> sidetalk::Model {
        let (precision, path) = (Some(precision), self.path("model.gguf"));
        let options = ConvertOptions { precision, no_calibration: true, ..Default::default() };
        convert(checkpoint, &path, &options, &mut |_| {}).unwrap();
        sidetalk::Model::open(path).unwrap()
    }
}
