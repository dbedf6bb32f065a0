//! Sentences, labels and markup in cues.

use super::*;

/// Returns a file with two-second cues for the "|"-separated `texts`, each `period` seconds apart.
fn build_cues(texts: &str, period: usize) -> String {
    let format_cue = |(index, text)| {
        format!("0:0:{},0 --> 0:0:{},0\n{text}\n\n", index * period, index * period + 2)
    };
    texts.split('|').enumerate().map(format_cue).collect()
}

#[test]
fn cues_are_joined_into_sentences() {
    for (cues, expected) in [
        (
            "I wanted to...|<i>...sell it.</i>|Wait…|Who is it?",
            "I wanted to sell it.|Wait…|Who is it?",
        ),
        (
            "I know that|I have it.|Ich habe einen|Hund.",
            "I know that I have it.|Ich habe einen Hund.",
        ),
        ("I DO NOT|WANT IT.|PARIS|It rains.", "I DO NOT WANT IT.|PARIS|It rains."),
        ("我想我们|应该走了。", "我想我们应该走了。"),
        ("so we will|cook a soup|and then|we eat", "so we will cook a soup and then|we eat"),
        ("Good morning|How are you", "Good morning|How are you"),
        ("so we will|so we will\ncook it|cook it", "so we will|so we will|cook it|cook it"),
        ("\u{202b}- Come\u{202c}\n\u{200f}- why?", "Come|why?"),
        ("It is cold.\\NShut it.|Do not<br>go.", "It is cold.|Shut it.|Do not go."),
        ("(laughs) Good.|[door opens]|♪ la ♪|it ends.", "laughs|Good.|door opens|la|it ends."),
        ("MIA: Hi.|WARNING: Run.|Note: a.|Note: B.", "Hi.|WARNING|Run.|Note: a.|Note: B."),
        ("ZED: Hi.|Go away, Zed.", "Hi.|Go away, Zed."),
    ] {
        let source = build_cues(cues, 2);
        assert_eq!(parse_units(&source, Format::Srt), expected);
        let translation = translate_document(&source, Format::Srt, |text| text.replace('e', "E"));
        assert_eq!(translation.replace('E', "e"), source.replace('E', "e"));
    }
    assert_eq!(parse_units(&build_cues("Later|it rains.", 180), Format::Srt), "Later|it rains.");
}

#[test]
fn ruby_annotation_is_not_part_of_sentence() {
    let source = build_cues("a <ruby>b<rt>c</rt></ruby> d", 2);
    let translation = translate_document(&source, Format::Vtt, look_up_in(&[("a b d", "b a d")]));
    assert_eq!(translation, build_cues("<ruby>b<rt>c</rt></ruby> a d", 2));
}
