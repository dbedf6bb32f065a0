//! The readers of corpora and test sets.

use std::fs;
use std::sync::LazyLock;

use sidetalk_eval::contrastive::ContrastiveSet;
use sidetalk_eval::corpus::{Corpus, CorpusFormat};
use tempfile::TempDir;

/// The byte that separates the files of a multi-file data set in a fuzz input.
const SEPARATOR: u8 = 1;
const FORMATS: [CorpusFormat; 7] = [
    CorpusFormat::Bcontrast,
    CorpusFormat::FormalityBcontrast,
    CorpusFormat::WmtChat,
    CorpusFormat::Bmeld,
    CorpusFormat::Jsonl,
    CorpusFormat::Tsv,
    CorpusFormat::Parallel,
];
const SEEDS: [&str; 7] = [
    r#"{"d":[{"speaker":"customer","utteranceID":0,"source":"Hast du Zeit?","target":"Do you have time?"},{"speaker":"agent","utteranceID":1,"source":"Can I help you?","target":"Kann ich Ihnen helfen?"}]}"#,
    "source_language,target_language,source,reference,doc_id,client_id,sender\nen,de,\"Hi, you\",Hallo,1,2,agent\n",
    "Sr No.,Utterance,Speaker,Emotion,Sentiment,Dialogue_ID,Utterance_ID,Target\n1,Hi,Ana,joy,positive,0,0,Ni hao\n",
    r#"{"conversation":"c","speaker":"ana","text":"Hi","from":"en","to":"de","translation":"Hallo"}"#,
    "Hi\tHallo\r\n\"A \"\"b\"\"\"\tB\n",
    "A <SEP> b\nA <SEP> b\n\u{1}X <SEP> y\nX <SEP> z\n\u{1}0\n2\n",
    r#"[{"src":"a _eos b","dst":["x _eos y","x _eos z"],"true_ind":1}]"#,
];

static DIRECTORY: LazyLock<TempDir> = LazyLock::new(|| TempDir::new().unwrap());

pub fn fuzz_input(input: &[u8]) {
    let mut contents = input.splitn(3, |&byte| byte == SEPARATOR);
    let [source_path, target_path, groups_path] =
        ["en.txt", "de.txt", "sentence_groups.txt"].map(|name| {
            let path = DIRECTORY.path().join(name);
            fs::write(&path, contents.next().unwrap_or_default()).unwrap();
            path
        });
    let _ = ContrastiveSet::read_contrapro(DIRECTORY.path());
    let _ = ContrastiveSet::read_voita(&source_path);
    for format in FORMATS {
        let mut corpus = Corpus::new(format, &source_path);
        if matches!(format, CorpusFormat::Tsv | CorpusFormat::Parallel) {
            (corpus.from, corpus.to) = ("en".parse().ok(), "de".parse().ok());
        }
        if format == CorpusFormat::Parallel {
            corpus.target = Some(target_path.clone());
            corpus.documents = input.len().is_multiple_of(2).then(|| groups_path.clone());
        }
        for dialogue in corpus.read().unwrap_or_default() {
            assert!(!dialogue.turns.is_empty(), "{format:?}");
            let mut turns = dialogue.turns.iter();
            assert!(turns.all(|turn| !turn.source.is_empty() && !turn.target.is_empty()));
        }
    }
}

pub fn generate_seeds() -> Vec<Vec<u8>> {
    SEEDS.map(Vec::from).to_vec()
}
