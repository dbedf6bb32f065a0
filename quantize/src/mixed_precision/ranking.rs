//! Ranks matrices by their sensitivity to 4-bit quantization.

use std::collections::BTreeMap;

use super::tensor_set::{Q4Selection, QuantizedTensorSet};
use crate::check::reference::{Reference, compare_predictions, compute_mean_divergence};
use crate::progress::ProgressReporter;
use crate::samples::ModelRunner;
use crate::{ConvertError, Result};

/// An optional increase in precision: a layer at 8 bits, or an embedding's high-precision rows.
struct Upgrade<'a> {
    name: &'a str,
    /// The increase in file size.
    size: usize,
    /// The reduction in divergence.
    gain: f32,
}

/// All upgrades of the smallest model, sorted by decreasing gain per byte.
pub struct Ranking<'a>(Vec<Upgrade<'a>>);

impl<'a> Ranking<'a> {
    /// Measures the divergence that 4 bits cause in each layer group, such as the decoder's `fc2`.
    /// One run per matrix would be too slow, so a group's divergence is divided among its matrices
    /// in proportion to their relative output error.
    pub fn from_measurements(
        tensor_set: &'a QuantizedTensorSet,
        references: &[Reference],
        progress: &mut ProgressReporter,
    ) -> Result<Self> {
        let mut groups = BTreeMap::<_, Q4Selection>::new();
        for layer in tensor_set.q4_layers.keys() {
            let group = layer.split('.').filter(|segment| segment.parse::<usize>().is_err());
            groups.entry(Vec::from_iter(group)).or_default().insert(layer);
        }
        progress.start_step("Finding the sensitive matrices", groups.len() + 2);
        let mut measure_divergence = |selection: &Q4Selection| {
            let mut runner = ModelRunner::new(tensor_set.build_model(selection)?)?;
            let differences = compare_predictions(&mut runner, references)?;
            progress.advance(1);
            Ok::<_, ConvertError>(compute_mean_divergence(&differences))
        };
        let (baseline, mut upgrades) = (measure_divergence(&Q4Selection::new())?, Vec::new());
        for group in groups.into_values() {
            let group_divergence = measure_divergence(&group)?;
            let total_error: f32 =
                group.iter().map(|&layer| tensor_set.q4_layers[layer].relative_error).sum();
            for name in group {
                let layer = &tensor_set.q4_layers[name];
                let gain = (group_divergence - baseline) * layer.relative_error
                    / total_error.max(f32::MIN_POSITIVE);
                upgrades.push(Upgrade { name, size: layer.weight_count / 2, gain });
                if let Some([(index_spec, _), (_, row_data)]) = &layer.high_precision_rows {
                    let without_rows = Q4Selection::from([name, &index_spec.name]);
                    let gain = measure_divergence(&without_rows)? - group_divergence;
                    upgrades.push(Upgrade { name: &index_spec.name, size: row_data.len(), gain });
                }
            }
        }
        let gain_per_byte = |upgrade: &Upgrade| upgrade.gain / upgrade.size as f32;
        upgrades.sort_by(|first, second| gain_per_byte(second).total_cmp(&gain_per_byte(first)));
        Ok(Self(upgrades))
    }

    /// Returns the size of all upgrades together.
    pub fn total_bytes(&self) -> usize {
        self.0.iter().map(|upgrade| upgrade.size).sum()
    }

    /// Greedily applies upgrades within `budget` bytes.
    pub fn select_within_budget(&self, mut budget: usize) -> Q4Selection<'a> {
        let mut try_reserve = |size| budget.checked_sub(size).map(|rest| budget = rest).is_some();
        let omitted = self.0.iter().filter(|upgrade| !try_reserve(upgrade.size));
        omitted.map(|upgrade| upgrade.name).collect()
    }
}
