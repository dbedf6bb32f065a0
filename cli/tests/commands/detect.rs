use crate::{Sandbox, expect_success};

#[test]
fn prints_one_code_for_each_line() {
    let input = "\u{FEFF}Wo bist du gerade?\r\n\r\nok\r\nJe serai un peu en retard.\r\nОтлично";
    for (arguments, expected) in [
        ("detect", "de und und fr ru"),
        ("detect --languages bg,uk-UA", "de und und fr bg"),
        ("detect --model starter", "de und en und und"),
    ] {
        let output = expect_success(Sandbox::new().run_command(arguments, input));
        assert_eq!(Vec::from_iter(output.lines()).join(" "), expected, "{arguments}");
    }
}
