//! Measures the projection of entities with the starter, on model-labelled word spans.

use std::ops::Range;

use sidetalk::internal::text::find_word_ranges;
use sidetalk::{Conversation, Entity, EntityKind, Message, Translation, TranslationOptions};

use crate::{create_message, create_starter_translator, parse_language};

/// The number of words, such as an article or a particle, by which a correct mark may be longer
/// than its source.
const MAX_EXTRA_WORDS: usize = 1;

/// A source range, with the patterns of the words that translate it.
type LabelledSpan<'a> = (Range<usize>, &'a str);

#[derive(Debug, Default)]
struct Metrics {
    span_count: usize,
    /// The spans that the model translated with a labelled word. Only those can be judged.
    judged_count: usize,
    correct_count: usize,
    exposed_count: usize,
    /// The total number of words in the source spans, under their spoilers, and in the translations.
    word_counts: [usize; 3],
}

fn parse_sentence(line: &str) -> (String, Vec<LabelledSpan<'_>>) {
    let mut parts = line.split(['{', '}']);
    let (mut text, mut spans) = (String::new(), Vec::new());
    while let Some(unlabelled) = parts.next() {
        text += unlabelled;
        if let Some((span, patterns)) = parts.next().and_then(|part| part.split_once(':')) {
            spans.push((text.len()..text.len() + span.len(), patterns));
            text += span;
        }
    }
    (text, spans)
}

fn matches_label(word: &str, patterns: &str) -> bool {
    let word = word.to_lowercase();
    patterns.split('|').any(|it| it.strip_prefix('=').map_or(word.contains(it), |it| it == word))
}

/// Returns the words of `translation` that are inside and outside the entity at `index`.
fn partition_words(translation: &Translation, index: usize) -> (Vec<&str>, Vec<&str>) {
    let entities = || translation.entities.iter().filter(|entity| entity.source_index == index);
    let (inside, outside): (Vec<_>, Vec<_>) = find_word_ranges(&translation.text)
        .partition(|word| entities().any(|entity| entity.range.contains(&word.start)));
    let to_texts =
        |words: Vec<Range<usize>>| words.into_iter().map(|it| &translation.text[it]).collect();
    (to_texts(inside), to_texts(outside))
}

fn measure_projection(data: &str) -> Metrics {
    let (mut translator, mut metrics) = (create_starter_translator(), Metrics::default());
    for (from, line) in data.lines().filter(|it| !it.starts_with('#')).map(|it| it.split_at(2)) {
        let (text, spans) = parse_sentence(line.trim());
        let entities = spans.iter().flat_map(|(range, _)| {
            [EntityKind::Style, EntityKind::Spoiler]
                .map(|kind| Entity { range: range.clone(), kind })
        });
        let message =
            Message { entities: entities.collect(), ..create_message("m", "ben", from, &text) };
        let to = parse_language(if from == "en" { "de" } else { "en" });
        let options = TranslationOptions::default();
        let translation = translator.preview(&Conversation::new(), &message, to, &options).unwrap();
        for (index, (range, patterns)) in spans.into_iter().enumerate() {
            let has_label = |words: &[&str]| words.iter().any(|word| matches_label(word, patterns));
            let (marked, unmarked) = partition_words(&translation, 2 * index);
            let (hidden, visible) = partition_words(&translation, 2 * index + 1);
            let source_count = find_word_ranges(&text[range.clone()]).count();
            let is_judged = has_label(&marked) || has_label(&unmarked);
            let is_correct = has_label(&marked) && marked.len() <= source_count + MAX_EXTRA_WORDS;
            if is_judged && !is_correct || has_label(&visible) {
                println!(
                    "{} | {} | marked {marked:?}, hidden {hidden:?}",
                    &text[range], translation.text
                );
            }
            metrics.span_count += 1;
            metrics.judged_count += usize::from(is_judged);
            metrics.correct_count += usize::from(is_correct);
            metrics.exposed_count += usize::from(has_label(&visible));
            let counts = [source_count, hidden.len(), hidden.len() + visible.len()];
            metrics.word_counts.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
        }
    }
    println!("{metrics:?}");
    metrics
}

fn assert_accurate(data: &str) {
    let metrics = measure_projection(data);
    assert!(metrics.judged_count * 4 >= metrics.span_count * 3);
    assert!(metrics.correct_count * 100 >= metrics.judged_count * 92);
    assert_eq!(metrics.exposed_count, 0);
    let [_, hidden_count, total_count] = metrics.word_counts;
    assert!(hidden_count * 2 < total_count);
}

#[test]
fn development_spans_are_on_the_right_word() {
    assert_accurate(include_str!("../data/markup-development.txt"));
}

#[test]
#[ignore = "the test split is for reporting, not for development"]
fn test_spans_are_on_the_right_word() {
    assert_accurate(include_str!("../data/markup-test.txt"));
}
