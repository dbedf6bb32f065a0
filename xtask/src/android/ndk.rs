//! Compiling and linking with the Android NDK.

use std::env::consts::{EXE_SUFFIX, OS};
use std::path::PathBuf;

use crate::prerequisites::Prerequisites;
use crate::project::Project;

/// Android ABI names with their Rust targets.
pub const ABIS: [(&str, &str); 2] =
    [("arm64-v8a", "aarch64-linux-android"), ("x86_64", "x86_64-linux-android")];
/// The minimum supported Android API level.
pub const API_LEVEL: u32 = 26;
/// The first API level whose Vulkan loader exports the functions that ggml links to. ggml lists a
/// GPU only from API level 33, whose loader reports Vulkan 1.2 or later.
pub const VULKAN_API_LEVEL: u32 = 28;

#[derive(Default)]
pub struct Ndk {
    directory: PathBuf,
}

impl Ndk {
    pub fn find(required: &mut Prerequisites) -> Self {
        let hint = "set it to an Android NDK, r27 or later";
        Self { directory: required.find_directory("ANDROID_NDK_HOME", hint) }
    }

    pub fn locate_tool(&self, name: &str) -> PathBuf {
        self.locate_bin_directory().join(format!("{name}{EXE_SUFFIX}"))
    }

    /// Makes cargo link, and compile C and C++, with the NDK.
    pub fn configure_cargo(&self, project: &Project, target: &str, api_level: u32) {
        let script_suffix = if OS == "windows" { ".cmd" } else { "" };
        let [clang, clang_cxx] = ["clang", "clang++"].map(|driver| {
            self.locate_bin_directory().join(format!("{target}{api_level}-{driver}{script_suffix}"))
        });
        let (shell, suffix) = (&project.shell, target.replace('-', "_"));
        shell.set_var(format!("CARGO_TARGET_{}_LINKER", suffix.to_uppercase()), &clang);
        shell.set_var(format!("CC_{suffix}"), clang);
        shell.set_var(format!("CXX_{suffix}"), clang_cxx);
        shell.set_var(format!("AR_{suffix}"), self.locate_tool("llvm-ar"));
        shell.set_var("ANDROID_NDK", &self.directory);
        shell.set_var("ANDROID_API_LEVEL", api_level.to_string());
    }

    fn locate_bin_directory(&self) -> PathBuf {
        // The directory is named x86_64 on Apple silicon too.
        let host = if OS == "macos" { "darwin" } else { OS };
        self.directory.join(format!("toolchains/llvm/prebuilt/{host}-x86_64/bin"))
    }
}

/// Points ggml's build to the Vulkan SDK components that the NDK lacks.
pub fn configure_vulkan(project: &Project, required: &mut Prerequisites) {
    required.find_program("cmake", "install CMake 3.19 or later");
    let sdk = required.find_directory("VULKAN_SDK", "set it to the Vulkan SDK's directory");
    project.shell.set_var("VULKAN_INCLUDE_DIR", sdk.join("include"));
    project.shell.set_var("VULKAN_GLSLC", sdk.join(format!("bin/glslc{EXE_SUFFIX}")));
    project.shell.set_var("SPIRV_HEADERS_DIR", sdk.join("share/cmake/SPIRV-Headers"));
}
