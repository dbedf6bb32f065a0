//! The findings of a review, and their presentation.

use std::fmt;

use sidetalk::Language;

use super::scores::{ModelScores, Scores, is_worse};
use crate::markdown::format_markdown;

/// The comparison of a result with its base. It displays as a table.
pub struct Review {
    /// `None` for a model that was trained from scratch.
    pub(super) base: Option<ModelScores>,
    pub(super) result: ModelScores,
    /// The result's scores with the context settings that its checkpoint records.
    pub(super) saved: Scores,
    /// Whether context is recorded as selective because of the scores.
    pub(super) is_made_selective: bool,
    /// The directions for which context is recorded as off because of the scores.
    pub(super) harmed_directions: Vec<[Language; 2]>,
    pub(super) languages: Vec<Language>,
    pub(super) removed_language_count: usize,
}

impl Review {
    /// Describes each case in which the result is worse than its base, or could not be compared.
    pub fn list_warnings(&self) -> Vec<String> {
        let Some(base) = &self.base else { return Vec::new() };
        if self.saved.is_empty() {
            let warning = "the result was not compared with its base, and may be worse; \
                add held-out data to a stage's `validate`";
            return vec![warning.to_owned()];
        }
        let warnings = self.saved.iter().filter_map(|(key @ (name, [from, to]), &score)| {
            let baseline = base.without_context.get(key)?.max(*base.with_context.get(key)?);
            is_worse(score, baseline).then(|| {
                format!(
                    "the result is worse than its base on {name} {from}-{to}: BLEU is {score:.1}, \
                     down from {baseline:.1}; add data, lower `rate`, or keep the base"
                )
            })
        });
        warnings.collect()
    }

    fn format_table(&self) -> String {
        let mut columns = Vec::new();
        if let Some(ModelScores { without_context, with_context }) = &self.base {
            columns.push(("Base, no context", without_context));
            columns.push(("Base, context", with_context));
        }
        columns.push(("Result, no context", &self.result.without_context));
        columns.push(("Result, context", &self.result.with_context));
        columns.push(("Result, as saved", &self.saved));
        let rows = self.saved.keys().map(|key @ (name, [from, to])| {
            let cells = columns.iter().map(|(_, scores)| scores.get(key));
            let cells = cells.map(|score| score.map_or("-".into(), |score| format!("{score:.1}")));
            [format!("{name} {from}-{to}")].into_iter().chain(cells).collect()
        });
        let header = ["BLEU"].into_iter().chain(columns.iter().map(|&(title, _)| title));
        format_markdown(&Vec::from_iter(header), rows)
    }
}

impl fmt::Display for Review {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if !self.saved.is_empty() {
            writeln!(formatter, "{}", self.format_table())?;
        }
        if self.is_made_selective {
            writeln!(formatter, "Full context lowers BLEU, so it is recorded as selective.")?;
        }
        for [from, to] in &self.harmed_directions {
            writeln!(formatter, "Context lowers BLEU for {from}-{to}, so it is recorded as off.")?;
        }
        let codes = Vec::from_iter(self.languages.iter().map(Language::as_str));
        writeln!(formatter, "Languages: {}", codes.join(" "))?;
        match self.removed_language_count {
            0 => Ok(()),
            count => writeln!(
                formatter,
                "{count} of the base's languages are removed, because the result does not \
                 write them. `model.languages` overrides this."
            ),
        }
    }
}
