//! Tests of the transposed layout, which sparse models get for `fc2`.

use sidetalk::internal::format::{Encoding, Gguf, Matrix, WeightLayout};
use sidetalk::internal::testing::TinyModel;

use crate::support::*;

const HIDDEN_SIZE: usize = 256;

/// Returns a checkpoint in which only the second decoder layer's ReLU output is sparse.
fn build_checkpoint() -> Checkpoint {
    let encoding = Encoding { precision: F32, layout: WeightLayout::Plain };
    let tiny = TinyModel { encoding, hidden_size: HIDDEN_SIZE, ..TinyModel::default() };
    let model = tiny.load().unwrap();
    let weights = tiny.generate_weights().into_iter().map(|(parameter, mut values)| {
        if parameter.name() == "decoder.layers.1.fc1.bias" {
            values.chunks_mut(12).for_each(|biases| biases[1..].fill(-100.0));
        }
        (parameter.describe_tensor(encoding), parameter.encode(encoding, &values).into())
    });
    let tables = model.tokenizer().list_tensors().map(|(spec, table)| (spec, table.clone()));
    let file = Gguf::from_tensors(model.info().to_metadata(), tables.chain(weights)).unwrap();
    Checkpoint::from_model(&Model::from_gguf(file).unwrap())
}

#[test]
fn only_sparse_layers_are_transposed_and_results_are_unchanged() {
    let (checkpoint, output_directory) = (build_checkpoint(), TempDir::new().unwrap());
    for (precision, suffix) in [(Q4, "q4_0t128"), (Q8, "q8_0t64")] {
        let [(model, summary), (plain_model, _)] = [WeightLayout::Interleaved, WeightLayout::Plain]
            .map(|layout| {
                let path = output_directory.path().join(format!("{precision}-{layout:?}.gguf"));
                let options = ConvertOptions { layout, ..build_options(precision) };
                let summary = convert(&checkpoint, &path, &options, &mut |_| {}).unwrap();
                (Model::open(path).unwrap(), summary)
            });
        let check = summary.sparsity_check.unwrap();
        assert!(check.densities[0] > 0.3 && check.transposed_count == 1, "{check}");
        let name = "decoder.layers.1.fc2.weight";
        assert!(model.file().get_tensor(&format!("{name}.{suffix}")).is_some());

        let read_rows = |model: &Model| {
            let column_count = model.info().config.decoder.feed_forward_size;
            let matrix = Matrix::load(model.file(), name, HIDDEN_SIZE, column_count).unwrap();
            let mut values = vec![0.0; HIDDEN_SIZE * column_count];
            for (row, values) in values.chunks_mut(column_count).enumerate() {
                matrix.read_row(row, values, &mut Vec::new());
            }
            values
        };
        assert_eq!(read_rows(&model), read_rows(&plain_model));
        for token_count in [1, 3, 70] {
            let tokens = Vec::from_iter((4..4 + token_count).map(TokenId));
            let [actual, expected] = [&model, &plain_model]
                .map(|model| compute_logits(&mut create_runner(model), &tokens, &tokens));
            assert_eq!(actual, expected, "{precision} with {token_count} tokens");
        }
    }
}
