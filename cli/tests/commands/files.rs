//! `sidetalk translate --input`.

use std::fs::{self, File};
use std::path::Path;

use crate::Sandbox;

/// Each sample file, with substrings that its translation must contain.
#[rustfmt::skip]
const SAMPLES: [(&str, &[&str]); 9] = [
    ("notes.txt", &["alt.\nSie ist kaputt.\n\n  - Wir brauchen 12 Äpfel.\n", "ana@example.org"]),
    ("guide.md", &[
        "title: The house\n---\n\n# 1. Das Haus",
        "**Küche**",
        "[Garten](https://example.org/garden \"Map\")",
        "echo \"The dog is here.\"",
    ]),
    ("page.html", &[
        "<a href=\"/kitchen?a=1&amp;b=2\">Küche</a>",
        "<p translate=\"no\">The dog is here.</p>",
        "say(\"<p>The dog",
    ]),
    ("film.srt", &[
        "2\n00:00:03,500 --> 00:00:05,000\n<i>Sie ist in der Küche.</i>\n\n3\n",
        "{\\an8}TOM: Ich",
    ]),
    ("film.vtt", &[
        "NOTE The dog is here.\n\nthe opening\n00:01.000 --> 00:03.000 align:start\n<v Ana>Wo ist die Lampe?",
    ]),
    ("android.txt", &[
        "Ana Roth: Hast du meine Lampe gesehen?",
        "21:42 - Ben: Sie ist in der Küche 🙂\nHast du",
        "Ben: <Media omitted>",
        "Siobhan!",
    ]),
    ("ios.txt", &[
        "9:42:00\u{202f}PM] Ben: Sie ist in der Küche 🙂\nHast du",
        "\u{200e}image omitted",
        "alt. \u{200e}<attached",
    ]),
    ("telegram.json", &[
        "\"name\": \"The old house\"",
        "[\"Sie ist in der \", {\"type\": \"bold\", \"text\": \"Küche\"}",
    ]),
    ("telegram.html", &["\nThe old house\n", "\nOld Friend\n", "<strong>Lampe</strong>?<br>"]),
];

pub fn read_sample(name: &str) -> String {
    fs::read_to_string(
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/documents").join(name),
    )
    .unwrap()
}

fn translate_file(name: &str, content: impl AsRef<[u8]>, options: &str) -> Vec<u8> {
    let sandbox = Sandbox::new();
    let output = sandbox.write_file("out", "older");
    sandbox.write_file(name, content);
    sandbox.expect_output(&format!("translate --to de --input {name} --output out {options}"));
    fs::read(output).unwrap()
}

#[test]
fn translation_is_independent_of_encoding_and_line_endings() {
    let encoders: [fn(&str) -> Vec<u8>; 6] = [
        |text| text.replace('\n', "\r\n").into(),
        |text| text.replace('\n', "\r").into(),
        |text| format!("\u{feff}{text}").into(),
        |text| text.trim_end().into(),
        |text| {
            let text = text.replace("\n\n", "\n\n\n").replace("\n31.", "\n\n31.");
            (text.replace("\n[12", "\n\n[12") + "\n\n").into()
        },
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for (name, substrings) in SAMPLES {
        let original = read_sample(name);
        let translation = String::from_utf8(translate_file(name, &original, "--from en")).unwrap();
        assert!(substrings.iter().all(|text| translation.contains(text)), "{translation}");
        assert_eq!(translate_file(name, &original, ""), translation.as_bytes(), "{name}, detected");
        for (index, encode) in encoders.iter().enumerate() {
            let variant = translate_file(&name.to_uppercase(), encode(&original), "--from en");
            let text = String::from_utf8_lossy(&variant);
            assert!(variant == encode(&translation), "{name}, {index}: {text}");
        }
    }
}

#[test]
fn context_crosses_sections_for_any_batch_size() {
    let text =
        "Where is the lamp?\nIt is broken.\nWhere is the dog?\nIt is hungry.\nGood morning.\n"
            .repeat(10);
    let [unbatched, batched] =
        ["--batch 1", "--batch 32"].map(|batch| translate_file("a.txt", &text, batch));
    assert_eq!(unbatched, batched);
    let translation = String::from_utf8(batched).unwrap();
    assert_eq!(translation.matches("Sie ist kaputt").count(), 10, "{translation}");
    let without_context =
        String::from_utf8(translate_file("a.txt", &text, "--context none")).unwrap();
    assert!(!without_context.contains("Sie ist kaputt"), "{without_context}");
}

#[test]
fn text_starting_in_target_language_is_translated() {
    let prefix = "Die Lampe ist in der Küche, und der Hund ist im Garten.\n".repeat(20);
    let translation = translate_file("a.txt", format!("{prefix}I will be there tomorrow."), "");
    assert!(
        str::from_utf8(&translation).unwrap().strip_prefix(&prefix).unwrap().contains("morgen")
    );
}

#[test]
fn legacy_encoding_requires_encoding_option() {
    let sandbox = Sandbox::new();
    for bytes in [&b"Die T\xfcr ist offen."[..], b"H\0i\0"] {
        sandbox.write_file("old.txt", bytes);
        sandbox.expect_error("translate --to en --input old.txt", "--encoding");
    }
    let output = translate_file("old.txt", b"Die T\xfcr ist offen.", "--encoding latin-1");
    assert_eq!(output, "Die Tür ist offen.".as_bytes());
}

#[test]
fn failure_reports_cause_and_leaves_files_unchanged() {
    let sandbox = Sandbox::new();
    let input = sandbox.write_file("in.txt", "Good morning.");
    fs::hard_link(&input, input.with_file_name("link.txt")).unwrap();
    let output = sandbox.write_file("out.txt", "older");
    sandbox.write_file("a.xyz", "Hello.");
    sandbox.write_file("a.pdf", "%PDF");
    sandbox.write_file("a.srt", "Good morning.");
    sandbox.write_file("a.json", "{\"text\":\"Hi\"}");
    sandbox.write_file("french.txt", "Je ne sais pas où est la gare, et je suis très fatigué.");
    sandbox.write_file("line.txt", "a ".repeat(600_000));
    sandbox.write_file("lines.txt", "\n".repeat(1_000_001));
    File::create(input.with_file_name("huge.txt")).unwrap().set_len(1 << 30).unwrap();
    for (files, cause) in [
        ("in.txt --output ./in.txt", "never overwritten"),
        ("in.txt --output link.txt", "never overwritten"),
        ("in.txt --output no/out.txt", "cannot write no/out.txt"),
        ("none.txt --output out.txt", "cannot read none.txt"),
        ("a.pdf --output out.txt", "pdftotext"),
        ("a.xyz --output out.txt", "--format"),
        ("a.srt --output out.txt", "no cue times"),
        ("a.json --output out.txt", "not a Telegram export"),
        ("french.txt --output out.txt", "sidetalk pull"),
        ("line.txt --output out.txt", "line 1 is longer than the limit of 1 MiB"),
        ("lines.txt --output out.txt", "limit of 1000000"),
        ("huge.txt --output out.txt", "limit of 64 MiB"),
    ] {
        sandbox.expect_error(&format!("translate --to de --input {files}"), cause);
    }
    let contents = [input, output].map(|path| fs::read_to_string(path).unwrap());
    assert_eq!(contents, ["Good morning.", "older"]);
}
