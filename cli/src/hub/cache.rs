//! Read-only access to the token and the cache that huggingface_hub keeps.

use std::path::{Path, PathBuf};
use std::{env, fs};

/// Returns the value of the environment variable `name`, unless it is empty.
pub fn read_variable(name: &str) -> Option<String> {
    Some(env::var_os(name)?.to_string_lossy().into_owned()).filter(|value| !value.is_empty())
}

/// Whether the environment variable `name` is true by huggingface_hub's convention.
pub fn is_variable_true(name: &str) -> bool {
    read_variable(name)
        .is_some_and(|value| ["1", "on", "yes", "true"].contains(&&*value.to_lowercase()))
}

/// Returns the path in the environment variable `name`, or else `default_name` in `HF_HOME`.
fn locate_path(name: &str, default_name: &str) -> Option<PathBuf> {
    let read_path = |name| {
        let path = PathBuf::from(read_variable(name)?);
        path.strip_prefix("~").map_or(Some(path.clone()), |rest| Some(env::home_dir()?.join(rest)))
    };
    // The default is the same on every platform.
    let get_user_cache = || read_path("XDG_CACHE_HOME").or(Some(env::home_dir()?.join(".cache")));
    let get_home = || read_path("HF_HOME").or_else(|| Some(get_user_cache()?.join("huggingface")));
    read_path(name).or_else(|| Some(get_home()?.join(default_name)))
}

/// Returns `HF_TOKEN`, or else the token that `hf auth login` saved.
pub fn find_token() -> Option<String> {
    let read_saved_token = || {
        let path = locate_path("HF_TOKEN_PATH", "token");
        fs::read_to_string(path.filter(|_| !is_variable_true("HF_HUB_DISABLE_IMPLICIT_TOKEN"))?)
            .ok()
    };
    let token = read_variable("HF_TOKEN").or_else(read_saved_token)?;
    Some(token.trim_start_matches('\u{feff}').trim().to_owned()).filter(|token| !token.is_empty())
}

/// The directory in which `hf download` and transformers store repositories.
pub struct HubCache(PathBuf);

impl HubCache {
    pub fn locate() -> Option<Self> {
        locate_path("HF_HUB_CACHE", "hub").map(Self)
    }

    /// Returns the commit that the branch `revision` had when it was cached, or else `revision`.
    pub fn resolve_revision(&self, repository: &str, revision: &str) -> String {
        let path = self.get_repository_directory(repository).join("refs").join(revision);
        fs::read_to_string(path).map_or(revision.to_owned(), |commit| commit.trim().to_owned())
    }

    /// Returns the path of the cached file, with symbolic links resolved.
    pub fn find_file(&self, repository: &str, commit: &str, name: &str) -> Option<PathBuf> {
        let snapshot = self.get_repository_directory(repository).join("snapshots").join(commit);
        snapshot.join(name).canonicalize().ok().filter(|path| Path::is_file(path))
    }

    fn get_repository_directory(&self, repository: &str) -> PathBuf {
        self.0.join(format!("models--{}", repository.replace('/', "--")))
    }
}
