//! Accuracy of register matching in replies, of forced registers, and of register detection.
//!
//! The pronoun lists are independent of the library's lexicons, so the measurement is not circular.

use std::iter::zip;

use sidetalk::context::Policy;
use sidetalk::internal::text::detect_register;
use sidetalk::{Formality, Register, TranslationOptions};
use sidetalk_eval::corpus::Turn;
use sidetalk_eval::metrics::{
    RegisterMatch, compute_accuracy, match_register, remove_phrase_markers,
};

use crate::evaluation::Target::{self, AtLeast};
use crate::evaluation::{
    Evaluation, compute_chrf, to_percentage, translate_dialogues, translate_texts,
};

const GERMAN_INFORMAL: &str = "du dich dir dein deine deinen deinem deiner deines";
const GERMAN_FORMAL: &str = "Sie Ihnen Ihr Ihre Ihren Ihrem Ihrer Ihres";
/// The second-person pronouns of each language.
const PRONOUNS: [(&str, &str); 6] = [
    ("de", "du dich dir sie ihnen"),
    ("es", "tú te ti contigo usted"),
    ("fr", "tu te toi vous"),
    ("it", "tu te ti lei"),
    ("nl", "je jij jou u"),
    ("pt", "tu te ti contigo você"),
];

fn contains_any(text: &str, list: &str) -> bool {
    let mut words = text.split(|character: char| !character.is_alphanumeric());
    words.any(|word| list.split(' ').any(|entry| entry == word))
}

/// Returns whether `german` has `[informal, formal]` pronouns. A sentence-initial "Sie" is ignored
/// if `english` has a third-person pronoun that it could translate.
fn detect_registers(german: &str, english: &str) -> [bool; 2] {
    let is_ambiguous =
        contains_any(&english.to_lowercase(), "she her they them their it its these those");
    let is_formal = |sentence: &str| {
        let words = sentence.trim_start().split(' ');
        words.skip(is_ambiguous.into()).any(|word| contains_any(word, GERMAN_FORMAL))
    };
    let is_informal = contains_any(&german.to_lowercase(), GERMAN_INFORMAL);
    [is_informal, german.split(['.', '?', '!', ':']).any(is_formal)]
}

/// Translates each dialogue after an informal and after a formal opening turn. The customer's
/// other turns with a register are removed, because the corpus is formal throughout.
pub fn measure_replies(evaluation: &mut Evaluation) -> anyhow::Result<()> {
    let (english, german) = (evaluation.datasets.english, evaluation.datasets.german);
    for (name, opening, expected) in [
        ("du", "Hallo, hast du kurz Zeit?", [true, false]),
        ("Sie", "Hallo, haben Sie kurz Zeit?", [false, true]),
    ] {
        let mut dialogues = evaluation.datasets.read_bcontrast()?;
        for turns in dialogues.iter_mut().map(|dialogue| &mut dialogue.turns) {
            turns.retain(|turn| {
                turn.from == english || detect_registers(&turn.source, "") == [false; 2]
            });
            let [speaker, source, target] = ["customer", opening, ""].map(str::to_owned);
            turns.insert(0, Turn { speaker, from: german, to: english, source, target });
        }
        // For each German reply that has a register, whether it is the expected one.
        let mut evaluate_replies = |options| -> anyhow::Result<Vec<bool>> {
            let outputs = translate_dialogues(&mut evaluation.translator, &dialogues, &options)?;
            Ok(zip(dialogues.iter().flat_map(|dialogue| &dialogue.turns), outputs)
                .filter(|(turn, _)| turn.to == german)
                .map(|(turn, reply)| detect_registers(&reply.text, &turn.source))
                .filter_map(|registers| registers.contains(&true).then_some(registers == expected))
                .collect())
        };
        let results = evaluate_replies(TranslationOptions::default())?;
        let baseline =
            evaluate_replies(TranslationOptions { context: Policy::None, ..Default::default() })?;
        let label = format!("Replies to {name}: % right without context");
        evaluation.report_metric(&label, compute_accuracy(&baseline), Target::None);
        let label = format!("Replies to {name}: % right, of {}", results.len());
        evaluation.report_metric(&label, compute_accuracy(&results), AtLeast(97.0));
        let label = format!("Replies to {name}: that show a register, as % of unsteered");
        let coverage = to_percentage(results.len(), baseline.len());
        evaluation.report_metric(&label, coverage, AtLeast(90.0));
    }
    Ok(())
}

