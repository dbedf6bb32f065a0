//! Recall of the output checks on errors that are injected into reference translations.

use fastrand::Rng;
use sidetalk::Warning;
use sidetalk::internal::text::{align_sentences, check_translation};

use crate::evaluation::Target::AtLeast;
use crate::evaluation::{Evaluation, to_percentage};

type ErrorInjector = fn(&mut Rng, &str) -> Option<String>;

/// Replaces one to three consecutive words by three to six copies of them.
fn inject_repetition(rng: &mut Rng, text: &str) -> Option<String> {
    let words: Vec<&str> = text.split(' ').collect();
    let start = rng.usize(..words.len());
    let end = (start + rng.usize(1..=3)).min(words.len());
    let copies = words[start..end].repeat(rng.usize(3..=6));
    Some([&words[..start], &copies, &words[end..]].concat().join(" "))
}

/// Removes the first or the second half of a `text` of at least six words.
fn inject_omission(rng: &mut Rng, text: &str) -> Option<String> {
    let words: Vec<&str> = text.split(' ').collect();
    let half = words.len() / 2;
    let halves = [&words[words.len() - half..], &words[..half]];
    (half >= 3).then(|| halves[usize::from(rng.bool())].join(" "))
}

fn inject_changed_digit(rng: &mut Rng, text: &str) -> Option<String> {
    let digits =
        text.char_indices().filter_map(|(offset, next)| Some((offset, next.to_digit(10)?)));
    let (offset, digit) = rng.choice(Vec::from_iter(digits))?;
    Some(format!("{}{}{}", &text[..offset], (digit + rng.u32(1..10)) % 10, &text[offset + 1..]))
}

fn remove_negation(_: &mut Rng, text: &str) -> Option<String> {
    [" not ", "n't ", " nicht "]
        .iter()
        .find(|cue| text.contains(*cue))
        .map(|cue| text.replace(cue, " "))
}

pub fn measure_recall(evaluation: &mut Evaluation) -> anyhow::Result<()> {
    let turns = evaluation.datasets.read_bcontrast_turns()?;
    let mut rng = Rng::with_seed(1);
    let injectors: [(Warning, ErrorInjector, f64); 4] = [
        (Warning::Repetition, inject_repetition, 90.0),
        // A stricter length limit would flag over 2% of the references in short chat messages.
        (Warning::Omission, inject_omission, 80.0),
        (Warning::ChangedNumber, inject_changed_digit, 90.0),
        (Warning::ChangedNegation, remove_negation, 65.0),
    ];
    for (warning, inject_error, min_recall) in injectors {
        let (mut injected_count, mut detected_count) = (0, 0);
        for turn in &turns {
            for (source, target) in align_sentences(&turn.source, turn.from, &turn.target, turn.to)
            {
                let Some(corrupted) = inject_error(&mut rng, target) else { continue };
                let warnings = check_translation(source, turn.from, &corrupted, turn.to);
                injected_count += 1;
                detected_count += usize::from(warnings.contains(&warning));
            }
        }
        let label = format!("Planted {warning}: % caught, of {injected_count}");
        let recall = to_percentage(detected_count, injected_count);
        evaluation.report_metric(&label, recall, AtLeast(min_recall));
    }
    Ok(())
}
