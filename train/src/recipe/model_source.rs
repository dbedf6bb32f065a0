//! A recipe's reference to an existing model.

use std::path::{Path, PathBuf};

use anyhow::bail;
use serde::Deserialize;
use sidetalk::Model;
use sidetalk_checkpoint::Checkpoint;
use sidetalk_checkpoint::listing::CONFIG_FILE;
use sidetalk_store::ModelLocation;

use crate::error::{Result, TrainError};

/// A checkpoint, a model file, `starter` or the name of a pulled model.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "PathBuf")]
pub struct ModelSource {
    /// The value as written in the recipe.
    name: PathBuf,
    /// The value as a path, after [`Self::resolve_path`].
    path: PathBuf,
}

impl From<PathBuf> for ModelSource {
    fn from(name: PathBuf) -> Self {
        Self { path: name.clone(), name }
    }
}

impl ModelSource {
    pub(super) fn resolve_path(&mut self, root: &Path) {
        self.path = root.join(&self.name);
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// Opens the model. An error names the recipe's `key`.
    pub fn open(&self, key: &'static str) -> Result<Checkpoint> {
        let to_error = |cause| TrainError::InvalidModel { key, name: self.name.clone(), cause };
        self.open_checkpoint().map_err(to_error)
    }

    /// A transformers directory takes precedence over a name, and a name over any other path.
    fn open_checkpoint(&self) -> anyhow::Result<Checkpoint> {
        let Self { name, path } = self;
        let name = name.to_str().filter(|_| !path.join(CONFIG_FILE).exists());
        let is_fairseq = path.extension().is_some_and(|extension| extension == "pt");
        let model = match name.and_then(ModelLocation::from_name) {
            Some(location) => location.open_model()?,
            None if path.is_file() && !is_fairseq => Model::open(path)?,
            None if path.exists() => return Ok(Checkpoint::open(path)?),
            None => bail!("no pulled model has this name, and {} does not exist", path.display()),
        };
        model.verify()?;
        Ok(Checkpoint::from_model(&model))
    }
}
