//! With CUDA, ggml is built as shared libraries that cargo copies to the executable's directory.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let is_linux = env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux");
    if is_linux && env::var_os("CARGO_FEATURE_CUDA").is_some() {
        // DT_RPATH, unlike DT_RUNPATH, also applies to transitive dependencies.
        println!("cargo::rustc-link-arg=-Wl,--disable-new-dtags,-rpath,$ORIGIN");
    }
}
