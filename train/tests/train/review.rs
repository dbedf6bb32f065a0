//! The comparison of a result with its base, and what the checkpoint then records.

use std::fs;

use serde_json::{Value, json};
use sidetalk_train::{Event, Review, train_and_review};

use crate::{NEW_MODEL, Project};

const VALIDATE: &str = "validate = [{ corpus = 'chats' }]";

/// Trains "base" without context, until it reproduces the corpus.
fn create_project() -> Project {
    let (project, tables) = (Project::new(), format!("context.layout = 'sentence'\n{NEW_MODEL}"));
    project.train("base", &tables, "steps = 150\ndropout = 0.0\nwarmup = 10").unwrap();
    project
}

fn read_config(project: &Project, checkpoint: &str) -> Value {
    serde_json::from_slice(&fs::read(project.path(checkpoint).join("config.json")).unwrap())
        .unwrap()
}

fn fine_tune(project: &Project, output: &str, stage: &str, rate: f32) -> Review {
    let mut recipe = project.read_recipe(output, "model.base = 'base'", stage);
    recipe.stages[0].learning_rate = rate;
    train_and_review(&recipe, &mut |_| {}).unwrap()
}

#[test]
fn base_is_validated_before_the_first_step() {
    let project = create_project();
    let recipe =
        project.read_recipe("out", "model.base = 'base'", &format!("steps = 1\n{VALIDATE}"));
    let mut events = Vec::new();
    let mut observer = |event: Event| match event {
        Event::BaseValidated { validation_losses } => events.push(validation_losses.len()),
        Event::StepCompleted { .. } => events.push(0),
        _ => {}
    };
    train_and_review(&recipe, &mut observer).unwrap();
    assert_eq!(events, [2, 0]);
}

#[test]
fn context_stays_on_only_after_the_model_has_learned_it() {
    let project = create_project();
    let review = fine_tune(&project, "untrained", &format!("steps = 1\n{VALIDATE}"), 1e-9);
    assert!(review.to_string().contains("Context lowers BLEU for en-de"), "{review}");
    assert_eq!(read_config(&project, "untrained")["sidetalk_context_on"], json!([["de", "en"]]));

    let review =
        fine_tune(&project, "trained", &format!("steps = 200\ndropout = 0.0\n{VALIDATE}"), 0.01);
    assert!(review.list_warnings().is_empty(), "{review}");
    assert_eq!(read_config(&project, "trained")["sidetalk_context_on"], Value::Null, "{review}");
}

#[test]
fn worse_result_is_reported_even_without_validation_data() {
    let project = create_project();
    let warnings = fine_tune(&project, "small", "steps = 1", 1e-9).list_warnings();
    assert!(warnings[0].contains("was not compared with its base"), "{warnings:?}");

    let corpus = fs::read_to_string(project.path("chats.jsonl")).unwrap();
    project.write_file("chats.jsonl", &corpus.repeat(20));
    for _ in 0..2 {
        let warnings = fine_tune(&project, "ruined", "steps = 2", 1.0).list_warnings();
        assert!(warnings[0].contains("worse than its base on chats de-en"), "{warnings:?}");
    }
}

#[test]
fn language_that_the_result_does_not_write_is_removed() {
    let project = create_project();
    let mut config = read_config(&project, "base");
    config["sidetalk_languages"] = json!(["de", "en", "fr", "ja"]);
    project.write_file("base/config.json", &config.to_string());
    let review = fine_tune(&project, "out", "steps = 1", 1e-9);
    assert!(review.to_string().contains("2 of the base's languages are removed"), "{review}");
    assert_eq!(read_config(&project, "out")["sidetalk_languages"], json!(["de", "en"]));
}
