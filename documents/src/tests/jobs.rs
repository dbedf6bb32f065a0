//! Translation jobs, with the starter model.

use sidetalk::internal::text::detect_register;
use sidetalk::{Translator, Warning};

use super::*;

const FRENCH: &str = "Bonjour, comment allez-vous ce matin, mon ami?";

fn translate_texts(texts: &[&str], to: &str) -> Vec<Document> {
    let documents = texts.iter().map(|&text| Document::parse(text.into(), Format::Text).unwrap());
    run_job(documents.collect(), to)
}

fn run_job(documents: Vec<Document>, to: &str) -> Vec<Document> {
    let model = sidetalk_starter::model().unwrap();
    let (glossary, options) = <_>::default();
    let settings =
        JobSettings { from: None, to: to.parse().unwrap(), batch_size: 8, glossary, options };
    let mut job = TranslationJob::new(documents, &model, settings).unwrap();
    let mut translator = Translator::new(&model).unwrap();
    while job.translate_batch(&mut translator).unwrap() {}
    job.into_documents()
}

#[test]
fn unsupported_language_is_kept_with_warning() {
    let mixed =
        format!("Guten Morgen, wie geht es dir heute?\n{FRENCH}\nIch habe heute keine Zeit.");
    for (document, line) in translate_texts(&[&mixed, FRENCH], "en").iter().zip([2, 1]) {
        assert_eq!(document.render_translation().lines().nth(line - 1), Some(FRENCH));
        assert!(document.list_warnings().contains(&(line, &[Warning::WrongLanguage])));
        let summary = document.summarize();
        assert_eq!(summary.skipped[&SkipReason::UnsupportedLanguage], 1);
        assert_eq!(summary.translated, summary.total - 1);
    }
}

#[test]
fn document_has_one_register() {
    let lines =
        "Can you help me?\nDo you have the key?\nPlease send me your address.\nWhere are you?\n";
    let text =
        format!("Hey dude, what's up?\n{}Dear Sir, could you kindly sign here?", lines.repeat(6));
    let translation = translate_texts(&[&text], "de")[0].render_translation();
    let registers = translation.lines().filter_map(|it| detect_register(it, "de".parse().unwrap()));
    let registers = Vec::from_iter(registers);
    assert!(
        registers.len() > 16 && registers.iter().all(|it| *it == registers[0]),
        "{translation}"
    );
}

#[test]
fn repeated_heading_has_one_translation() {
    let page = "<h1>The old house</h1>".repeat(40) + "<p>I have no time today.</p>";
    let book = archives::build_archive(&[("META-INF/container.xml", ""), ("1.xhtml", &page)]);
    let document = Document::from_bytes(book, Format::Epub, None).unwrap();
    assert_eq!(duplicates::find_duplicates(&document).len(), 39);
    let document = run_job(vec![document], "de").remove(0);
    assert_eq!(document.summarize().translated, 41);
    assert_eq!(document.render_translation().matches("Haus").count(), 40);
}
