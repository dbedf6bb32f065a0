use std::fs;

use sidetalk_train::Event;
use sidetalk_train::compare::{CompareEvent, CompareOptions, Comparison, compare_methods};

use crate::{NEW_MODEL, NOUNS, Project};

const METHODS: &str = "
    [[methods]]
    name = 'alone'
    context.layout = 'sentence'
    [[methods]]
    name = 'joined'
    [[methods]]
    name = 'staged'
    short = true
    stages = [{ steps = 3 }, { rate = 0.002 }]";

fn read_comparison(project: &Project, methods: &str) -> Comparison {
    let (mut source, mut target) = (String::new(), String::new());
    for index in 0..12 {
        let ([english, german, correct], [.., incorrect]) =
            (NOUNS[index % 3], NOUNS[(index + 1) % 3]);
        for pronoun in [correct, incorrect] {
            source += &format!("Where is the {english}? <SEP> It is here.\n");
            target += &format!("Wo ist {german}? <SEP> {pronoun} ist hier.\n");
        }
    }
    project.write_file("en.txt", &source);
    project.write_file("de.txt", &target);
    let offsets = Vec::from_iter((0..=12).map(|group| (2 * group).to_string()));
    project.write_file("sentence_groups.txt", &offsets.join("\n"));
    let text = format!(
        "output = 'out'
        steps = 200
        short_steps = 8
        [development]
        dialogues = {{ format = 'jsonl', path = 'chats.jsonl' }}
        mask = {{ random = ['en'], rate = 0.3 }}
        contrastive = '.'
        {}
        [recipe.corpora]
        chats = {{ format = 'jsonl', path = 'chats.jsonl' }}
        [[recipe.stages]]
        train = [{{ corpus = 'chats' }}]
        batch_tokens = 60
        steps = 1
        rate = 0.01
        dropout = 0.0
        optimizer = 'muon'
        {methods}",
        NEW_MODEL.replace("[model", "[recipe.model")
    );
    Comparison::read(&project.write_file("comparison.toml", &text), None).unwrap()
}

#[test]
fn methods_override_the_recipe_and_divide_the_steps_among_stages() {
    let project = Project::new();
    let methods = read_comparison(&project, METHODS).resolve_methods().unwrap();
    let stages = methods.iter().map(|method| {
        Vec::from_iter(method.recipe.stages.iter().map(|stage| (stage.steps, stage.learning_rate)))
    });
    let expected = [&[(200, 0.01)][..], &[(200, 0.01)], &[(6, 0.01), (2, 0.002)]];
    assert_eq!(Vec::from_iter(stages), expected);

    for (method, expected) in [
        ("name = 'Alone'", "`name` is \"Alone\", but must be unique"),
        ("name = '../up'", "letters, digits and dashes"),
        ("name = 'big'\nstages = [{ accumulate = 9 }]", "equal budgets"),
        ("name = 'own'\nmodel.base = 'other'", "`methods.model` and `recipe.model` cannot both"),
        ("name = 'odd'\ncontext.layuot = 'k-to-1'", "method \"odd\": unknown field `layuot`"),
    ] {
        let comparison = read_comparison(&project, &format!("{METHODS}\n[[methods]]\n{method}"));
        let message = comparison.resolve_methods().unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn comparison_measures_the_context_gain_and_reuses_cached_results() {
    let project = Project::new();
    let comparison = read_comparison(&project, METHODS);
    let run_comparison = |only: &[&str]| {
        let (only, mut step_count) = (only.iter().map(|&name| name.to_owned()).collect(), 0);
        let options = CompareOptions { only, ..CompareOptions::default() };
        let tables = compare_methods(&comparison, &options, &mut |event| {
            let is_step = matches!(event, CompareEvent::Progress(Event::StepCompleted { .. }));
            step_count += usize::from(is_step);
        });
        (tables.unwrap(), step_count)
    };
    let cache_path = project.path("out/200/joined/development.json");
    let get_modified_time = || fs::metadata(&cache_path).unwrap().modified().unwrap();
    assert_eq!(run_comparison(&["joined"]).1, 200);
    let (modified_time, (tables, step_count)) = (get_modified_time(), run_comparison(&[]));
    assert_eq!((step_count, get_modified_time()), (208, modified_time));
    // Without context, the pronoun ranking is fixed, and is correct for one or two of three nouns.
    let has_row =
        |start, cell| tables.lines().any(|row| row.starts_with(start) && row.contains(cell));
    let has_context_gain = has_row("| Contrastive | 33.3", "100.0 (p = 0.008)")
        || has_row("| Contrastive | 66.7", "100.0 (p = 0.125)");
    assert!(has_context_gain && has_row("| staged | 8 |", ""), "{tables}");
    assert!(has_row("| BLEU en-de, masked sample |", ""), "{tables}");
}
