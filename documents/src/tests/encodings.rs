//! Charset declarations and detection.

use encoding_rs::{GBK, SHIFT_JIS, WINDOWS_1251, WINDOWS_1252};

use super::*;

fn transcode_file(bytes: &[u8], format: Format) -> Result<String, DocumentError> {
    let output = Document::from_bytes(bytes.to_vec(), format, None)?.render_bytes()?;
    Ok(String::from_utf8(output).unwrap())
}

#[test]
fn declared_charset_is_honoured_and_updated() {
    for declaration in [
        "<meta charset=\"{}\">",
        "<META HTTP-EQUIV=Content-Type CONTENT='text/html; charset={}'>",
        "<?xml version=\"1.0\" encoding=\"{}\"?>",
    ] {
        let build_page = |label| declaration.replace("{}", label) + "<p>дверь";
        let page = build_page("windows-1251");
        for bytes in [&WINDOWS_1251.encode(&page).0, page.as_bytes()] {
            assert_eq!(transcode_file(bytes, Format::Html).unwrap(), build_page("utf-8"));
        }
    }
}

#[test]
fn encoding_of_subtitles_is_detected() {
    for (encoding, text) in [
        (WINDOWS_1252, "The café is big."),
        (WINDOWS_1251, "Где находится вокзал?"),
        (SHIFT_JIS, "駅はどこですか。"),
        (GBK, "请问火车站在哪里？我们今天要去北京。"),
    ] {
        let file = format!("0:1 --> 0:2\n{text}\n");
        assert_eq!(transcode_file(&encoding.encode(&file).0, Format::Srt).unwrap(), file);
    }
    let truncated = "0:1 --> 0:2\nГде находится вокзал".as_bytes().split_last().unwrap().1;
    assert!(matches!(transcode_file(truncated, Format::Srt), Err(DocumentError::InvalidText(_))));
}
