//! The reuse of encoder outputs, for a multi-encoder's context and for several target languages.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::{Arc, Weak};

use sidetalk::internal::format::ContextLayout;
use sidetalk::internal::search::{
    BeamParent, Candidate, DecoderInput, EncodedSource, EncoderDecoder, EncoderOutput, SearchError,
    TopKRequests,
};
use sidetalk::internal::testing::TinyModel;
use sidetalk::{
    Conversation, Interrupt, Model, TokenId, Translation, TranslationOptions, Translator, Worker,
};

use crate::scripted::{ScriptedDecoder, create_scripted_decoder};
use crate::{create_message, create_random_models, parse_language, translate_to_german};

/// Each encoded sentence, with a weak reference to its encoder output.
type EncoderLog = Rc<RefCell<Vec<(String, Weak<[f32]>)>>>;

/// Combines the real encoder with a scripted decoder, and verifies cached encoder outputs.
struct RecordingDecoder {
    model: Model,
    worker: Worker,
    scripted: ScriptedDecoder,
    log: EncoderLog,
}

impl EncoderDecoder for RecordingDecoder {
    fn encode(&mut self, _: &[&[TokenId]], _: &Interrupt) -> Result<(), SearchError> {
        panic!("a multi-encoder must use compute_encoder_output instead of encode")
    }

    fn compute_encoder_output(
        &mut self,
        sentences: &[&[TokenId]],
        interrupt: &Interrupt,
    ) -> Result<Vec<EncoderOutput>, SearchError> {
        let outputs = self.worker.compute_encoder_output(sentences, interrupt)?;
        let texts = sentences.iter().map(|tokens| self.model.tokenizer().decode(tokens));
        self.log.borrow_mut().extend(texts.zip(outputs.iter().map(Arc::downgrade)));
        Ok(outputs)
    }

    fn start_from_encoder_output(
        &mut self,
        sources: &[EncodedSource],
        interrupt: &Interrupt,
    ) -> Result<(), SearchError> {
        let tokens = Vec::from_iter(sources.iter().map(|source| &source.tokens[..]));
        let expected = self.worker.compute_encoder_output(&tokens, interrupt)?;
        assert!(sources.iter().map(|source| &source.encoder_output).eq(&expected));
        self.scripted.encode(&tokens, interrupt)
    }

    fn decode_tokens(
        &mut self,
        inputs: &[DecoderInput],
        interrupt: &Interrupt,
    ) -> Result<(), SearchError> {
        self.scripted.decode_tokens(inputs, interrupt)
    }

    fn select_top_k(
        &mut self,
        requests: &TopKRequests,
        count: usize,
        candidates: &mut Vec<Candidate>,
    ) -> Result<(), SearchError> {
        self.scripted.select_top_k(requests, count, candidates)
    }

    fn score_tokens(&mut self, tokens: &[(usize, TokenId)]) -> Result<Vec<f32>, SearchError> {
        self.scripted.score_tokens(tokens)
    }

    fn reorder_rows(&mut self, parents: &[BeamParent]) -> Result<(), SearchError> {
        self.scripted.reorder_rows(parents)
    }
}

fn create_model(seed: u64, untranslated: bool) -> Model {
    let context = ContextLayout::MultiEncoder { turns: 3, tokens: 96, untranslated };
    TinyModel { seed, context, ..TinyModel::default() }.load().unwrap()
}

fn create_recording_translator(model: &Model) -> (Translator<RecordingDecoder>, EncoderLog) {
    let (worker, log) = (Worker::new(model, &Default::default()).unwrap(), EncoderLog::default());
    let scripted = create_scripted_decoder(model, |call| match call.source.contains("Hut") {
        true => "A hat.".to_owned(),
        false => format!("Gut {}", call.source.to_lowercase()),
    })
    .0;
    let decoder = RecordingDecoder { model: model.clone(), worker, scripted, log: log.clone() };
    (Translator::with_decoder(model, decoder), log)
}

