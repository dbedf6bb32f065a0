//! A disk cache of word gains, so that no sentence is scored twice.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File, OpenOptions};
use std::io::{Read, Write};
use std::iter::zip;
use std::path::{Path, PathBuf};

use serde_json::json;
use sha2::{Digest, Sha256};

use super::language_model::{MODEL_FILES, ScoringInput};
use crate::checksum::compute_file_checksum;
use crate::error::{Result, WithPath};

/// An append-only JSON Lines file for one language model, with one line per scored input.
pub struct GainCache {
    path: PathBuf,
    file: File,
    gains: HashMap<u128, Vec<f32>>,
}

impl GainCache {
    /// The file name is the checksum of the model's files, so moving the model keeps its cache.
    pub fn open(directory: &Path, model_directory: &Path) -> Result<Self> {
        let checksum = compute_file_checksum(&MODEL_FILES.map(|name| model_directory.join(name)))?;
        let path = directory.join(format!("{checksum:08x}.jsonl"));
        fs::create_dir_all(directory).with_path(directory)?;
        let file = OpenOptions::new().read(true).append(true).create(true).open(&path);
        let (mut file, mut text) = (file.with_path(&path)?, String::new());
        file.read_to_string(&mut text).with_path(&path)?;
        // A line that was truncated by a crash fails to parse, and its input is scored again.
        let gains = text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        Ok(Self { path, file, gains })
    }

    /// Returns the distinct `inputs` that are not cached.
    pub fn find_missing<'a>(&self, inputs: &[ScoringInput<'a>]) -> Vec<ScoringInput<'a>> {
        let mut seen = HashSet::new();
        let mut is_new = |key| !self.gains.contains_key(&key) && seen.insert(key);
        inputs.iter().filter(|input| is_new(compute_key(input))).cloned().collect()
    }

    /// Returns the gains of `input`. Panics if they are not cached.
    pub fn get_gains(&self, input: &ScoringInput) -> &[f32] {
        &self.gains[&compute_key(input)]
    }

    pub fn insert_gains(&mut self, inputs: &[ScoringInput], gains: Vec<Vec<f32>>) -> Result<()> {
        let mut lines = Vec::new();
        for entry in zip(inputs.iter().map(compute_key), gains) {
            // The newline precedes each entry, so an entry is never appended to a truncated line.
            lines.push(b'\n');
            serde_json::to_writer(&mut lines, &entry).with_path(&self.path)?;
            self.gains.insert(entry.0, entry.1);
        }
        self.file.write_all(&lines).with_path(&self.path)
    }
}

fn compute_key(ScoringInput { context, sentence, words }: &ScoringInput) -> u128 {
    let digest = Sha256::digest(json!([context, sentence, words]).to_string());
    digest.iter().take(size_of::<u128>()).fold(0, |key, &byte| key << 8 | u128::from(byte))
}
