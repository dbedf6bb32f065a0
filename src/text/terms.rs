//! Content words and anaphora, for consistent terminology across a conversation.

use super::lexicon::Lexicon;
use super::words::{compute_weighted_length, split_words};
use crate::language::Language;
use crate::sorting::CompactSort;

/// The minimum length of a content word. Without a lexicon, length is the only criterion.
const MIN_TERM_LETTERS: usize = 3;
const MIN_LETTERS_WITHOUT_LEXICON: usize = 6;

pub fn find_content_words(text: &str, language: Language) -> impl Iterator<Item = &str> {
    let lexicon = Lexicon::for_language(language);
    split_words(text).filter(|word| !word.contains(char::is_numeric)).filter(move |word| {
        let letter_count = word.chars().count();
        let Some(lexicon) = lexicon else { return letter_count >= MIN_LETTERS_WITHOUT_LEXICON };
        let (lowercase, forms) = (word.to_lowercase(), &lexicon.second_person);
        let pronouns = [&lexicon.third_person_pronouns, &forms.informal, &forms.formal];
        let mut stop_words = [&lexicon.common_words].into_iter().chain(pronouns);
        letter_count >= MIN_TERM_LETTERS && !stop_words.any(|words| words.contains(&lowercase))
    })
}

/// Whether `sentence` has a pronoun or demonstrative that refers to a previous sentence. Without a
/// lexicon, every short sentence is assumed to depend on its context.
pub fn has_anaphor(sentence: &str, language: Language) -> bool {
    const MAX_DEPENDENT_LENGTH: f32 = 30.0;
    let Some(lexicon) = Lexicon::for_language(language) else {
        return compute_weighted_length(sentence) <= MAX_DEPENDENT_LENGTH;
    };
    split_words(sentence).enumerate().any(|(index, word)| {
        let lowercase = word.to_lowercase();
        let is_formal_pronoun = index > 0 && word != lowercase;
        !is_formal_pronoun
            && (lexicon.third_person_pronouns.contains(&lowercase)
                || lexicon.demonstratives.contains(&lowercase)
                || index == 0 && lexicon.demonstratives.contains(&format!("+{lowercase}")))
    })
}

/// Returns the target words that previous turns associate with the content words of `sentence`.
/// Each of `turns` is `[source terms, target terms]`, most recent first.
///
/// There is no word alignment, so the candidates are the latest matching turn's target terms,
/// intersected with those of each older matching turn unless the intersection is empty.
pub fn suggest_target_terms(
    sentence: &str,
    language: Language,
    turns: &[[&[String]; 2]],
) -> Vec<String> {
    let mut suggestions: Vec<String> = Vec::new();
    for term in find_content_words(sentence, language) {
        let is_term = |word: &String| {
            word.chars().flat_map(char::to_lowercase).eq(term.chars().flat_map(char::to_lowercase))
        };
        let mut targets =
            turns.iter().filter(|[source, _]| source.iter().any(is_term)).map(|[_, target]| target);
        let mut candidates = targets.next().map_or_else(Vec::new, |target| target.to_vec());
        for target in targets {
            if candidates.iter().any(|word| target.contains(word)) {
                candidates.retain(|word| target.contains(word));
            }
        }
        suggestions.extend(candidates);
    }
    suggestions.compact_sort();
    suggestions.dedup();
    suggestions
}
