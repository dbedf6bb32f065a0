//! Selects the decoder layers whose cross-attention aligns words best. It needs no labels: good
//! layers give the same alignment in both translation directions.

use sidetalk::internal::alignment::compute_pair_attention;
use sidetalk::internal::format::{AlignmentLayers, AlignmentStep};
use sidetalk::{Interrupt, Model};

use crate::Result;
use crate::samples::{DirectedSentence, ModelRunner, Sample};

/// Other layers replace the default ones only with this many times as many mutual links.
const MIN_GAIN_FACTOR: f32 = 1.1;

/// Returns `None` if the model's translations of `sentences` have no mutual links.
pub fn select_layers(
    model: &Model,
    sentences: &[DirectedSentence],
) -> Result<Option<AlignmentLayers>> {
    let samples = sentences.iter().map(|&(text, direction)| Sample::new(model, direction, text));
    let mut samples = samples.collect::<Result<Vec<_>>>()?;
    ModelRunner::new(model.clone())?.complete_targets(&mut samples)?;
    let finished = sentences.iter().zip(&samples).filter(|(_, sample)| !sample.is_truncated());
    let translations = Vec::from_iter(finished.map(|(&(source, direction), sample)| {
        (direction, source, model.tokenizer().decode(&sample.target))
    }));

    let mut info = model.info().clone();
    let layer_count = info.config.decoder.layer_count;
    let default_layers @ AlignmentLayers { count, .. } = AlignmentLayers::from_config(&info.config);
    let (mut best_layers, mut best_score) = (None, 0.0);
    for step in [AlignmentStep::Output, AlignmentStep::Input] {
        info.alignment_layers = Some(AlignmentLayers { first: 0, count: layer_count, step });
        let ModelRunner { model, worker } = &mut ModelRunner::new(model.with_info(info.clone())?)?;
        let mut pairs = Vec::new();
        for (direction, source, target) in &translations {
            let (pair, interrupt) = ([(*source, target.as_str())], Interrupt::default());
            let attention = compute_pair_attention(model, worker, &pair, *direction, &interrupt)?;
            pairs.extend(attention.into_iter().flatten());
        }
        for first in 0..=layer_count - count {
            let layers = AlignmentLayers { first, count, step };
            let link_count: usize =
                pairs.iter().map(|pair| pair.count_mutual_links(layers.indices())).sum();
            let score =
                link_count as f32 * if layers == default_layers { MIN_GAIN_FACTOR } else { 1.0 };
            if score > best_score {
                (best_layers, best_score) = (Some(layers), score);
            }
        }
    }
    Ok(best_layers)
}
