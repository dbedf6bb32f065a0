//! Linking the dynamic library for Apple's platforms, with or without Xcode.

use std::path::PathBuf;

use anyhow::Result;
use xshell::{PushEnv, cmd};

use super::framework::Platform;
use crate::library::build_for_phone;
use crate::project::Project;

/// Returns a library with all architectures of `platform`.
pub fn build_library(
    project: &Project,
    platform: &Platform,
    feature: Option<&str>,
    has_xcode: bool,
) -> Result<PathBuf> {
    let shell = &project.shell;
    // With the variables of both iOS and macOS set, clang can select the wrong platform.
    let (variable, version) = platform.get_deployment_target();
    let _version_guard = shell.push_env(variable, version);
    let install_name = format!("-Clink-args=-install_name @rpath/{}", platform.get_binary_path());
    let mut slices = Vec::new();
    for (architecture, target) in platform.architectures {
        let mut arguments = vec![install_name.clone()];
        let mut environment_guards = Vec::new();
        if has_xcode {
            environment_guards.extend(configure_ggml(project, platform, architecture)?);
        } else {
            arguments.extend(write_system_stubs(project)?);
        }
        slices.push(build_for_phone(project, target, feature, &arguments)?);
    }
    if let [library] = &slices[..] {
        return Ok(library.clone());
    }
    let library =
        shell.create_dir(project.target_dir.join("xtask/apple"))?.join(platform.identifier);
    cmd!(shell, "lipo -create {slices...} -output {library}").run()?;
    Ok(library)
}

/// Selects the SDK and the architecture for ggml's build, whose CMake defaults to iOS devices.
fn configure_ggml<'a>(
    project: &'a Project,
    platform: &Platform,
    architecture: &str,
) -> Result<[PushEnv<'a>; 4]> {
    let (shell, sdk) = (&project.shell, platform.sdk.to_lowercase());
    let sdk_path = cmd!(shell, "xcrun --sdk {sdk} --show-sdk-path").read()?;
    Ok([
        shell.push_env("CMAKE_OSX_SYSROOT", &sdk_path),
        shell.push_env("CMAKE_OSX_ARCHITECTURES", architecture),
        shell.push_env("CMAKE_OSX_DEPLOYMENT_TARGET", platform.get_deployment_target().1),
        shell.push_env("BINDGEN_EXTRA_CLANG_ARGS", format!("-isysroot '{sdk_path}'")),
    ])
}

/// Writes a text stub of libSystem, and returns the arguments that make rustc link with it.
fn write_system_stubs(project: &Project) -> Result<[String; 2]> {
    let symbols = project.read_list("ios/system-symbols.txt")?.join(", ");
    let stub = format!(
        "--- !tapi-tbd\ntbd-version: 4\ntargets: [arm64-ios]\ninstall-name: /usr/lib/libSystem.B.dylib\n\
         exports:\n  - targets: [arm64-ios]\n    symbols: [{symbols}]\n...\n"
    );
    let directory = project.target_dir.join("xtask/apple-sysroot");
    // Rust's standard library links all of these, and imports only from libSystem.
    for name in ["System", "c", "m", "iconv"] {
        project.shell.write_file(directory.join(format!("lib{name}.tbd")), &stub)?;
    }
    Ok(["-Clinker=rust-lld".to_owned(), format!("-L{}", directory.display())])
}
