use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::process::Command;

use sidetalk::internal::network::{Parameter, ParameterKind};
use sidetalk_checkpoint::Checkpoint;
use sidetalk_train::{Event, Recipe, train};

use crate::{NEW_MODEL, Project};

const TWO_STAGES: &str = "steps = 9
    save_every = 2
    average = 2
    optimizer = 'muon'
    layer_drop = 0.2
    noise = { typos = 0.5, lower_case = 0.5 }
    validate = [{ corpus = 'chats' }]
    [[stages]]
    train = [{ corpus = 'chats', both_directions = true }]
    steps = 6
    rate = 0.001
    save_every = 3
    batch_tokens = 40";

fn read_weights(checkpoint: &Checkpoint) -> Vec<Vec<f32>> {
    let specs = Parameter::list_all(checkpoint.config());
    specs.iter().map(|spec| checkpoint.read_tensor(spec).unwrap()).collect()
}

/// Trains, and aborts by unwinding after `last_step` steps. Returns the number of steps run.
fn train_until(recipe: &Recipe, last_step: usize) -> usize {
    let mut step_count = 0;
    let mut observer = |event: Event| {
        step_count += usize::from(matches!(event, Event::StepCompleted { .. }));
        if step_count == last_step {
            resume_unwind(Box::new(()));
        }
    };
    if let Ok(result) = catch_unwind(AssertUnwindSafe(|| train(recipe, &mut observer))) {
        result.unwrap();
    }
    step_count
}

#[test]
fn resumed_run_matches_an_uninterrupted_run() {
    let project = Project::new();
    let uninterrupted = project.train("whole", NEW_MODEL, TWO_STAGES).unwrap();
    let recipe = project.read_recipe("parts", NEW_MODEL, TWO_STAGES);
    // Interrupts before the first save, within each stage, and just after the first stage.
    for last_step in [1, 5, 6, 4] {
        assert_eq!(train_until(&recipe, last_step), last_step);
    }
    assert_eq!(train_until(&recipe, usize::MAX), 3);
    assert_eq!(train_until(&recipe, usize::MAX), 0);
    let resumed = Checkpoint::open(project.path("parts")).unwrap();
    assert!(read_weights(&resumed) == read_weights(&uninterrupted));
    let get_log_size =
        |run| project.path(run).join("run/events.out.tfevents.sidetalk").metadata().unwrap().len();
    assert_eq!(get_log_size("parts"), get_log_size("whole"));
}

#[test]
fn stage_ends_with_the_mean_of_its_best_snapshots() {
    let project = Project::new();
    let keys = "schedule = 'constant'\nsave_every = 4\nvalidate = [{ corpus = 'chats' }]";
    let [second, third, mean] = [(8, 1), (12, 1), (12, 2)].map(|(steps, average)| {
        let stage = format!("steps = {steps}\naverage = {average}\n{keys}");
        let checkpoint = project.train(&format!("{steps}-{average}"), NEW_MODEL, &stage).unwrap();
        read_weights(&checkpoint).concat()
    });
    assert!(second != third);
    assert!((0..mean.len()).all(|index| mean[index] == second[index] / 2.0 + third[index] / 2.0));
}

#[test]
fn early_stopping_ends_a_stage_without_improvement() {
    let project = Project::new();
    project.write_file("other.tsv", "Quiz?\tJ$#+~q&%!x\n");
    let tables = format!(
        "{NEW_MODEL}\n[corpora.other]\nformat = 'tsv'\npath = 'other.tsv'\nfrom = 'en'\nto = 'de'"
    );
    let stage = "steps = 1000\nsave_every = 5\npatience = 2\nvalidate = [{ corpus = 'other' }]";
    let mut losses = Vec::new();
    let mut observer = |event: Event| {
        if let Event::Saved { validation_losses } = event {
            losses.push(validation_losses[0].1);
        }
    };
    train(&project.read_recipe("out", &tables, stage), &mut observer).unwrap();
    let best_index = (0..losses.len()).min_by(|&a, &b| losses[a].total_cmp(&losses[b]));
    assert_eq!(best_index, Some(losses.len() - 3), "{losses:?}");
}

