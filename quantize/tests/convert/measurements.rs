//! The settings that the converter measures on the converted model.

use sidetalk::Language;
use sidetalk::internal::format::{AlignmentLayers, AlignmentStep};
use sidetalk_quantize::{ContextLayoutKind, ContextOptions};

use crate::support::*;

fn convert_at_q8(path: &Path, context: Option<ContextOptions>) -> (Model, ConversionSummary) {
    let trained_languages = Some(["en", "de", "fr", "sv"].map(|code| code.parse().unwrap()).into());
    let options = ConvertOptions { no_calibration: false, ..build_options(Q8) };
    convert_and_load(path, ConvertOptions { trained_languages, context, ..options }).unwrap()
}

fn parse_direction(codes: [&str; 2]) -> [Language; 2] {
    codes.map(|code| code.parse().unwrap())
}

#[test]
fn context_and_steering_are_off_unless_shown_harmless() {
    let path = get_fixture_path("checkpoint");
    let (measured, summary) = convert_at_q8(&path, None);
    assert!(summary.to_string().contains("Context is on by default in 0 of 6"), "{summary}");
    assert_eq!(measured.info().context_off.len(), 6);
    for model in [measured, load_model(&path, Q8)] {
        for [from, to] in [["en", "de"], ["sv", "de"]].map(parse_direction) {
            let info = model.info();
            assert!(!info.is_context_on(from, to) && !info.is_register_steering_on(from, to));
        }
    }
}

#[test]
fn context_model_has_no_restriction() {
    let (layout, separator) = (ContextLayoutKind::KToK, Some("__zu__".to_owned()));
    let context = ContextOptions { layout, separator, turns: None };
    let (model, _) = convert_at_q8(&get_fixture_path("checkpoint"), Some(context));
    let [from, to] = parse_direction(["sv", "de"]);
    assert!(model.info().is_context_on(from, to) && model.info().is_register_steering_on(from, to));
}

#[test]
fn trainers_directions_replace_the_trials() {
    let checkpoint = TestCheckpoint::new();
    checkpoint.set_config_value("sidetalk_context_on", json!([["sv", "de"]]));
    let (model, summary) = convert_at_q8(checkpoint.path(), None);
    assert_eq!(model.info().context_on, Some(vec![parse_direction(["sv", "de"])]));
    assert!(summary.measurements.context.is_empty());
}

#[test]
#[ignore = "needs SIDETALK_SHARED"]
fn trained_model_passes_only_in_its_languages() {
    let (model, _) = convert_at_q8(&get_shared_path("standin"), None);
    let (info, [english, german]) = (model.info(), parse_direction(["en", "de"]));
    assert_eq!(info.context_on, Some(vec![[english, german], [german, english]]));
    assert_eq!(info.register_on, Some(vec![[english, german]]));
    let expected = AlignmentLayers { first: 1, count: 2, step: AlignmentStep::Output };
    assert_eq!(info.alignment_layers, Some(expected));
    assert!(info.confidence.as_ref().is_some_and(|calibration| !calibration.weights.is_empty()));
}
