//! Compares the approximate output layer with the full layer.

use sidetalk::{Worker, WorkerOptions};

use crate::support::*;

#[test]
fn the_approximation_is_stored_unless_disabled() {
    let path = get_fixture_path("checkpoint");
    let (model, summary) = convert_and_load(&path, build_options(Q8)).unwrap();
    let check = summary.approximation_check.unwrap();
    assert!(model.has_approximate_output_layer() && check.has_passed() && check.token_count > 500);
    let options = ConvertOptions { full_output_layer: true, ..build_options(Q8) };
    let (model, summary) = convert_and_load(&path, options).unwrap();
    assert!(!model.has_approximate_output_layer() && summary.approximation_check.is_none());
}

#[test]
fn an_inaccurate_approximation_is_omitted() {
    // One channel dominates every hidden state. In it, token 40 has an outlier that 2 bits cannot
    // represent. Token 100 scores slightly lower, and is approximated well.
    let mut tensors = read_fixture_tensors();
    for (name, shape, values) in &mut tensors {
        if name.contains("decoder") && name.ends_with("fc2.bias") {
            values[0] = 1000.0;
        } else if name.ends_with("decoder.layer_norm.weight") {
            values.fill(1.0);
        } else if name.ends_with("shared.weight") {
            let hidden_size = shape[1];
            for channel in 0..hidden_size {
                let sign = if channel % 2 == 0 { 1.0 } else { -1.0 };
                values[40 * hidden_size + channel] = sign * if channel < 16 { 3.5 } else { 10.0 };
                values[100 * hidden_size + channel] = sign * 21.0;
            }
            values[40 * hidden_size] = 21.5;
        }
    }
    let directory = TestCheckpoint::from_tensors(&tensors);
    let (model, summary) = convert_and_load(directory.path(), build_options(Q8)).unwrap();
    let check = summary.approximation_check.unwrap();
    assert!(check.mismatch_count > 0 && !model.has_approximate_output_layer(), "{check:?}");
}

#[test]
#[ignore = "needs SIDETALK_SHARED"]
fn the_approximation_preserves_a_trained_models_translations() {
    let pairs = fs::read_to_string(get_shared_path("data/tatoeba-en-de/test.tsv")).unwrap();
    for precision in [Q8, Q4] {
        let model = load_model(&get_shared_path("standin"), precision);
        assert!(model.has_approximate_output_layer());
        let mut runner = create_runner(&model);
        let mut requests = Vec::new();
        for pair in pairs.lines() {
            for ([from, to], text) in [["en", "de"], ["de", "en"]].iter().zip(pair.split('\t')) {
                requests.push(build_request(&runner, [from, to, text]));
            }
        }
        for (beam_size, requests) in [(1, &requests[..]), (5, &requests[..200])] {
            let [approximate, full] = [false, true].map(|full_output_layer| {
                let options = WorkerOptions { full_output_layer, ..Default::default() };
                runner.worker = Worker::new(&model, &options).unwrap();
                runner.search_best(requests, beam_size).unwrap()
            });
            let matches = approximate.iter().zip(&full).filter(|pair| pair.0 == pair.1).count();
            println!("{precision}, beam {beam_size}: {matches} of {} are identical", full.len());
            assert!(1000 * matches >= 995 * full.len());
        }
    }
}
