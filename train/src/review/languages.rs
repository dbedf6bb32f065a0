//! Finds the languages that a model has a tag for, but does not write.

use std::iter::zip;

use sidetalk::internal::text::check_translation;
use sidetalk::text::{LanguagePrior, rank_languages};
use sidetalk::{Language, TranslationOptions, Translator, Warning};

use crate::error::Result;
use crate::recipe::Corpora;

const DECISIVE_WARNINGS: [Warning; 3] =
    [Warning::WrongLanguage, Warning::Omission, Warning::Repetition];
const PROBE_COUNT: usize = 8;
/// Probes are the texts closest to this length: enough for detection, and quick to translate.
const PROBE_BYTES: usize = 60;
const MAX_OUTPUT_TOKENS: usize = 48;
/// The number of texts that the probes are selected from.
const MAX_CANDIDATES: usize = 1000;

/// Translates a few texts of `corpora` from `from` into each of the model's languages other than
/// `trained`. Returns those whose output is in a trained language, or mostly fails the checks.
pub fn find_unknown_languages(
    translator: &mut Translator,
    corpora: &Corpora,
    from: Language,
    trained: &[Language],
) -> Result<Vec<Language>> {
    let turns = corpora.values().flatten().flat_map(|dialogue| &dialogue.turns);
    let texts = turns.filter_map(|turn| turn.get_text_in(from)).take(MAX_CANDIDATES);
    let mut probes = Vec::from_iter(texts);
    probes.sort_by_key(|&text| (text.len().abs_diff(PROBE_BYTES), text));
    probes.dedup();
    probes.truncate(PROBE_COUNT);

    let options = TranslationOptions { max_tokens: Some(MAX_OUTPUT_TOKENS), ..Default::default() };
    let mut unknown = Vec::new();
    let claimed = translator.model().info().languages.clone();
    for to in claimed.into_iter().filter(|language| !trained.contains(language)) {
        let outputs = translator.translate_raw(&probes, from, to, &options)?;
        let is_faulty = |(probe, output): (&&str, &String)| {
            let warnings = check_translation(probe, from, output, to);
            warnings.iter().any(|warning| DECISIVE_WARNINGS.contains(warning))
        };
        let faulty_count = zip(&probes, &outputs).map(is_faulty).filter(|&faulty| faulty).count();
        // Detection is more reliable on all outputs together.
        let ranking = rank_languages(&outputs.join("\n"), &LanguagePrior::default());
        let is_trained = ranking.first().is_none_or(|(detected, _)| trained.contains(detected));
        unknown.extend((is_trained || 2 * faulty_count > probes.len()).then_some(to));
    }
    Ok(unknown)
}
