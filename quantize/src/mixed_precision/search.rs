//! Calibrates a model, and searches for the smallest mix of 4 and 8 bits that passes the check.

use std::collections::BTreeMap;

use sidetalk::internal::text::split_sentences;
use sidetalk::{Model, ModelInfo};
use sidetalk_checkpoint::Checkpoint;

use super::ranking::Ranking;
use super::tensor_set::{Q4Selection, QuantizedTensorSet};
use crate::calibration::calibrate_layers;
use crate::check::comparison::{CheckResult, Comparison, MAX_DIVERGENCE, MIN_AGREEMENT};
use crate::check::reference::{self, Reference};
use crate::check::report::{PrecisionTrial, Report};
use crate::encoding::{Tensor, estimate_file_size};
use crate::progress::ProgressReporter;
use crate::reference_network::ReferenceNetwork;
use crate::samples::{MAX_PIECES, ModelRunner};
use crate::text::{self, Sentence};
use crate::{ConvertOptions, Result};

/// q4's byte budget above plain Q4_0 is the difference to q8 divided by this, which keeps it under
/// 5 bits per weight. The cap keeps M2M100-418M under 320 MB.
const Q4_BUDGET_DIVISOR: usize = 10;
const MAX_Q4_BUDGET_BYTES: usize = 8_500_000;
/// The number of equal budget increments between Q4_0 and the largest candidate.
const LEVEL_COUNT: usize = 13;
/// The minimum number of samples per language.
const MIN_CALIBRATION_SAMPLES: usize = 2;
const MIN_CHECK_SAMPLES: usize = 3;
/// The limit on tokens from the user's calibration text. Time and memory grow with it.
const MAX_USER_TOKENS: usize = 4000;
/// The number of samples that are withheld from calibration to measure each matrix's sensitivity.
const HELD_OUT_SAMPLE_COUNT: usize = 40;

/// The selected tensors and their self-check report.
pub struct SearchResult {
    pub tensors: Vec<Tensor>,
    pub report: Report,
    /// Whether every matrix is at 8 bits.
    pub is_q8: bool,
}

/// `reserved_bytes` of `options.max_size` are left for other tensors.
pub fn search_mixed_precision(
    checkpoint: &Checkpoint,
    info: &ModelInfo,
    options: &ConvertOptions,
    reserved_bytes: u64,
    progress: &mut ProgressReporter,
) -> Result<SearchResult> {
    let mut tensor_set = QuantizedTensorSet::new(checkpoint, info, options.layout, progress)?;
    let network = ReferenceNetwork::new(checkpoint)?;
    let mut draft_runner = ModelRunner::new(tensor_set.build_model(&Q4Selection::new())?)?;
    progress.start_step("Translating the calibration text", 1);
    let sources = select_calibration_sources(&draft_runner.model, options)?;
    let mut samples = draft_runner.generate_round_trips(&sources, MIN_CALIBRATION_SAMPLES)?;
    draft_runner.worker.release_memory();
    text::shuffle(&mut samples);
    let held_out = samples.split_off(samples.len() - HELD_OUT_SAMPLE_COUNT.min(samples.len() / 2));
    tensor_set.add_q4_layers(calibrate_layers(checkpoint, &network, &samples, progress)?);

    progress.start_step("Running the unquantized model", 3);
    let held_out = reference::predict_samples(&network, held_out)?;
    progress.advance(1);
    let sources = text::select_sources(text::CHECK, &draft_runner.model);
    let drafts = draft_runner.generate_round_trips(&sources, MIN_CHECK_SAMPLES)?;
    progress.advance(1);
    let references = reference::translate_drafts(&network, &mut draft_runner, drafts)?;
    drop((network, draft_runner));

    let ranking = Ranking::from_measurements(&tensor_set, &held_out, progress)?;
    let is_within_limit = |selection: &Q4Selection| {
        let specs = tensor_set.select_tensors(selection).into_iter().map(|(spec, _)| spec);
        options
            .max_size
            .is_none_or(|max_size| estimate_file_size(info, specs) + reserved_bytes <= max_size)
    };
    let candidates = list_precision_candidates(&ranking, options, is_within_limit);
    let (selection, result, trials) =
        find_smallest_passing(&tensor_set, &candidates, &references, progress)?;

    let report = Report {
        passed: result.has_passed(),
        bits_per_weight: tensor_set.compute_bits_per_weight(selection),
        max_divergence: MAX_DIVERGENCE,
        min_agreement: MIN_AGREEMENT,
        overall: result.overall,
        languages: result.languages,
        trials,
        context: Vec::new(),
        register: Vec::new(),
    };
    let tensors = tensor_set.select_tensors(selection);
    Ok(SearchResult { tensors, report, is_q8: selection.is_empty() })
}

