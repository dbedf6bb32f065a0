//! Building the Python wheel with maturin.

use std::env::{self, consts::EXE_SUFFIX};
use std::path::PathBuf;

use anyhow::Result;
use uniffi_bindgen::bindings::{self, GenerateOptions, TargetLanguage};
use xshell::cmd;

use crate::prerequisites::Prerequisites;
use crate::project::Project;

const MATURIN_REQUIREMENT: &str = "maturin>=1.9,<2";

/// The arguments that maturin passes to `uniffi-bindgen generate`.
#[derive(clap::Args)]
pub struct GeneratorArguments {
    #[arg(long)]
    library: PathBuf,
    #[arg(long)]
    out_dir: PathBuf,
    #[arg(long, value_parser = ["python"])]
    language: String,
    #[arg(long)]
    no_format: bool,
}

pub fn build_wheel(project: &Project, is_debug: bool) -> Result<()> {
    let shell = &project.shell;
    let tools = project.recreate_directory(project.target_dir.join("xtask/wheel"))?;
    let maturin = which::which("maturin").or_else(|_| -> Result<_> {
        let mut required = Prerequisites::default();
        let hint = "install Python with pip, or maturin";
        let python = required.find_program(if cfg!(windows) { "python" } else { "python3" }, hint);
        required.check_all()?;
        cmd!(shell, "{python} -m pip install --quiet --target {tools} {MATURIN_REQUIREMENT}")
            .run()?;
        Ok(tools.join("bin/maturin"))
    })?;

    // maturin runs `uniffi-bindgen`, whose version must match the library's. This program has it.
    shell.copy_file(env::current_exe()?, tools.join(format!("uniffi-bindgen{EXE_SUFFIX}")))?;
    let search_path = env::var_os("PATH").unwrap_or_default();
    let search_path = env::join_paths([tools].into_iter().chain(env::split_paths(&search_path)))?;
    let output_directory = project.recreate_directory(project.target_dir.join("wheels"))?;
    let profile = if is_debug { "dev" } else { "release" };
    let command = cmd!(shell, "{maturin} build --profile {profile} --out {output_directory}");
    Ok(command.env("PATH", search_path).run()?)
}

pub fn generate_bindings(arguments: GeneratorArguments) -> Result<()> {
    bindings::generate(GenerateOptions {
        languages: vec![TargetLanguage::Python],
        source: arguments.library.try_into()?,
        out_dir: arguments.out_dir.try_into()?,
        ..GenerateOptions::default()
    })
}
