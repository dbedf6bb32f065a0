//! Language detection for chat messages.
//!
//! The script selects the candidates. A naive Bayes model over words scores them, with word
//! frequencies for frequent words and character n-grams for the others. A prior from the
//! conversation turns the scores into probabilities.

mod evidence;
mod model;
mod prior;
mod scripts;
#[cfg(test)]
mod tests;

use unicode_script::Script;

use self::evidence::{Evidence, MAX_SAMPLE_BYTES};
pub use self::prior::LanguagePrior;
use self::prior::includes;
use self::scripts::is_listed;
pub use self::scripts::uses_script;
use super::lexicon::{Lexicon, WordSet};
use super::spans::remove_spans;
use super::words::split_lowercase_words;
use crate::language::Language;
use crate::sorting::CompactSort;

/// The probability that is required to return a language, and to rely on it for later messages.
const MIN_PROBABILITY: f32 = 0.7;
const CONCLUSIVE_PROBABILITY: f32 = 0.95;
/// The minimum probability of the speaker's language for it to settle an ambiguous text.
const MIN_SPEAKER_PROBABILITY: f32 = 0.01;
/// The log-odds of a language that the model lacks.
const UNKNOWN_LANGUAGE_PRIOR: f32 = 0.0;
/// Standards of one language. A model that reads one reads the others, so they do not compete.
const LANGUAGE_GROUPS: [&str; 2] = ["bs hr sr", "id ms"];
/// Shorter text may be a name: in an unexpected script, or without any frequent word.
const MIN_NON_NAME_LENGTH: f32 = 14.0;

/// The log-odds that override a declared language. The lower margin applies between English and
/// another language: English phrases are common in any chat, and it has no close relative.
const OVERRIDE_MARGIN: f32 = 10.0;
const ENGLISH_OVERRIDE_MARGIN: f32 = 2.5;
/// Below these log-odds, the spelling of a single word is plausible in the declared language too.
const MIN_SINGLE_WORD_ODDS: f32 = 8.0;
/// The additional weight of the words that favor a declared language, which protects mixed text.
const DECLARED_WORD_WEIGHT: f32 = 2.0;
/// How far the overriding language may be behind the most likely one, in log-odds.
const MAX_OVERRIDE_DEFICIT: f32 = 4.0;

/// The probabilities of a text's candidate languages, in descending order.
struct Ranking {
    evidence: Evidence,
    probabilities: Vec<(Language, f32)>,
}

impl Ranking {
    fn new(message: &str, prior: &LanguagePrior<'_>) -> Option<Self> {
        Self::from_evidence(Evidence::new(&remove_spans(message))?, prior)
    }

    fn from_evidence(evidence: Evidence, prior: &LanguagePrior<'_>) -> Option<Self> {
        let mut scores = list_scores(&evidence, prior);
        for (language, score) in &mut scores {
            *score += prior.compute_log_odds(*language);
        }
        scores.compact_sort_by(|left, right| right.1.total_cmp(&left.1));

        let best_score = scores.first()?.1;
        let unknown_score = (evidence.script == Script::Latin)
            .then(|| evidence.score_unknown_language() + UNKNOWN_LANGUAGE_PRIOR);
        let all_scores = scores.iter().map(|&(_, score)| score).chain(unknown_score);
        let total: f32 = all_scores.map(|score| (score - best_score).exp()).sum();
        let probabilities =
            scores.iter().map(|&(language, score)| (language, (score - best_score).exp() / total));
        Some(Self { probabilities: probabilities.collect(), evidence })
    }

    /// Returns the probability of `language` and the other standards in its group.
    fn get_probability(&self, language: Language) -> f32 {
        let group = LANGUAGE_GROUPS.iter().find(|group| is_listed(group, language));
        let members = self.probabilities.iter().filter(|&&(other, _)| {
            group.map_or_else(|| includes(&[other], language), |group| is_listed(group, other))
        });
        members.map(|(_, probability)| probability).sum()
    }

    /// Whether the text is more than a name or a made-up word in `language`.
    fn has_words_of(&self, language: Language) -> bool {
        self.evidence.script != Script::Latin
            || self.evidence.weighted_length >= MIN_NON_NAME_LENGTH
            || self.evidence.has_frequent_word(language)
    }

    /// Implements [`detect_language`].
    fn select_language(&self, prior: &LanguagePrior<'_>) -> Option<Language> {
        let (best, _) = self.probabilities[0];
        let threshold =
            if prior.is_supported(best) { MIN_PROBABILITY } else { CONCLUSIVE_PROBABILITY };
        let is_detected = self.has_words_of(best) && self.get_probability(best) >= threshold;
        let speaker = prior.speaker.filter(|&speaker| {
            includes(&[best], speaker)
                || !self.has_words_of(best)
                || !is_detected && self.get_probability(speaker) >= MIN_SPEAKER_PROBABILITY
        });
        speaker.or(is_detected.then_some(best))
    }
}

/// Returns the finite log-likelihoods of the candidates and of the languages that `prior` expects.
fn list_scores(evidence: &Evidence, prior: &LanguagePrior<'_>) -> Vec<(Language, f32)> {
    let mut scores = Vec::from_iter(evidence.iter_scores());
    for &language in prior.speaker.iter().chain(prior.likely) {
        if !scores.iter().any(|&(candidate, _)| includes(&[candidate], language)) {
            scores.push((language.primary(), evidence.score_language(language)));
        }
    }
    scores.retain(|(_, score)| score.is_finite());
    scores
}

