use sidetalk_eval::corpus::{Dialogue, Turn};
use sidetalk_train::augmentation::SplitRule;

use crate::Project;
use crate::data::{create_corpus, create_turn};

const SOURCE: &str = "a b c d e f g h i j";
const TARGET: &str = "A B C D E";

fn format_splits(rule: &SplitRule, corpus: &[Dialogue]) -> Result<String, String> {
    let format_dialogue = |Dialogue { turns }: &Dialogue| {
        let parts = turns.iter().map(|turn| format!("{}={}", turn.source, turn.target));
        Vec::from_iter(parts).join("|").replace(' ', "")
    };
    let dialogues = rule.split_sentences(corpus).map_err(|error| error.to_string())?;
    Ok(Vec::from_iter(dialogues.iter().map(format_dialogue)).join(" "))
}

#[test]
fn long_sentences_are_split_into_halves_and_thirds() {
    let corpus = create_corpus(&[
        ("a b c d e f", "A B"),
        ("a b c d e f g", "A"),
        ("a b c d e f g", "A B C D"),
        ("a b c d e f g h i j k l m n o", "A B C D"),
    ]);
    let halves = "abc=AB|defg=CD abcdefg=AB|hijklmno=CD";
    assert_eq!(format_splits(&SplitRule::Middle, &corpus).unwrap(), halves);
    let thirds = "abcde=A|fghij=B abcde=A|fghij=B|klmno=CD";
    assert_eq!(format_splits(&SplitRule::Multi, &corpus).unwrap(), format!("{halves} {thirds}"));

    let chinese =
        Turn { to: "zh".parse().unwrap(), ..create_turn("", SOURCE, "我有iPhone和书") };
    let actual = format_splits(&SplitRule::Middle, &[Dialogue { turns: vec![chinese] }]);
    assert_eq!(actual.unwrap(), "abcde=我有|fghij=iPhone和书");
}

#[test]
fn annotations_determine_the_split_point() {
    let (project, corpus) = (Project::new(), create_corpus(&[("x", "X"), (SOURCE, TARGET)]));
    let aligned = SplitRule::Aligned(project.path("notes"));
    let coreference = SplitRule::Coreference(project.path("notes"));
    for (rule, line, expected) in [
        (&aligned, "0-0 4-3 5-4", Ok("abcde=ABCD|fghij=E")),
        // The links of d and f cross, so no split between them is valid.
        (&aligned, "0-0 3-2 5-1 6-3", Ok("abcdef=ABC|ghij=DE")),
        (&aligned, "0-4 9-0", Ok("")),
        (&aligned, "0-5", Err("line 2: invalid link \"0-5\" for 10 and 5 words")),
        (&aligned, "0-0\r\n0-0", Err("each of 2 turns, found 3")),
        // The mentions are b and d.
        (&coreference, "[[[6, 7], [2, 3]]]", Ok("abc=A|defghij=BCDE")),
        // The mentions are "f g" and j.
        (&coreference, "[[[10, 13], [18, 19]]]", Ok("abcdefg=ABC|hij=DE")),
        // A split between a and b would leave too few words in the first part.
        (&coreference, "[[[0, 1], [2, 3]]]", Ok("abcde=AB|fghij=CDE")),
        (&coreference, "", Ok("abcde=AB|fghij=CDE")),
        (&coreference, "[[[0, 20]]]", Err("line 2: invalid mention [0, 20] for 19 characters")),
        (&coreference, "[[(0, 1)]]", Err("line 2: invalid JSON: expected value")),
    ] {
        project.write_file("notes", &format!("\u{feff}\r\n{line}\r\n\r\n"));
        match (format_splits(rule, &corpus), expected) {
            (Err(message), Err(fragment)) => assert!(message.contains(fragment), "{message}"),
            (actual, _) => assert_eq!(actual, expected.map(str::to_owned).map_err(str::to_owned)),
        }
    }
}
