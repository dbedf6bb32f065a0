use super::*;

#[test]
fn decoding_does_not_allocate_after_warm_up() {
    let model = build_tiny_model(Precision::Q4, WeightLayout::Interleaved);
    // `allocation_counter` counts only the calling thread.
    let mut worker = create_worker_with_threads(&model, 1).unwrap();
    let (mut requests, mut candidates, interrupt) =
        (TopKRequests::default(), Vec::new(), Interrupt::default());
    requests.push(0, []);
    let mut count_allocations = || {
        worker.encode(&[&[TokenId(5); 9]], &interrupt).unwrap();
        let run_steps = || {
            for length in 1..=20 {
                worker
                    .decode_tokens(&[DecoderInput { row: 0, token: TokenId(6) }], &interrupt)
                    .unwrap();
                worker.select_top_k(&requests, 1, &mut candidates).unwrap();
                worker.reorder_rows(&[BeamParent { row: 0, length }]).unwrap();
            }
        };
        allocation_counter::measure(run_steps).count_total
    };
    assert!(count_allocations() > 0);
    assert_eq!(count_allocations(), 0);
}
