//! Tests of the parsers, with functions instead of a model.

mod archives;
mod chats;
mod encodings;
mod html;
mod jobs;
mod markdown;
mod subtitles;

use super::*;

fn translate_document(text: &str, format: Format, translate: impl FnMut(&str) -> String) -> String {
    let mut document = Document::parse(text.to_owned(), format).unwrap();
    apply_translation(&mut document, translate);
    document.render_translation()
}

/// Translates `document` from English to German with `translate`.
fn apply_translation(document: &mut Document, translate: impl FnMut(&str) -> String) {
    (document.language_change.from, document.language_change.to) =
        ("en".parse().ok(), "de".parse().ok());
    document.translate_with(translate);
}

/// Returns the translator's inputs without protected content, separated by "|".
fn list_units(document: &Document) -> String {
    Vec::from_iter(document.list_messages().map(|(_, text, _)| text)).join("|")
}

fn parse_units(text: &str, format: Format) -> String {
    list_units(&Document::parse(text.to_owned(), format).unwrap())
}

fn shuffle_words(text: &str, rng: &mut fastrand::Rng) -> String {
    let mut words = Vec::from_iter(text.split(' ').chain(["neu"]));
    rng.shuffle(&mut words);
    words.join(" ")
}

/// Returns up to `max_count` random entries of the "|"-separated `pieces`.
fn choose_pieces<'a>(pieces: &'a str, max_count: usize, rng: &mut fastrand::Rng) -> Vec<&'a str> {
    let pieces = Vec::from_iter(pieces.split('|'));
    (0..rng.usize(1..=max_count)).map(|_| *rng.choice(&pieces).unwrap()).collect()
}

/// Returns a translation function that looks up `table`, and panics on any other text.
fn look_up_in<'a>(table: &'a [(&str, &str)]) -> impl FnMut(&str) -> String + 'a {
    |text| {
        table.iter().find(|pair| pair.0 == text).unwrap_or_else(|| panic!("{text:?}")).1.to_owned()
    }
}

