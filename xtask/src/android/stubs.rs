//! Linking for arm64 without the NDK. The CPU back end has no C code, so it needs only an unwinder
//! and stubs of the system libraries.

use std::path::PathBuf;

use anyhow::Result;
use xshell::cmd;

use crate::prerequisites::Prerequisites;
use crate::project::Project;

const UNWINDER_SOURCES: [&str; 5] = [
    "libunwind.cpp",
    "UnwindLevel1.c",
    "UnwindLevel1-gcc-ext.c",
    "UnwindRegistersRestore.S",
    "UnwindRegistersSave.S",
];
/// Zig has no Bionic headers, so musl's are used. Android reserves the register x18.
const COMPILER_FLAGS: &str = "-target aarch64-linux-musl -mcpu=generic+reserve_x18 -O2 -fPIC -w \
    -funwind-tables -fno-exceptions -fno-rtti -fno-stack-protector -fvisibility=hidden -DNDEBUG \
    -D_GNU_SOURCE -D_LIBUNWIND_IS_NATIVE_ONLY -D_LIBUNWIND_HIDE_SYMBOLS -D__errno_location=__errno";

pub struct StubTools {
    pub objcopy: PathBuf,
    zig: PathBuf,
    unwinder_directory: PathBuf,
}

impl StubTools {
    pub fn find(project: &Project, required: &mut Prerequisites) -> Self {
        let print_path =
            |name| cmd!(project.shell, "rustc --print {name}").read().map(PathBuf::from);
        let unwinder = print_path("sysroot").unwrap_or_default();
        let unwinder = unwinder.join("lib/rustlib/src/rust/src/llvm-project/libunwind");
        let unwinder = unwinder.is_dir().then_some(unwinder);
        let zig = which::which("zig").or_else(|_| which::which("python-zig")).ok();
        Self {
            objcopy: print_path("target-libdir")
                .unwrap_or_default()
                .with_file_name("bin/rust-objcopy"),
            zig: required.require_value(zig, "zig", "run `pip install ziglang==0.15.2`"),
            unwinder_directory: required.require_value(
                unwinder,
                "rust-src",
                "run `rustup component add rust-src`",
            ),
        }
    }

    /// Builds the libraries, and returns the arguments that make rustc link with them.
    pub fn build_sysroot(&self, project: &Project) -> Result<Vec<String>> {
        let Self { zig, unwinder_directory, .. } = self;
        let symbols = project.read_list("android/system-symbols.txt")?;
        let directory =
            project.recreate_directory(project.target_dir.join("xtask/android-sysroot"))?;
        let shell = &project.shell;
        let _directory_guard = shell.push_dir(&directory);
        let create_compiler =
            || cmd!(shell, "{zig} cc").args(COMPILER_FLAGS.split_whitespace()).quiet();

        let objects = UNWINDER_SOURCES.map(|name| format!("{name}.o"));
        for (name, object) in UNWINDER_SOURCES.iter().zip(&objects) {
            let compiler = create_compiler().arg("-I").arg(unwinder_directory.join("include"));
            compiler
                .args(["-c", "-o", object])
                .arg(unwinder_directory.join("src").join(name))
                .run()?;
        }
        cmd!(shell, "{zig} ar rcs libunwind.a {objects...}").run()?;

        // An ELF import does not name its library, so every stub can define every symbol.
        let definitions = symbols.iter().map(|name| format!(".globl {name}\n{name}: ret\n"));
        shell.write_file("stubs.s", String::from_iter(definitions))?;
        for file_name in ["libc.so", "libdl.so", "liblog.so", "libm.so"] {
            let compiler =
                create_compiler().args(["-shared", "-nostdlib", "stubs.s", "-o", file_name]);
            compiler.arg(format!("-Wl,-soname,{file_name}")).run()?;
        }
        Ok(vec![
            "-Clinker=rust-lld".to_owned(),
            format!("-L{}", directory.display()),
            "-Clink-args=--no-undefined --no-as-needed -lc -lm -ldl".to_owned(),
        ])
    }
}
