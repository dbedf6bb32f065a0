//! Tests of the model input, using a decoder that records its sources.

use sidetalk::context::Policy;
use sidetalk::internal::format::ContextLayout;
use sidetalk::internal::testing::TinyModel;
use sidetalk_eval::contrastive::ContrastiveSet;
use sidetalk_eval::corpus::{Dialogue, Turn};
use sidetalk_eval::masks::{Masks, TextLocation, list_spare_tokens};
use sidetalk_eval::raw::{ContextSource, RawTranslationOptions, RawTranslator};
use sidetalk_eval::scripted::{DecoderCall, create_scripted_decoder};

fn build_dialogue(turns: &[[&str; 3]]) -> Dialogue {
    let [from, to] = ["en", "de"].map(|code| code.parse().unwrap());
    let build_turn =
        |[speaker, source, target]: [String; 3]| Turn { speaker, from, to, source, target };
    Dialogue { turns: turns.iter().map(|texts| build_turn(texts.map(str::to_owned))).collect() }
}

#[test]
fn raw_translator_encodes_the_configured_context() {
    let tokenizer = TinyModel::default().load().unwrap().tokenizer().clone();
    let [separator, mask] = [0, 1].map(|index| list_spare_tokens(&tokenizer).nth(index).unwrap());
    let context = ContextLayout::KToOne { separator, turns: 1, tokens: 96, untranslated: false };
    let model = TinyModel { context, ..TinyModel::default() }.load().unwrap();
    let dialogues = [
        build_dialogue(&[["a", "One.", "-"], ["b", "Two.", "-"], ["a", "Big dog! Four.", "-"]]),
        build_dialogue(&[["a", "Five.", "-"]]),
    ];
    let location =
        TextLocation { dialogue_index: 0, turn_index: 2, language: dialogues[0].turns[0].from };
    let masks = Masks([(location, vec![4..7, 9..13])].into());
    let default = RawTranslationOptions::default();
    let with_policy = |policy| RawTranslationOptions { policy, ..default };
    let masked = RawTranslationOptions { masks: Some(&masks), ..default };
    let swapped = RawTranslationOptions { context_source: ContextSource::OtherDialogue, ..default };
    for (max_turns, options, expected) in [
        (None, default, "One.|Two. Two.|Big dog! Big dog!|Four."),
        (Some(2), default, "One.|Two. One.|Two.|Big dog! Two.|Big dog!|Four."),
        (None, with_policy(Policy::None), "Two. Big dog! Four."),
        (None, with_policy(Policy::Own), "Two. One.|Big dog! Big dog!|Four."),
        (None, masked, "One.|Two. Two.|Big#! Big dog!|#."),
        (None, swapped, "Five.|Two. Five.|Big dog! Five.|Four."),
    ] {
        let (mut decoder, calls) = create_scripted_decoder(&model, |_| "a".to_owned());
        let mut translator = RawTranslator::new(&model, &mut decoder, max_turns);
        let translations = translator.translate_dialogues(&dialogues, options);
        assert_eq!(translations.unwrap().len(), 4);
        let format_source = |call: &DecoderCall| {
            let turns = call.source_tokens.split(|&token| token == separator).map(|turn| {
                let parts = turn.split(|&token| token == mask);
                Vec::from_iter(parts.map(|part| tokenizer.decode(part))).join("#")
            });
            Vec::from_iter(turns).join("|")
        };
        // The first batch has the first turn of each dialogue.
        let calls = calls.lock().unwrap();
        let sources = calls.iter().filter(|call| call.batch > 0).map(format_source);
        assert_eq!(Vec::from_iter(sources).join(" "), expected);
    }
}

#[test]
fn from_documents_balances_groups_by_pronoun() {
    let document = build_dialogue(&[
        ["", "A table.", "Ein Tisch."],
        ["", "It is big.", "Er ist groß."],
        ["", "They sell it.", "Sie verkaufen das."],
        ["", "Is it on?", "Ist sie an?"],
        ["", "It rains.", "Es regnet."],
        ["", "It snows.", "Es schneit."],
    ]);
    let mut set = ContrastiveSet::from_documents(&[document]).unwrap();
    let correct = Vec::from_iter(set.groups.iter().map(|group| &group.targets[0]));
    assert_eq!(correct, ["Er ist groß.", "Ist sie an?", "Es regnet."]);
    assert_eq!(set.groups[1].targets[1..], ["Ist er an?", "Ist es an?"]);
    assert_eq!(set.groups[0].context, [("A table.".into(), "Ein Tisch.".into())]);
    assert_eq!(set.with_other_context().groups[0].context, set.groups[1].context);

    set.groups[..2].iter_mut().for_each(|group| group.distance = Some(1));
    let expected = [("distance_1", 50.0), ("er", 100.0), ("es", 100.0), ("sie", 0.0)];
    let actual = set.compute_accuracy_by_category(&[true, false, true]);
    assert_eq!(actual, expected.map(|(category, accuracy)| (category.to_owned(), accuracy)).into());
}
