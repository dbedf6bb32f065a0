use std::collections::BTreeSet;

use fastrand::Rng;
use sidetalk::TokenId;
use sidetalk::internal::text::detect_register;
use sidetalk_eval::corpus::{Dialogue, Turn};
use sidetalk_train::augmentation::{Derivation, NoiseConfig};
use sidetalk_train::data::{ExampleBuilder, Mixture, Stream};
use sidetalk_train::recipe::{Corpora, Stage};

use crate::{NEW_MODEL, Project};

pub fn create_turn(speaker: &str, source: &str, target: &str) -> Turn {
    let [from, to] = ["en", "de"].map(|code| code.parse().unwrap());
    let [speaker, source, target] = [speaker, source, target].map(str::to_owned);
    Turn { speaker, from, to, source, target }
}

pub fn create_corpus(pairs: &[(&str, &str)]) -> Vec<Dialogue> {
    let turns = pairs.iter().map(|(source, target)| create_turn("", source, target));
    turns.map(|turn| Dialogue { turns: vec![turn] }).collect()
}

#[test]
fn context_follows_the_policy_and_stays_within_its_dialogue() {
    let project = Project::new();
    let checkpoint = project.train("out", NEW_MODEL, "steps = 1").unwrap();
    // The second letter of each text is its language: e for English, g for German.
    let first = vec![
        create_turn("a", "Ae.", "Ag."),
        create_turn("b", "Be.", "Bg.").into_reversed(),
        create_turn("a", "Ce! De.", "Cg! Dg."),
    ];
    let dialogues = [first, vec![create_turn("a", "Ee.", "Eg.")]].map(|turns| Dialogue { turns });
    let corpora = Corpora::from([("chats".to_owned(), dialogues.into())]);
    for (context, with_context) in [
        ("layout = 'sentence'", ""),
        ("policy = 'own'", "Ae.|Ce!>Ag.|Cg! Ce!|De.>Cg!|Dg. Ae.|Ce!|De.>Ag.|Cg!|Dg."),
        ("policy = 'other'\nturns = 1", "Ag.|Bg.>Ae.|Be. Be.|Ce!>Bg.|Cg! Be.|De.>Bg.|Dg."),
        (
            "layout = 'k-to-1'\nturns = 1\nuntranslated = true",
            "Ae.|Bg.>Be. Bg.|Ce!>Cg! Ce!|De.>Dg.",
        ),
    ] {
        let tables = format!("{NEW_MODEL}\n[context]\n{context}");
        let recipe = project.read_recipe("out", &tables, "steps = 1\naccumulate = 50");
        let builder = ExampleBuilder::new(&checkpoint, recipe.context.unwrap_or_default()).unwrap();
        let decode_tokens = |tokens: &[TokenId]| {
            let turns = tokens.split(|&token| Some(token) == builder.layout.separator());
            Vec::from_iter(turns.map(|turn| checkpoint.tokenizer().decode(turn))).join("|")
        };
        let stage = &recipe.stages[0];
        let create_streams = || Stream::create_all(&stage.train, &corpora, &builder, 0).unwrap();
        let batches = Mixture::new(stage, create_streams()).sample_batches(&mut Rng::with_seed(0));
        let actual = BTreeSet::from_iter(batches.concat().iter().map(|example| {
            format!("{}>{}", decode_tokens(&example.source), decode_tokens(&example.target))
        }));
        let expected = format!("Ae.>Ag. Bg.>Be. Ce!>Cg! De.>Dg. Ee.>Eg. {with_context}");
        assert_eq!(actual, expected.split_whitespace().map(String::from).collect(), "{context}");

        // One direction has four sentences, and the other has one.
        for (temperature, expected) in [(1.0, 0.8), (2.0, 2.0 / 3.0), (f64::INFINITY, 0.5)] {
            let stage = Stage { temperature, ..stage.clone() };
            let mixture = Mixture::new(&stage, create_streams());
            let mut streams = mixture.streams();
            let (_, probability) = streams.find(|(stream, _)| stream.example_count() == 4).unwrap();
            assert!((probability - expected).abs() < 1e-9);
        }
    }
}

