//! Length-ratio checks for omissions and additions.

use std::ops::Range;

use crate::language::Language;
use crate::text::sentences::find_clause_starts;
use crate::text::words::compute_weighted_length;

/// Each language's weighted length and word count relative to English: the medians over the first
/// half of FLORES-200's devtest split. A script without spaces has no word count.
#[rustfmt::skip]
const EXPANSION_FACTORS: [(&str, f32, Option<f32>); 22] = [
    ("am", 1.03, Some(0.79)), ("ar", 1.03, Some(0.89)), ("bn", 1.00, Some(0.89)),
    ("de", 1.20, Some(1.00)), ("el", 1.21, Some(1.10)), ("en", 1.00, Some(1.00)),
    ("es", 1.19, Some(1.20)), ("fr", 1.17, Some(1.15)), ("he", 0.91, Some(0.80)),
    ("hi", 0.96, Some(1.16)), ("ja", 0.92, None), ("ka", 1.14, Some(0.79)),
    ("ko", 1.00, Some(0.69)), ("nl", 1.14, Some(1.05)), ("pt", 1.09, Some(1.06)),
    ("ru", 1.10, Some(0.89)), ("ta", 1.25, Some(0.77)), ("th", 1.13, None),
    ("tr", 1.05, Some(0.79)), ("uk", 1.04, Some(0.88)), ("vi", 0.98, Some(1.40)),
    ("zh", 0.95, None),
];
/// The median of the listed factors, for the other languages.
const DEFAULT_EXPANSION_FACTOR: f32 = 1.07;
/// The factor that widens the ratio limits if a language is not in `EXPANSION_FACTORS`.
const UNLISTED_LANGUAGE_TOLERANCE: f32 = 1.1;

/// The minimum length ratio of a long sentence, and the source length at which it is halved,
/// because a phrase may translate to a word.
const OMISSION_LIMITS: (f32, f32) = (0.65, 7.5);
/// The limits for `PRO_DROP_LANGUAGES`, whose short sentences omit most pronouns.
const PRO_DROP_OMISSION_LIMITS: (f32, f32) = (0.675, 21.0);
/// Added to the minimum ratio if the translation has fewer clauses than the source.
const FEWER_CLAUSES_MARGIN: f32 = 0.04;
const PRO_DROP_LANGUAGES: [&str; 4] = ["ja", "ko", "th", "zh"];

/// Added to both lengths for the limits below, because the ratio varies most in short sentences.
const SMOOTHING_LENGTH: f32 = 6.0;
const MAX_RATIO: f32 = 1.9;
/// The length that a digit of the source may add if the translation spells it out.
const SPELLED_DIGIT_LENGTH: f32 = 5.0;
const TYPICAL_RATIOS: Range<f32> = 0.78..1.35;
/// The factor that widens `MAX_RATIO` and `TYPICAL_RATIOS` for `PRO_DROP_LANGUAGES`.
const PRO_DROP_TOLERANCE: f32 = 1.2;

/// The lengths of a source and its translation, normalized by `EXPANSION_FACTORS`.
pub(crate) struct LengthComparison {
    source_length: f32,
    translation_length: f32,
    /// Translation words per source word, if both languages have a factor for words.
    word_ratio: Option<f32>,
    /// The number of digits that the source has more than the translation.
    spelled_digit_count: usize,
    has_fewer_clauses: bool,
    has_unlisted_language: bool,
    has_pro_drop_language: bool,
}

fn get_factors(language: Language) -> Option<(f32, Option<f32>)> {
    let language = language.primary();
    let entry = EXPANSION_FACTORS.iter().find(|(code, ..)| *code == language.as_str());
    entry.map(|&(_, length_factor, word_factor)| (length_factor, word_factor))
}

/// Returns the normalized length of `text` and, if `language` has a factor for it, its word count.
fn measure_text(text: &str, language: Language) -> (f32, Option<f32>) {
    let (length_factor, word_factor) =
        get_factors(language).unwrap_or((DEFAULT_EXPANSION_FACTOR, None));
    let word_count =
        text.split_whitespace().filter(|word| word.contains(char::is_alphanumeric)).count();
    (
        compute_weighted_length(text) / length_factor,
        word_factor.map(|factor| word_count as f32 / factor),
    )
}

impl LengthComparison {
    pub fn new(source: &str, from: Language, translation: &str, to: Language) -> Self {
        let (source_length, source_words) = measure_text(source, from);
        let (translation_length, target_words) = measure_text(translation, to);
        let word_counts = source_words.zip(target_words);
        let count_clauses = |text| find_clause_starts(text).count();
        let count_digits = |text: &str| text.matches(char::is_numeric).count();
        let is_pro_drop =
            |language: Language| PRO_DROP_LANGUAGES.contains(&language.primary().as_str());
        Self {
            source_length,
            translation_length,
            word_ratio: word_counts.map(|(source, target)| target / source.max(1.0)),
            spelled_digit_count: count_digits(source).saturating_sub(count_digits(translation)),
            has_fewer_clauses: count_clauses(translation) < count_clauses(source),
            has_unlisted_language: get_factors(from).and(get_factors(to)).is_none(),
            has_pro_drop_language: is_pro_drop(from) || is_pro_drop(to),
        }
    }

    /// Averages the letter and word ratios, because a compound or an idiom affects only one.
    pub fn is_too_short(&self) -> bool {
        let letter_ratio = self.translation_length / self.source_length.max(1.0);
        let ratio = letter_ratio.midpoint(self.word_ratio.unwrap_or(letter_ratio));
        let tolerance = if self.has_unlisted_language { UNLISTED_LANGUAGE_TOLERANCE } else { 1.0 };
        let (min_ratio, phrase_length) =
            if self.has_pro_drop_language { PRO_DROP_OMISSION_LIMITS } else { OMISSION_LIMITS };
        let min_ratio = min_ratio + FEWER_CLAUSES_MARGIN * f32::from(self.has_fewer_clauses);
        ratio * tolerance < min_ratio / (1.0 + (phrase_length / self.source_length).powi(2))
    }

    pub fn is_too_long(&self) -> bool {
        let spelled_length = SPELLED_DIGIT_LENGTH * self.spelled_digit_count as f32;
        let max_ratio = MAX_RATIO + spelled_length / (self.source_length + SMOOTHING_LENGTH);
        self.compute_ratio() / self.get_tolerance() > max_ratio
    }

    /// Whether the ratio is within the stricter limits for output that was decoded with context.
    pub fn is_typical(&self) -> bool {
        self.compute_ratio() * self.get_tolerance() >= TYPICAL_RATIOS.start
            && self.compute_ratio() / self.get_tolerance() < TYPICAL_RATIOS.end
    }

    /// Returns the smoothed ratio of the translation's length to the expected one.
    pub fn compute_ratio(&self) -> f32 {
        (self.translation_length + SMOOTHING_LENGTH) / (self.source_length + SMOOTHING_LENGTH)
    }

    fn get_tolerance(&self) -> f32 {
        match self {
            Self { has_pro_drop_language: true, .. } => PRO_DROP_TOLERANCE,
            Self { has_unlisted_language: true, .. } => UNLISTED_LANGUAGE_TOLERANCE,
            _ => 1.0,
        }
    }
}
