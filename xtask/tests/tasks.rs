//! Tests of the tasks whose tools are missing or mocked.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::{Command, Output};

use serde_json::{Value, json};

/// A mock adb that appends its arguments to `adb.log`.
const MOCK_ADB: &str = r#"#!/bin/sh
echo "$*" >> "$0.log"
case "$*" in
  *ro.product.manufacturer) echo Acme ;;
  *ro.product.model) echo "Phone 9/Pro" ;;
  *ro.product.cpu.abi) echo arm64-v8a ;;
  *"bench --json"*) echo '{"sustained":{"slowdown":1.5}}' ;;
esac
"#;

/// Runs `task` in `directory`, with only that directory, cargo and rustc on the `PATH`.
fn run_task(directory: &Path, task: &str) -> Output {
    for program in ["cargo", "rustc"] {
        symlink(which::which(program).unwrap(), directory.join(program)).ok();
    }
    let mut xtask = Command::new(env!("CARGO_BIN_EXE_xtask"));
    xtask.args(task.split(' ')).current_dir(directory).env("PATH", directory);
    xtask
        .env_remove("ANDROID_HOME")
        .env_remove("ANDROID_NDK_HOME")
        .env_remove("VULKAN_SDK")
        .output()
        .unwrap()
}

#[test]
fn reports_every_missing_tool() {
    let directory = xshell::Shell::new().unwrap().create_temp_dir().unwrap();
    let cases: [(&str, &[&str]); 8] = [
        ("android", &["gradle", "ANDROID_HOME", "ANDROID_NDK_HOME", "jar", "kotlinc", "zig"]),
        ("android --app", &["gradle", "ANDROID_HOME", "ANDROID_NDK_HOME"]),
        ("ios --app", &["xcodebuild", "lipo", "xcodegen"]),
        ("android --vulkan", &["cmake", "VULKAN_SDK"]),
        ("ios --metal", &["cmake"]),
        ("test-kotlin", &["java", "kotlinc"]),
        ("test-swift", &["swift"]),
        ("bench-android", &["adb", "ANDROID_NDK_HOME"]),
    ];
    for (task, tools) in cases {
        let output = run_task(directory.path(), task);
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success(), "{task}");
        assert!(tools.iter().all(|tool| error.contains(&format!("  {tool}: "))), "{task}: {error}");
    }
}

#[test]
fn saves_report_under_device_name() {
    let directory = xshell::Shell::new().unwrap().create_temp_dir().unwrap();
    let path = |name| directory.path().join(name);
    fs::write(path("adb"), MOCK_ADB).unwrap();
    fs::set_permissions(path("adb"), fs::Permissions::from_mode(0o755)).unwrap();
    fs::write(path("sidetalk"), "").unwrap();
    fs::write(path("my.gguf"), "").unwrap();

    let output = run_task(
        directory.path(),
        "bench-android --program sidetalk --model my.gguf --sustained 7",
    );
    assert!(output.status.success(), "{output:?}");
    let report = fs::read(path("bench-acme-phone-9-pro.json")).unwrap();
    let report: Value = serde_json::from_slice(&report).unwrap();
    assert_eq!(report["device"]["name"], "Acme Phone 9/Pro");
    assert_eq!(report["sustained"], json!({"slowdown": 1.5}));
    let calls = fs::read_to_string(path("adb.log")).unwrap();
    assert!(
        calls.contains("my.gguf /data/local/tmp/") && calls.contains("model.gguf --sustained 7")
    );
    assert!(calls.lines().last().unwrap().starts_with("shell rm -rf"));
}
