//! The AARs and the sample app.

mod maven;
pub mod ndk;
mod stubs;

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use uniffi_bindgen::bindings::TargetLanguage;
use xshell::{Cmd, cmd};

use crate::jvm::{COMPILE_JARS, find_jar, find_kotlin_compiler};
use crate::library::{KEEP_SYMBOLS, LICENSE_FILES, build_for_phone, generate_bindings};
use crate::prerequisites::Prerequisites;
use crate::project::Project;
use ndk::{ABIS, API_LEVEL, Ndk, VULKAN_API_LEVEL};
use stubs::StubTools;

pub const AAR_PATH: &str = "android/library/build/outputs/aar/library-release.aar";
/// The Android plugin 8.x needs Gradle 8.13 or later, and an API that Gradle 9.6 removed.
const GRADLE_VERSION: &str = "8.14.3";
/// Devices with 16 KB pages load only libraries whose segments have this alignment. Folding
/// identical functions and packing relocations reduce the size.
const LINKER_OPTIONS: [&str; 3] =
    ["-zmax-page-size=16384", "--icf=all", "--pack-dyn-relocs=android"];

enum NativeTools {
    Ndk(Ndk),
    Stubs(StubTools),
}

enum KotlinTools {
    Gradle(PathBuf),
    Compiler { program: PathBuf, classpath: Vec<PathBuf> },
}

pub fn build_packages(project: &Project, with_app: bool, with_vulkan: bool) -> Result<()> {
    let mut required = Prerequisites::default();
    required.find_program("jar", "install a JDK, version 17 to 24");
    let native_tools = find_native_tools(project, &mut required, with_app, with_vulkan);
    let kotlin_tools = find_kotlin_tools(&mut required, with_app);
    required.check_all()?;
    let api_level = if with_vulkan { VULKAN_API_LEVEL } else { API_LEVEL };

    // `contents` has the layout of an AAR. android/library/build.gradle.kts reads both directories.
    let generated = project.recreate_directory("android/generated")?;
    let (contents, sources) = (generated.join("aar"), generated.join("kotlin"));
    let feature = with_vulkan.then_some("vulkan");
    let library = build_native_libraries(project, &native_tools, api_level, feature, &contents)?;
    generate_bindings(project, &library, TargetLanguage::Kotlin, &sources)?;
    project.copy_files(&LICENSE_FILES, contents.join("assets/sidetalk"))?;

    match &kotlin_tools {
        KotlinTools::Gradle(gradle) => {
            create_gradle_command(project, gradle, api_level)?
                .arg(":library:assembleRelease")
                .run()?;
        }
        KotlinTools::Compiler { program, classpath } => {
            compile_classes(project, program, classpath, &sources, &contents.join("classes.jar"))?;
            project
                .shell
                .copy_file("android/library/consumer-rules.pro", contents.join("proguard.txt"))?;
            maven::write_aar(
                project,
                &contents,
                "sidetalk.android",
                api_level,
                Path::new(AAR_PATH),
            )?;
        }
    }
    maven::publish_artifacts(project, Path::new(AAR_PATH))?;
    println!("{AAR_PATH}\n{}", maven::REPOSITORY_PATH);

    if let (true, KotlinTools::Gradle(gradle)) = (with_app, &kotlin_tools) {
        create_gradle_command(project, gradle, api_level)?.arg(":app:assembleRelease").run()?;
        println!("android/app/build/outputs/apk/release/app-release.apk");
    }
    Ok(())
}

fn find_native_tools(
    project: &Project,
    required: &mut Prerequisites,
    with_app: bool,
    with_vulkan: bool,
) -> NativeTools {
    if with_vulkan {
        ndk::configure_vulkan(project, required);
    }
    let consequence = "the AAR will have only the CPU back end for arm64";
    let tools = match required.find_optional(with_app || with_vulkan, consequence, Ndk::find) {
        Some(ndk) => NativeTools::Ndk(ndk),
        None => NativeTools::Stubs(StubTools::find(project, required)),
    };
    tools.list_abis().iter().for_each(|(_, target)| required.find_rust_target(project, target));
    tools
}

