//! Finds a model by name or by path.

use std::path::{Path, PathBuf, is_separator};

use anyhow::{Context, Result, bail};
use sidetalk::Model;

use crate::store::Store;

pub enum ModelLocation {
    Starter,
    Pulled(PathBuf),
    File(PathBuf),
}

impl ModelLocation {
    /// Finds the starter or a pulled model. Returns `None` if `name` is neither.
    pub fn from_name(name: &str) -> Option<Self> {
        if name.eq_ignore_ascii_case(sidetalk_starter::NAME) {
            return Some(Self::Starter);
        }
        let store = Store::locate()?;
        let path = store.get_model_path(&store.find_name(name)?);
        path.exists().then_some(Self::Pulled(path))
    }

    /// Resolves the value of `--model`. A name takes precedence over a file in the working
    /// directory; a `./` prefix selects the file.
    pub fn from_argument(model: &Path) -> Result<Self> {
        // `owner/name` is also a relative path, so there an existing file takes precedence.
        if let Some(name) =
            model.to_str().filter(|name| !name.contains(is_separator) || !model.exists())
        {
            if let Some(location) = Self::from_name(&name.to_lowercase()) {
                return Ok(location);
            } else if !model.exists() && !name.to_lowercase().ends_with(".gguf") {
                bail!(
                    "{model:?} is neither a file nor a pulled model; `sidetalk pull` downloads one"
                );
            }
        }
        Ok(Self::File(model.to_owned()))
    }

    /// Finds the user's default model, or the starter if none is set.
    pub fn find_default() -> Result<Self> {
        match Store::locate().as_ref().map(Store::read_default_name).transpose()?.flatten() {
            Some(name) => Self::from_argument(name.as_ref()),
            None => Ok(Self::Starter),
        }
    }

    pub fn into_path(self) -> Option<PathBuf> {
        match self {
            Self::Starter => None,
            Self::Pulled(path) | Self::File(path) => Some(path),
        }
    }

    pub fn open_model(&self) -> Result<Model> {
        match self {
            Self::Starter => Ok(sidetalk_starter::model()?),
            Self::Pulled(path) => Model::open(path).with_context(|| path.display().to_string()),
            Self::File(path) => Ok(Model::open(path)?),
        }
    }
}

/// Opens a model as `--model` does.
pub fn open_model(model: &Path) -> Result<Model> {
    ModelLocation::from_argument(model)?.open_model()
}
