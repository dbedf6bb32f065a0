//! Readers that convert each corpus format to dialogues.

mod chat_log;
mod chats;
pub(crate) mod dialogue;
mod lines;
mod tables;

use std::path::{Path, PathBuf};

pub use dialogue::{Dialogue, Turn};
use serde::{Deserialize, Serialize};
use sidetalk::Language;

use crate::file::ReadError;
use crate::formality;

/// The file format of a corpus.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CorpusFormat {
    /// BConTrasT's JSON. The agent writes English, and the customer German.
    Bcontrast,
    /// BConTrasT's JSON, converted to Formality-BConTrasT by [`formality::build_corpus`].
    FormalityBcontrast,
    /// The CSV of the WMT chat task.
    WmtChat,
    /// BMELD's CSV. Half of each dialogue's speakers write English, and half Chinese.
    Bmeld,
    /// Two line-aligned files. A `<d>` line or an empty line starts a document.
    Parallel,
    /// Independent sentence pairs, one per line, separated by a tab.
    Tsv,
    /// The input format of `sidetalk chat`, with `from` and `translation` on each line.
    Jsonl,
    /// The input of `sidetalk chat`, and in `target` its output, with any corrections.
    Chat,
}

/// The location and format of a corpus.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Corpus {
    /// The file format.
    pub format: CorpusFormat,
    /// The corpus file, or the source file of parallel text.
    pub path: PathBuf,
    /// The target file of parallel text, or the output of `sidetalk chat`.
    pub target: Option<PathBuf>,
    /// For parallel text without document boundaries, a file with each line's document id.
    pub documents: Option<PathBuf>,
    /// The source language of parallel text and TSV.
    pub from: Option<Language>,
    /// The target language of parallel text and TSV.
    pub to: Option<Language>,
    /// For Formality-BConTrasT, the seed that selects the informal dialogues. The default is 0.
    pub seed: Option<u64>,
}

impl Corpus {
    /// Describes a single-file corpus whose `format` specifies the languages.
    pub fn new(format: CorpusFormat, path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        Self { format, path, target: None, documents: None, from: None, to: None, seed: None }
    }

    /// Resolves relative paths against the directory `root`.
    pub fn resolve_paths(&mut self, root: &Path) {
        for path in [&mut self.path].into_iter().chain(&mut self.target).chain(&mut self.documents)
        {
            *path = root.join(&*path);
        }
    }

    /// Lists the files that [`read`](Self::read) reads.
    pub fn list_files(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.path].into_iter().chain(&self.target).chain(&self.documents)
    }

    /// Reads the whole corpus. An error names the first invalid line.
    pub fn read(&self) -> Result<Vec<Dialogue>, ReadError> {
        use CorpusFormat::{
            Bcontrast, Bmeld, Chat, FormalityBcontrast, Jsonl, Parallel, Tsv, WmtChat,
        };
        let (path, documents) = (&self.path, self.documents.as_deref());
        let fail = |reason| Err(ReadError::new(path, reason));
        let has_extra_target = self.format != Chat && self.target.is_some();
        if self.format != Parallel && (has_extra_target || documents.is_some()) {
            return fail(
                "`target` and `documents` require the format \"parallel\"; \"chat\" takes `target`",
            );
        }
        if self.format != FormalityBcontrast && self.seed.is_some() {
            return fail("`seed` requires the format \"formality-bcontrast\"");
        }
        let dialogues = match (self.format, self.from, self.to) {
            (Bcontrast, None, None) => chats::read_bcontrast(path),
            (FormalityBcontrast, None, None) => chats::read_bcontrast(path)
                .map(|dialogues| formality::build_corpus(dialogues, self.seed.unwrap_or_default())),
            (Jsonl, None, None) => chats::read_json_lines(path),
            (Chat, None, None) => match &self.target {
                Some(target) => chat_log::read_chat_log(path, target),
                None => fail("the format \"chat\" requires the output of `chat` as `target`"),
            },
            (WmtChat, None, None) => tables::read_wmt_chat(path),
            (Bmeld, None, None) => tables::read_bmeld(path),
            (Tsv, Some(from), Some(to)) => lines::read_tsv(path, [from, to]),
            (Parallel, Some(from), Some(to)) => match &self.target {
                Some(target) => lines::read_parallel(path, target, documents, [from, to]),
                None => fail("the format \"parallel\" requires a `target` file"),
            },
            (Tsv | Parallel, ..) => fail("this format requires `from` and `to`"),
            _ => fail("this format specifies its languages; omit `from` and `to`"),
        }?;
        if dialogues.is_empty() {
            return fail("the corpus contains no translations");
        }
        Ok(dialogues)
    }
}
