//! Per-language word lists. Languages without a lexicon use language-neutral rules.

mod germanic;
mod romance;
mod schema;
mod slavic;

use std::sync::LazyLock;

pub(crate) use schema::{Lexicon, SecondPersonForms, WordSet};

use crate::language::Language;

static LEXICONS: LazyLock<[Lexicon; 9]> = LazyLock::new(|| {
    [
        germanic::build_english(),
        germanic::build_german(),
        germanic::build_dutch(),
        romance::build_french(),
        romance::build_spanish(),
        romance::build_italian(),
        romance::build_european_portuguese(),
        romance::build_portuguese(),
        slavic::build_russian(),
    ]
});

impl Lexicon {
    /// A regional lexicon precedes its language's in `LEXICONS`, and so takes priority.
    pub fn for_language(language: Language) -> Option<&'static Self> {
        let primary = language.primary();
        let codes = [language.as_str(), primary.as_str()];
        LEXICONS.iter().find(|lexicon| codes.contains(&lexicon.code))
    }
}

/// Whether the lowercase `word` is a stop word of any language that has a lexicon.
pub fn is_common_word(word: &str) -> bool {
    LEXICONS.iter().any(|lexicon| lexicon.common_words.contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lexicons_have_lowercase_words() {
        for lexicon in LEXICONS.iter() {
            let forms = &lexicon.second_person;
            for words in [&lexicon.common_words, &forms.formal, &forms.informal] {
                assert!(words.iter().all(|word| word == word.to_lowercase()), "{}", lexicon.code);
            }
        }
    }
}
