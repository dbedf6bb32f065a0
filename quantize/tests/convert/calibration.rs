//! Calibration and the self-check on a tiny model. scripts/trained.py covers trained models.

use sidetalk::internal::format::{Integrity, ModelPrecision};
use sidetalk_quantize::{ConvertError, Report};

use crate::support::*;

fn build_calibrated_options(precision: Option<Precision>) -> ConvertOptions {
    let trained_languages = Some(["en", "de"].map(|code| code.parse().unwrap()).into());
    ConvertOptions { precision, trained_languages, ..ConvertOptions::default() }
}

#[test]
fn calibrated_q4_has_less_error_and_stores_its_report() {
    let calibration_text =
        vec![("de".parse().unwrap(), "Die Lampe ist kaputt. Hilfe!\n\n".to_owned())];
    let path = get_fixture_path("checkpoint");
    let options = ConvertOptions { calibration_text, ..build_calibrated_options(Some(Q4)) };
    let (calibrated, summary) = convert_and_load(&path, options).unwrap();
    let report = summary.report.unwrap();
    assert_eq!(Report::from_model_info(calibrated.info()).as_ref(), Some(&report));
    assert_eq!(calibrated.info().precision, ModelPrecision::Q4);
    assert_eq!(calibrated.verify().unwrap(), Integrity::Intact);
    assert!(report.languages.len() == 2 && report.context.len() == 2);

    let text = "Kannst du mir in der Küche helfen? Thanks, that helps!";
    let compute_all_logits = |model: &Model| {
        let (tokens, mut runner) = (model.tokenizer().encode(text), create_runner(model));
        runner.force_decode(&tokens, &tokens).unwrap();
        let logits = (0..tokens.len()).map(|state| runner.worker.compute_logits(state).unwrap());
        ndarray::Array1::from_iter(logits.flatten())
    };
    let expected = compute_all_logits(&load_model(&path, F32));
    let error = |model| (compute_all_logits(model) - &expected).pow2().sum();
    let error_ratio = error(&calibrated) / error(&load_model(&path, Q4));
    assert!(error_ratio < 0.7, "{error_ratio}");
}

/// Creates a checkpoint with large feed-forward outputs. `factor` scales one input channel's
/// weights without changing the network's function.
fn create_checkpoint_with_outliers(factor: f32) -> TestCheckpoint {
    let mut tensors = read_fixture_tensors();
    for (name, _, values) in tensors.iter_mut().filter(|(name, ..)| name.contains(".layers.")) {
        if name.contains("final_layer_norm") {
            values[0] /= factor;
        } else if name.ends_with("fc1.weight") {
            values.iter_mut().step_by(32).for_each(|value| *value *= factor);
        } else if name.ends_with("fc2.weight") {
            values.iter_mut().for_each(|value| *value *= 4.0);
        }
    }
    TestCheckpoint::from_tensors(&tensors)
}

#[test]
fn auto_raises_precision_for_outliers_within_max_size() {
    let checkpoints = [1.0, 60.0].map(create_checkpoint_with_outliers);
    let [baseline, report] = checkpoints.each_ref().map(|checkpoint| {
        let (model, _) =
            convert_and_load(checkpoint.path(), build_calibrated_options(None)).unwrap();
        Report::from_model_info(model.info()).unwrap()
    });
    assert!(baseline.passed && report.passed, "{baseline}\n{report}");
    assert!(report.bits_per_weight > baseline.bits_per_weight, "{baseline}\n{report}");
    assert_eq!(report.context.len(), 2);

    let convert_with_limit = |bytes| {
        let options = ConvertOptions { max_size: Some(bytes), ..build_calibrated_options(None) };
        run_conversion(checkpoints[1].path(), options)
    };
    let ConvertError::TooLarge(min_size) = convert_with_limit(1000).unwrap_err() else {
        panic!("expected TooLarge")
    };
    let (bytes, summary) = convert_with_limit(min_size).unwrap();
    assert!(bytes.len() as u64 <= min_size && summary.to_string().contains("fails the self-check"));
}

#[test]
fn fill_max_size_uses_the_budget() {
    let convert_to_size = |max_size| {
        let options = build_calibrated_options(None);
        let options = ConvertOptions { max_size, fill_max_size: true, ..options };
        run_conversion(&get_fixture_path("checkpoint"), options).map(|(_, summary)| summary)
    };
    assert_error(convert_to_size(None), "--fill-max-size requires --max-size");
    assert_eq!(convert_to_size(Some(1 << 30)).unwrap().precision, ModelPrecision::Q8);
    let Err(ConvertError::TooLarge(min_size)) = convert_to_size(Some(1000)) else {
        panic!("expected TooLarge")
    };
    let [small, large] = [1000, 4000].map(|extra_bytes| {
        let summary = convert_to_size(Some(min_size + extra_bytes)).unwrap();
        assert!(summary.size as u64 <= min_size + extra_bytes);
        summary.report.unwrap().bits_per_weight
    });
    assert!(4.5 < small && small < large && large < 8.5, "{small} {large}");
}

#[test]
fn conflicting_options_are_rejected() {
    for (precision, no_calibration, language, expected) in [
        (None, true, None, "requires an explicit --precision"),
        (Some(Q8), false, Some("en"), "requires --precision q4 or auto"),
        (None, false, Some("fr"), "does not support the language \"fr\""),
    ] {
        let text = language.map(|code| (code.parse().unwrap(), "Bonjour.".to_owned()));
        let mut options = ConvertOptions { no_calibration, ..build_calibrated_options(precision) };
        options.calibration_text.extend(text);
        assert_error(run_conversion(&get_fixture_path("checkpoint"), options), expected);
    }
}