fn filter_logged_texts(log: &EncoderLog, predicate: impl Fn(&Weak<[f32]>) -> bool) -> Vec<String> {
    let log = log.borrow();
    log.iter().filter(|(_, outputs)| predicate(outputs)).map(|(text, _)| text.clone()).collect()
}

fn list_encoded_texts(log: &EncoderLog) -> Vec<String> {
    filter_logged_texts(log, |_| true)
}

fn list_cached_texts(log: &EncoderLog) -> Vec<String> {
    filter_logged_texts(log, |outputs| outputs.strong_count() > 0)
}

const TEXTS: [&str; 5] = ["A red lamp.", "A big desk.", "An old car.", "A new pen.", "A hot tea."];

/// Translates `TEXTS` as messages with ids from 0, and returns the last translation.
fn translate_all_texts(
    translator: &mut Translator<RecordingDecoder>,
) -> (Conversation, Translation) {
    let mut conversation = Conversation::new();
    let translate_turn = |(id, text): (usize, &&str)| {
        translate_to_german(
            translator,
            &mut conversation,
            &create_message(&id.to_string(), "ben", "en", text),
        )
    };
    let last = Vec::from_iter(TEXTS.iter().enumerate().map(translate_turn)).remove(TEXTS.len() - 1);
    (conversation, last)
}

#[test]
fn no_sentence_is_encoded_twice() {
    let (mut translator, log) = create_recording_translator(&create_model(0, false));
    let (mut conversation, last) = translate_all_texts(&mut translator);
    assert_eq!(last.context, ["3", "2", "1"].map(Into::into));
    assert_eq!(list_encoded_texts(&log), TEXTS);

    // This includes a second target language, repeated previews, and sentences of one message.
    let options = Default::default();
    let duplicate = create_message("4", "ben", "en", TEXTS[4]);
    translator.translate(&mut conversation, &duplicate, parse_language("fr"), &options).unwrap();
    let restored = create_message("5", "ana", "de", "Ein Hut.");
    conversation.restore(&restored, parse_language("en"), "A hat.", &[]).unwrap();
    for typed in ["A cup.", "A mug. A pot."] {
        let typed = create_message("6", "ben", "en", typed);
        translator.preview(&conversation, &typed, parse_language("de"), &options).unwrap();
    }
    let mut new_texts = list_encoded_texts(&log).split_off(TEXTS.len());
    new_texts.sort();
    assert_eq!(new_texts, ["A cup.", "A hat.", "A mug.", "A pot."]);

    // The next call drops the outputs that the translator kept for previews.
    conversation.delete(&"5".into());
    translate_to_german(
        &mut translator,
        &mut conversation,
        &create_message("7", "ben", "en", "A key."),
    );
    assert_eq!(list_cached_texts(&log), [&TEXTS[..], &["A key."]].concat());
}

#[test]
fn untranslated_turn_reuses_output_in_reverse_direction() {
    let (mut translator, log) = create_recording_translator(&create_model(0, true));
    let (mut conversation, _) = translate_all_texts(&mut translator);
    let reply = create_message("5", "ana", "de", "Ein Hut.");
    let translation =
        translator.translate(&mut conversation, &reply, parse_language("en"), &Default::default());
    assert_eq!(translation.unwrap().context.len(), 3);
    assert_eq!(list_encoded_texts(&log), [&TEXTS[..], &["Ein Hut."]].concat());
}

#[test]
fn outputs_are_dropped_with_their_turn() {
    let (mut translator, log) = create_recording_translator(&create_model(0, false));
    let (mut conversation, _) = translate_all_texts(&mut translator);
    assert_eq!(list_cached_texts(&log), TEXTS);
    conversation.delete(&"3".into());
    translate_to_german(
        &mut translator,
        &mut conversation,
        &create_message("1", "ben", "en", "A low desk."),
    );
    assert_eq!(list_cached_texts(&log), [TEXTS[0], TEXTS[2], TEXTS[4], "A low desk."]);
    conversation.forget(&"ben".into());
    assert_eq!(list_cached_texts(&log), [""; 0]);
}

