//! An append-only file of the teacher's translations, from which an interrupted run resumes.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sidetalk::{Status, Translation};
use sidetalk_terminal::OutputGuard;

use crate::error::{Result, WithPath};

#[derive(Serialize, Deserialize)]
pub struct CachedTranslation {
    pub text: String,
    /// Whether the message was translated without warnings.
    pub passed: bool,
    pub confidence: f32,
}

impl From<Translation> for CachedTranslation {
    fn from(Translation { status, text, warnings, confidence, .. }: Translation) -> Self {
        Self { text, passed: status == Status::Translated && warnings.is_empty(), confidence }
    }
}

/// Each line of the file is a JSON list with the translations of one section.
pub struct TranslationCache {
    path: PathBuf,
    file: File,
    pub sections: Vec<Vec<CachedTranslation>>,
}

impl TranslationCache {
    /// Opens the file for the inputs with `checksum`, and waits until no other trainer uses it.
    /// Discards the file from the first incomplete line on.
    pub fn open(directory: &Path, checksum: u32, guard: &OutputGuard) -> Result<Self> {
        fs::create_dir_all(directory).with_path(directory)?;
        let path = directory.join(format!("{checksum:08x}.jsonl"));
        let open = || -> std::io::Result<_> {
            let mut file =
                File::options().read(true).write(true).create(true).truncate(false).open(&path)?;
            guard.restrict_permissions(&file)?;
            file.lock()?;
            let (mut reader, mut line) = (BufReader::new(&file), Vec::new());
            let (mut sections, mut valid_bytes) = (Vec::new(), 0);
            while reader.read_until(b'\n', &mut line)? > 0
                && line.ends_with(b"\n")
                && let Ok(section) = serde_json::from_slice(&line)
            {
                sections.push(section);
                valid_bytes += line.len() as u64;
                line.clear();
            }
            file.set_len(valid_bytes)?;
            file.seek(SeekFrom::End(0))?;
            Ok((file, sections))
        };
        let (file, sections) = open().with_path(&path)?;
        Ok(Self { path, file, sections })
    }

    pub fn append_section(&mut self, translations: Vec<Translation>) -> Result<()> {
        let section = Vec::from_iter(translations.into_iter().map(CachedTranslation::from));
        let line = serde_json::to_string(&section).with_path(&self.path)? + "\n";
        self.file.write_all(line.as_bytes()).with_path(&self.path)?;
        self.sections.push(section);
        Ok(())
    }
}
