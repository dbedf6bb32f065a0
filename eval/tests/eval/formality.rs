use std::iter::zip;
use std::path::PathBuf;

use sidetalk::Register::{Formal, Informal};
use sidetalk_eval::corpus::{Dialogue, Turn};
use sidetalk_eval::formality::{
    Baseline, FormalityResults, build_corpus, detect_registers, rewrite_register,
};
use sidetalk_eval::metrics::compute_accuracy;
use sidetalk_eval::read_lines;

/// Triples of English, formal German and informal German.
const SENTENCES: [[&str; 3]; 16] = [
    [
        "Can you please confirm that you have this address?",
        "Können Sie bitte bestätigen, dass Sie diese Adresse haben?",
        "Kannst du bitte bestätigen, dass du diese Adresse hast?",
    ],
    ["You can pay here.", "Sie können hier zahlen.", "Du kannst hier zahlen."],
    ["Is that for you?", "Ist das für Sie?", "Ist das für dich?"],
    ["We will call you.", "Wir werden Sie anrufen.", "Wir werden dich anrufen."],
    ["Where should he get you?", "Wo soll der Fahrer Sie holen?", "Wo soll der Fahrer dich holen?"],
    ["the one you chose", "die Zeit, die Sie gewählt haben", "die Zeit, die du gewählt hast"],
    ["I'll send you your code.", "Ich sende Ihnen Ihren Code.", "Ich sende dir deinen Code."],
    ["Give me a moment.", "Bitte geben Sie mir einen Moment.", "Bitte gib mir einen Moment."],
    ["Take care.", "Passen Sie auf sich auf!", "Pass auf dich auf!"],
    ["Have a nice day", "Haben Sie einen schönen Tag", "Hab einen schönen Tag"],
    ["Do you have a car", "Haben Sie ein Auto", "Hast du ein Auto"],
    ["Are you sure?", "Sind Sie sich sicher?", "Bist du dir sicher?"],
    ["What's your name?", "Wie heißen Sie?", "Wie heißt du?"],
    [
        "if you want to be picked up at 8:30",
        "wenn Sie um 8:30 abgeholt werden möchten",
        "wenn du um 8:30 abgeholt werden möchtest",
    ],
    ["whether you take part", "ob Sie teilnehmen oder nicht", "ob du teilnimmst oder nicht"],
    ["They have tables for you.", "Sie haben Tische für Sie.", "Sie haben Tische für dich."],
];

#[test]
fn rewrite_converts_pronouns_and_verbs_in_both_directions() {
    for [english, formal, informal] in SENTENCES {
        for text in [formal, informal] {
            assert_eq!(rewrite_register(text, english, Informal), informal);
            assert_eq!(rewrite_register(text, english, Formal), formal);
        }
    }
    for text in ["", "?!", "Sie ist da, und ihre Katze auch.", "„Ähm“ – 😀"] {
        assert_eq!(rewrite_register(text, "She is here with her cat.", Informal), text);
        assert_eq!(detect_registers(text, "She is here with her cat."), []);
    }
}

fn build_test_corpus(seed: u64) -> Vec<Dialogue> {
    let [from, to] = ["en", "de"].map(|code| code.parse().unwrap());
    let build_turn = |texts: [&str; 3]| {
        let [speaker, source, target] = texts.map(str::to_owned);
        Turn { speaker, from, to, source, target }
    };
    let question = build_turn(["agent", "Do you have a car?", "Haben Sie ein Auto?"]);
    let turns =
        vec![question.clone(), build_turn(["customer", "Yes.", "Ja."]).into_reversed(), question];
    build_corpus(vec![Dialogue { turns }; 200], seed)
}

#[test]
fn build_corpus_makes_half_of_the_dialogues_informal() {
    let dialogues = build_test_corpus(0);
    assert!(dialogues == build_test_corpus(0) && dialogues != build_test_corpus(1));
    let mut informal_count = 0;
    for Dialogue { turns } in dialogues {
        let opening = detect_registers(&turns[0].source, &turns[0].target);
        assert_eq!(opening, detect_registers(&turns[3].target, &turns[3].source));
        informal_count += usize::from(opening == [Informal]);
    }
    assert_eq!(informal_count, 100);
}

#[test]
fn baselines_reach_their_expected_accuracy() {
    let dialogues = build_test_corpus(0);
    let translations = vec!["Hast du ein Auto?".to_owned(); 800];
    for (baseline, expected) in [
        (Baseline::Formal, 50.0..=50.0),
        (Baseline::Informal, 50.0..=50.0),
        (Baseline::Random { seed: 0 }, 40.0..=60.0),
        // The second question's context is only "Ja.", so it stays informal.
        (Baseline::Rules { turn_count: 1 }, 75.0..=75.0),
        (Baseline::Rules { turn_count: 2 }, 100.0..=100.0),
    ] {
        let rewritten = baseline.rewrite_translations(&dialogues, &translations);
        let results = FormalityResults::new(&dialogues, &rewritten);
        assert_eq!(results.decided_count, 400);
        assert!(expected.contains(&results.compute_matched_accuracy()), "{baseline:?}");
    }
    let neutral = vec!["Ein Auto?".to_owned(); 800];
    assert_eq!(FormalityResults::new(&dialogues, &neutral).decided_count, 0);
}

/// CoCoA-MT's translators wrote each sentence in both registers.
#[test]
#[ignore = "needs SIDETALK_SHARED"]
fn rewritten_verbs_match_human_references() {
    let shared_directory = PathBuf::from(std::env::var_os("SIDETALK_SHARED").unwrap());
    let mut correct = Vec::new();
    for domain in ["call_center", "telephony", "topical_chat"] {
        let [english, formal, informal] = ["", ".formal", ".informal"].map(|suffix| {
            let name = format!("test/en-de/formality-control.test.{domain}.en-de{suffix}");
            read_lines(&shared_directory.join("data/cocoa-mt/CoCoA-MT").join(name)).unwrap()
        });
        for (english, (formal, informal)) in zip(english, zip(formal, informal)) {
            let split_words = |text: &str| {
                let words = text.split(|character: char| !character.is_alphabetic());
                Vec::from_iter(words.map(str::to_lowercase))
            };
            let (original, rewritten) =
                (split_words(&formal), split_words(&rewrite_register(&formal, &english, Informal)));
            // Every informal verb form except the imperative ends in "t".
            let verbs = split_words(&informal).into_iter();
            let verbs = verbs.filter(|word| word.ends_with('t') && !original.contains(word));
            correct.extend(verbs.map(|verb| rewritten.contains(&verb)));
        }
    }
    println!("{:.1}% of {} verbs", compute_accuracy(&correct), correct.len());
    assert!(compute_accuracy(&correct) > 85.0);
}