#[test]
fn outputs_are_not_serialized_or_shared_between_models() {
    let (mut translator, log) = create_recording_translator(&create_model(0, false));
    let (mut conversation, _) = translate_all_texts(&mut translator);
    let mut loaded = Conversation::from_snapshot(&conversation.snapshot()).unwrap();
    assert!(loaded == conversation);
    let next = create_message("5", "ben", "en", "A hat.");
    for (model, conversation) in
        [(translator.model().clone(), &mut loaded), (create_model(1, false), &mut conversation)]
    {
        let (mut other, log) = create_recording_translator(&model);
        translate_to_german(&mut other, conversation, &next);
        assert_eq!(list_encoded_texts(&log).len(), 4);
    }
    assert_eq!(list_cached_texts(&log), TEXTS[..2]);
}

#[test]
fn cache_size_is_bounded_with_many_speakers() {
    let context = ContextLayout::MultiEncoder { turns: 1, tokens: 96, untranslated: false };
    let stack = sidetalk::internal::network::StackConfig {
        layer_count: 1,
        head_count: 2,
        feed_forward_size: 32,
    };
    let model =
        TinyModel { context, hidden_size: 256, stack, ..TinyModel::default() }.load().unwrap();
    let ((mut translator, log), mut conversation) =
        (create_recording_translator(&model), Conversation::new());
    let format_text = |turn| format!("A very long list of words, number {turn}.");
    for turn in 0..120 {
        let message =
            create_message(&turn.to_string(), &(turn % 40).to_string(), "en", &format_text(turn));
        translate_to_german(&mut translator, &mut conversation, &message);
    }
    let outputs = Vec::from_iter(log.borrow().iter().filter_map(|(_, outputs)| outputs.upgrade()));
    let bytes: usize = outputs.iter().map(|outputs| size_of_val(&**outputs)).sum();
    assert!((1 << 20..=2 << 20).contains(&bytes), "{bytes}");
    assert_eq!(list_cached_texts(&log).last(), Some(&format_text(119)));
}

#[test]
fn source_is_encoded_once_for_several_targets() {
    let (mut translator, log) = create_recording_translator(&TinyModel::default().load().unwrap());
    let (texts, from) = (["Is it here? Yes it is.", "You know."], Some(parse_language("en")));
    let targets = ["de", "fr"].map(parse_language);
    let rows = translator.translate_batch(&texts, from, &targets, &Default::default()).unwrap();
    assert!(rows.len() == 2 && rows.iter().all(|row| row.iter().map(|it| it.to).eq(targets)));
    let encoded = list_encoded_texts(&log);
    for sentence in ["Is it here?", "Yes it is.", "You know."] {
        assert_eq!(encoded.iter().filter(|text| *text == sentence).count(), 1, "{encoded:?}");
    }
}

#[test]
fn several_targets_equal_separate_calls() {
    let options = &TranslationOptions { max_tokens: Some(6), ..TranslationOptions::default() };
    let targets = ["de", "en", "fr"].map(parse_language);
    for model in create_random_models() {
        let mut translator = Translator::new(&model).unwrap();
        let (mut joint, mut separate) = (Conversation::new(), Conversation::new());
        for (id, text) in [("1", "The hat is here."), ("2", "Is it? You know.")] {
            let message = &create_message(id, "ana", "en", text);
            let actual = translator.translate_to_languages(&mut joint, message, &targets, options);
            let expected = targets
                .map(|to| translator.translate(&mut separate, message, to, options).unwrap());
            assert_eq!(actual.unwrap(), expected);
        }
        assert_eq!(joint.snapshot(), separate.snapshot());
    }
}
