use std::fs;
use std::path::PathBuf;

use sidetalk_eval::ReadError;
use sidetalk_eval::contrastive::{ContrastiveGroup, ContrastiveSet};
use sidetalk_eval::corpus::CorpusFormat::{Bcontrast, Bmeld, Jsonl, Parallel, Tsv, WmtChat};
use sidetalk_eval::corpus::{Corpus, CorpusFormat, Dialogue, Turn};

const WMT_HEADER: &str = "source_language,target_language,source,reference,doc_id,sender\n";

/// Reads a corpus from `contents`: the main file, then the optional target and document id files.
fn read_corpus(
    format: CorpusFormat,
    contents: &[impl AsRef<[u8]>],
) -> Result<Vec<Dialogue>, ReadError> {
    let directory = tempfile::tempdir().unwrap();
    let mut paths = contents.iter().zip(["first", "second", "third"]).map(|(content, name)| {
        fs::write(directory.path().join(name), content).unwrap();
        directory.path().join(name)
    });
    let mut corpus = Corpus::new(format, paths.next().unwrap());
    (corpus.target, corpus.documents) = (paths.next(), paths.next());
    if matches!(format, Tsv | Parallel) {
        (corpus.from, corpus.to) = ("en".parse().ok(), "de".parse().ok());
    }
    corpus.read()
}

fn format_dialogues(dialogues: &[Dialogue]) -> String {
    let format_turn = |Turn { speaker, from, source, target, .. }: &Turn| {
        format!("{speaker}/{from}:{source}>{target}")
    };
    let format_dialogue =
        |dialogue: &Dialogue| dialogue.turns.iter().map(format_turn).collect::<Vec<_>>().join(" ");
    dialogues.iter().map(format_dialogue).collect::<Vec<_>>().join(" | ")
}

