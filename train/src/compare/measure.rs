//! Evaluates one model on the data of a split, and caches its outputs.

use std::fs;
use std::iter::zip;
use std::path::Path;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use sidetalk::context::Policy;
use sidetalk::{Language, Model, TranslationOptions, Translator, Worker, WorkerOptions};
use sidetalk_eval::attention::AttentionStatistics;
use sidetalk_eval::contrastive::{ContrastiveSet, is_correct};
use sidetalk_eval::corpus::{Corpus, Dialogue};
use sidetalk_eval::masks::Masks;
use sidetalk_eval::raw::{ContextSource, RawTranslationOptions, RawTranslator};
use sidetalk_eval::{ReadError, translate_chat};

use super::error::CompareError;
use super::plan::SplitConfig;
use crate::checkpoint::write_file;
use crate::checksum::compute_file_checksum;
use crate::device::Device;
use crate::error::{Result, WithPath};
use crate::masking::MaskingEvent;

/// Latency is measured on the first dialogues. Each turn counts with its minimum over the runs,
/// which filters out load from other processes.
const TIMED_DIALOGUE_COUNT: usize = 6;
const TIMED_RUN_COUNT: usize = 3;
/// The maximum number of contrastive groups on which attention is measured.
const MAX_ATTENTION_GROUPS: usize = 500;

#[derive(Debug)]
pub struct EvaluationData {
    pub dialogues: Vec<Dialogue>,
    /// The prefix of `dialogues` to which `masks` applies.
    pub masked: Vec<Dialogue>,
    pub register: Vec<Dialogue>,
    pub contrastive: Option<ContrastiveSet>,
    masks: Masks,
    /// The checksum of all other fields.
    checksum: u32,
}

/// A list is empty if the split lacks the corresponding set, or if the model uses no context.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ModelOutputs {
    /// The checksums of the model file and of the evaluation data.
    #[serde(rename = "inputs")]
    input_checksums: [u32; 2],
    pub translations: Vec<String>,
    #[serde(rename = "misled")]
    pub with_other_context: Vec<String>,
    #[serde(rename = "widened")]
    pub with_doubled_turns: Vec<String>,
    pub masked: Vec<String>,
    pub register: Vec<String>,
    pub contrastive: Vec<bool>,
    #[serde(rename = "contrastive_misled")]
    pub contrastive_with_other_context: Vec<bool>,
}

impl EvaluationData {
    pub fn read(
        split: &SplitConfig,
        device: Device,
        observer: &mut dyn FnMut(MaskingEvent),
    ) -> Result<Self> {
        let dialogues = split.dialogues.read()?;
        let register = split.register.as_ref().map(Corpus::read).transpose()?.unwrap_or_default();
        let from_documents = |corpus: &Corpus| {
            let reason = r#"`documents` needs "it" translated as each of "er", "sie" and "es""#;
            ContrastiveSet::from_documents(&corpus.read()?)
                .ok_or_else(|| ReadError::new(&corpus.path, reason))
        };
        let contrastive = split.contrastive.as_deref().map(ContrastiveSet::read);
        let contrastive =
            contrastive.or(split.documents.as_ref().map(from_documents)).transpose()?;

        let (mut masked, mut masks) = (Vec::new(), Masks::default());
        if let Some(masking) = &split.mask {
            masked = masking.select_dialogues(&dialogues).to_vec();
            for language in masking.languages() {
                masks
                    .0
                    .extend(masking.select_masks(&masked, language, false, device, 0, observer)?.0);
            }
        }
        let mut data = Self { dialogues, masked, register, contrastive, masks, checksum: 0 };
        data.checksum = crc32c::crc32c(format!("{data:?}").as_bytes());
        Ok(data)
    }

    /// Whether any source text in `language` has masked words.
    pub fn is_masked(&self, language: Language) -> bool {
        self.masks.0.keys().any(|location| location.language == language)
    }