/// Returns a random sample of the user's sentences, followed by the built-in sentences.
fn select_calibration_sources<'a>(
    model: &Model,
    options: &'a ConvertOptions,
) -> Result<Vec<Sentence<'a>>> {
    let mut lines = Vec::new();
    for (language, text) in &options.calibration_text {
        let language = model.resolve_language(*language)?;
        let nonblank_lines = text.lines().filter(|line| !line.trim().is_empty());
        lines.extend(nonblank_lines.map(|line| (language, line)));
    }
    text::shuffle(&mut lines);
    let sentences = lines.into_iter().flat_map(|(language, line)| {
        split_sentences(line, language).into_iter().map(move |sentence| (language, sentence))
    });
    let mut token_count = 0;
    let is_within_limit = |(_, sentence): &Sentence| {
        token_count += model.tokenizer().encode(sentence).len().clamp(MAX_PIECES / 8, MAX_PIECES);
        token_count <= MAX_USER_TOKENS
    };
    let built_in = text::select_sources(text::CALIBRATION, model);
    Ok(sentences.take_while(is_within_limit).chain(built_in).collect())
}

/// Returns at least one candidate, in order of increasing size.
fn list_precision_candidates<'a>(
    ranking: &Ranking<'a>,
    options: &ConvertOptions,
    is_within_limit: impl Fn(&Q4Selection) -> bool,
) -> Vec<Q4Selection<'a>> {
    let q4_budget = (ranking.total_bytes() / Q4_BUDGET_DIVISOR).min(MAX_Q4_BUDGET_BYTES);
    let mut max_budget =
        if options.precision.is_some() { q4_budget } else { ranking.total_bytes() };
    // Bisect for the largest budget within the size limit.
    let mut low = 0;
    while low < max_budget {
        let middle = (low + max_budget).div_ceil(2);
        match is_within_limit(&ranking.select_within_budget(middle)) {
            true => low = middle,
            false => max_budget = middle - 1,
        }
    }
    let mut budgets = vec![max_budget];
    if options.precision.is_none() && !options.fill_max_size {
        let levels = (1..LEVEL_COUNT).map(|level| ranking.total_bytes() * level / LEVEL_COUNT);
        let smaller = [0, q4_budget].into_iter().chain(levels.filter(|&budget| budget > q4_budget));
        budgets.splice(..0, smaller.filter(|&budget| budget < max_budget));
    }
    let mut candidates =
        Vec::from_iter(budgets.into_iter().map(|budget| ranking.select_within_budget(budget)));
    candidates.dedup();
    candidates
}

/// Binary-searches `candidates` for the smallest that passes. Returns the largest if none does.
fn find_smallest_passing<'a, 'b>(
    tensor_set: &QuantizedTensorSet,
    candidates: &'a [Q4Selection<'b>],
    references: &[Reference],
    progress: &mut ProgressReporter,
) -> Result<(&'a Q4Selection<'b>, CheckResult, Vec<PrecisionTrial>)> {
    progress.start_step("Checking", candidates.len().ilog2() as usize + 1);
    let mut results = BTreeMap::new();
    let (mut low, mut high) = (0, candidates.len());
    while low < high {
        let middle = (low + high - 1) / 2;
        let mut comparison =
            Comparison::new(tensor_set.build_model(&candidates[middle])?, references)?;
        if middle == candidates.len() - 1 || comparison.compute_result().has_passed() {
            comparison.generate_translations()?;
        }
        let result = comparison.compute_result();
        (low, high) = if result.has_passed() { (low, middle) } else { (middle + 1, high) };
        results.insert(middle, result);
        progress.advance(1);
    }
    let trial = |(&level, result): (&usize, &CheckResult)| PrecisionTrial {
        bits_per_weight: tensor_set.compute_bits_per_weight(&candidates[level]),
        divergence: result.overall.divergence,
        passed: result.has_passed(),
    };
    let (trials, index) = (results.iter().map(trial).collect(), low.min(candidates.len() - 1));
    let result = results.remove(&index).expect("the selected candidate was evaluated");
    Ok((&candidates[index], result, trials))
}