#[test]
fn noise_changes_only_copied_spans_of_the_target() {
    let clean = ["Well, Tom waited 25 minutes.", "Nun, 25 Minuten wartete Tom."].map(String::from);
    let sample_pairs = |noise: NoiseConfig| -> BTreeSet<_> {
        let add_noise = |seed| {
            let mut pair = clean.clone();
            noise.apply_to_pair(&mut pair, &mut Rng::with_seed(seed));
            pair
        };
        (0..200).map(add_noise).collect()
    };
    let sample_sources = |noise| {
        let pairs = sample_pairs(noise).into_iter().filter(|pair| pair[1] == clean[1]);
        Vec::from_iter(pairs.map(|[source, _]| source))
    };
    let no_noise = NoiseConfig::default();
    assert_eq!(sample_pairs(no_noise), [clean.clone()].into());
    let lowercased = sample_sources(NoiseConfig { lower_case: 1.0, ..no_noise });
    assert_eq!(lowercased, ["well, Tom waited 25 minutes.", "well, tom waited 25 minutes."]);
    let unpunctuated = sample_sources(NoiseConfig { punctuation: 1.0, ..no_noise });
    assert_eq!(unpunctuated, ["Well Tom waited 25 minutes", "Well, Tom waited 25 minutes"]);
    let with_typos = sample_sources(NoiseConfig { typos: 1.0, ..no_noise });
    assert!(with_typos.len() > 10);
    assert!(with_typos.iter().all(|source| source.contains(" Tom ") && source.contains(" 25 ")));
    let masked = ["Well, X1 waited X2 minutes.", "Nun, X2 Minuten wartete X1."].map(String::from);
    assert_eq!(sample_pairs(NoiseConfig { spans: 1.0, ..no_noise }), [masked].into());

    let randomized = sample_pairs(NoiseConfig { names: 1.0, numbers: 1.0, ..no_noise });
    assert!(randomized.len() > 150);
    for [source, target] in randomized {
        let middle = source.strip_prefix("Well, ").and_then(|rest| rest.strip_suffix(" minutes."));
        let (name, number) = middle.and_then(|middle| middle.split_once(" waited ")).unwrap();
        assert_eq!(target, format!("Nun, {number} Minuten wartete {name}."));
    }
}

#[test]
fn joined_sentences_keep_one_register_and_have_no_pronoun_to_resolve() {
    let pairs = [
        ("Are you there?", "Bist du da?"),
        ("Are you there?", "Sind Sie da?"),
        ("Yes.", "Ja."),
        ("It works.", "Es geht."),
    ];
    let corpus = create_corpus(&pairs.repeat(30));
    let dialogues = Derivation::Join.generate_dialogues(&corpus, &mut Rng::with_seed(0)).unwrap();
    assert!(dialogues.len() > 25);
    for Dialogue { turns } in dialogues {
        let mut registers: Vec<_> =
            turns.iter().filter_map(|turn| detect_register(&turn.target, turn.to)).collect();
        registers.dedup();
        assert!(turns.len() > 1 && registers.len() < 2, "{turns:?}");
        assert!(turns.iter().all(|turn| turn.source != "It works."), "{turns:?}");
    }
}

#[test]
fn bare_noun_is_paired_with_its_most_cooccurring_word() {
    let corpus = create_corpus(&[
        ("Tom drinks tea.", "Tom trinkt Tee."),
        ("The tea is hot.", "Der Tee ist heiß."),
        ("I want tea and a bun.", "Ich will Tee und ein Brötchen."),
    ]);
    let dialogues = Derivation::Nouns.generate_dialogues(&corpus, &mut Rng::with_seed(0)).unwrap();
    let last = Vec::from_iter(dialogues.iter().filter_map(|dialogue| dialogue.turns.last()));
    assert_eq!(last, [&create_turn("", "Tea.", "Tee.")]);
}

#[test]
fn generated_pronouns_agree_with_their_antecedent() {
    let corpus = create_corpus(&[
        ("I need a table.", "Ich brauche einen Tisch."),
        ("The table fell.", "Der Tisch fiel."),
        ("We want a lamp.", "Wir wollen eine Lampe."),
        ("Tom sold the lamp.", "Tom verkaufte die Lampe."),
        ("Here is a book.", "Hier ist ein Buch."),
        ("The book was wet.", "Das Buch war nass."),
        ("He is a teacher.", "Er ist ein Lehrer."),
        ("The teacher sang.", "Der Lehrer sang."),
    ]);
    let mut actual = BTreeSet::new();
    for seed in 0..200 {
        let dialogues = Derivation::Pronouns.generate_dialogues(&corpus, &mut Rng::with_seed(seed));
        for Dialogue { turns } in dialogues.unwrap() {
            let [.., previous, last] = &turns[..] else { panic!("{turns:?}") };
            let genders =
                [("Tisch", ["Er ", "ihn."]), ("Lampe", ["Sie ", "sie."]), ("Buch", ["Es ", "es."])];
            if let Some((_, forms)) =
                genders.iter().find(|(noun, _)| previous.target.contains(noun))
                && !last.source.contains(',')
            {
                assert!(forms.iter().any(|form| last.target.contains(form)), "{turns:?}");
                actual.insert(format!("{} {}", last.source, last.target));
            }
            let is_about_person = |text: &str| text.contains("Lehrer") || text.contains("sang");
            assert!(!turns.iter().any(|turn| is_about_person(&turn.target)));
        }
    }
    let expected = ["Er", "Es", "Sie"].map(|pronoun| {
        [format!("It fell. {pronoun} fiel."), format!("It was wet. {pronoun} war nass.")]
    });
    let objects =
        ["ihn", "sie", "es"].map(|pronoun| format!("Tom sold it. Tom verkaufte {pronoun}."));
    assert_eq!(actual, expected.into_iter().flatten().chain(objects).collect());
}
