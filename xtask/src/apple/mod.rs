//! The XCFramework and the sample app.

mod framework;
mod linker;

use std::path::{Path, PathBuf};

use anyhow::Result;
use uniffi_bindgen::bindings::TargetLanguage;
use xshell::cmd;

use crate::library::generate_bindings;
use crate::prerequisites::Prerequisites;
use crate::project::Project;
use framework::{HEADER_NAME, PLATFORMS, write_framework, write_index};

/// The `binaryTarget` of Package.swift.
const XCFRAMEWORK_PATH: &str = "ios/SidetalkFFI.xcframework";

pub fn build_xcframework(project: &Project, with_app: bool, with_metal: bool) -> Result<()> {
    let shell = &project.shell;
    let mut required = Prerequisites::default();
    let consequence = "the XCFramework will have only the CPU back end for iOS devices";
    let xcode = required.find_optional(with_app || with_metal, consequence, |group| {
        for program in ["xcodebuild", "lipo"] {
            group.find_program(program, "install Xcode 16 or later, on macOS");
        }
    });
    let has_xcode = xcode.is_some();
    if with_metal {
        required.find_program("cmake", "run `brew install cmake`");
    }
    if with_app {
        required.find_program("xcodegen", "run `brew install xcodegen`");
    }
    let platforms = if has_xcode { &PLATFORMS[..] } else { &PLATFORMS[..1] };
    for (_, target) in platforms.iter().flat_map(|platform| platform.architectures) {
        required.find_rust_target(project, target);
    }
    required.check_all()?;

    let feature = with_metal.then_some("metal");
    let libraries = platforms
        .iter()
        .map(|platform| linker::build_library(project, platform, feature, has_xcode));
    let libraries = libraries.collect::<Result<Vec<_>>>()?;
    let header_directory = project.target_dir.join("xtask/apple");
    let header =
        generate_swift_sources(project, &libraries[0], &shell.current_dir(), &header_directory)?;
    let xcframework = project.recreate_directory(XCFRAMEWORK_PATH)?;
    for (platform, library) in platforms.iter().zip(&libraries) {
        write_framework(project, &xcframework, platform, library, &header)?;
    }
    write_index(project, &xcframework, platforms)?;
    println!("{XCFRAMEWORK_PATH}");

    if with_app {
        let _directory_guard = shell.push_dir("ios/App");
        let simulator = "generic/platform=iOS Simulator";
        cmd!(shell, "xcodegen generate").run()?;
        cmd!(shell, "xcodebuild -scheme SidetalkChat -destination {simulator} build").run()?;
    }
    Ok(())
}

/// Writes the generated Swift into `package`, and the C header that it imports into
/// `header_directory`. Returns the header's path.
pub fn generate_swift_sources(
    project: &Project,
    library: &Path,
    package: &Path,
    header_directory: &Path,
) -> Result<PathBuf> {
    let generated = project.recreate_directory(package.join("ios/Sources/Sidetalk/Generated"))?;
    generate_bindings(project, library, TargetLanguage::Swift, &generated)?;
    project.copy_files(&[generated.join(HEADER_NAME)], header_directory)?;
    project.shell.remove_path(generated.join(HEADER_NAME))?;
    Ok(header_directory.join(HEADER_NAME))
}
