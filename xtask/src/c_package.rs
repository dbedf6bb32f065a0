//! Building the C library into a relocatable installation prefix.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};

use anyhow::Result;
use xshell::cmd;

use crate::project::Project;

const LICENCE_FILES: [&str; 4] =
    ["LICENSE", "NOTICE", "src/text/values/data/LICENSE-UNICODE", "starter/CARD.md"];

pub fn build_package(project: &Project, is_debug: bool) -> Result<()> {
    let shell = &project.shell;
    let (profile, directory) = if is_debug { ("dev", "debug") } else { ("release", "release") };
    cmd!(shell, "cargo build --package sidetalk-c --profile {profile}").run()?;

    let prefix = project.recreate_directory(project.target_dir.join("sidetalk-c"))?;
    let library =
        project.target_dir.join(format!("{directory}/{DLL_PREFIX}sidetalk_c{DLL_SUFFIX}"));
    let import_library = cfg!(target_env = "msvc").then(|| library.with_extension("dll.lib"));
    let contents = [
        ("lib", Vec::from_iter(import_library.into_iter().chain([library]))),
        ("include", vec!["c/include/sidetalk.h".into()]),
        ("share/doc/sidetalk", Vec::from(LICENCE_FILES.map(Into::into))),
    ];
    for (directory, files) in contents {
        let directory = shell.create_dir(prefix.join(directory))?;
        files.iter().try_for_each(|file| shell.copy_file(file, &directory))?;
    }
    let template = shell.read_file("c/sidetalk.pc.in")?;
    let pkg_config = template.replace("@VERSION@", env!("CARGO_PKG_VERSION"));
    shell.write_file(prefix.join("lib/pkgconfig/sidetalk.pc"), pkg_config)?;
    println!("{}", prefix.display());
    Ok(())
}
