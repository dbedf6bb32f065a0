//! HTML nesting, attributes, entities and line breaks.

use super::*;

#[test]
fn tree_construction_decides_what_is_excluded() {
    for (html, expected) in [
        ("<ul><li class=notranslate>a<li>b</ul><p>c", "b|c"),
        ("<p translate=no>a<div>b</div>", "b"),
        ("<table><tr><td translate=no>a<td>b<tr><td>c</table>d", "b|c|d"),
        ("<div><span translate=no>a</div>b", "b"),
        ("<html translate=no><title>a</title><p>b<p translate=yes>c", "c"),
        ("<p>a<body translate=NO><p>b", "a"),
        ("<div translate=no>a<p translate>b <i translate=no>c</i> d</p>e</div>", "b  d"),
        (
            "<title>a &lt; b</title><script>'</p>c'</script><style/>d<textarea>e</textarea>",
            "a < b|d",
        ),
        ("<svg><title>a</title><g/></svg> b<noscript>c</noscript>", " b|c"),
        ("a<a href=\"b", "a"),
    ] {
        assert_eq!(parse_units(html, Format::Html), expected, "{html}");
    }
}

#[test]
fn skipped_blocks_are_counted() {
    let html = "<p>a<p translate=no>b</p><pre>c</pre><pre>d</pre><script>e</script>";
    let mut document = Document::parse(html.to_owned(), Format::Html).unwrap();
    document.translate_with(str::to_uppercase);
    let summary = document.summarize();
    assert_eq!((summary.translated, summary.total), (1, 4));
    assert_eq!(summary.describe_skipped().unwrap(), "1 marked as not translatable, 2 as code");
}

#[test]
fn attributes_and_language_tags_are_updated() {
    #[rustfmt::skip]
    let cases = [
        ("<html lang=en-US><p lang='en'>a <i lang=\"fr\">b</i>", "<html lang=de><p lang='de'>A <i lang=\"fr\">B</i>"),
        ("a <a href=b title = \"c &amp; d\">e</a> <img alt='f' src=g>", "A <a href=b title = \"C &amp; D\">E</a> <img alt='F' src=g>"),
        ("<input value=a placeholder=b><input type=submit value=\"c\">", "<input value=a placeholder=\"B\"><input type=submit value=\"C\">"),
        ("<meta name=description content=\"a\"><meta name=robots content=\"b\">", "<meta name=description content=\"A\"><meta name=robots content=\"b\">"),
        ("<p translate=no title=\"a\"><img alt=\"b\"></p><textarea title=\"c\">d</textarea>", "<p translate=no title=\"a\"><img alt=\"b\"></p><textarea title=\"C\">d</textarea>"),
        ("a <ruby>b<rt>c</rt></ruby> d", "A <ruby>B<rt>c</rt></ruby> D"),
        ("<i>&nbsp;</i><i>a</i> b", "<i></i>&nbsp;<i>A</i> B"),
        ("a <b>b\n</b>\n<p>", "A <b>B\n</b>\n<p>"),
    ];
    for (html, expected) in cases {
        assert_eq!(translate_document(html, Format::Html, str::to_uppercase), expected);
    }
    let quoted =
        translate_document("<img alt=\"a\" title='a'>", Format::Html, |_| "\"b'".to_owned());
    assert_eq!(quoted, "<img alt=\"&quot;b'\" title='\"b&#39;'>");
}

#[test]
fn units_have_whole_decoded_sentences() {
    for (html, expected) in [
        ("don&#039;t, isn&#39;t, can&apos;t", "don't, isn't, can't"),
        ("AT&T &amp more", "AT&T & more"),
        ("Please do not<br>\n<b>open</b> it.", "Please do not open it."),
        ("Ich habe einen<br>Hund.", "Ich habe einen Hund."),
        ("我想我们<br>应该走了。", "我想我们应该走了。"),
        ("Good morning<br>We open at nine.", "Good morning|We open at nine."),
        ("Ana Roth<br>Main Street<br>ana@example.org", "Ana Roth|Main Street|ana@example.org"),
        ("one more<br><br>and another", "one more|and another"),
        ("See <a><span>https://</span><span>example.org/a</span></a> now", "See  now"),
        ("See <a>#<span>house</span></a> or <a>this</a>", "See  or this"),
    ] {
        assert_eq!(parse_units(html, Format::Html), expected, "{html}");
    }
    let table = [("Do not go", "Nein")];
    assert_eq!(translate_document("Do not<br>go", Format::Html, look_up_in(&table)), "Nein<br>");
}

#[test]
fn nesting_is_limited() {
    let parse_html = |html: String| Document::parse(html, Format::Html).map(drop);
    assert!(matches!(parse_html("<div>".repeat(600)), Err(DocumentError::TooDeep(512))));
    parse_html("<font>a<br>".repeat(2000)).unwrap();
}

#[test]
fn xhtml_stays_well_formed_for_any_word_order() {
    fn generate_content(depth: usize, rng: &mut fastrand::Rng) -> String {
        let pieces = "one |two, |End. |Three|\n|<br/>|<img alt=\"a b\"/>|<a id=\"n\"/>|&amp;|b|i|a|sup|code|div";
        let pieces = choose_pieces(pieces, 6, rng);
        let render_piece = |piece| match piece {
            "b" | "i" | "a" | "sup" | "code" | "div" if depth < 3 => {
                format!("<{piece}>{}</{piece}>", generate_content(depth + 1, rng))
            }
            text => text.to_owned(),
        };
        pieces.into_iter().map(render_piece).collect()
    }
    let list_elements = |xml: &str| {
        let document = roxmltree::Document::parse(xml).ok()?;
        let elements = document.descendants().filter(|node| node.is_element());
        let mut names = Vec::from_iter(elements.map(|node| node.tag_name().name().to_owned()));
        names.sort();
        Some(names)
    };
    for seed in 0..3000 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let xml = format!("<div>{}</div>", generate_content(0, &mut rng));
        let translation =
            translate_document(&xml, Format::Html, |text| shuffle_words(text, &mut rng));
        assert_eq!(
            list_elements(&translation),
            list_elements(&xml),
            "{xml:?} became {translation:?}"
        );
    }
}
