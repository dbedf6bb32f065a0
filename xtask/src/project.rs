//! Paths in the repository.

use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

pub const STARTER_PATH: &str = "starter/starter.gguf";
pub const STARTER_CARD_PATH: &str = "starter/CARD.md";
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

pub struct Project {
    /// Its working directory is the repository root.
    pub shell: Shell,
    pub target_dir: PathBuf,
}

impl Project {
    pub fn new() -> Result<Self> {
        let shell = Shell::new()?;
        let manifest_dir = Path::new(env!("CARGO_MANIFEST_DIR"));
        shell.change_dir(manifest_dir.parent().context("CARGO_MANIFEST_DIR has no parent")?);
        let metadata = cmd!(shell, "cargo metadata --no-deps --format-version 1").read()?;
        let metadata: serde_json::Value = serde_json::from_str(&metadata)?;
        let target =
            metadata["target_directory"].as_str().context("target_directory is missing")?;
        Ok(Self { shell, target_dir: target.into() })
    }

    pub fn resolve_path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.shell.current_dir().join(relative)
    }

    /// Replaces `path` with an empty directory.
    pub fn recreate_directory(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        self.shell.remove_path(&path)?;
        Ok(self.shell.create_dir(path)?)
    }

    /// Copies `files` into `directory`, which is created if necessary.
    pub fn copy_files(
        &self,
        files: &[impl AsRef<Path>],
        directory: impl AsRef<Path>,
    ) -> Result<()> {
        let directory = self.shell.create_dir(directory)?;
        Ok(files.iter().try_for_each(|file| self.shell.copy_file(file, &directory))?)
    }

    /// Returns the whitespace-separated entries of `file`, without its `#` comment lines.
    pub fn read_list(&self, file: &str) -> Result<Vec<String>> {
        let text = self.shell.read_file(file)?;
        let lines = text.lines().filter(|line| !line.starts_with('#'));
        Ok(lines.flat_map(str::split_whitespace).map(String::from).collect())
    }

    /// Writes the `language` code block of `page` that defines `greet` to `file`, for the tests to run.
    pub fn extract_example(&self, page: &str, language: &str, file: &Path) -> Result<()> {
        let text = self.shell.read_file(page)?;
        let mut blocks = text.split("```").filter_map(|block| block.strip_prefix(language));
        let block = blocks.find(|block| block.contains(" greet("));
        let example = block.with_context(|| format!("{page} has no {language} example"))?;
        Ok(self.shell.write_file(file, example.trim_start())?)
    }

    /// Sets the environment variables that give the Kotlin and Swift tests their model paths.
    pub fn export_model_paths(&self, large_model: Option<&Path>) -> Result<()> {
        self.shell.set_var("SIDETALK_STARTER", self.resolve_path(STARTER_PATH));
        let checksummed_model = self.resolve_path("tests/data/format-2.gguf");
        self.shell.set_var("SIDETALK_CHECKSUMMED_MODEL", checksummed_model);
        if let Some(model) = large_model {
            self.shell.set_var("SIDETALK_LARGE_MODEL", resolve_input_file(model)?);
        }
        Ok(())
    }
}

/// Returns the absolute path of a file argument.
pub fn resolve_input_file(path: &Path) -> Result<PathBuf> {
    ensure!(path.is_file(), "file not found: {}", path.display());
    Ok(path::absolute(path)?)
}
