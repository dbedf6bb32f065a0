use crate::Sandbox;

#[test]
fn completion_script_lists_options_for_each_shell() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = Sandbox::new().expect_output(&format!("completions {shell}"));
        assert!(script.contains("translate") && script.contains("api-key"), "{shell}");
    }
}
