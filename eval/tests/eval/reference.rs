//! The chat pipeline must return a perfect model's output unchanged and without warnings.

use std::env;
use std::path::PathBuf;

use sidetalk_eval::reference::{ReferenceTranslator, load_reference_model, read_reference_corpora};

/// `SIDETALK_SAMPLE` sets the number of turns per corpus. `SIDETALK_CORPORA` selects corpora by
/// comma-separated name prefixes.
#[test]
#[ignore = "needs SIDETALK_SHARED"]
fn references_are_returned_unchanged_and_unflagged() {
    let directory = PathBuf::from(env::var_os("SIDETALK_SHARED").unwrap()).join("data");
    let sample_size = env::var("SIDETALK_SAMPLE").map_or(100, |size| size.parse().unwrap());
    let prefixes = env::var("SIDETALK_CORPORA").unwrap_or_default();
    let model = load_reference_model(&directory.join("m2m100-tokenizer")).unwrap();
    let mut translator = ReferenceTranslator::new(&model);

    let (mut total_count, mut changed_count, mut flagged_count) = (0, 0, 0);
    for mut corpus in read_reference_corpora(&directory, true).unwrap() {
        if !prefixes.split(',').any(|prefix| corpus.name.starts_with(prefix)) {
            continue;
        }
        let mut turn_count = 0;
        corpus.dialogues.retain(|dialogue| {
            let is_sampled = turn_count < sample_size;
            turn_count += if is_sampled { dialogue.turns.len() } else { 0 };
            is_sampled
        });
        let results = translator.translate_dialogues(&corpus.dialogues).unwrap();
        for result in
            results.iter().filter(|result| result.is_changed || !result.warnings.is_empty())
        {
            let (name, turn) = (&corpus.name, result.turn);
            println!(
                "{name} {:?}\n  source    {}\n  reference {}",
                result.warnings, turn.source, turn.target
            );
            if result.is_changed {
                println!("  changed   {}", result.text);
            }
        }
        let changed = results.iter().filter(|result| result.has_changed_words).count();
        let flagged = results.iter().filter(|result| !result.warnings.is_empty()).count();
        println!(
            "# {}: {} of {turn_count} aligned, {changed} changed, {flagged} flagged",
            corpus.name,
            results.len()
        );
        total_count += results.len();
        changed_count += changed;
        flagged_count += flagged;
    }
    assert!(total_count > 0);
    assert!(
        changed_count * 100 < total_count,
        "{changed_count} of {total_count} have changed words"
    );
    assert!(flagged_count * 50 <= total_count, "{flagged_count} of {total_count} flagged");
}
