//! Tests with the starter model's trained weights and real chat messages.

use std::path::PathBuf;

use sidetalk::internal::search::{
    self, Constraints, DecoderInput, EncoderDecoder, LogitBias, Request, TopKRequests,
};
use sidetalk::{
    Conversation, Interrupt, Message, Placement, TokenId, TranslationOptions, Translator,
};
use sidetalk_eval::corpus::{Corpus, CorpusFormat};

use super::{build_options, create_workers, load_dequantized_model, max_abs_difference};

#[test]
#[ignore = "needs SIDETALK_SHARED"]
fn f32_scores_and_greedy_outputs_match_the_cpu() {
    const TURN_COUNT: usize = 100;
    let shared = PathBuf::from(std::env::var_os("SIDETALK_SHARED").unwrap());
    let dialogues =
        Corpus::new(CorpusFormat::Bcontrast, shared.join("data/bcontrast/dev.json")).read();
    let turns = dialogues.unwrap().into_iter().flat_map(|dialogue| dialogue.turns);
    let bytes = std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/starter/starter.gguf"));
    let (model, interrupt) = (load_dequantized_model(bytes.unwrap()), Interrupt::default());
    let (requests, references): (Vec<_>, Vec<_>) = (turns.step_by(14).take(TURN_COUNT))
        .map(|turn| {
            let pieces = model.tokenizer().encode(&turn.source);
            let prompt = model.build_prompt(turn.from, turn.to, &pieces).unwrap();
            let constraints = Constraints { max_tokens: 60, ..Constraints::default() };
            let request = Request { prompt, constraints, ..Request::default() };
            (request, [model.tokenizer().encode(&turn.target)])
        })
        .unzip();
    assert_eq!(requests.len(), TURN_COUNT);

    // Only the small batches take several steps in one graph run.
    let batches = requests[..48].chunks(8).chain(requests[48..].chunks(2));
    let workers = create_workers(&model, &build_options(Placement::Whole));
    let [actual, expected] = workers.map(|mut worker| {
        let mut generate =
            |batch| search::generate(&mut worker, batch, 1, &interrupt, &mut |_, _| {});
        let outputs = Vec::from_iter(batches.clone().flat_map(|batch| generate(batch).unwrap()));
        let scores = requests.iter().zip(&references).flat_map(|(request, reference)| {
            search::score_targets(&mut worker, &request.prompt, reference, &interrupt).unwrap()
        });
        (outputs, Vec::from_iter(scores))
    });
    let identical_count =
        actual.0.iter().zip(&expected.0).filter(|(a, b)| a[0].tokens == b[0].tokens).count();
    let difference = max_abs_difference(&actual.1, &expected.1);
    println!("{identical_count} of {TURN_COUNT} outputs identical, max score error {difference}");
    assert!(identical_count * 100 >= TURN_COUNT * 98 && difference <= 0.01);
}

#[test]
fn top_k_by_blocks_equals_the_head_of_the_full_ranking() {
    let model = sidetalk_starter::model().unwrap();
    let [mut worker, _] = create_workers(&model, &build_options(Placement::Whole));
    let (interrupt, vocabulary_size) =
        (&Interrupt::default(), model.info().config.vocabulary_size as u32);
    let tokens = model.tokenizer().encode("Is the lamp broken?");
    worker.encode(&[&tokens], interrupt).unwrap();
    let inputs = Vec::from_iter(tokens[..3].iter().map(|&token| DecoderInput { row: 0, token }));
    worker.decode_tokens(&inputs, interrupt).unwrap();
    let mut requests = TopKRequests::default();
    requests.push(0, []);
    requests.push(1, [LogitBias { token: TokenId(vocabulary_size - 1), amount: 100.0 }]);
    requests.push(2, (3..vocabulary_size).map(TokenId).map(LogitBias::ban));
    // The blocks of the larger count would cover the vocabulary, so it ranks whole rows.
    let [by_blocks, by_rows] = [6, 256].map(|count| {
        let mut candidates = Vec::new();
        worker.select_top_k(&requests, count, &mut candidates).unwrap();
        let heads = candidates.chunks(count).flat_map(|row| &row[..6]);
        Vec::from_iter(heads.copied().filter(|candidate| candidate.score.is_finite()))
    });
    assert_eq!((by_blocks.len(), by_blocks[6].token), (15, TokenId(vocabulary_size - 1)));
    assert_eq!(by_blocks, by_rows);
}

#[test]
fn conversation_translations_match_the_cpu() {
    let model = sidetalk_starter::model().unwrap();
    let turns = [
        ("ana", "Hast du eine neue Lampe?", "en"),
        ("ben", "Yes! Is it broken? Can you send a photo to ben@example.com?", "de"),
    ];
    for (placement, beam) in [(Placement::Whole, 1), (Placement::Whole, 3), (Placement::Split, 1)] {
        let [actual, expected] = create_workers(&model, &build_options(placement)).map(|worker| {
            let mut translator = Translator::with_decoder(&model, worker);
            let mut conversation = Conversation::new();
            let options = TranslationOptions { beam, ..TranslationOptions::default() };
            turns.map(|(speaker, text, to)| {
                let (message, to) = (Message::new(speaker, speaker, text), to.parse().unwrap());
                translator.translate(&mut conversation, &message, to, &options).unwrap()
            })
        });
        for (mut actual, expected) in actual.into_iter().zip(expected) {
            // The back ends round differently, and the confidence derives from log-probabilities.
            assert!((actual.confidence - expected.confidence).abs() < 0.05, "{actual:?}");
            actual.confidence = expected.confidence;
            assert_eq!(actual, expected);
        }
    }
}
