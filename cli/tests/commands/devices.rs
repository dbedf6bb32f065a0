//! `sidetalk devices`, and `--device` in a build without GPUs.
#![cfg(not(any(feature = "cuda", feature = "metal", feature = "vulkan")))]

use super::{Sandbox, assert_fails, expect_success, parse_json_lines};

#[test]
fn each_back_end_is_listed_with_its_error() {
    let sandbox = Sandbox::new();
    let rows = parse_json_lines(sandbox.expect_output("devices --json --threads 1"));
    assert!(rows[0]["device"] == "cpu" && rows[0]["is_used"] == true);
    for (row, kind) in rows[1..].iter().zip(["cuda", "vulkan", "metal"]) {
        assert_eq!(row["problem"], format!("this build has no {kind} back end"));
    }
    assert_eq!(sandbox.expect_output("devices").lines().count(), rows.len());
}

#[test]
fn auto_reports_cpu_fallback_and_explicit_device_fails() {
    let sandbox = Sandbox::new();
    let translate =
        |device| sandbox.run_command(&format!("translate --from en --to de {device}"), "Thanks.");
    let automatic = translate("--device AUTO --placement split");
    assert!(String::from_utf8_lossy(&automatic.stderr).contains("CPU: this build has no GPU"));
    assert_eq!(expect_success(automatic), expect_success(translate("")));
    assert_fails(&translate("--device vulkan"), "no vulkan back end");
    assert_fails(&translate("--device tpu"), "tpu");
}
