//! A model file as the default model.

use sidetalk::internal::testing::TinyModel;

use crate::*;

#[test]
fn model_file_can_be_the_default() {
    let sandbox = Sandbox::new();
    sandbox.write_file("Mine.bin", TinyModel::default().to_bytes());
    sandbox.write_file("notes.txt", "Hello");
    sandbox.expect_error("models default notes.txt", "not a sidetalk model");
    sandbox.expect_output("models default Mine.bin");
    assert_eq!(parse_json_lines(sandbox.expect_output("info --json"))[0]["name"], "tiny");
    let entries = parse_json_lines(sandbox.expect_output("models --json"));
    let path = std::path::Path::new(entries[1]["name"].as_str().unwrap());
    assert!(entries[1]["default"] == true && path.is_absolute() && path.ends_with("Mine.bin"));
    sandbox.expect_error("models remove Mine.bin", "there is no pulled model");
}
