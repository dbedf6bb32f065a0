//! Fuzzes the document parsers and the rendering of translations.

use std::fs;

use serde_json::Value;
use sidetalk_documents::{Document, Format};

const FORMATS: [Format; 6] =
    [Format::Auto, Format::Markdown, Format::Html, Format::Srt, Format::Vtt, Format::Telegram];

/// Mock translations that differ from the source in word order, characters and length.
pub const TRANSLATIONS: [fn(&str) -> String; 3] = [
    |text| text.split(' ').rev().collect::<Vec<_>>().join(" ") + "!",
    |text| format!("3. <好*>, {}", text.to_uppercase()),
    |_| "Ja".to_owned(),
];

pub fn fuzz_input(input: &[u8]) {
    for format in FORMATS {
        let Ok(mut document) = Document::from_bytes(input.to_vec(), format, None) else { continue };
        document.translate_with(str::to_owned);
        let (text, output) = (document.render_translation(), document.render_bytes());
        // An archive is written anew, and legacy text and its charset declaration become UTF-8.
        let is_transcoded =
            format == Format::Html && text.contains("utf-8") || input.contains(&0x1b);
        if str::from_utf8(input).is_ok() && !is_transcoded && !document.format().is_binary() {
            assert_eq!(output.unwrap(), input, "{format:?}");
        }

        // Changing one letter forces each unit to be rendered, which must preserve all digits.
        document.translate_with(|text| text.replace('e', "E"));
        let count_digits =
            |text: &str| text.matches(|character: char| character.is_ascii_digit()).count();
        let has_all_digits = count_digits(&document.render_translation()) >= count_digits(&text);
        // Reserialized text is exempt, and so is a character reference, which may be respelled.
        let is_exempt =
            format == Format::Telegram || document.format().is_binary() || text.contains('&');
        assert!(has_all_digits || is_exempt, "{format:?}");

        document.translate_with(TRANSLATIONS[input.len() % TRANSLATIONS.len()]);
        let translation = document.render_translation();
        if format == Format::Telegram && serde_json::from_str::<Value>(&text).is_ok() {
            serde_json::from_str::<Value>(&translation).unwrap();
        }
    }
}

pub fn generate_seeds() -> Vec<Vec<u8>> {
    let files =
        fs::read_dir(crate::fixtures::get_repository_path("cli/tests/data/documents")).unwrap();
    files.map(|file| fs::read(file.unwrap().path()).unwrap()).collect()
}