fn find_kotlin_tools(required: &mut Prerequisites, with_app: bool) -> KotlinTools {
    let gradle = required.find_optional(with_app, "kotlinc will compile the classes", |group| {
        group.find_directory("ANDROID_HOME", "set it to the Android SDK's directory");
        group.find_program("gradle", "install any version of Gradle")
    });
    gradle.map(KotlinTools::Gradle).unwrap_or_else(|| {
        let program = find_kotlin_compiler(required);
        let android_jar = ("android.jar", "the Android SDK has it, for API level 23 or later");
        let jars = COMPILE_JARS.into_iter().chain([android_jar]);
        let classpath = jars.map(|jar| find_jar(required, &program, jar)).collect();
        KotlinTools::Compiler { program, classpath }
    })
}

impl NativeTools {
    fn list_abis(&self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Ndk(_) => &ABIS,
            Self::Stubs(_) => &ABIS[..1],
        }
    }
}

/// Writes a stripped library for each ABI under `contents`, and returns an unstripped one.
fn build_native_libraries(
    project: &Project,
    tools: &NativeTools,
    api_level: u32,
    feature: Option<&str>,
    contents: &Path,
) -> Result<PathBuf> {
    let mut library = PathBuf::new();
    for (abi, target) in tools.list_abis() {
        let mut arguments = vec![KEEP_SYMBOLS.to_owned()];
        let (objcopy, linker_prefix) = match tools {
            NativeTools::Ndk(ndk) => {
                ndk.configure_cargo(project, target, api_level);
                (ndk.locate_tool("llvm-objcopy"), "-Wl,")
            }
            NativeTools::Stubs(stubs) => {
                arguments.extend(stubs.build_sysroot(project)?);
                (stubs.objcopy.clone(), "")
            }
        };
        arguments
            .extend(LINKER_OPTIONS.map(|option| format!("-Clink-arg={linker_prefix}{option}")));
        library = build_for_phone(project, target, feature, &arguments)?;
        let directory = project.shell.create_dir(contents.join("jni").join(abi))?;
        let output = directory.join(library.file_name().context("the library has no file name")?);
        cmd!(project.shell, "{objcopy} --strip-all {library} {output}").run()?;
    }
    Ok(library)
}

/// Runs [`GRADLE_VERSION`], through a wrapper that the installed `gradle` generates.
fn create_gradle_command<'a>(
    project: &'a Project,
    gradle: &Path,
    api_level: u32,
) -> Result<Cmd<'a>> {
    let (shell, directory) = (&project.shell, project.target_dir.join("xtask/gradle"));
    shell.write_file(directory.join("settings.gradle.kts"), "")?;
    cmd!(shell, "{gradle} --project-dir {directory} wrapper --gradle-version {GRADLE_VERSION}")
        .run()?;
    let wrapper = directory.join(if cfg!(windows) { "gradlew.bat" } else { "gradlew" });
    Ok(cmd!(shell, "{wrapper} --project-dir android").arg(format!("-PapiLevel={api_level}")))
}

fn compile_classes(
    project: &Project,
    compiler: &Path,
    classpath: &[PathBuf],
    generated_sources: &Path,
    output_jar: &Path,
) -> Result<()> {
    let classpath = env::join_paths(classpath)?;
    // Without the JDK, a call that android.jar lacks is an error, and lambdas must be classes.
    cmd!(project.shell, "{compiler} -no-jdk -classpath {classpath} -d {output_jar}")
        .args(["-jvm-target", "1.8", "-Xlambdas=class", "-Xsam-conversions=class", "-nowarn"])
        .args(["-module-name", "sidetalk", "-language-version", "2.1", "android/library/src"])
        .arg(generated_sources)
        .run()?;
    Ok(())
}
