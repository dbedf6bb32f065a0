use sidetalk::Glossary;
use sidetalk_eval::{ReadError, read_glossary};

fn parse_glossary(text: &str, from: Option<&str>) -> Result<Glossary, ReadError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    read_glossary(file.path(), from.map(|code| code.parse().unwrap()), "de".parse().unwrap())
}

#[test]
fn layout_does_not_affect_the_entries() {
    let expected = Glossary::from_iter([("ticket", "Billett"), ("well, yes", "nun ja")]);
    for (text, from) in [
        ("ticket,Billett\n\"well, yes\",nun ja\n", None),
        ("\u{feff}ticket;Billett\r\n;\r\nwell, yes; nun ja", None),
        ("Terms\nticket\tBillett\tSwiss\nwell, yes\tnun ja\t\n", None),
        ("sep=|\nTranslation|Source term\nBillett|ticket\nnun ja|well, yes\n|dog\n", None),
        ("German;English;Note\nBillett;ticket;Swiss\nnun ja;well, yes\n", None),
        ("fr;en-US;DE\nbillet;ticket;Billett\n;well, yes;nun ja\nchien;;Hund\n", Some("en")),
    ] {
        assert_eq!(parse_glossary(text, from).unwrap(), expected, "{text}");
    }
}

#[test]
fn decomposed_translation_is_composed() {
    let expected = Glossary::from_iter([("door", "Türe")]);
    assert_eq!(parse_glossary("door,Tu\u{308}re", None).unwrap(), expected);
}

#[test]
fn ambiguous_glossary_is_rejected() {
    for (text, expected) in [
        ("en,fr\nticket,billet\n", "line 1: the header has no column for de"),
        ("en,fr,de\nticket,billet,Billett\n", "set --from"),
        ("ticket,Billett\nwell, yes,nun ja\n", "line 2: the row has 3 fields"),
        ("bus,Car\n\nbus,Bus\n", "line 3: \"bus\" is already translated as \"Car\" on line 1"),
        ("bus,\"Car\nticket,Billett\n", "line 1: the entry contains a line break"),
        ("ticket = Billett\n", "line 1: expected 2 fields"),
        ("en,de\n", "no row has both"),
    ] {
        let message = parse_glossary(text, None).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}
