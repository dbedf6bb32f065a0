//! Fuzzes the chat protocol and conversation snapshots.

use std::sync::LazyLock;

use sidetalk::internal::network::StackConfig;
use sidetalk::internal::testing::TinyModel;
use sidetalk::{Conversation, Model, TranslationOptions, Translator, Worker, WorkerOptions};
use sidetalk_cli::protocol::{ConversationCache, Request};

use crate::fixtures::read_fixture;

const REQUEST_LINES: &str = r#"{"id":1,"speaker":"ana","text":"Hast du sie?","from":"de","to":"en","translation":"Got it?","warnings":["omission"],"seq":2.5}
{"glossary":{"lamp":"Lampe"},"to":"de"}
{"speaker":"ben","text":"It is a lamp","to":"de","reply_to":1,"keep":["a"],"keep_ranges":[[0,2]],"entities":[{"offset":8,"length":4,"type":"spoiler"}],"alignment":true,"formality":"formal","alternatives":1,"preview":true,"draft":"Es"}
{"conversation":"c","languages":["de","en"]}
{"delete":1}
{"forget":"ben"}"#;

static MODEL: LazyLock<Model> = LazyLock::new(|| {
    let stack = StackConfig { layer_count: 1, head_count: 1, feed_forward_size: 32 };
    TinyModel { hidden_size: 32, stack, ..TinyModel::default() }.load().unwrap()
});

/// Executes each line as a request. The first line may be a snapshot to start from.
pub fn fuzz_input(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let loaded = Conversation::from_snapshot(text.lines().next().unwrap_or_default());
    let mut conversations = ConversationCache::new(2, Some(1 << 20));
    conversations
        .update_conversation(None, |conversation| *conversation = loaded.unwrap_or_default());
    let worker = Worker::new(&MODEL, &WorkerOptions { threads: Some(1), ..Default::default() });
    let mut translator = Translator::with_decoder(&MODEL, worker.unwrap());
    let options = TranslationOptions { min_tokens: 1, max_tokens: Some(1), ..Default::default() };
    for (index, line) in text.lines().enumerate() {
        let response = match Request::parse(line, &index.to_string(), &[]) {
            Ok(request) => request.execute(&mut translator, &options, &mut conversations, None),
            Err(error_response) => *error_response,
        };
        serde_json::to_string(&response).unwrap();
    }
    for snapshot in conversations.iter().map(|(_, conversation)| conversation.snapshot()) {
        assert_eq!(Conversation::from_snapshot(&snapshot).unwrap().snapshot(), snapshot);
    }
}

pub fn generate_seeds() -> Vec<Vec<u8>> {
    let snapshot = read_fixture("tests/data/snapshot-1.json");
    let snapshot_with_requests = [snapshot.trim_ascii(), b"\n", REQUEST_LINES.as_bytes()].concat();
    let lines = REQUEST_LINES.lines().map(Vec::from);
    lines
        .chain([snapshot, snapshot_with_requests, read_fixture("examples/conversation.jsonl")])
        .collect()
}
