//! Changes of meaning are repaired, retried or flagged, and they lower the confidence.

use sidetalk::internal::testing::TinyModel;
use sidetalk::{Translator, Warning, Worker, WorkerOptions};
use sidetalk_eval::confidence::calibrate_confidence;

use crate::scripted::{create_scripted_decoder, create_scripted_translator};
use crate::{create_starter_translator, parse_language, translate_without_history};

#[test]
fn changed_negation_and_repeated_clause_are_retried_and_then_flagged() {
    let model = TinyModel::default().load().unwrap();
    for (source, incorrect, correct, warning) in [
        (
            "Do not open the door.",
            "Mach die Tür auf.",
            "Mach die Tür nicht auf.",
            Warning::ChangedNegation,
        ),
        (
            "I don't drink and I don't smoke.",
            "Ich trinke nicht und ich rauche.",
            "Ich trinke nicht und rauche nicht.",
            Warning::ChangedNegation,
        ),
        (
            "Open the door, please.",
            "Mach die Tür nie auf.",
            "Mach die Tür bitte auf.",
            Warning::ChangedNegation,
        ),
        (
            "I am tired, and I want tea.",
            "Ich bin müde, und ich bin müde.",
            "Ich bin müde und will Tee.",
            Warning::Repetition,
        ),
    ] {
        let translate_with_retry = |retry: &'static str| {
            let (mut translator, _) = create_scripted_translator(&model, move |call| {
                if call.batch == 0 { incorrect } else { retry }.to_owned()
            });
            translate_without_history(&mut translator, source)
        };
        let [recovered, flagged] = [correct, incorrect].map(translate_with_retry);
        assert_eq!((recovered.text.as_str(), &recovered.warnings[..]), (correct, &[][..]));
        assert!(flagged.warnings.contains(&warning), "{flagged:?}");
        assert!(flagged.confidence < recovered.confidence, "{flagged:?}");
    }
}

#[test]
fn attention_reveals_an_omission_of_normal_length() {
    const SOURCE: &str = "Thanks for everything, see you.";
    const INCOMPLETE: &str = "Vielen herzlichen Dank für alles.";
    const COMPLETE: &str = "Danke für alles, bis bald.";
    let model = TinyModel::default().load().unwrap();
    for (retry, expected) in [(COMPLETE, &[][..]), (INCOMPLETE, &[Warning::Omission])] {
        let (decoder, _) = create_scripted_decoder(&model, move |call| match call.batch {
            0 => INCOMPLETE.to_owned(),
            _ if call.source == SOURCE => retry.to_owned(),
            _ => String::new(),
        });
        let decoder = decoder.with_attention(|output| if output == COMPLETE { 1.0 } else { 0.7 });
        let translation =
            translate_without_history(&mut Translator::with_decoder(&model, decoder), SOURCE);
        assert_eq!((translation.text.as_str(), &translation.warnings[..]), (retry, expected));
    }
}

#[test]
fn wrong_value_is_repaired_without_a_retry() {
    let model = TinyModel::default().load().unwrap();
    let (mut translator, calls) =
        create_scripted_translator(&model, |_| "Ich habe 52 Werke.".to_owned());
    let translation = translate_without_history(&mut translator, "I have 25 books.");
    assert_eq!(
        (translation.text.as_str(), &translation.warnings[..]),
        ("Ich habe 25 Werke.", &[][..])
    );
    assert_eq!(calls.lock().unwrap().len(), 1);
}

#[test]
fn starter_is_more_confident_about_a_common_sentence_than_about_nonsense() {
    let mut translator = create_starter_translator();
    let [common, nonsense] = ["I am at home.", "Whence the gruffly zibbled quorls outgrabe."]
        .map(|text| translate_without_history(&mut translator, text));
    assert!(common.warnings.is_empty() && (0.6..=1.0).contains(&common.confidence), "{common:?}");
    assert!(nonsense.confidence < common.confidence - 0.2, "{nonsense:?}");
    let greeting = translate_without_history(&mut translator, "Hello world!");
    assert!(greeting.text.contains("Welt") || !greeting.warnings.is_empty(), "{greeting:?}");
}

#[test]
fn calibration_depends_on_the_round_trip() {
    let languages = ["en", "de"].map(parse_language);
    let sentences = ["I am at home.", "The bus is late.", "We need more time.", "She has a dog."];
    let sentences = sentences.map(|text| (text, languages)).repeat(4);
    let model = TinyModel::default().load().unwrap();
    let [copying, constant] = [None, Some("Xyz.")].map(|output| {
        let (mut decoder, _) =
            create_scripted_decoder(&model, move |call| output.unwrap_or(&call.source).to_owned());
        calibrate_confidence(&model, &mut decoder, &sentences).unwrap()
    });
    assert!(copying.bias > constant.bias + 2.0, "{copying:?} {constant:?}");

    let starter = sidetalk_starter::model().unwrap();
    let mut worker = Worker::new(&starter, &WorkerOptions::default()).unwrap();
    assert!(
        !calibrate_confidence(&starter, &mut worker, &sentences).unwrap().has_unreliable_attention
    );
    let mut decoder =
        create_scripted_decoder(&model, |call| call.source.clone()).0.with_attention(|_| 0.2);
    assert!(
        calibrate_confidence(&model, &mut decoder, &sentences).unwrap().has_unreliable_attention
    );
}

#[test]
fn retry_with_an_empty_part_does_not_replace_a_complete_translation() {
    const COMPLETE: &str = "Mein Bruder Tom kommt morgen zu uns.";
    let model = TinyModel::default().load().unwrap();
    let (mut translator, calls) = create_scripted_translator(&model, |call| {
        if call.source.contains("brother") { COMPLETE } else { "" }.to_owned()
    });
    let translation =
        translate_without_history(&mut translator, "My brother (Tom) visits us tomorrow.");
    assert_eq!((translation.text.as_str(), &translation.warnings[..]), (COMPLETE, &[][..]));
    assert!(calls.lock().unwrap().len() > 1);
}
