//! Measures a result and its base, and derives the result's context settings and languages.

use std::collections::BTreeSet;
use std::mem::discriminant;
use std::path::Path;

use sidetalk::context::Policy;
use sidetalk::internal::format::{ContextLayout, ContextMethod};
use sidetalk::{Language, Model};
use sidetalk_checkpoint::{Checkpoint, list_directions};

use super::languages::find_unknown_languages;
use super::report::Review;
use super::scores::{ModelScores, Scores, compute_scores, is_worse};
use crate::checkpoint::Capabilities;
use crate::error::Result;
use crate::inference::create_translator;
use crate::recipe::{Corpora, Recipe};

type Directions = BTreeSet<[Language; 2]>;

/// A finished run.
pub struct Reviewer<'a> {
    pub recipe: &'a Recipe,
    pub base: &'a Checkpoint,
    /// All corpora of the run.
    pub corpora: &'a Corpora,
    pub evaluation_data: &'a Corpora,
    /// The `[source, target]` pairs of the training data.
    pub trained_directions: &'a Directions,
    pub scratch_directory: &'a Path,
}

impl Reviewer<'_> {
    /// Evaluates the checkpoint in the recipe's output, and restricts `capabilities` accordingly.
    pub fn review_result(&self, capabilities: &mut Capabilities) -> Result<Review> {
        let mut checkpoint = Checkpoint::open(&self.recipe.output)?;
        let mut translator = create_translator(&checkpoint, self.scratch_directory)?;
        let model = translator.model().clone();
        let mut unknown = Vec::new();
        if self.recipe.model.languages.is_none()
            && let Some(&[from, _]) = self.trained_directions.first()
        {
            let trained = resolve_directions(&model, self.trained_directions);
            let trained = Vec::from_iter(trained.into_iter().flatten());
            unknown = find_unknown_languages(&mut translator, self.corpora, from, &trained)?;
        }
        capabilities.languages.retain(|language| !unknown.contains(language));

        let result = ModelScores::compute(&mut translator, self.evaluation_data)?;
        drop(translator);
        let (mut saved, mut is_made_selective) = (result.with_context.clone(), false);
        let mut harmed = find_harmed_directions(&saved, &result.without_context);
        if let Some(method) = make_selective(&checkpoint).filter(|_| !harmed.is_empty()) {
            checkpoint.set_context_method(method)?;
            let translator = &mut create_translator(&checkpoint, self.scratch_directory)?;
            let scores = compute_scores(translator, self.evaluation_data, Policy::Both)?;
            let still_harmed = find_harmed_directions(&scores, &result.without_context);
            if still_harmed.len() < harmed.len() {
                (capabilities.method, is_made_selective) = (method, true);
                (saved, harmed) = (scores, still_harmed);
            }
        }

        let directions = self.select_context_directions(&model, &capabilities.languages, &harmed);
        for (key @ (_, direction), score) in &mut saved {
            let direction = resolve_directions(&model, [direction]);
            if directions.as_ref().is_some_and(|directions| !directions.is_superset(&direction)) {
                *score = result.without_context[key];
            }
        }
        capabilities.context_directions = directions.map(Vec::from_iter);
        Ok(Review {
            base: self.recipe.model.base.as_ref().map(|_| self.score_base()).transpose()?,
            result,
            saved,
            is_made_selective,
            harmed_directions: harmed.into_iter().collect(),
            languages: capabilities.languages.clone(),
            removed_language_count: unknown.len(),
        })
    }

    fn score_base(&self) -> Result<ModelScores> {
        if self.evaluation_data.is_empty() {
            return Ok(ModelScores::default());
        }
        let translator = &mut create_translator(self.base, self.scratch_directory)?;
        ModelScores::compute(translator, self.evaluation_data)
    }

    /// Returns the directions in which `model` or its base learned the context layout, without the
    /// `harmed` ones. Returns `None` if there is no restriction to record.
    fn select_context_directions(
        &self,
        model: &Model,
        languages: &[Language],
        harmed: &Directions,
    ) -> Option<Directions> {
        let layout = model.info().context;
        if layout == ContextLayout::Sentence && harmed.is_empty() {
            return None;
        }
        let all = Directions::from_iter(list_directions(languages));
        let mut directions = resolve_directions(model, self.trained_directions);
        let base_layout = self.base.context_layout();
        if layout != ContextLayout::Sentence && discriminant(&layout) == discriminant(&base_layout)
        {
            match self.base.context_directions() {
                Some(inherited) => directions.extend(inherited),
                None => directions.extend(list_directions(self.base.languages())),
            }
        }
        let directions = &(&directions & &all) - &resolve_directions(model, harmed);
        (directions != all).then_some(directions)
    }
}

/// Returns the selective variant of a K-to-K checkpoint's method, unless it is already selective.
fn make_selective(checkpoint: &Checkpoint) -> Option<ContextMethod> {
    let mut layout = checkpoint.context_layout();
    let ContextLayout::KToK { selective: selective @ false, .. } = &mut layout else { return None };
    *selective = true;
    Some(ContextMethod::new(layout, checkpoint.config().sentence_positions()))
}

fn find_harmed_directions(with_context: &Scores, without_context: &Scores) -> Directions {
    let harmed = with_context.iter().filter(|&(key, &score)| is_worse(score, without_context[key]));
    harmed.map(|((_, direction), _)| *direction).collect()
}

/// Maps `directions` to the language codes of `model`, and omits the unsupported ones.
fn resolve_directions<'a>(
    model: &Model,
    directions: impl IntoIterator<Item = &'a [Language; 2]>,
) -> Directions {
    let resolve = |language| model.resolve_language(language).ok();
    directions.into_iter().filter_map(|&[from, to]| Some([resolve(from)?, resolve(to)?])).collect()
}
