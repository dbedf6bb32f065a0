//! The structure of a lexicon.

use std::collections::HashSet;
use std::sync::OnceLock;

/// A space-separated list of lowercase words, with a lazily built hash set.
#[derive(Default)]
pub(crate) struct WordSet {
    list: &'static str,
    set: OnceLock<HashSet<&'static str>>,
}

/// The word lists of one language.
#[derive(Default)]
pub(crate) struct Lexicon {
    pub code: &'static str,
    /// High-frequency chat words. They are stop words, and not names if capitalized.
    pub common_words: WordSet,
    /// Greetings and courtesies that other languages borrow with the same meaning. No entry may
    /// be a false friend as a whole message, as the German "ja" is in Polish.
    pub interjections: WordSet,
    /// Words after which a period does not end the sentence.
    pub abbreviations: WordSet,
    /// `Some` if the language writes ordinal numbers with a period.
    pub ordinal_cues: Option<OrdinalCues>,
    /// Words that indicate a question in sentence-initial position.
    pub question_words: WordSet,
    /// Words that are always capitalized. An entry `a+b` applies to `b` only after `a`.
    pub capitalized_words: WordSet,
    /// `Some` if the language capitalizes all nouns.
    pub noun_cues: Option<NounCues>,
    /// Prepositions, conjunctions and copulas that can precede a noun phrase.
    pub prepositions: WordSet,
    pub articles: WordSet,
    /// Pronouns whose translation may depend on their antecedent.
    pub third_person_pronouns: WordSet,
    /// Other anaphoric words. An entry with the prefix `+` applies only sentence-initially.
    pub demonstratives: WordSet,
    /// Plural and case suffixes.
    pub noun_endings: WordSet,
    pub second_person: SecondPersonForms,
}

/// Adjacent words that identify a number with a period as an ordinal, not a sentence end.
pub(crate) struct OrdinalCues {
    pub predecessors: WordSet,
    pub successors: WordSet,
}

/// Features that identify a noun in text without capitalization.
pub(crate) struct NounCues {
    /// Words that often precede a noun, and words that rarely do.
    pub determiners: WordSet,
    pub non_noun_predecessors: WordSet,
    pub suffixes: WordSet,
    pub adjective_suffixes: WordSet,
    /// Weak evidence, because many nouns have the same endings.
    pub verb_endings: WordSet,
}

/// A language's second-person forms, by register.
#[derive(Default)]
pub(crate) struct SecondPersonForms {
    /// Forms that do not indicate a register.
    pub neutral: WordSet,
    /// In this list and the next two, the first entry is the subject pronoun.
    pub informal: WordSet,
    pub formal: WordSet,
    /// Formal if capitalized in mid-sentence, and third person otherwise.
    pub formal_if_capitalized: WordSet,
    /// Formal only if the source has no third-person pronoun.
    pub formal_or_third_person: WordSet,
    /// Bigrams, joined by `+`, that are formal in any letter case.
    pub formal_bigrams: WordSet,
    /// Bigrams that are usually formal in chat, but can be third person.
    pub likely_formal_bigrams: WordSet,
    /// Words that confirm a preceding `likely_formal_bigrams` entry as second person.
    pub request_words: WordSet,
    /// Informal forms that are detected but never banned, because they start other words too.
    pub informal_cues: WordSet,
    /// Bigrams that are informal and plural unless a capitalized noun follows.
    pub informal_bigrams: WordSet,
    /// Words and phrases, joined by `+`, that address several people informally.
    pub plural: WordSet,
    /// Whether the formal forms are also the informal plural.
    pub is_formal_also_plural: bool,
    /// Verb forms that are informal imperatives in sentence-initial position.
    pub imperatives: WordSet,
    /// The first-person subject pronoun. A verb directly before it is not an imperative.
    pub first_person: WordSet,
    /// Endings of verbs that do not agree with the informal subject pronoun.
    pub formal_verb_endings: WordSet,
    /// Bigrams that contain a register cue but do not indicate a register.
    pub excluded_bigrams: WordSet,
    /// A short context sentence in the informal and in the formal register. It has no noun that
    /// could be the antecedent of a later pronoun.
    pub primers: [&'static str; 2],
}

impl WordSet {
    pub fn new(list: &'static str) -> Self {
        Self { list, set: OnceLock::new() }
    }

    pub fn contains(&self, word: &str) -> bool {
        self.set.get_or_init(|| self.iter().collect()).contains(word)
    }

    /// Whether any entry is a suffix of `word`.
    pub fn has_suffix_of(&self, word: &str) -> bool {
        self.iter().any(|suffix| word.ends_with(suffix))
    }

    pub fn iter(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.list.split_ascii_whitespace()
    }
}
