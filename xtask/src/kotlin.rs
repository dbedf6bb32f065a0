//! Testing the Kotlin package on this machine's JVM, with neither Gradle nor the Android SDK.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use uniffi_bindgen::bindings::TargetLanguage;
use xshell::cmd;

use crate::android::AAR_PATH;
use crate::jvm::{COMPILE_JARS, Jar, find_jar, find_kotlin_compiler};
use crate::library::{Linking, build_for_tests, generate_bindings};
use crate::model_server;
use crate::prerequisites::Prerequisites;
use crate::project::{Project, resolve_input_file};

const TEST_JARS: [Jar; 3] = [
    ("kotlin-test.jar", "it comes with Kotlin"),
    ("junit4.jar", "Debian has it in junit4"),
    ("hamcrest.jar", "Debian has it in libhamcrest-java"),
];

/// The inputs that both kinds of test run share.
struct TestBuild<'a> {
    project: &'a Project,
    compiler: PathBuf,
    /// JNA is the first.
    jars: Vec<PathBuf>,
    directory: PathBuf,
    library: PathBuf,
    sources: Vec<PathBuf>,
}

/// Compiles the package's sources with the test entry points, and runs the tests or benchmarks.
pub fn run_tests(project: &Project, bench_model: Option<&Path>) -> Result<()> {
    let mut build = TestBuild::new(project, Prerequisites::default(), bench_model)?;
    let generated = build.directory.join("generated");
    generate_bindings(project, &build.library, TargetLanguage::Kotlin, &generated)?;
    build.sources.extend(project.shell.read_dir("android/tests/internal")?);
    build.sources.extend([generated, "android/library/src/main/kotlin".into()]);
    let classes = build.compile_sources()?;
    build.jars.push(classes);
    build.run_junit(if bench_model.is_some() { "Benchmarks" } else { "Test" })
}

/// Runs the tests on the built AAR's classes, shrunk and obfuscated with the AAR's keep rules.
pub fn run_aar_tests(project: &Project) -> Result<()> {
    let aar =
        resolve_input_file(&project.resolve_path(AAR_PATH)).context("run `cargo xtask android`")?;
    let mut required = Prerequisites::default();
    required.find_program("proguard", "Debian has it in proguard-cli");
    let android_jar =
        find_jar(&mut required, Path::new(""), ("android.jar", "the Android SDK has it"));
    let mut build = TestBuild::new(project, required, None)?;
    let rules = project.resolve_path("android/tests/keep-rules.pro");
    let (classes, shrunk) =
        (build.directory.join("classes.jar"), build.directory.join("shrunk.jar"));
    let shell = &project.shell;
    let _directory_guard = shell.push_dir(&build.directory);
    cmd!(shell, "jar --extract --file {aar} classes.jar proguard.txt").run()?;
    build.jars.insert(1, classes);
    let tests = build.compile_sources()?;

    // An app shrinks JNA too, and most of the keep rules are for JNA.
    let inputs = env::join_paths(build.jars.splice(..2, []).chain([tests]))?;
    let libraries = env::join_paths(build.jars.iter().chain([&android_jar]))?;
    cmd!(shell, "proguard -injars {inputs} -outjars {shrunk} -libraryjars {libraries}")
        .args(["-include", "proguard.txt", "-include"])
        .arg(rules)
        .run()?;
    build.jars.push(shrunk);
    build.run_junit("Test")
}

impl<'a> TestBuild<'a> {
    fn new(
        project: &'a Project,
        mut required: Prerequisites,
        bench_model: Option<&Path>,
    ) -> Result<Self> {
        required.find_program("java", "install Java 17 or later");
        let compiler = find_kotlin_compiler(&mut required);
        let jars = COMPILE_JARS.into_iter().chain(TEST_JARS);
        let jars = jars.map(|jar| find_jar(&mut required, &compiler, jar)).collect();
        required.check_all()?;
        project.export_model_paths(bench_model)?;
        model_server::spawn_server(project)?;

        let directory = project.recreate_directory(project.target_dir.join("xtask/kotlin"))?;
        let example = directory.join("Example.kt");
        project.extract_example("docs/mobile.md", "kotlin", &example)?;
        let mut sources = project.shell.read_dir("android/tests")?;
        sources.retain(|path| path.extension().is_some_and(|extension| extension == "kt"));
        sources.push(example);
        let library = build_for_tests(project, Linking::Shared, bench_model.is_some())?;
        Ok(Self { project, compiler, jars, directory, library, sources })
    }

    /// Returns the directory with the classes.
    fn compile_sources(&self) -> Result<PathBuf> {
        let Self { compiler, sources, .. } = self;
        let (classpath, classes) = (env::join_paths(&self.jars)?, self.directory.join("classes"));
        cmd!(self.project.shell, "{compiler} -classpath {classpath} -d {classes} {sources...}")
            .run()?;
        Ok(classes)
    }

    /// Runs the classes whose source file's name ends with `suffix`.
    fn run_junit(&self, suffix: &str) -> Result<()> {
        let names = self.sources.iter().filter_map(|file| file.file_stem()?.to_str());
        let classpath = env::join_paths(&self.jars)?;
        let directory = self.library.parent().context("the library path has no parent")?;
        cmd!(self.project.shell, "java -Djna.library.path={directory} -classpath {classpath}")
            .arg("org.junit.runner.JUnitCore")
            .args(names.filter(|name| name.ends_with(suffix)))
            .run()?;
        Ok(())
    }
}
