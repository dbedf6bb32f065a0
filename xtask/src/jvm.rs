//! Locating the Kotlin compiler and jars without Gradle.

use std::env;
use std::path::{Path, PathBuf};

use crate::prerequisites::Prerequisites;

/// A jar's file name, and where to get it.
pub type Jar = (&'static str, &'static str);

pub const COMPILE_JARS: [Jar; 3] = [
    ("jna.jar", "Debian has it in libjna-java"),
    ("kotlin-stdlib.jar", "it comes with Kotlin"),
    ("kotlinx-coroutines-core-jvm.jar", "it comes with Kotlin"),
];

pub fn find_kotlin_compiler(required: &mut Prerequisites) -> PathBuf {
    required.find_program("kotlinc", "install Kotlin 2.1 or later")
}

/// Searches `SIDETALK_JARS`, the library directories of common Kotlin layouts, and Debian's.
pub fn find_jar(required: &mut Prerequisites, compiler: &Path, (name, source): Jar) -> PathBuf {
    let jar_path = env::var_os("SIDETALK_JARS");
    let mut directories = Vec::from_iter(jar_path.iter().flat_map(env::split_paths));
    if let Some(home) =
        compiler.canonicalize().ok().as_deref().and_then(|path| path.ancestors().nth(2))
    {
        directories.extend(["lib", "libexec/lib", "libexec/kotlin/lib"].map(|lib| home.join(lib)));
    }
    directories.push("/usr/share/java".into());
    let jar = directories.iter().map(|path| path.join(name)).find(|jar| jar.is_file());
    required.require_value(jar, name, &format!("{source}; set SIDETALK_JARS to its directory"))
}
