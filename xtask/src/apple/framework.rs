//! The layout of the XCFramework.
//!
//! Its frameworks are dynamic. A static library would clash with other Rust libraries' symbols,
//! and count towards the app's limit of three exception personality routines.

use std::path::Path;

use anyhow::Result;
use xshell::cmd;

use crate::library::LICENSE_FILES;
use crate::project::{Project, VERSION};

const NAME: &str = "SidetalkFFI";
pub const HEADER_NAME: &str = "SidetalkFFI.h";
const PRIVACY_MANIFEST_PATH: &str = "ios/Sources/Sidetalk/PrivacyInfo.xcprivacy";

pub struct Platform {
    /// The SDK's name, as `CFBundleSupportedPlatforms` spells it.
    pub sdk: &'static str,
    /// Apple's architecture names with their Rust targets.
    pub architectures: &'static [(&'static str, &'static str)],
    /// The framework's directory in the XCFramework.
    pub identifier: &'static str,
}

/// The iOS device is first, because it alone can be built without Xcode.
pub const PLATFORMS: [Platform; 3] = [
    Platform {
        sdk: "iPhoneOS",
        architectures: &[("arm64", "aarch64-apple-ios")],
        identifier: "ios-arm64",
    },
    Platform {
        sdk: "iPhoneSimulator",
        architectures: &[("arm64", "aarch64-apple-ios-sim"), ("x86_64", "x86_64-apple-ios")],
        identifier: "ios-arm64_x86_64-simulator",
    },
    Platform {
        sdk: "MacOSX",
        architectures: &[("arm64", "aarch64-apple-darwin"), ("x86_64", "x86_64-apple-darwin")],
        identifier: "macos-arm64_x86_64",
    },
];

impl Platform {
    fn is_macos(&self) -> bool {
        self.sdk == "MacOSX"
    }

    /// Returns the deployment target's environment variable, and its value in Package.swift.
    pub fn get_deployment_target(&self) -> (&'static str, &'static str) {
        if self.is_macos() {
            ("MACOSX_DEPLOYMENT_TARGET", "12.0")
        } else {
            ("IPHONEOS_DEPLOYMENT_TARGET", "15.0")
        }
    }

    /// Returns the library's path relative to the framework's parent. Only macOS has versions.
    pub fn get_binary_path(&self) -> String {
        let version = if self.is_macos() { "Versions/A/" } else { "" };
        format!("{NAME}.framework/{version}{NAME}")
    }
}

pub fn write_framework(
    project: &Project,
    xcframework: &Path,
    platform: &Platform,
    library: &Path,
    header: &Path,
) -> Result<()> {
    let shell = &project.shell;
    let binary = xcframework.join(platform.identifier).join(platform.get_binary_path());
    let contents = binary.with_file_name("");
    project.copy_files(&[header], contents.join("Headers"))?;
    shell.copy_file(library, &binary)?;
    let module_map = format!(
        "framework module {NAME} {{\n    umbrella header \"{HEADER_NAME}\"\n    export *\n}}\n"
    );
    shell.write_file(contents.join("Modules/module.modulemap"), module_map)?;

    let (resources, minimum_version_key) = if platform.is_macos() {
        (contents.join("Resources"), "LSMinimumSystemVersion")
    } else {
        (contents.clone(), "MinimumOSVersion")
    };
    project.copy_files(&LICENSE_FILES, &resources)?;
    project.copy_files(&[PRIVACY_MANIFEST_PATH], &resources)?;
    let entries = [
        ("CFBundleExecutable", format_string(NAME)),
        ("CFBundleIdentifier", format_string("sidetalk.ffi")),
        ("CFBundleName", format_string(NAME)),
        ("CFBundlePackageType", format_string("FMWK")),
        ("CFBundleShortVersionString", format_string(VERSION)),
        ("CFBundleSupportedPlatforms", format_array([format_string(platform.sdk)])),
        ("CFBundleVersion", format_string(VERSION)),
        (minimum_version_key, format_string(platform.get_deployment_target().1)),
    ];
    write_property_list(project, &resources, &entries)?;

    if platform.is_macos() {
        let _directory_guard = shell.push_dir(contents.join("../.."));
        let links = [NAME, "Headers", "Modules", "Resources"]
            .map(|name| format!("Versions/Current/{name}"));
        cmd!(shell, "ln -s A Versions/Current").run()?;
        cmd!(shell, "ln -s {links...} .").run()?;
    }
    Ok(())
}

/// Writes the property list from which Xcode selects a platform's framework.
pub fn write_index(project: &Project, xcframework: &Path, platforms: &[Platform]) -> Result<()> {
    let libraries = platforms.iter().map(|platform| {
        let architectures = platform.architectures.iter().map(|(name, _)| format_string(name));
        let mut entries = vec![
            ("BinaryPath", format_string(&platform.get_binary_path())),
            ("LibraryIdentifier", format_string(platform.identifier)),
            ("LibraryPath", format_string(&format!("{NAME}.framework"))),
            ("SupportedArchitectures", format_array(architectures)),
            ("SupportedPlatform", format_string(if platform.is_macos() { "macos" } else { "ios" })),
        ];
        if platform.identifier.ends_with("simulator") {
            entries.push(("SupportedPlatformVariant", format_string("simulator")));
        }
        format_dictionary(&entries)
    });
    let entries = [
        ("AvailableLibraries", format_array(libraries)),
        ("CFBundlePackageType", format_string("XFWK")),
        ("XCFrameworkFormatVersion", format_string("1.0")),
    ];
    write_property_list(project, xcframework, &entries)
}

fn write_property_list(
    project: &Project,
    directory: &Path,
    entries: &[(&str, String)],
) -> Result<()> {
    let root = format_dictionary(entries);
    let text = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<plist version=\"1.0\">{root}</plist>\n"
    );
    Ok(project.shell.write_file(directory.join("Info.plist"), text)?)
}

fn format_dictionary(entries: &[(&str, String)]) -> String {
    let entries = entries.iter().map(|(key, value)| format!("<key>{key}</key>{value}\n"));
    format!("<dict>\n{}</dict>", String::from_iter(entries))
}

fn format_array(elements: impl IntoIterator<Item = String>) -> String {
    format!("<array>{}</array>", String::from_iter(elements))
}

/// `value` is a constant without XML metacharacters.
fn format_string(value: &str) -> String {
    format!("<string>{value}</string>")
}
