//! Passages that an archive stores several times, such as a heading in the table of contents.

use std::collections::HashMap;

use crate::document::Document;
use crate::unit::ends_sentence;

/// The translation of a shorter sentence often depends on its context.
const MIN_SENTENCE_BYTES: usize = 60;

/// Maps the index of each unit that takes the translation of an earlier one to that unit's index.
pub fn find_duplicates(document: &Document) -> HashMap<usize, usize> {
    let (mut first_indices, mut duplicates) = (HashMap::new(), HashMap::new());
    for (index, unit) in document.units.iter().enumerate().filter(|_| document.format().is_binary())
    {
        let is_independent = unit.text.len() >= MIN_SENTENCE_BYTES || !ends_sentence(&unit.text);
        if is_independent && unit.list_entities().is_empty() {
            let first_index = *first_indices.entry(&unit.text).or_insert(index);
            duplicates.extend((first_index < index).then_some((index, first_index)));
        }
    }
    duplicates
}

/// Copies the results of the translated units to their `duplicates`.
pub fn fill_duplicates(document: &mut Document, duplicates: &HashMap<usize, usize>) {
    for (&index, &first_index) in duplicates {
        if let Ok([unit, first]) = document.units.get_disjoint_mut([index, first_index]) {
            (unit.translations, unit.skip_reason) = (first.translations.clone(), first.skip_reason);
        }
    }
}
