use std::iter::zip;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use sidetalk::internal::format::ContextLayout;
use sidetalk_eval::attention::AttentionStatistics;
use sidetalk_eval::contrastive::ContrastiveSet;
use sidetalk_terminal::create_item_progress_bar;

use super::report::Report;
use super::window::WindowArguments;
use crate::model::{ModelArguments, resolve_language};

/// Measure the percentage of the current sentence's encoder attention that stays within it
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sidetalk eval attention contrapro --model mine.gguf")]
pub struct Arguments {
    /// The ContraPro directory, or one of the JSON files of Voita et al.
    set: PathBuf,
    #[command(flatten)]
    window: WindowArguments,
    #[command(flatten)]
    model: ModelArguments,
}

pub fn run_command(arguments: Arguments) -> Result<Report> {
    let ContrastiveSet { from, to, groups } = ContrastiveSet::read(&arguments.set)?;
    let model = arguments.model.load_model()?;
    let mut worker = arguments.model.create_worker(&model)?;
    let turns = arguments.window.create_translator(&model, &mut worker)?.context_turn_count();
    let layout = model.info().context.with_max_turns(turns);
    ensure!(
        !matches!(layout, ContextLayout::MultiEncoder { .. }),
        "a multi-encoder encodes each sentence separately, so its attention is always 100%"
    );
    let languages = [resolve_language(&model, from)?, resolve_language(&model, to)?];
    let groups = create_item_progress_bar("Measuring", groups.len()).wrap_iter(groups.iter());
    let statistics = AttentionStatistics::measure(&model, &mut worker, layout, languages, groups)?;
    let statistics = statistics.with_context(|| {
        format!("no group of {} has context that fits the model", arguments.set.display())
    })?;

    let mut report = Report::new("groups", statistics.group_count).with_direction(from, to);
    report.add_metric("current", statistics.compute_mean());
    report.add_metric("uniform", statistics.uniform_percentage);
    for (percentage, layer) in zip(statistics.layer_percentages, 1..) {
        report.add_metric(&format!("layer_{layer}"), percentage);
    }
    Ok(report)
}
