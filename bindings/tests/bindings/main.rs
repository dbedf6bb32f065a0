//! Tests of the scheduling rules that the Kotlin and Swift packages share.

mod batches;
mod changes;
mod devices;
mod enums;
mod opening;
mod scheduling;
mod store;

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use sidetalk::{Device, Placement};
use sidetalk_bindings::RequestMode::{self, Preview, Stream, Translate};
use sidetalk_bindings::{
    Message, NativeCall, NativeConversation, NativeTranslator, Options, RuntimeOptions,
    SidetalkError, Translation, Update, UpdateListener,
};

const STARTER_PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../starter/starter.gguf");
const ONE_THREAD: RuntimeOptions =
    RuntimeOptions { threads: Some(1), device: Device::Cpu, placement: Placement::Whole };
const TEST_TIMEOUT: Duration = Duration::from_secs(60);
const DEFAULT_OPTIONS: Options = Options {
    backfill: false,
    context: None,
    beam: 1,
    alternatives: 0,
    max_tokens: None,
    time_limit_ms: None,
    alignment: false,
};
const BACKFILL: Options = Options { backfill: true, ..DEFAULT_OPTIONS };

type Response = (String, Result<Translation, SidetalkError>);

/// A conversation whose responses arrive on one channel, in completion order.
struct TestChat {
    translator: NativeTranslator,
    conversation: NativeConversation,
    responses: (Sender<Response>, Receiver<Response>),
    calls: Vec<Arc<NativeCall>>,
}

struct Listener {
    id: String,
    responses: Sender<Response>,
    /// Signals the first partial update, then blocks the inference thread until released.
    gate: Mutex<Option<(Sender<()>, Receiver<()>)>>,
}

impl UpdateListener for Listener {
    fn on_update(&self, update: Update) {
        if let Update::Done { translation } = update {
            self.responses.send((self.id.clone(), Ok(translation))).ok();
        } else if let Some((reached, release)) = self.gate.lock().unwrap().take() {
            reached.send(()).unwrap();
            release.recv().ok();
        }
    }

    fn on_error(&self, error: SidetalkError) {
        self.responses.send((self.id.clone(), Err(error))).ok();
    }
}

/// Parses `id` as a speaker letter followed by the `seq` number.
fn create_message(id: &str, text: &str) -> Message {
    Message {
        id: id.into(),
        speaker: id[..1].into(),
        text: text.into(),
        from: Some("en".into()),
        seq: id[1..].parse().ok(),
        ..Message::default()
    }
}

impl TestChat {
    fn new() -> Self {
        let translator = NativeTranslator::from_path(STARTER_PATH.into(), ONE_THREAD).unwrap();
        Self::with_translator(translator)
    }

    fn with_translator(translator: NativeTranslator) -> Self {
        let conversation = translator.create_conversation();
        Self { translator, conversation, responses: channel(), calls: Vec::new() }
    }

    fn create_listener(&self, id: &str) -> Box<Listener> {
        Box::new(Listener { id: id.into(), responses: self.responses.0.clone(), gate: None.into() })
    }

    fn submit_request(
        &self,
        mode: RequestMode,
        id: &str,
        text: &str,
        options: Options,
        listener: Box<Listener>,
    ) -> Result<Arc<NativeCall>, SidetalkError> {
        self.conversation.submit_request(
            mode,
            create_message(id, text),
            "de".into(),
            options,
            listener,
        )
    }

    fn send_message(&mut self, id: &str, text: &str, options: Options) {
        let call = self.submit_request(Translate, id, text, options, self.create_listener(id));
        self.calls.push(call.unwrap());
    }

    fn send_preview(&mut self, id: &str, text: &str) {
        let call =
            self.submit_request(Preview, id, text, DEFAULT_OPTIONS, self.create_listener(id));
        self.calls.push(call.unwrap());
    }

    /// Starts a translation, which blocks after its first token until the returned sender is dropped.
    fn start_and_block(&mut self, id: &str, text: &str, options: Options) -> Sender<()> {
        let (reached, release) = (channel(), channel());
        let gate = Some((reached.0, release.1)).into();
        let listener = Box::new(Listener { gate, ..*self.create_listener(id) });
        let call = self.submit_request(Stream, id, text, options, listener);
        self.calls.push(call.unwrap());
        reached.1.recv_timeout(TEST_TIMEOUT).unwrap();
        release.0
    }

    fn receive_response(&self) -> Response {
        self.responses.1.recv_timeout(TEST_TIMEOUT).unwrap()
    }

    /// Asserts the message id and the error, if any, of each following response.
    #[track_caller]
    fn assert_responses(&self, expected: &[(&str, Option<SidetalkError>)]) {
        for (expected_id, expected_error) in expected {
            let (id, result) = self.receive_response();
            assert_eq!((&*id, &result.err()), (*expected_id, expected_error));
        }
    }

    fn stores_text(&self, text: &str) -> bool {
        self.conversation.create_snapshot().unwrap().contains(text)
    }
}
