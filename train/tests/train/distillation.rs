//! A tiny teacher, trained on the corpus "chats", translates monolingual text.

use std::fs;
use std::path::PathBuf;

use sidetalk::internal::format::Precision;
use sidetalk::{TranslationOptions, Translator};
use sidetalk_checkpoint::Checkpoint;
use sidetalk_train::{DistillationEvent, Event, Recipe, TrainError, train};

use crate::{NEW_MODEL, NOUNS, Project};

fn create_project() -> Project {
    let project = Project::new();
    project.train("teacher", NEW_MODEL, "steps = 200\ndropout = 0.0\nwarmup = 10").unwrap();
    project
}

#[derive(Debug, Default, PartialEq)]
struct Progress {
    /// The number of cached sections before each batch.
    batch_starts: Vec<usize>,
    /// The accepted and the total number of messages.
    counts: [usize; 2],
    stream_names: Vec<String>,
}

fn distil(
    project: &Project,
    output: &str,
    file: &str,
    steps: usize,
) -> Result<Progress, TrainError> {
    let recipe = format!(
        "output = {output:?}
        {NEW_MODEL}
        [teacher]
        model = 'teacher'
        cache = 'cache'
        corpora.text = {{ path = {file:?}, from = 'de', to = 'en' }}
        [[stages]]
        train = [{{ corpus = 'text' }}]
        batch_tokens = 60
        dropout = 0.0
        rate = 0.01
        steps = {steps}"
    );
    let mut progress = Progress::default();
    train(&Recipe::read(&project.write_file("student.toml", &recipe), None)?, &mut |event| {
        match event {
            Event::Distillation(DistillationEvent::Translating { completed, .. }) => {
                progress.batch_starts.push(completed);
            }
            Event::Distillation(DistillationEvent::Filtered { accepted, total, .. }) => {
                progress.counts = [accepted, total];
            }
            Event::StageStarted { mixture, .. } => {
                progress
                    .stream_names
                    .extend(mixture.streams().map(|(stream, _)| stream.format_name()));
            }
            _ => {}
        }
    })?;
    Ok(progress)
}

fn find_cache_file(project: &Project) -> PathBuf {
    project.path("cache").read_dir().unwrap().next().unwrap().unwrap().path()
}

#[test]
fn student_learns_from_filtered_translations_that_resume_after_an_interruption() {
    let project = create_project();
    let questions = NOUNS.map(|[_, german, _]| format!("Wo ist {german}?\r\n")).concat();
    // The teacher cannot translate the first line, and the second has nothing to translate.
    let rejected = "Wo ist das Buch, das wir gestern zusammen in der kleinen Stadt am Meer gekauft haben?\r\n🙂\r\n";
    project.write_file("german.de", &format!("\u{feff}{rejected}{}", questions.repeat(30)));
    let progress = distil(&project, "student", "german.de", 120).unwrap();
    assert_eq!((progress.batch_starts, progress.counts), (vec![0, 64], [90, 92]));
    let model =
        project.convert(&Checkpoint::open(project.path("student")).unwrap(), Precision::F32);
    let ([from, to], options) =
        (["de", "en"].map(|code| code.parse().unwrap()), TranslationOptions::default());
    let output =
        Translator::new(&model).unwrap().translate_raw(&["Wo ist die Lampe?"], from, to, &options);
    assert_eq!(output.unwrap(), ["Where is the lamp?"]);

    let (path, complete) =
        (find_cache_file(&project), fs::read_to_string(find_cache_file(&project)).unwrap());
    let (offset, _) = complete.match_indices('\n').nth(69).unwrap();
    fs::write(&path, &complete[..offset + 10]).unwrap();
    assert_eq!(distil(&project, "student", "german.de", 120).unwrap().batch_starts, [70]);
    assert_eq!(fs::read_to_string(&path).unwrap().lines().count(), 92);
    assert!(distil(&project, "second", "german.de", 1).unwrap().batch_starts.is_empty());

    project.write_file("german.de", rejected);
    let message = distil(&project, "third", "german.de", 1).unwrap_err().to_string();
    assert!(message.contains("none of the teacher's translations"), "{message}");
}

#[test]
fn chat_exports_are_translated_in_the_direction_of_each_message() {
    let project = create_project();
    let messages =
        [("Ana", "Wo ist die Lampe?"), ("Ben", "It is here."), ("Yu", "我们明天在车站见面吧")];
    let whatsapp = messages.map(|(name, text)| format!("12/03/2025, 18:04 - {name}: {text}\n"));
    let telegram = messages.map(
        |(name, text)| serde_json::json!({"id": 1, "type": "message", "from": name, "text": text}),
    );
    project.write_file("chat.txt", &whatsapp.concat());
    project.write_file("result.json", &serde_json::json!({"messages": telegram}).to_string());
    for (output, file) in [("whatsapp", "chat.txt"), ("telegram", "result.json")] {
        let progress = distil(&project, output, file, 1).unwrap();
        assert_eq!(progress.counts, [2, 2], "{file}");
        assert_eq!(progress.stream_names, ["text de-en", "text en-de"]);
    }
}
