//! The comparison with reference outputs.

use sidetalk_quantize::reference_outputs::{M2M100_418M, ReferenceOutputs};

use crate::support::*;

#[test]
fn only_matching_outputs_pass() {
    let path = get_fixture_path("checkpoint");
    let original = load_model(&path, F32);
    let mut runner = create_runner(&original);
    let source = build_request(&runner, ["en", "en", "The lamp"]).prompt.source;
    let logits = compute_logits(&mut runner, &source, &[TokenId::END]);
    let activations = [&runner.worker.get_hidden_state(0).unwrap()[..3], &logits[..3]].concat();
    let ids = Vec::from_iter(source.iter().map(|token| token.0));
    let outputs = ReferenceOutputs {
        name: "Test",
        vocabulary_size: 229,
        shape: [32, 1, 2],
        ids: &[("The lamp", &ids), ("The lamp", &ids)],
        source: &ids,
        activations: &[activations.try_into().unwrap()],
        translations: &[(["en", "de", "Thanks", "Danke"], 2); 2],
    };
    assert!(outputs.matches_model_shape(&original) && outputs.matches_model_name(&original));
    assert!(!M2M100_418M.matches_model_shape(&original));
    let list_passed = |outputs: &ReferenceOutputs, precision| {
        let results = outputs.compare_model(&load_model(&path, precision)).unwrap();
        Vec::from_iter(results.iter().map(|result| result.passed))
    };
    // Random weights cannot match the translations.
    for precision in [F32, Q8, Q4] {
        assert_eq!(list_passed(&outputs, precision), [true, true, false]);
    }
    let outputs =
        ReferenceOutputs { ids: &[("A lamp", &ids)], activations: &[[3.0; 6]], ..outputs };
    assert_eq!(list_passed(&outputs, Q8), [false; 3]);
}

/// `SIDETALK_REAL_MODEL` is M2M100-418M's checkpoint directory, or a model file converted from it.
#[test]
#[ignore = "needs SIDETALK_REAL_MODEL"]
fn real_model_matches_reference_outputs() {
    let path = PathBuf::from(std::env::var_os("SIDETALK_REAL_MODEL").unwrap());
    let model = if path.is_dir() { load_model(&path, F32) } else { Model::open(path).unwrap() };
    let results = M2M100_418M.compare_model(&model).unwrap();
    assert!(results.len() == 3 && results.iter().all(|result| result.passed), "{results:#?}");
}