#[test]
fn lora_changes_only_the_matrices_of_linear_layers() {
    let project = Project::new();
    let base = project.train("base", NEW_MODEL, "steps = 1").unwrap();
    let tables = "[model]\nbase = 'base'\nlora = { rank = 2, alpha = 4 }";
    let tuned = project.train("tuned", tables, "steps = 3").unwrap();
    for spec in Parameter::list_all(base.config()) {
        let changed = base.read_tensor(&spec).unwrap() != tuned.read_tensor(&spec).unwrap();
        assert_eq!(changed, spec.kind == ParameterKind::Matrix, "{}", spec.name());
    }
}

#[test]
#[cfg(unix)]
fn private_input_yields_a_private_checkpoint() {
    use std::os::unix::fs::PermissionsExt;

    let project = Project::new();
    project.train("base", NEW_MODEL, "steps = 1").unwrap();
    fs::set_permissions(project.path("base"), PermissionsExt::from_mode(0o700)).unwrap();
    project.train("out", "model.base = 'base'", "steps = 1").unwrap();
    for path in ["out", "out/model.safetensors", "out/run/state.safetensors"] {
        assert_eq!(
            project.path(path).metadata().unwrap().permissions().mode() & 0o077,
            0,
            "{path}"
        );
    }
}

#[test]
fn unrelated_or_locked_output_directory_is_rejected() {
    let project = Project::new();
    project.train("out", NEW_MODEL, "steps = 1").unwrap();
    fs::create_dir(project.path("notes")).unwrap();
    project.write_file("notes/config.json", "{}");
    for (output, tables, stage, expected) in [
        ("out", NEW_MODEL, "steps = 1\ndropout = 0.3", "contains a run of another recipe"),
        ("out", "[model]\nbase = 'out'", "steps = 1", "contains the input"),
        ("notes", NEW_MODEL, "steps = 1", "is not empty and contains no run"),
    ] {
        let message = project.train(output, tables, stage).err().unwrap().to_string();
        assert!(message.contains(expected), "{message}");
    }
    let corpus = fs::read_to_string(project.path("chats.jsonl")).unwrap();
    project.write_file("chats.jsonl", &corpus.replace("hier", "da"));
    let message = project.train("out", NEW_MODEL, "steps = 1").err().unwrap().to_string();
    assert!(message.contains("contains a run of another recipe"), "{message}");

    let recipe = project.read_recipe("busy", NEW_MODEL, "steps = 1");
    let mut second = None;
    train(&recipe, &mut |_| second = train(&recipe, &mut |_| {}).err()).unwrap();
    assert!(second.unwrap().to_string().contains("locked by another trainer"));
}

#[test]
fn command_prints_progress_and_writes_logs() {
    let project = Project::new();
    project.read_recipe("out", NEW_MODEL, TWO_STAGES);
    let run_command = |arguments: &[&str]| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_sidetalk-train"));
        let output = command.arg(project.path("recipe.toml")).args(arguments).output().unwrap();
        (output.status.success(), String::from_utf8(output.stderr).unwrap())
    };
    let (succeeded, stderr) = run_command(&["--threads", "1"]);
    assert!(succeeded && stderr.contains("Stage 2 of 2"), "{stderr}");
    assert!(stderr.contains("; chats en-de "), "{stderr}");
    let plot = fs::read_to_string(project.path("out/run/loss.svg")).unwrap();
    assert!(plot.contains("loss/validation"));

    project.write_file("chats.jsonl", "\n{}\n");
    let (succeeded, stderr) = run_command(&[]);
    assert!(!succeeded && stderr.lines().count() == 1, "{stderr}");
    assert!(stderr.contains("chats.jsonl, line 2"), "{stderr}");
}
