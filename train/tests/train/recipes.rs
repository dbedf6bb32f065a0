use std::path::Path;

use sidetalk_train::Recipe;
use sidetalk_train::compare::Comparison;
use sidetalk_train::recipe::{Schedule, Stage};

use crate::{NEW_MODEL, Project};

#[test]
fn bundled_recipes_are_valid() {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("recipes");
    let paths = directory.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let (comparisons, recipes): (Vec<_>, _) =
        paths.partition(|path| path.ends_with("comparison.toml"));
    assert!(recipes.len() >= 3);
    for path in recipes {
        Recipe::read(&path, None).unwrap();
    }
    assert!(Comparison::read(&comparisons[0], None).unwrap().resolve_methods().unwrap().len() > 12);
}

#[test]
fn invalid_recipe_is_reported_before_training_starts() {
    let project = Project::new();
    project.write_file("odd.tsv", "Hello.\tnuqneH\n");
    let klingon = format!(
        "{NEW_MODEL}\n[corpora.odd]\nformat = 'tsv'\npath = 'odd.tsv'\nfrom = 'en'\nto = 'tlh'"
    );
    let add_stage =
        |source: &str| format!("steps = 1\n[[stages]]\nsteps = 1\nrate = 0.1\ntrain = [{source}]");
    let with_mask = |keys| add_stage(&format!("{{ corpus = 'chats', mask = {{ {keys} }} }}"));
    for (tables, stage, expected) in [
        ("[model]\nbase = 'b'", "stepz = 1", "line 11: unknown field `stepz`"),
        ("[model]", "steps = 1", "exactly one of `model.base` and `model.new`"),
        ("[model]\nbase = 'missing'", "steps = 1", "missing"),
        (&NEW_MODEL.replace("heads = 4", "heads = 5"), "steps = 1", "not divisible by 5 heads"),
        (NEW_MODEL, "", "stage 1: `steps` is 0, but must be above 0"),
        (NEW_MODEL, "steps = 1\ndropout = 1.0", "`dropout` is 1.0, but must be at least 0 and"),
        (NEW_MODEL, "steps = 1\nclip = nan", "`clip` is NaN, but must be above 0"),
        (NEW_MODEL, "steps = 1\npatience = 2", "`patience` requires `validate`"),
        (NEW_MODEL, &add_stage("{ corpus = 'news' }"), "stage 2: `corpus` is \"news\""),
        (NEW_MODEL, &add_stage("{ corpus = 'chats', derive = 'split' }"), "yields no examples"),
        (NEW_MODEL, &add_stage("{ corpus = 'chats', rule = 'multi' }"), "`rule` requires `derive"),
        (NEW_MODEL, &with_mask("random = ['en']"), "`mask.threshold` and `mask.rate`"),
        (NEW_MODEL, &with_mask("random = ['en'], rate = 9"), "`mask.rate` is 9.0"),
        (NEW_MODEL, &with_mask("random = ['fr'], rate = 0.1"), "no source text in fr"),
        (NEW_MODEL, &with_mask("models.en = 'absent', rate = 0.1"), "absent/config.json"),
        (&klingon, &add_stage("{ corpus = 'odd' }"), "no tag for the language tlh"),
    ] {
        let path = project.write_file("recipe.toml", &Project::format_recipe("out", tables, stage));
        let run_recipe = || {
            sidetalk_train::train(&Recipe::read(&path, None)?, &mut |_| panic!("training started"))
        };
        let message = run_recipe().unwrap_err().to_string();
        assert!(message.contains(expected), "{expected}: {message}");
    }
}

#[test]
fn each_schedule_warms_up_and_then_decays_as_specified() {
    for (schedule, expected) in [
        (Schedule::Constant, [0.25, 1.0, 1.0, 1.0]),
        (Schedule::InverseSqrt, [0.25, 1.0, 2.0 / 3.0, 0.577]),
        (Schedule::Linear, [0.25, 1.0, 0.6, 0.3]),
        (Schedule::Cosine, [0.25, 1.0, 0.6, 0.23]),
    ] {
        let mut stage = Stage { warmup: 4, steps: 12, schedule, ..Stage::default() };
        (stage.learning_rate, stage.final_learning_rate) = (1.0, 0.2);
        for (step, expected) in [1, 4, 9, 12].into_iter().zip(expected) {
            let actual = stage.compute_learning_rate(step);
            assert!((actual - expected).abs() < 1e-3, "{schedule:?} at {step}");
        }
    }
}
