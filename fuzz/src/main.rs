//! The libFuzzer entry point, which runs the target named by `SIDETALK_FUZZ_TARGET`.

#![no_main]

use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs};

use sidetalk_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("SIDETALK_FUZZ_TARGET").expect("SIDETALK_FUZZ_TARGET names the target");
    TARGETS.iter().find(|target| target.name == name).expect("the target exists")
});

fn write_seeds() {
    let Some(directory) = env::var_os("SIDETALK_FUZZ_SEEDS") else { return };
    for (index, seed) in (TARGET.seeds)().iter().enumerate() {
        fs::write(Path::new(&directory).join(format!("seed-{index}")), seed).unwrap();
    }
}

libfuzzer_sys::fuzz_target!(init: write_seeds(), |input: &[u8]| (TARGET.entry)(input));
