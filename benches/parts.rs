//! Microbenchmarks of the runtime. `SIDETALK_BENCH_MODEL` selects the model (default: the starter).
#![allow(missing_docs)]

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use sidetalk::internal::search::{BeamParent, DecoderInput, EncoderDecoder, TopKRequests};
use sidetalk::{Interrupt, Kernels, Model, TokenId, Worker, WorkerOptions};

const TEXT: &str = "Could you book a table for four at the Italian place tomorrow evening?";

fn open_model() -> Model {
    let starter = concat!(env!("CARGO_MANIFEST_DIR"), "/../starter/starter.gguf");
    Model::open(std::env::var_os("SIDETALK_BENCH_MODEL").unwrap_or(starter.into())).unwrap()
}

fn create_source(model: &Model, token_count: usize) -> Vec<TokenId> {
    model.tokenizer().encode(TEXT).into_iter().cycle().take(token_count).collect()
}

/// Encodes `row_count` sources, and returns the decoder inputs of the first step.
fn start_batch(model: &Model, worker: &mut Worker, row_count: usize) -> Vec<DecoderInput> {
    worker.encode(&vec![&create_source(model, 16)[..]; row_count], &Interrupt::default()).unwrap();
    (0..row_count).map(|row| DecoderInput { row, token: TokenId::END }).collect()
}

fn benchmark_startup(criterion: &mut Criterion) {
    criterion.bench_function("open", |bencher| bencher.iter(open_model));
    let model = open_model();
    criterion.bench_function("tokenize", |bencher| bencher.iter(|| model.tokenizer().encode(TEXT)));
}

fn benchmark_encoder(criterion: &mut Criterion) {
    let (model, mut group) = (open_model(), criterion.benchmark_group("encode"));
    for kernels in Kernels::available() {
        let mut worker =
            Worker::new(&model, &WorkerOptions { kernels, ..Default::default() }).unwrap();
        for token_count in [16, 48, 256] {
            let source = create_source(&model, token_count);
            group.throughput(Throughput::Elements(token_count as u64));
            group.bench_function(BenchmarkId::new(kernels.name(), token_count), |bencher| {
                bencher.iter(|| worker.encode(&[&source], &Interrupt::default()).unwrap());
            });
        }
    }
}

fn benchmark_decoder_step(criterion: &mut Criterion) {
    let (model, mut group) = (open_model(), criterion.benchmark_group("step"));
    for kernels in Kernels::available() {
        let mut worker =
            Worker::new(&model, &WorkerOptions { kernels, ..Default::default() }).unwrap();
        for row_count in [1, 2, 5, 8, 32] {
            let parents: Vec<BeamParent> =
                (0..row_count).map(|row| BeamParent { row, length: 0 }).collect();
            group.throughput(Throughput::Elements(row_count as u64));
            group.bench_function(BenchmarkId::new(kernels.name(), row_count), |bencher| {
                let inputs = start_batch(&model, &mut worker, row_count);
                bencher.iter(|| {
                    worker.decode_tokens(&inputs, &Interrupt::default()).unwrap();
                    worker.reorder_rows(&parents).unwrap();
                });
            });
        }
    }
}

fn benchmark_output_layer(criterion: &mut Criterion) {
    let (model, mut group) = (open_model(), criterion.benchmark_group("output"));
    for (name, full_output_layer) in [("default", false), ("full", true)] {
        let options = WorkerOptions { full_output_layer, ..Default::default() };
        let mut worker = Worker::new(&model, &options).unwrap();
        for row_count in [1, 32] {
            let (mut requests, mut candidates) = (TopKRequests::default(), Vec::new());
            (0..row_count).for_each(|state| requests.push(state, []));
            let inputs = start_batch(&model, &mut worker, row_count);
            worker.decode_tokens(&inputs, &Interrupt::default()).unwrap();
            group.bench_function(BenchmarkId::new(name, row_count), |bencher| {
                bencher.iter(|| worker.select_top_k(&requests, 1, &mut candidates).unwrap());
            });
        }
    }
}

criterion_group! {
    name = parts;
    config = Criterion::default().sample_size(10);
    targets = benchmark_startup, benchmark_encoder, benchmark_decoder_step, benchmark_output_layer
}
criterion_main!(parts);