#[test]
fn formats_parse_identically_with_crlf_bom_and_utf16() {
    let wmt =
        format!("{WMT_HEADER}de,en,\"Ja, ä\",Yes,1,a\nen,de,No,Nein,2,b\n,,,,,\nen,de,Hi,Hi,1,b\n");
    let excel_wmt =
        format!("sep=;\nExport\nid;{}7;de;en;Ja, ä;Yes;1;a\n", WMT_HEADER.replace(',', ";"));
    let message = r#"{"speaker":"a","text":"Hi","translation":"Tag","from":"en","to":"de""#;
    let json_lines = format!("{message}}}\n\n{message},\"conversation\":7}}\n");
    let cases: [(CorpusFormat, &[&str], &str); 15] = [
        (
            Bcontrast,
            &[r#"{"z":[{"speaker":"customer","source":"Ja","target":"Yes"}],
                  "a":[{"speaker":"agent","source":"No","target":"Nein"}]}"#],
            "customer/de:Ja>Yes | agent/en:No>Nein",
        ),
        (WmtChat, &[&wmt], "a/de:Ja, ä>Yes b/en:Hi>Hi | b/en:No>Nein"),
        (
            Bmeld,
            &["Utterance;Speaker;Dialogue_ID;Target\nWhat;a;0;什么\nNo;b;0;不\nGo;b;0;走\n"],
            "a/zh:什么>What b/en:No>不 b/en:Go>走",
        ),
        (WmtChat, &[&excel_wmt], "a/de:Ja, ä>Yes"),
        (Tsv, &["sep=\t\na\tb\tnote\nc\td\t\n"], "/en:a>b | /en:c>d"),
        (Tsv, &["1\ta\t7\tb\t0.9\n"], "/en:a>b"),
        (Tsv, &["Chats\n\nNote;German;English\nnew;b;a\n"], "/en:a>b"),
        (Tsv, &["\"a\nb\"\tc\n"], "/en:a\nb>c"),
        (Jsonl, &[&json_lines], "a/en:Hi>Tag | a/en:Hi>Tag"),
        (Tsv, &["\"a \"\"b\"\"\"\t\"c\"\n"], "/en:a \"b\">c"),
        (Tsv, &["a\tb\n\n\"c\td\t\n"], "/en:a>b | /en:\"c>d"),
        (Parallel, &["<d>\na\nb\n<d>\nc\n", "<d>\nA\nB\n<d>\nC"], "/en:a>A /en:b>B | /en:c>C"),
        (Parallel, &["a\nb\n\nc\n", "A\nB\n\nC\n\n"], "/en:a>A /en:b>B | /en:c>C"),
        (Parallel, &["a\nb\nc\n", "A\nB\nC\n", "x\ny\ny\n"], "/en:a>A | /en:b>B /en:c>C"),
        (Parallel, &["a\nb\n", "A\nB\n"], "/en:a>A | /en:b>B"),
    ];
    let encoders: [fn(&&str) -> Vec<u8>; 3] = [
        |text| text.as_bytes().to_vec(),
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for (format, contents, expected) in cases {
        for encode in encoders {
            let encoded: Vec<_> = contents.iter().map(encode).collect();
            assert_eq!(format_dialogues(&read_corpus(format, &encoded).unwrap()), expected);
        }
    }
}

#[test]
fn invalid_file_error_names_the_line() {
    let short_row = format!("{WMT_HEADER}de,en,Ja,Yes,1,a\nde,en,Ja,1,a\n");
    let invalid_language = format!("{WMT_HEADER}German,en,Ja,Yes,1,a\n");
    let cases: [(CorpusFormat, &[&str], &str); 13] = [
        (Jsonl, &["[\n{}\n]"], "line 1: expected one JSON object on each line"),
        (Tsv, &["a\tb\n\n\nc\td\te\n"], "first, line 4: the row has 3 fields"),
        (Tsv, &["a\tb\nc\n"], "first, line 2: expected 2 fields separated by '\\t', found 1"),
        (Tsv, &["a\tb\n\tc\n"], "first, line 2: the source is empty"),
        (Tsv, &["\n"], "first: the corpus contains no translations"),
        (Parallel, &["a\nb\n", "A\nB\nC\n"], "second, line 3: "),
        (Parallel, &["a\n<d>\nb\n", "A\nB\n<d>\n"], "first, line 2: a document boundary"),
        (Parallel, &["a\nb\n", "A\nB\n", "x\n"], "first, line 2: "),
        (WmtChat, &[&short_row], "line 3: the row has 5 fields"),
        (WmtChat, &[&invalid_language], "line 2: \"German\" is not a language code"),
        (Bmeld, &[WMT_HEADER], "line 1: missing column `dialogue_id`"),
        (Jsonl, &["\n{\"speaker\":\"a\"}\n"], "line 2: missing field `text`"),
        (
            Bcontrast,
            &["{\"a\":[\n{\"speaker\":\"agent\",\"source\":\"No\",\"target\":\"\"}]}"],
            "line 2: the translation is empty",
        ),
    ];
    for (format, contents, expected) in cases {
        let message = read_corpus(format, contents).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    let error = read_corpus(Tsv, &[b"a\tb\ndoor\tT\xfcr\n"]).unwrap_err();
    assert_eq!((error.line, error.reason.as_str()), (Some(2), "invalid UTF-8 text"));
}

#[test]
fn contrastive_groups_list_the_correct_translation_first() {
    let directory = tempfile::tempdir().unwrap();
    let write_file = |name, text| fs::write(directory.path().join(name), text).unwrap();
    write_file("en.txt", "A lamp. <SEP> It is on.\nA lamp. <SEP> It is on.\n");
    write_file("de.txt", "Eine Lampe. <SEP> Sie ist an.\nEine Lampe. <SEP> Er ist an.\n");
    write_file("sentence_groups.txt", "0\n2\n");
    write_file(
        "voita.json",
        r#"[{"src":"A lamp. _eos It is on.","true_ind":1,
             "dst":["Eine Lampe. _eos Er ist an.","Eine Lampe. _eos Sie ist an."]}]"#,
    );
    let expected = [ContrastiveGroup {
        context: vec![("A lamp.".into(), "Eine Lampe.".into())],
        source: "It is on.".into(),
        targets: vec!["Sie ist an.".into(), "Er ist an.".into()],
        distance: None,
    }];
    assert_eq!(ContrastiveSet::read_contrapro(directory.path()).unwrap().groups, expected);
    let voita = ContrastiveSet::read_voita(&directory.path().join("voita.json")).unwrap();
    assert_eq!(voita.groups, expected);

    write_file("sentence_groups.txt", "0\n3\n");
    assert_eq!(ContrastiveSet::read_contrapro(directory.path()).unwrap_err().line, Some(2));
}

#[test]
#[ignore = "needs SIDETALK_SHARED"]
fn published_corpora_have_the_expected_sizes() {
    let data_directory = PathBuf::from(std::env::var_os("SIDETALK_SHARED").unwrap()).join("data");
    for (format, path, expected) in [
        (Bcontrast, "bcontrast/dev.json", 1902),
        (WmtChat, "wmt24-chat/valid/en-de.csv", 2569),
        (Bmeld, "bmeld/train_sent_emo.csv", 9987),
    ] {
        let dialogues = Corpus::new(format, data_directory.join(path)).read().unwrap();
        assert_eq!(dialogues.iter().map(|dialogue| dialogue.turns.len()).sum::<usize>(), expected);
    }
    let contrapro = ContrastiveSet::read_contrapro(&data_directory.join("contrapro")).unwrap();
    assert_eq!(contrapro.groups.len(), 12_000);
    let deixis =
        ContrastiveSet::read_voita(&data_directory.join("voita-en-ru/deixis_dev.json")).unwrap();
    assert!(deixis.groups.iter().all(|group| group.context.len() == 3));
}