/// Detects the language of `message`. If the evidence is inconclusive, returns the speaker's
/// language if that is plausible, and otherwise `None`.
///
/// ```
/// use sidetalk::text::{LanguagePrior, detect_language};
/// let prior = LanguagePrior::default();
/// assert_eq!(detect_language("Yarın görüşürüz", &prior), Some("tr".parse()?));
/// assert_eq!(detect_language("ok", &prior), None);
/// # Ok::<(), sidetalk::InvalidLanguage>(())
/// ```
pub fn detect_language(message: &str, prior: &LanguagePrior<'_>) -> Option<Language> {
    Ranking::new(message, prior).map_or(prior.speaker, |ranking| ranking.select_language(prior))
}

/// Returns the candidate languages of `message` with their probabilities, in descending order.
/// The remainder to 1 is the probability of a language that detection does not cover.
pub fn rank_languages(message: &str, prior: &LanguagePrior<'_>) -> Vec<(Language, f32)> {
    Ranking::new(message, prior).map(|ranking| ranking.probabilities).unwrap_or_default()
}

/// Whether `message` alone, without any prior from its conversation, is clearly in `language`.
pub fn is_conclusive(message: &str, language: Language) -> bool {
    Ranking::new(message, &LanguagePrior::default()).is_some_and(|ranking| {
        ranking.has_words_of(language)
            && ranking.get_probability(language) >= CONCLUSIVE_PROBABILITY
    })
}

/// Whether `message` is valid text in `language`, although it has another `declared_language`.
pub fn is_written_in(message: &str, language: Language, declared_language: Language) -> bool {
    // Word frequencies cannot separate a loanword such as "sorry" from a false friend such as
    // "Kind": both are frequent in two languages.
    let text = remove_spans(message);
    has_only_words(&text, language, |lexicon| &lexicon.interjections)
        || collect_complete_evidence(message, &text).is_some_and(|evidence| {
            overrides_language(&text, &evidence, language, declared_language)
        })
}

/// Returns the evidence of `text`, which is `message` without spans. Returns `None` for a long
/// message, which may switch language after the sampled prefix.
fn collect_complete_evidence(message: &str, text: &str) -> Option<Evidence> {
    (message.len() <= MAX_SAMPLE_BYTES).then(|| Evidence::new(text))?
}

/// Whether `text` has words, and all are in the list that `select_list` returns for `language`.
fn has_only_words(text: &str, language: Language, select_list: fn(&Lexicon) -> &WordSet) -> bool {
    let mut words = split_lowercase_words(text).peekable();
    Lexicon::for_language(language).is_some_and(|lexicon| {
        words.peek().is_some() && words.all(|word| select_list(lexicon).contains(&word))
    })
}

/// Whether the `evidence` that `text` is in `language` overrides `declared_language`.
fn overrides_language(
    text: &str,
    evidence: &Evidence,
    language: Language,
    declared_language: Language,
) -> bool {
    let has_english = is_listed("en", language) || is_listed("en", declared_language);
    // A single word may be a false friend of a frequent word ("die") or a rare one ("Gift").
    let may_be_rare_word = || {
        let odds = evidence.compute_unclamped_odds(language, declared_language);
        odds.is_some_and(|odds| odds < MIN_SINGLE_WORD_ODDS)
            && !has_only_words(text, language, |lexicon| &lexicon.common_words)
    };
    let is_ambiguous = evidence.word_count == 1
        && (evidence.has_frequent_word(declared_language)
            || !evidence.has_frequent_word(language)
            || may_be_rare_word());
    let margin =
        if has_english && !is_ambiguous { ENGLISH_OVERRIDE_MARGIN } else { OVERRIDE_MARGIN };
    compute_override_odds(evidence, language, declared_language) >= margin
}

/// Returns the language of `sentence`, which is that of its message unless it is clearly another.
pub fn detect_sentence_language(
    sentence: &str,
    message_language: Language,
    prior: &LanguagePrior<'_>,
) -> Language {
    let text = remove_spans(sentence);
    // Ranking is the expensive part, and most sentences have no language that could override.
    let evidence = collect_complete_evidence(sentence, &text).filter(|evidence| {
        let min_score = evidence.score_language(message_language) + ENGLISH_OVERRIDE_MARGIN;
        list_scores(evidence, prior).iter().any(|&(_, score)| score >= min_score)
    });
    let language = evidence.and_then(|evidence| {
        let ranking = Ranking::from_evidence(evidence, prior)?;
        let language = ranking.select_language(prior)?;
        overrides_language(&text, &ranking.evidence, language, message_language).then_some(language)
    });
    language.unwrap_or(message_language)
}

/// Returns the log-odds of `language` against `declared`, or negative infinity if the text is
/// in another script or in a third language.
fn compute_override_odds(evidence: &Evidence, language: Language, declared: Language) -> f32 {
    let score = evidence.score_language(language);
    if evidence.iter_scores().any(|(_, other)| other - score > MAX_OVERRIDE_DEFICIT)
        || !uses_script(language, evidence.script)
    {
        return f32::NEG_INFINITY;
    }
    let declared_support = DECLARED_WORD_WEIGHT * evidence.sum_support(declared, language);
    score - evidence.score_language(declared) - declared_support
}

/// Whether `translation` is in the wrong script, in the source language, or in English, the usual
/// off-target output of multilingual models.
pub fn is_wrong_language(translation: &str, from: Language, to: Language) -> bool {
    Evidence::new(translation).is_some_and(|evidence| {
        let english = "en".parse().ok().filter(|&english| english != from);
        let mut others = [from].into_iter().chain(english);
        evidence.weighted_length >= MIN_NON_NAME_LENGTH && !uses_script(to, evidence.script)
            || others.any(|other| compute_override_odds(&evidence, other, to) >= OVERRIDE_MARGIN)
    })
}
