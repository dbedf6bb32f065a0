//! Locates the tools of a task, and reports all missing ones before the task starts.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use xshell::cmd;

use crate::project::Project;

/// Collects missing prerequisites. Returned paths are valid only if [`Self::check_all`] succeeds.
#[derive(Default)]
pub struct Prerequisites {
    missing: Vec<String>,
}

impl Prerequisites {
    pub fn find_program(&mut self, name: &str, hint: &str) -> PathBuf {
        self.require_value(which::which(name).ok(), name, hint)
    }

    /// Returns the directory that the environment variable `variable` contains.
    pub fn find_directory(&mut self, variable: &str, hint: &str) -> PathBuf {
        let directory = env::var_os(variable).map(PathBuf::from).filter(|path| path.is_dir());
        self.require_value(directory, variable, hint)
    }

    pub fn find_rust_target(&mut self, project: &Project, target: &str) {
        let directory = cmd!(project.shell, "rustc --print target-libdir --target {target}").read();
        let directory = directory.ok().filter(|directory| Path::new(directory).is_dir());
        let hint = format!("run `rustup target add {target}`");
        self.require_value(directory, &format!("Rust for {target}"), &hint);
    }

    /// Locates a group of tools with `find`. If one is missing and `is_required` is false, prints
    /// `consequence` with the missing tools, and returns `None`.
    pub fn find_optional<T>(
        &mut self,
        is_required: bool,
        consequence: &str,
        find: impl FnOnce(&mut Self) -> T,
    ) -> Option<T> {
        let mut group = Self::default();
        let tools = find(&mut group);
        if is_required || group.missing.is_empty() {
            self.missing.extend(group.missing);
            return Some(tools);
        }
        eprintln!("warning: {consequence}, because these are missing:{}", group.missing.concat());
        None
    }

    pub fn require_value<T: Default>(&mut self, value: Option<T>, name: &str, hint: &str) -> T {
        if value.is_none() {
            self.missing.push(format!("\n  {name}: {hint}"));
        }
        value.unwrap_or_default()
    }

    pub fn check_all(self) -> Result<()> {
        ensure!(self.missing.is_empty(), "missing prerequisites:{}", self.missing.concat());
        Ok(())
    }
}
