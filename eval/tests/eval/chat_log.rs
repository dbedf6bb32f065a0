use std::fs;

use sidetalk_eval::corpus::{Corpus, CorpusFormat};

const INPUT: &str = r#"{"id":1,"speaker":"ana","text":"Hast du Zeit?","to":"en"}
{"id":2,"speaker":"ben","text":"I need 3 hours.","to":"de"}

{"speaker":"ben","text":"It costs 45 euros.","to":"de"}
{"id":3,"speaker":"ana","text":"Das ist geheim.","to":"en"}
{"delete":3}
{"id":4,"speaker":"eve","text":"Hallo zusammen.","to":"en"}
{"forget":"eve"}
{"id":5,"speaker":"ana","text":"Bis morg","to":"en","preview":true}
{"id":1,"speaker":"ana","text":"Hast du heute Zeit?","to":"en"}
{"id":1,"conversation":"other","speaker":"ana","text":"Danke!","to":"en"}
{"id":6,"speaker":"ana","text":"🙂","to":"en"}
"#;

const OUTPUT: &str = r#"{"id":1,"status":"translated","text":"Do you have time?","from":"de","to":"en"}
{"id":2,"status":"translated","text":"Ich brauche 8 Stunden.","from":"en","to":"de","warnings":["changed_number"]}
{"id":"line-4","status":"translated","text":"Es kostet 45 Euro.","from":"en","to":"de","warnings":["changed_number"]}
{"id":3,"status":"translated","text":"That is secret.","from":"de","to":"en"}
{"id":4,"status":"translated","text":"Hello everyone.","from":"de","to":"en"}
{"status":"deleted"}
{"id":5,"status":"translated","text":"See you","from":"de","to":"en"}
{"id":1,"status":"translated","text":"Do you have time today?","from":"de","to":"en"}
{"id":1,"conversation":"other","status":"Translated ","text":"Thanks!","from":"de","to":"en"}
{"id":6,"status":"unchanged","text":"🙂","from":null,"to":"en"}
"#;

#[test]
fn chat_log_keeps_the_last_version_of_each_usable_message() {
    let directory = tempfile::tempdir().unwrap();
    let [input, output] = ["in.jsonl", "out.jsonl"].map(|name| directory.path().join(name));
    fs::write(&input, INPUT).unwrap();
    fs::write(&output, OUTPUT.replace('\n', "\r\n")).unwrap();
    let corpus = Corpus { target: Some(output.clone()), ..Corpus::new(CorpusFormat::Chat, input) };
    let dialogues = corpus.read().unwrap().into_iter().map(|dialogue| {
        let turns = dialogue.turns.into_iter();
        Vec::from_iter(
            turns.map(|turn| format!("{}: {} {}", turn.speaker, turn.source, turn.target)),
        )
    });
    let first = vec![
        "ana: Hast du heute Zeit? Do you have time today?",
        "ben: It costs 45 euros. Es kostet 45 Euro.",
    ];
    assert_eq!(Vec::from_iter(dialogues), [first, vec!["ana: Danke! Thanks!"]]);

    fs::write(output, OUTPUT.replacen("translated", "translatd", 1)).unwrap();
    assert!(corpus.read().unwrap_err().to_string().contains("line 1: `status` is \"translatd\""));
}
