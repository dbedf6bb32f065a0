//! The directory of pulled models.

use std::collections::BTreeSet;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Context, Result, bail};
use sidetalk_terminal::OutputGuard;

use crate::origin::Origin;

const DEFAULT_NAME_FILE: &str = "default";

/// Contains `NAME.gguf` and `NAME.origin` for each pulled model, and the default model's name or
/// absolute path in the file `default`.
pub struct Store {
    directory: PathBuf,
}

impl Store {
    /// Uses `SIDETALK_HOME`, or else `sidetalk` in the user's cache directory, if there is one.
    pub fn locate() -> Option<Self> {
        let configured = env::var_os("SIDETALK_HOME").filter(|directory| !directory.is_empty());
        let directory =
            configured.map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("sidetalk")));
        directory.map(Self::new)
    }

    pub fn locate_or_fail() -> Result<Self> {
        Self::locate().context("the user has no cache directory; set SIDETALK_HOME")
    }

    pub fn new(directory: PathBuf) -> Self {
        Self { directory }
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// Returns the directory that holds the checkpoint of `name` until it is converted.
    pub fn get_download_directory(&self, name: &str) -> PathBuf {
        self.directory.join(format!("{name}.download"))
    }

    pub fn get_lock_path(&self, name: &str) -> PathBuf {
        self.directory.join(format!("{name}.lock"))
    }

    pub fn get_model_path(&self, name: &str) -> PathBuf {
        self.directory.join(format!("{name}.gguf"))
    }

    /// Returns the sorted names of all complete and partially downloaded models.
    pub fn list_names(&self) -> Vec<String> {
        let get_name = |entry: fs::DirEntry| {
            let file = entry.file_name().into_string().ok()?;
            Some(file.strip_suffix(".gguf").or(file.strip_suffix(".download"))?.to_owned())
        };
        let entries = self.directory.read_dir().into_iter().flatten().flatten();
        BTreeSet::from_iter(entries.filter_map(get_name)).into_iter().collect()
    }

    /// Resolves `query`, a stored name or an argument of `pull`, to a stored name.
    pub fn find_name(&self, query: &str) -> Option<String> {
        let names = self.list_names();
        let find_stored =
            |name: &str| names.iter().find(|stored| stored.eq_ignore_ascii_case(name));
        find_stored(query).or_else(|| find_stored(&Origin::parse(query)?.to_local_name())).cloned()
    }

    /// Deletes the model `name` and its partial download. If it was the default, unsets the
    /// default.
    pub fn remove_model(&self, name: &str) -> Result<()> {
        let describe_error = || format!("cannot remove {name} from {}", self.directory.display());
        let lock = File::create(self.get_lock_path(name)).with_context(describe_error)?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            bail!("{name} is being pulled; stop that process first");
        }
        let mut results = vec![fs::remove_file(self.get_model_path(name))];
        results.push(fs::remove_file(self.get_origin_path(name)));
        results.push(fs::remove_dir_all(self.get_download_directory(name)));
        if self.read_default_name()?.is_some_and(|default| default.eq_ignore_ascii_case(name)) {
            results.push(fs::remove_file(self.directory.join(DEFAULT_NAME_FILE)));
        }
        let mut errors = results.into_iter().filter_map(Result::err);
        let error = errors.find(|error| error.kind() != io::ErrorKind::NotFound);
        error.map_or(Ok(()), Err).with_context(describe_error)
    }

    pub fn set_default(&self, name: &str) -> io::Result<()> {
        self.write_record(&self.directory.join(DEFAULT_NAME_FILE), name)
    }

    /// Makes `name` the default model, unless a default is set.
    pub fn set_default_if_unset(&self, name: &str) -> io::Result<()> {
        match self.read_default_name() {
            Ok(Some(_)) => Ok(()),
            _ => self.set_default(name),
        }
    }

    pub fn read_default_name(&self) -> Result<Option<String>> {
        read_record(&self.directory.join(DEFAULT_NAME_FILE))
    }

    /// Records that the model `name` was pulled from `origin`.
    pub fn set_origin(&self, name: &str, origin: Origin<'_>) -> io::Result<()> {
        self.write_record(&self.get_origin_path(name), origin.identifier())
    }

    /// Returns the [`Origin::identifier`] of the model `name`, if it is recorded.
    pub fn read_origin(&self, name: &str) -> Result<Option<String>> {
        read_record(&self.get_origin_path(name))
    }

    fn get_origin_path(&self, name: &str) -> PathBuf {
        self.directory.join(format!("{name}.origin"))
    }

    fn write_record(&self, path: &Path, value: &str) -> io::Result<()> {
        fs::create_dir_all(&self.directory)?;
        OutputGuard::default().create_output(path)?.commit_contents(format!("{value}\n"))
    }
}

/// Reads a file with one value. Returns `None` if it is missing or blank.
fn read_record(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Ok(value) => Ok(Some(value.trim().to_owned()).filter(|value| !value.is_empty())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
    }
}
