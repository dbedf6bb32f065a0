//! Model-independent checks of a translation.

mod copying;
mod leaks;
mod length;
mod negation;
mod repetition;

pub(crate) use leaks::{copies_context, copies_context_words};
pub(crate) use length::LengthComparison;
pub(crate) use repetition::{has_repetition, remove_repetitions};

use std::fmt;

use serde::{Deserialize, Serialize};

use self::copying::is_untranslated;
use self::negation::has_changed_negation;
use super::detection;
use super::spans::remove_spans;
use super::values::reconcile_values;
use crate::language::Language;

/// A probable error that remains in a translation after all retries. A translation with a warning
/// is never used as context.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Warning {
    /// The model repeated a clause, or produced a loop, which was removed from the text.
    Repetition,
    /// The translation is too short for its source, or translates no word of one of its clauses.
    Omission,
    /// The translation is too long relative to the source, so content was probably added.
    Addition,
    /// A number, time, date, unit or currency is missing, added or changed.
    ChangedNumber,
    /// The output is not in the target language, or the message is not in the source language.
    WrongLanguage,
    /// The translation's confidence is low.
    LowConfidence,
    /// The translation is informal where formal address is required, or the reverse.
    WrongRegister,
    /// A glossary term or a name is missing, or was inserted at an estimated position.
    MisplacedTerm,
    /// Decoding stopped at the token limit.
    Truncated,
    /// Only one of the source and the translation is negated.
    ChangedNegation,
}

impl Warning {
    /// Returns the identifier that JSON output uses.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Repetition => "repetition",
            Self::Omission => "omission",
            Self::Addition => "addition",
            Self::ChangedNumber => "changed_number",
            Self::WrongLanguage => "wrong_language",
            Self::LowConfidence => "low_confidence",
            Self::WrongRegister => "wrong_register",
            Self::MisplacedTerm => "misplaced_term",
            Self::Truncated => "truncated",
            Self::ChangedNegation => "changed_negation",
        }
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.as_str())
    }
}

/// Checks one sentence's `translation` for repetition, length, numbers, language and negation.
///
/// ```
/// use sidetalk::{Warning, internal::text::check_translation};
/// let (en, de) = ("en".parse()?, "de".parse()?);
/// assert_eq!(check_translation("See you at 7 pm.", en, "Bis 19 Uhr dann.", de), []);
/// assert_eq!(check_translation("It is $45.", en, "Es sind 54 $.", de), [Warning::ChangedNumber]);
/// # Ok::<(), sidetalk::InvalidLanguage>(())
/// ```
pub fn check_translation(
    source: &str,
    from: Language,
    translation: &str,
    to: Language,
) -> Vec<Warning> {
    let lengths = LengthComparison::new(source, from, translation, to);
    let is_repetitive = has_repetition(source, translation);
    let is_wrong_language = is_untranslated(source, from, translation, to)
        || detection::is_wrong_language(translation, from, to);
    let values = reconcile_values(source, from, translation, to);
    let checks = [
        (Warning::Repetition, is_repetitive),
        (Warning::Omission, lengths.is_too_short()),
        (Warning::Addition, !is_repetitive && lengths.is_too_long()),
        (Warning::ChangedNumber, values.has_mismatch || !values.repairs.is_empty()),
        (Warning::WrongLanguage, is_wrong_language),
        (
            Warning::ChangedNegation,
            !is_wrong_language && has_changed_negation(source, from, translation, to),
        ),
    ];
    checks.into_iter().filter_map(|(warning, failed)| failed.then_some(warning)).collect()
}

/// Like [`check_translation`], for whole messages. Their links, mentions and other protected spans
/// are ignored, as they are when a message is translated.
pub fn check_message(
    source: &str,
    from: Language,
    translation: &str,
    to: Language,
) -> Vec<Warning> {
    check_translation(&remove_spans(source), from, &remove_spans(translation), to)
}

#[cfg(test)]
mod tests {
    use super::Warning::*;
    use super::*;

    #[test]
    fn check_translation_warns_only_about_faulty_translations() {
        #[rustfmt::skip]
        let cases: [(&str, &str, &str, &[Warning]); 21] = [
            ("No, no, no.", "de", "Nein, nein, nein.", &[]),
            ("No, no, not now.", "de", "Nein, nein, nein, nein, nein, nein, nein.", &[Repetition, ChangedNegation]),
            ("Where is the station, please?", "zh", "请问车站车站车站车站在哪里？", &[Repetition]),
            ("Where is the station, please?", "zh", "请问车站在哪里？", &[]),
            ("I am late, so please start without me.", "de", "Ich bin spät dran.", &[Omission]),
            ("Yes.", "de", "", &[Omission]),
            ("I am 25.", "es", "Tengo veinticinco años.", &[]),
            ("Thanks.", "de", "Vielen Dank.", &[]),
            ("Thanks.", "de", "Danke, dass Sie heute unsere Seite besucht haben.", &[Addition]),
            ("It costs 1,500.50 euros.", "de", "Es kostet 1 500,50 Euro.", &[]),
            ("It costs 1.50 euros.", "de", "Es kostet 150 Euro.", &[ChangedNumber]),
            ("It is 1,299.99 now.", "de", "Es sind 12.99,99 jetzt.", &[ChangedNumber]),
            ("It is just 19.99.", "de", "Es ist 19 Uhr 99.", &[ChangedNumber]),
            ("I need 2 tickets for 7:30pm.", "de", "Ich brauche zwei Karten für 19.30 Uhr.", &[]),
            ("I need 2 tickets.", "de", "Ich brauche drei Karten.", &[ChangedNumber]),
            ("I need 2 tickets.", "de", "Ich brauche 14 Karten.", &[ChangedNumber]),
            ("I need two tickets.", "de", "Ich brauche 3 Karten.", &[ChangedNumber]),
            ("It has 30,000 people.", "zh", "那里有3万人。", &[]),
            ("I have 25 books.", "hi", "मेरे पास २५ किताबें हैं।", &[]),
            ("We will be there very soon.", "de", "We will be there very soon.", &[WrongLanguage]),
            ("We will be there very soon.", "ru", "Wir sind sehr bald dort.", &[WrongLanguage]),
        ];
        for (source, to, translation, expected) in cases {
            let actual =
                check_translation(source, "en".parse().unwrap(), translation, to.parse().unwrap());
            assert_eq!(actual, expected, "{translation}");
        }
    }
}
