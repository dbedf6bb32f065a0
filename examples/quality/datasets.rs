//! Readers for the public corpora in the data directory.

use std::fs;
use std::path::PathBuf;

use sidetalk::{Language, Model};
use sidetalk_eval::corpus::{Corpus, CorpusFormat, Dialogue, Turn};
use sidetalk_eval::reference::{ReferenceCorpus, load_reference_model, read_reference_corpora};

pub struct Datasets {
    directory: PathBuf,
    pub is_dev: bool,
    pub english: Language,
    pub german: Language,
}

/// CoCoA-MT's source sentences, with their annotated formal and informal references.
#[derive(Default)]
pub struct CocoaCorpus {
    pub sources: Vec<String>,
    pub formal: Vec<String>,
    pub informal: Vec<String>,
}

impl Datasets {
    pub fn new(directory: PathBuf, is_dev: bool) -> anyhow::Result<Self> {
        Ok(Self { directory, is_dev, english: "en".parse()?, german: "de".parse()? })
    }

    pub fn list_directions(&self) -> [[Language; 2]; 2] {
        [[self.english, self.german], [self.german, self.english]]
    }

    pub fn read_bcontrast(&self) -> anyhow::Result<Vec<Dialogue>> {
        let name = if self.is_dev { "dev.json" } else { "test1_corpus-with_gold_references.json" };
        Ok(Corpus::new(CorpusFormat::Bcontrast, self.directory.join("bcontrast").join(name))
            .read()?)
    }

    pub fn read_bcontrast_turns(&self) -> anyhow::Result<Vec<Turn>> {
        Ok(self.read_bcontrast()?.into_iter().flat_map(|dialogue| dialogue.turns).collect())
    }

    /// Only WMT24's validation split is available. The development set is every fourth dialogue.
    pub fn read_wmt_chat(&self, language: &str) -> anyhow::Result<Vec<Dialogue>> {
        let path = self.directory.join(format!("wmt24-chat/valid/en-{language}.csv"));
        let dialogues = Corpus::new(CorpusFormat::WmtChat, path).read()?.into_iter();
        Ok(dialogues.step_by(if self.is_dev { 4 } else { 1 }).collect())
    }

    pub fn read_reference_corpora(&self) -> anyhow::Result<Vec<ReferenceCorpus>> {
        Ok(read_reference_corpora(&self.directory, self.is_dev)?)
    }

    pub fn load_reference_model(&self) -> anyhow::Result<Model> {
        Ok(load_reference_model(&self.directory.join("m2m100-tokenizer"))?)
    }

    /// The training split, which is used for development, exists only for German.
    pub fn read_cocoa(&self, language: &str) -> anyhow::Result<CocoaCorpus> {
        let split = if self.is_dev { "train" } else { "test" };
        let directory = self.directory.join(format!("cocoa-mt/CoCoA-MT/{split}/en-{language}"));
        let mut paths = fs::read_dir(directory)?
            .map(|entry| Ok(entry?.path()))
            .collect::<anyhow::Result<Vec<_>>>()?;
        paths.sort();
        let mut cocoa = CocoaCorpus::default();
        for path in paths {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let has_component = |expected| name.split('.').any(|component| component == expected);
            let lines = match (
                has_component("formal"),
                has_component("informal"),
                has_component("annotated"),
            ) {
                (false, false, _) => &mut cocoa.sources,
                (true, _, true) => &mut cocoa.formal,
                (_, true, true) => &mut cocoa.informal,
                _ => continue,
            };
            lines.extend(sidetalk_eval::read_lines(&path)?);
        }
        Ok(cocoa)
    }
}
