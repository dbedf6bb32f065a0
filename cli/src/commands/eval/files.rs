//! Line-aligned input and output files of the evaluations.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use sidetalk_eval::read_text;
use sidetalk_terminal::{Output, OutputGuard};

/// Reads exactly `count` lines from `path`. Empty lines count, since a translation may be empty.
pub fn read_aligned_lines(path: &Path, count: usize) -> Result<Vec<String>> {
    let text = read_text(path)?;
    let (total_count, trimmed_count) = (text.lines().count(), text.trim_end().lines().count());
    let actual_count = if total_count < count { total_count } else { trimmed_count };
    let is_aligned = (trimmed_count..=total_count).contains(&count);
    ensure!(is_aligned, "{} has {actual_count} lines, expected {count}", path.display());
    Ok(text.lines().take(count).map(str::to_owned).collect())
}

/// An output file, opened before the evaluation so that an invalid path fails early.
pub struct LineOutput {
    output: Output,
    error_context: String,
}

impl LineOutput {
    pub fn create(guard: &OutputGuard, path: &Path) -> Result<Self> {
        let error_context = format!("cannot write {}", path.display());
        Ok(Self {
            output: guard.create_output(path).context(error_context.clone())?,
            error_context,
        })
    }

    /// Writes `texts`, one per line, replacing embedded line breaks with spaces.
    pub fn write_lines(self, texts: impl Iterator<Item = impl AsRef<str>>) -> Result<()> {
        let lines = texts.map(|text| text.as_ref().replace(['\r', '\n'], " ") + "\n");
        self.output.commit_contents(String::from_iter(lines)).context(self.error_context)
    }
}
