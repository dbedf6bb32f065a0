//! Compiles the C++ side of the guard.

fn main() {
    println!("cargo::rerun-if-changed=src/guard.cpp");
    // Without `/EHc-`, MSVC assumes that no `extern "C"` function throws.
    let is_msvc = std::env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|name| name == "msvc");
    cc::Build::new()
        .cpp(true)
        // llama-cpp-sys-2 links the C++ library, in the form that suits each system.
        .cpp_link_stdlib(None)
        .std("c++17")
        .flags(is_msvc.then_some("/EHsc-"))
        .file("src/guard.cpp")
        .compile("sidetalk_guard");
}
