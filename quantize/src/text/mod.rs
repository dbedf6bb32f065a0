//! The built-in text, which is model-generated. In each file, a header line such as `[de]` sets the
//! language of the lines after it.

use sidetalk::{Language, Model};

/// A sentence and its language.
pub type Sentence<'a> = (Language, &'a str);

/// The text for activation statistics.
pub const CALIBRATION: &str = include_str!("calibration.txt");
/// The text for the self-check. It is disjoint from the calibration text.
pub const CHECK: &str = include_str!("check.txt");
/// Parallel dialogues. Each line has a turn and a reply that refers to it.
pub const DIALOGUES: &str = include_str!("dialogues.txt");
/// Parallel sentences in the second person. Each line has the informal form, and the formal form if
/// that differs.
pub const REGISTERS: &str = include_str!("registers.txt");
const FIELD_SEPARATOR: &str = " | ";

/// Splits a line of [`DIALOGUES`] or [`REGISTERS`]. A line with one field yields it twice.
pub fn split_fields(line: &str) -> [&str; 2] {
    line.split_once(FIELD_SEPARATOR).unwrap_or((line, line)).into()
}

fn parse_sentences(text: &str) -> impl Iterator<Item = Sentence<'_>> {
    let mut language = None;
    text.lines().filter_map(move |line| match line.strip_prefix('[') {
        Some(heading) => {
            language = heading.trim_end_matches(']').parse().ok();
            None
        }
        None => Some((language?, line)),
    })
}

/// Returns the lines of `text` whose language `model` supports.
pub fn select_supported<'a>(text: &'a str, model: &Model) -> Vec<Sentence<'a>> {
    parse_sentences(text)
        .filter_map(|(language, line)| Some((model.resolve_language(language).ok()?, line)))
        .collect()
}

/// Returns shuffled source sentences. If `model` supports too few, the English ones are added under
/// its first language: any input is adequate for comparing two models.
pub fn select_sources<'a>(text: &'a str, model: &Model) -> Vec<Sentence<'a>> {
    let mut sources = select_supported(text, model);
    if sources.len() < parse_sentences(text).count() / 5 {
        let english = parse_sentences(text).filter(|(language, _)| language.as_str() == "en");
        sources
            .extend(english.filter_map(|(_, line)| Some((*model.info().languages.first()?, line))));
    }
    shuffle(&mut sources);
    sources
}

/// Uses a fixed seed, so that conversions are reproducible.
pub fn shuffle<T>(items: &mut [T]) {
    fastrand::Rng::with_seed(0).shuffle(items);
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use super::*;

    #[test]
    fn sentences_are_unique() {
        let sentences =
            Vec::from_iter([CALIBRATION, CHECK, DIALOGUES].into_iter().flat_map(parse_sentences));
        assert_eq!(BTreeSet::from_iter(&sentences).len(), sentences.len());
        let languages = parse_sentences(CALIBRATION).map(|(language, _)| language);
        assert!(BTreeSet::from_iter(languages).len() > 30);
    }

    #[test]
    fn dialogues_are_parallel() {
        let mut counts = BTreeMap::new();
        for (language, line) in parse_sentences(DIALOGUES) {
            assert!(line.contains(FIELD_SEPARATOR), "{line}");
            *counts.entry(language).or_insert(0) += 1;
        }
        assert_eq!(BTreeSet::from_iter(counts.into_values()), [12].into());
    }
}
