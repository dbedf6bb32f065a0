//! The file of `--load` and `--save`: a header line, then one library snapshot per conversation.

use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use sidetalk::Conversation;
use sidetalk_terminal::{AtomicWriteFile, OutputGuard};

use crate::input::LineReader;
use crate::protocol::{ConversationCache, ConversationName};

/// Fits a conversation in which every stored turn and its translation have the maximum size.
const MAX_LINE_BYTES: usize = 1 << 30;

/// The state that `chat` keeps between runs.
pub struct ChatState {
    pub conversations: ConversationCache,
    /// The number of input lines read by all runs, which keeps default message ids unique.
    pub line_count: u64,
}

#[derive(Serialize, Deserialize)]
struct Header {
    /// The name for each of the following lines, least recently used first.
    conversations: Vec<ConversationName>,
    line_count: u64,
}

impl ChatState {
    pub fn new(max_conversations: usize) -> Self {
        Self { conversations: ConversationCache::new(max_conversations, None), line_count: 0 }
    }

    /// Reads a saved state, or a library snapshot as the unnamed conversation.
    pub fn load(path: &Path, max_conversations: usize) -> Result<Self> {
        let mut lines = read_lines(path)?.peekable();
        let header = lines.next_if(|line| line.as_deref().is_ok_and(is_header));
        let Header { conversations: names, line_count } = match header {
            Some(line) => serde_json::from_str(&line?)?,
            None => Header { conversations: vec![None], line_count: 0 },
        };
        ensure!(
            names.len() <= max_conversations,
            "it has {} conversations, over --max-conversations ({max_conversations})",
            names.len()
        );
        let mut state = Self { line_count, ..Self::new(max_conversations) };
        for name in names {
            let snapshot = lines.next().context("the snapshot is truncated")??;
            let loaded = Conversation::from_snapshot(&snapshot)?;
            state.conversations.update_conversation(name, |conversation| *conversation = loaded);
        }
        ensure!(lines.next().is_none(), "there is data after the last conversation");
        Ok(state)
    }

    /// Counts an input line, and returns the id for a message on it that has none.
    pub fn generate_message_id(&mut self) -> String {
        self.line_count = self.line_count.wrapping_add(1);
        format!("line-{}", self.line_count)
    }

    /// Writes the state to `file`, and commits it.
    pub fn save(&self, mut file: AtomicWriteFile) -> Result<()> {
        let conversations = self.conversations.iter().map(|(name, _)| name.clone()).collect();
        let header = Header { conversations, line_count: self.line_count };
        let mut writer = BufWriter::new(&mut file);
        writeln!(writer, "{}", serde_json::to_string(&header)?)?;
        for (_, conversation) in self.conversations.iter() {
            writeln!(writer, "{}", conversation.snapshot())?;
        }
        writer.into_inner().map_err(|error| error.into_error())?;
        Ok(file.commit()?)
    }
}

/// Opens a file with owner-only permissions that replaces `path` on commit. An existing `path`
/// must be empty or a saved state.
pub fn open_snapshot_output(guard: &OutputGuard, path: &Path) -> Result<AtomicWriteFile> {
    let file = guard.create_file(path)?;
    let is_saved_state = |line: Result<String>| line.is_ok_and(|line| is_header(&line));
    ensure!(
        !path.exists() || read_lines(path)?.next().is_none_or(is_saved_state),
        "the file exists and was not written by --save, so it is never overwritten"
    );
    #[cfg(unix)]
    file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
    Ok(file)
}

/// Iterates over the non-blank lines of the file at `path`.
fn read_lines(path: &Path) -> Result<impl Iterator<Item = Result<String>>> {
    // An absolute path is never `-`, which would select standard input.
    let lines = LineReader::open(Some(&std::path::absolute(path)?), MAX_LINE_BYTES)?;
    let texts = lines.map(|line| Ok(line?.text?));
    Ok(texts
        .filter(|text: &Result<String>| !text.as_ref().is_ok_and(|text| text.trim().is_empty())))
}

fn is_header(line: &str) -> bool {
    serde_json::from_str::<Header>(line).is_ok()
}
