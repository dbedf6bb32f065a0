//! Building the native library, and generating the code that calls it.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::{Path, PathBuf};

use anyhow::Result;
use uniffi_bindgen::bindings::{self, GenerateOptions, TargetLanguage};
use xshell::{Cmd, cmd};

use crate::project::Project;

const LIBRARY_NAME: &str = "sidetalk_bindings";
/// The bindings generator reads an ELF file's symbol table, which the `phone` profile strips.
pub const KEEP_SYMBOLS: &str = "-Cstrip=none";
/// The licence files that every package contains.
pub const LICENSE_FILES: [&str; 3] = ["LICENSE", "NOTICE", "src/text/values/data/LICENSE-UNICODE"];

#[derive(Clone, Copy)]
pub enum Linking {
    Shared,
    Static,
}

/// Builds the shared library of a package with the cargo `feature`, and returns its path.
pub fn build_for_phone(
    project: &Project,
    target: &str,
    feature: Option<&str>,
    rustc_arguments: &[String],
) -> Result<PathBuf> {
    create_cargo_command(project, "phone", "cdylib", feature)
        .args(["--target", target, "--"])
        .args(rustc_arguments)
        .run()?;
    let extension = if target.contains("apple") { "dylib" } else { "so" };
    Ok(project.target_dir.join(target).join(format!("phone/lib{LIBRARY_NAME}.{extension}")))
}

/// Builds the host's library with the test entry points, and returns its path.
pub fn build_for_tests(project: &Project, linking: Linking, is_optimized: bool) -> Result<PathBuf> {
    let (profile, directory) = if is_optimized { ("phone", "phone") } else { ("dev", "debug") };
    let (crate_type, file_name) = match linking {
        Linking::Shared => ("cdylib", format!("{DLL_PREFIX}{LIBRARY_NAME}{DLL_SUFFIX}")),
        Linking::Static => ("staticlib", format!("lib{LIBRARY_NAME}.a")),
    };
    let cargo = create_cargo_command(project, profile, crate_type, Some("testing"));
    cargo.args(["--", KEEP_SYMBOLS]).run()?;
    Ok(project.target_dir.join(directory).join(file_name))
}

fn create_cargo_command<'a>(
    project: &'a Project,
    profile: &str,
    crate_type: &str,
    feature: Option<&str>,
) -> Cmd<'a> {
    cmd!(project.shell, "cargo rustc --package sidetalk-bindings --lib --profile {profile}")
        .args(["--crate-type", crate_type])
        .args(feature.map(|feature| format!("--features={feature}")))
}

/// Writes the `language` code that calls `library` into `output_directory`.
pub fn generate_bindings(
    project: &Project,
    library: &Path,
    language: TargetLanguage,
    output_directory: &Path,
) -> Result<()> {
    bindings::generate(GenerateOptions {
        languages: vec![language],
        source: library.to_owned().try_into()?,
        out_dir: output_directory.to_owned().try_into()?,
        config_override: Some(project.resolve_path("bindings/uniffi.toml").try_into()?),
        ..GenerateOptions::default()
    })
}
