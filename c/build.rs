//! Names the shared library independently of its build path.

use std::env;

fn main() {
    let argument = match env::var("CARGO_CFG_TARGET_OS").as_deref() {
        Ok("macos" | "ios") => "-Wl,-install_name,@rpath/libsidetalk_c.dylib",
        // `nodelete`: an inference thread may still be exiting when the app calls `dlclose`.
        Ok("linux" | "android") => "-Wl,-soname,libsidetalk_c.so,-z,nodelete",
        _ => return,
    };
    println!("cargo::rustc-link-arg-cdylib={argument}");
}