#[test]
fn only_translatable_text_changes() {
    #[rustfmt::skip]
    let cases = [
        (Format::Text, "  one \r\n\n\ttwo", "  ONE \r\n\n\tTWO"),
        (Format::Markdown, "a `b` [c](d \"e\") ![f](g) [h] [h][] <ftp:j>\n\n[h]: k", "A `b` [C](d \"e\") ![F](g) [h] [h][] <ftp:j>\n\n[h]: k"),
        (Format::Markdown, "---\na: b\n---\n# 1. c {#d}\n\n    e\n\nf  \ng\\\nh &copy; \\_i", "---\na: b\n---\n# 1. C {#d}\n\n    e\n\nF  \nG\\\nH &copy; \\_I"),
        (Format::Markdown, "> [!NOTE]\n> a\n> b\n\n|c|d\\|e|\n|-|-|\n\n$x$ f <code>g</code> [](h)", "> [!NOTE]\n> A\n> B\n\n|C|D\\|E|\n|-|-|\n\n$x$ F <code>g</code> [](h)"),
        (Format::Html, "<p id=a>b <i>c </i><!-- d --> e<img alt=f></p><pre>g<pre>h</pre>i</pre>j", "<p id=a>B <i>C</i><!-- d -->  E<img alt=\"F\"></p><pre>g<pre>h</pre>i</pre>J"),
        (Format::Html, "a &amp; b &#38; c &amp; d", "A &amp; B &amp; C &amp; D"),
        (Format::Html, "a\n<a>\nb\n</a>\nc <span class=\"notranslate\">d</span>&nbsp;", "A\n<a>\nB\n</a>\nC <span class=\"notranslate\">d</span>&nbsp;"),
        (Format::Srt, "1\n\n0:0:1,0 --> 0:0:2,0\n\n<font color=red>a</font>\n\nb\n2\n0:0:3,0 --> 0:0:4,0\n♪ c ♪", "1\n\n0:0:1,0 --> 0:0:2,0\n\n<font color=red>A</font>\n\nB\n2\n0:0:3,0 --> 0:0:4,0\n♪ C ♪"),
        (Format::Srt, "0:1 --> 0:2\nAnna: a.\nLook: b.\n\n0:3 --> 0:4\n- Anna: c", "0:1 --> 0:2\nAnna: A.\nLOOK: B.\n\n0:3 --> 0:4\n- Anna: C"),
        (Format::Vtt, "WEBVTT\n\nid\n0:1 --> 0:2 line:0\na<0:1.5><c.x> b</c>\n\nNOTE c\nd\n\nnext id\n0:3 --> 0:4\ne", "WEBVTT\n\nid\n0:1 --> 0:2 line:0\nA <0:1.5><c.x>B</c>\n\nNOTE c\nd\n\nnext id\n0:3 --> 0:4\nE"),
        (Format::Auto, "2023-12-31 21:41:05 - a log\n2023-12-31 21:41:06 - b", "2023-12-31 21:41:05 - A LOG\n2023-12-31 21:41:06 - B"),
        (Format::Telegram, r#"{"chats":{"list":[{"name":"a","messages":[{"text":["b ",{"text":"c","type":"code"}]}]}]}}"#, r#"{"chats":{"list":[{"name":"a","messages":[{"text":["B ", {"text":"c","type":"code"}]}]}]}}"#),
    ];
    for (format, text, expected) in cases {
        assert_eq!(translate_document(text, format, str::to_uppercase), expected);
    }
}

#[test]
fn inline_tags_are_written_at_projected_ranges() {
    let table = [
        ("Ask Tom in Bonn.", "In Bonn Tom fragen."),
        ("I like tea.", "我爱茶。"),
        ("Turn it on", "Einschalten"),
    ];
    for (text, expected) in [
        ("Ask [**Tom**](a) in *Bonn*.", "In *Bonn* [**Tom**](a) fragen."),
        ("Ask Tom in Bonn[^1].\n\n[^1]: 1", "In Bonn[^1] Tom fragen.\n\n[^1]: 1"),
        ("I **like** tea.", "我**爱**茶。"),
        // A link's text is never empty.
        ("[Turn](a) it [on](b)", "[Einschalten](a) [on](b)"),
    ] {
        assert_eq!(translate_document(text, Format::Markdown, look_up_in(&table)), expected);
    }
}

#[test]
fn superscripts_and_subscripts_stay_beside_their_words() {
    let reverse_words = |text: &str| Vec::from_iter(text.split(' ').rev()).join(" ");
    for format in [Format::Html, Format::Markdown] {
        for term in [
            "$19<sup>99</sup>",
            "10<sup>6</sup>",
            "m<sup>2</sup>",
            "H<sub>2</sub>SO<sub>4</sub>",
            "car<sup><a href=\"#n\">[3]</a></sup>",
        ] {
            let translation =
                translate_document(&format!("one {term} two three"), format, reverse_words);
            assert_eq!(translation, format!("three two {term} one"));
        }
        let small_print = translate_document("<sup>terms apply</sup>", format, str::to_uppercase);
        assert_eq!(small_print, "<sup>TERMS APPLY</sup>");
    }
}

#[test]
fn sentence_spanning_lines_or_cues_is_one_unit() {
    let build_cues =
        |first, second| format!("1\n0:1 --> 0:2\n{first}\n\n2\n0:3 --> 0:4\n{second}\n");
    let source = build_cues("<i>I think</i>", "we should\ngo now.");
    for (translation, expected) in [
        (
            "Ich denke, wir sollten jetzt gehen.",
            build_cues("<i>Ich denke,</i>", "wir sollten\njetzt gehen."),
        ),
        ("Los!", build_cues("<i>Los!</i>", "…")),
    ] {
        let table = [("I think we should go now.", translation)];
        assert_eq!(translate_document(&source, Format::Srt, look_up_in(&table)), expected);
    }

    let count_units =
        |text: &str| Document::parse(text.to_owned(), Format::Text).unwrap().unit_count();
    let line = "this line is as long as the lines of a wrapped text are";
    assert_eq!(count_units(&format!("{line}\n{line}.")), 1);
    assert_eq!(count_units(&format!("{line}\n{line}")), 2);
    assert_eq!(count_units(&format!("{line}\n{line} and a few more words\n{line}.")), 1);
    let lines = Document::parse("**Name:** Ana\n**Town:** Bonn".to_owned(), Format::Markdown);
    assert_eq!(lines.unwrap().unit_count(), 2);
    assert_eq!(count_units(&format!("a title\n{line}.")), 2);
}

#[test]
fn markup_characters_in_translation_are_escaped() {
    for (format, translation, expected) in [
        (Format::Markdown, "3. Mai", "3\\. Mai"),
        (Format::Markdown, "- a*b [c] | d", "\\- a\\*b \\[c\\] \\| d"),
        (Format::Html, "<b> & c", "&lt;b&gt; &amp; c"),
    ] {
        assert_eq!(translate_document("May", format, |_| translation.to_owned()), expected);
    }
}

#[test]
fn long_text_is_split_into_bounded_units() {
    for piece in ["One more. ", "word ", "好", "line\n", "<b>a</b> "] {
        let text = piece.repeat(5000);
        let translation = translate_document(&text, Format::Html, |unit| {
            assert!(unit.len() < 5000);
            unit.to_uppercase()
        });
        assert!(translation.eq_ignore_ascii_case(&text));
    }
}