pub fn measure_forced_register(evaluation: &mut Evaluation) -> anyhow::Result<()> {
    let cocoa = evaluation.datasets.read_cocoa("de")?;
    let [direction, _] = evaluation.datasets.list_directions();
    let options = TranslationOptions::default();
    let baseline =
        translate_texts(&mut evaluation.translator, &cocoa.sources, direction, &options)?;
    for (formality, expected, annotated) in [
        (Formality::Formal, RegisterMatch::Formal, &cocoa.formal),
        (Formality::Informal, RegisterMatch::Informal, &cocoa.informal),
    ] {
        let options = TranslationOptions { formality, ..options.clone() };
        let outputs =
            translate_texts(&mut evaluation.translator, &cocoa.sources, direction, &options)?;
        let results: Vec<bool> = zip(&outputs, zip(&cocoa.formal, &cocoa.informal))
            .map(|(text, (formal, informal))| match_register(text, formal, informal))
            .filter(|actual| matches!(actual, RegisterMatch::Formal | RegisterMatch::Informal))
            .map(|actual| actual == expected)
            .collect();
        let label = format!("CoCoA-MT {formality:?}: % right, of {} decidable", results.len());
        evaluation.report_metric(&label, compute_accuracy(&results), AtLeast(97.0));
        let references = Vec::from_iter(annotated.iter().map(|text| remove_phrase_markers(text)));
        let target = AtLeast(compute_chrf(&baseline, &references));
        let label = format!("CoCoA-MT {formality:?}: chrF, against unsteered");
        evaluation.report_metric(&label, compute_chrf(&outputs, &references), target);
    }
    Ok(())
}

/// Evaluates `detect_register` on the references that have a pronoun in a marked phrase.
pub fn measure_register_detection(evaluation: &mut Evaluation) -> anyhow::Result<()> {
    let mut all_results = Vec::new();
    let language_count = if evaluation.datasets.is_dev { 1 } else { PRONOUNS.len() };
    for (code, pronouns) in &PRONOUNS[..language_count] {
        let (cocoa, language) = (evaluation.datasets.read_cocoa(code)?, code.parse()?);
        let has_pronoun = |text: &&String| {
            let mut phrases = text.split("[F]").skip(1).filter_map(|rest| rest.split_once("[/F]"));
            phrases.any(|(phrase, _)| contains_any(&phrase.to_lowercase(), pronouns))
        };
        let mut results = Vec::new();
        for (references, expected) in
            [(&cocoa.formal, Register::Formal), (&cocoa.informal, Register::Informal)]
        {
            for text in references.iter().filter(has_pronoun) {
                let actual = detect_register(&remove_phrase_markers(text), language);
                results.push(actual.map(|actual| actual == expected));
            }
        }
        report_detection(evaluation, code, &results, [Target::None, Target::None]);
        all_results.extend(results);
    }
    report_detection(evaluation, "all", &all_results, [AtLeast(80.0), AtLeast(97.0)]);
    Ok(())
}

fn report_detection(
    evaluation: &mut Evaluation,
    name: &str,
    results: &[Option<bool>],
    [coverage_target, accuracy_target]: [Target; 2],
) {
    let decided = Vec::from_iter(results.iter().flatten().copied());
    let label = format!("Register, {name}: % answered, of {}", results.len());
    evaluation.report_metric(&label, to_percentage(decided.len(), results.len()), coverage_target);
    let label = format!("Register, {name}: % right");
    evaluation.report_metric(&label, compute_accuracy(&decided), accuracy_target);
}
