//! Testing the Swift package on this machine.

use std::path::Path;

use anyhow::Result;
use xshell::cmd;

use crate::library::{Linking, build_for_tests};
use crate::prerequisites::Prerequisites;
use crate::project::{Project, STARTER_CARD_PATH, STARTER_PATH};
use crate::{apple, model_server};

pub fn run_tests(project: &Project, bench_model: Option<&Path>) -> Result<()> {
    let shell = &project.shell;
    let mut required = Prerequisites::default();
    required.find_program("swift", "install Swift 6.0 or later");
    required.check_all()?;
    project.export_model_paths(bench_model)?;
    model_server::spawn_server(project)?;

    // The test library has more entry points than the XCFramework, so build a copy of the package
    // and leave the generated code in ios/ unchanged.
    let package = project.recreate_directory(project.target_dir.join("xtask/swift"))?;
    project.copy_files(&["Package.swift"], &package)?;
    project.copy_files(&[STARTER_PATH, STARTER_CARD_PATH], package.join("starter"))?;
    let sources = shell.create_dir(package.join("ios"))?;
    cmd!(shell, "cp -R ios/Sources ios/Tests {sources}").run()?;
    let example = sources.join("Tests/SidetalkTests/Example.swift");
    project.extract_example("docs/mobile.md", "swift", &example)?;

    let library = build_for_tests(project, Linking::Static, bench_model.is_some())?;
    let module = sources.join("Sources/SidetalkFFI");
    apple::generate_swift_sources(project, &library, &package, &module)?;
    let module_map = "module SidetalkFFI {\n    header \"SidetalkFFI.h\"\n}\n";
    shell.write_file(module.join("module.modulemap"), module_map)?;
    shell.set_var("SIDETALK_STATIC_LIBRARY", library);

    let selection = if bench_model.is_some() { "--filter" } else { "--skip" };
    Ok(cmd!(shell, "swift test --package-path {package} {selection} Benchmarks").run()?)
}
