//! Markdown's inline HTML, directives, anchors and delimiters.

use pulldown_cmark::{Event, Parser, Tag};

use super::*;

#[test]
fn structure_is_preserved() {
    #[rustfmt::skip]
    let cases = [
        ("a <script> b\n\n# c", "A <script> B\n\n# C"),
        ("a <code>b *c*</code> d <span translate=no>e</span> f <b title=\"g\">h</b>", "A <code>b *c*</code> D <span translate=no>e</span> F <b title=\"G\">H</b>"),
        ("<div translate=no>\n\na\n\n</div>\n\nb", "<div translate=no>\n\na\n\n</div>\n\nB"),
        ("!!! tip \"a\"\n    b\n\n    c\n\n    ```\n    d\n    ```\n\n!!! e !!!", "!!! tip \"A\"\n    B\n\n    C\n\n    ```\n    d\n    ```\n\n!!! E !!!"),
        (":::tip\na\n:::\n:::note[b]\n::: info c\n::: {.d .e}\n***", ":::tip\nA\n:::\n:::note[B]\n::: info C\n::: {.d .e}\n***"),
        ("import a from 'b';\nimport c from 'd';\n\nimport duties", "import a from 'b';\nimport c from 'd';\n\nIMPORT DUTIES"),
        ("```\n\nexport default a\n```\nb", "```\n\nexport default a\n```\nB"),
        ("# a *b*!\n# ü\n# ü\n[c](#a-b) [d](#%C3%BC-1)", "# A *B*!<a id=\"a-b\"></a>\n# Ü\n# Ü<a id=\"ü-1\"></a>\n[C](#a-b) [D](#%C3%BC-1)"),
    ];
    for (text, expected) in cases {
        assert_eq!(translate_document(text, Format::Markdown, str::to_uppercase), expected);
    }
    assert_eq!(parse_units("Do not\\\nopen it.", Format::Markdown), "Do not open it.");
}

#[test]
fn emphasis_becomes_html_where_delimiters_are_invalid() {
    let table = [("I like tea.", "我爱茶。")];
    assert_eq!(
        translate_document("I _like_ tea.", Format::Markdown, look_up_in(&table)),
        "我<em>爱</em>茶。"
    );
}

#[test]
fn elements_are_preserved_for_any_word_order() {
    let list_elements = |text: &str| {
        let mut elements = Vec::from_iter(Parser::new(text).filter_map(|event| match event {
            Event::Start(Tag::Emphasis) => Some("<em>".to_owned()),
            Event::Start(Tag::Strong) => Some("<strong>".to_owned()),
            Event::InlineHtml(tag) if !tag.contains('/') => Some(tag.to_string()),
            Event::Start(_) | Event::Code(_) => Some(format!("{event:?}")),
            _ => None,
        }));
        elements.sort();
        elements
    };
    let words = "one|two,|**bold**|*a few words*|[a link](x)|[**both**](y)|`code`|end.|(so)|\
        *in*side|_a_b_c_|open*|_shut|[left|right](z)|now!";
    for seed in 0..2000 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let text = choose_pieces(words, 8, &mut rng).join(" ");
        let translation =
            translate_document(&text, Format::Markdown, |it| shuffle_words(it, &mut rng));
        assert_eq!(
            list_elements(&translation),
            list_elements(&text),
            "{text:?} became {translation:?}"
        );
    }
}
