//! WhatsApp and Telegram exports.

use super::*;

#[test]
fn whatsapp_timestamps_are_detected_in_every_locale() {
    for timestamp in [
        "12/31/23, 9:41 PM - ",
        "12/31/23, 9:41\u{202f}pm - ",
        "31/12/2023, 21:41 - ",
        "31.12.23, 21:41 - ",
        "31.12.23,\u{a0}21:41\u{a0}-\u{a0}",
        "31-12-2023 21:41 - ",
        "31/12/23, 9:41 p. m. - ",
        "31.12.2023 klo 21.41 - ",
        "2023/12/31 下午9:41 - ",
        "2023. 12. 31. 오후 9:41 - ",
        "٣١/١٢/٢٠٢٣، ٩:٤١ م - ",
        "[31.12.23, 21:41:05] ",
        "[12/31/23, 9:41:05 PM] ",
        "\u{200e}[2023-12-31, 9:41:05\u{202f}p.m.] ",
        "[21:41, 31/12/2023] ",
    ] {
        let build_chat = |first: &str, second: &str| {
            format!(
                "{timestamp}Ana joined\n{timestamp}Ana Roth: {first}\n{second}\n{timestamp}ben: <Media omitted>\n"
            )
        };
        let translation =
            translate_document(&build_chat("note: hi", "more"), Format::Auto, str::to_uppercase);
        assert_eq!(translation, build_chat("NOTE: HI", "MORE"));
    }
}

#[test]
fn whatsapp_prose_is_separated_from_notices() {
    for (message, expected) in [
        ("Meet at 10.30 (please be there)", "Meet at 10.30 (please be there)"),
        ("Look at amazon.com (the red one)", "Look at amazon.com (the red one)"),
        ("I sent you a.pdf (the new one)", "I sent you a.pdf (the new one)"),
        ("I love you <3 call me ->", "I love you <3 call me ->"),
        ("See you <This message was edited>", "See you"),
        ("My dog \u{200e}image omitted", "My dog"),
        ("IMG-01.jpg (tiedosto liitetty)\nMy dog", "My dog"),
        ("POLL:\nWhere?\nOPTION: At home (1 vote)\nOPTION: Out (0 votes)", "Where?|At home|Out"),
        ("My holiday plan.pdf (file attached)\nMy holiday plan.pdf", ""),
        ("My plan.pdf • \u{200e}3 pages \u{200e}document omitted", ""),
        ("This message was deleted.", ""),
        ("Diese Nachricht wurde gelöscht.", ""),
        ("Standort: https://maps.google.com/?q=1,2", ""),
    ] {
        let text = format!("12/31/23, 9:41 PM - Ana: {message}\n");
        let document = Document::parse(text, Format::Auto).unwrap();
        assert_eq!(list_units(&document), expected);
        assert!(!expected.is_empty() || document.summarize().skipped[&SkipReason::Notice] == 1);
    }
}

#[test]
fn diary_with_timestamps_is_plain_text() {
    let text = "2024-03-01 09:00 - We met.\n2024-03-01 15:00 - Note: it rains.\n2024-03-01 18:00 - We ate.";
    assert_eq!(parse_units(text, Format::Auto), "We met.|Note: it rains.|We ate.");
}

#[test]
fn telegram_poll_is_translated() {
    let build_poll = |question, answer| {
        format!(
            r#"{{"messages":[{{"poll":{{"question":"{question}","answers":[{{"text":"{answer}","voters":1}}]}},"text":"","text_entities":[]}}]}}"#
        )
    };
    let translation =
        translate_document(&build_poll("a", "b"), Format::Telegram, str::to_uppercase);
    assert_eq!(translation, build_poll("A", "B"));
}

#[test]
fn telegram_spoiler_replaces_entity_that_it_covers() {
    let json =
        r#"{"messages":[{"text":[{"type":"bold","text":"a"}," ",{"type":"spoiler","text":"b"}]}]}"#;
    let translation = translate_document(json, Format::Telegram, str::to_uppercase);
    let json: serde_json::Value = serde_json::from_str(&translation).unwrap();
    let parts = json["messages"][0]["text"].as_array().unwrap();
    assert!(parts.iter().all(|part| part["type"] == "spoiler"), "{translation}");
}