    /// Returns the outputs cached at `path` if their checksums match, or else recomputes them.
    pub fn load_or_compute_outputs(
        &self,
        (model_path, policy): (&Path, Policy),
        worker: &WorkerOptions,
        path: &Path,
    ) -> Result<ModelOutputs, CompareError> {
        let input_checksums = [compute_file_checksum(&[model_path])?, self.checksum];
        let cached = fs::read(path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let is_current = |outputs: &ModelOutputs| outputs.input_checksums == input_checksums;
        if let Some(outputs) = cached.filter(is_current) {
            return Ok(outputs);
        }
        let mut outputs = self.compute_outputs(&Model::open(model_path)?, policy, worker)?;
        outputs.input_checksums = input_checksums;
        write_file(path, serde_json::to_vec(&outputs).with_path(path)?)?;
        Ok(outputs)
    }

    fn compute_outputs(
        &self,
        model: &Model,
        policy: Policy,
        options: &WorkerOptions,
    ) -> Result<ModelOutputs, CompareError> {
        let mut worker = Worker::new(model, options)?;
        let mut translator = RawTranslator::new(model, &mut worker, None);
        let raw_options = RawTranslationOptions { policy, ..RawTranslationOptions::default() };
        let masked_options = RawTranslationOptions { masks: Some(&self.masks), ..raw_options };
        let mut outputs = ModelOutputs {
            translations: translator.translate_dialogues(&self.dialogues, raw_options)?,
            masked: translator.translate_dialogues(&self.masked, masked_options)?,
            register: translator.translate_dialogues(&self.register, raw_options)?,
            ..ModelOutputs::default()
        };
        if let Some(set) = &self.contrastive {
            let mut evaluate_set = |set: &ContrastiveSet| {
                let results = translator.score_groups(set).map(|scores| Ok(is_correct(&scores?)));
                results.collect::<Result<_, CompareError>>()
            };
            if policy == Policy::None {
                outputs.contrastive = evaluate_set(&set.without_context())?;
            } else {
                outputs.contrastive = evaluate_set(set)?;
                outputs.contrastive_with_other_context = evaluate_set(&set.with_other_context())?;
            }
        }
        if policy != Policy::None {
            let context_source = ContextSource::OtherDialogue;
            let control = RawTranslationOptions { context_source, ..raw_options };
            outputs.with_other_context =
                translator.translate_dialogues(&self.dialogues, control)?;
            let turn_count = Some(2 * translator.context_turn_count());
            outputs.with_doubled_turns = RawTranslator::new(model, &mut worker, turn_count)
                .translate_dialogues(&self.dialogues, raw_options)?;
        }
        Ok(outputs)
    }

    /// Returns the percentage of encoder attention on the current sentence, if there is context.
    pub fn measure_attention(
        &self,
        (model_path, policy): (&Path, Policy),
        options: &WorkerOptions,
    ) -> Result<Option<f64>, CompareError> {
        let set = self.contrastive.as_ref().filter(|_| policy != Policy::None);
        let Some(ContrastiveSet { from, to, groups }) = set else { return Ok(None) };
        let model = Model::open(model_path)?;
        let (mut worker, layout) = (Worker::new(&model, options)?, model.info().context);
        let sample = groups.iter().step_by(groups.len().div_ceil(MAX_ATTENTION_GROUPS));
        let statistics =
            AttentionStatistics::measure(&model, &mut worker, layout, [*from, *to], sample)?;
        Ok(statistics.map(|statistics| statistics.compute_mean()))
    }

    /// Returns the mean latency of a chat turn on one thread, in milliseconds.
    pub fn measure_latency(&self, model_path: &Path, policy: Policy) -> Result<f64, CompareError> {
        let model = Model::open(model_path)?;
        let worker = WorkerOptions { threads: Some(1), ..WorkerOptions::default() };
        let mut translator = Translator::with_decoder(&model, Worker::new(&model, &worker)?);
        let options = TranslationOptions { context: policy, ..TranslationOptions::default() };
        let mut latencies = Vec::new();
        for Dialogue { turns } in self.dialogues.iter().take(TIMED_DIALOGUE_COUNT) {
            let mut min_latencies = vec![f64::INFINITY; turns.len()];
            for _ in 0..TIMED_RUN_COUNT {
                let mut start = Instant::now();
                let translations = translate_chat(&mut translator, &options, turns, false);
                for (translation, min_latency) in zip(translations, &mut min_latencies) {
                    translation?;
                    *min_latency = min_latency.min(1e3 * start.elapsed().as_secs_f64());
                    start = Instant::now();
                }
            }
            latencies.extend(min_latencies);
        }
        Ok(latencies.iter().sum::<f64>() / latencies.len() as f64)
    }
}
