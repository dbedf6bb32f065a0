use serde::Serialize;
use sidetalk::internal::format::ContextLayout;
use sidetalk::internal::network::{Parameter, StackConfig};
use sidetalk::{Language, ModelInfo};

use crate::model::InspectedModel;
use crate::output::{print_json, print_line, strip_control_characters};

/// Describe a model: its languages, sizes, licence, self-check and card
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sidetalk info
  sidetalk info model.gguf
  sidetalk info --model m2m100-418m --json")]
pub struct Arguments {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    model: InspectedModel,
}

#[derive(Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    info: &'a ModelInfo,
    parameters: usize,
    bytes: usize,
    sketch: bool,
    format_version: u32,
}

pub fn run_command(arguments: Arguments) -> anyhow::Result<()> {
    let model = arguments.model.load_model()?;
    let info = model.info();
    let weights = Parameter::list_all(info.config);
    let parameters = weights.iter().map(|weight| weight.row_count() * weight.column_count()).sum();
    let (bytes, format_version) = (model.file_size(), model.format_version());
    let sketch = model.has_approximate_output_layer();
    let report = Report { info, parameters, bytes, sketch, format_version };
    if arguments.json {
        return print_json(&report);
    }
    for (label, value) in report.format_rows() {
        print_line(format!("{label:<12}{}", strip_control_characters(&value)))?;
    }
    if let Some(check) = sidetalk_quantize::Report::from_model_info(info) {
        print_line(format!("\n{check}"))?;
    }
    if !info.description.is_empty() {
        print_line(format!("\n{}", strip_control_characters(&info.description)))?;
    }
    Ok(())
}

impl Report<'_> {
    fn format_rows(&self) -> [(&'static str, String); 15] {
        let ModelInfo { name, licence, languages, config, precision, context, .. } = self.info;
        let to_millions = |count: usize| count as f64 / 1e6;
        let describe_stack = |StackConfig { layer_count, head_count, feed_forward_size }| {
            let size = config.hidden_size;
            format!(
                "{layer_count} layers, width {size}, {head_count} heads, feed-forward {feed_forward_size}"
            )
        };
        let layout = match context {
            ContextLayout::Sentence => "sentence",
            ContextLayout::KToOne { .. } => "K-to-1",
            ContextLayout::KToK { .. } => "K-to-K",
            ContextLayout::MultiEncoder { .. } => "multi-encoder",
        };
        let alignment =
            self.info.alignment_layers.as_ref().map_or("default layers".into(), |layers| {
                format!("decoder layers {} to {}", layers.first + 1, layers.first + layers.count)
            });
        [
            ("Name", name.clone()),
            ("Licence", licence.clone()),
            ("Languages", Vec::from_iter(languages.iter().map(Language::as_str)).join(" ")),
            ("Precision", precision.to_string()),
            ("File", format!("{:.1} MB, format {}", to_millions(self.bytes), self.format_version)),
            ("Parameters", format!("{:.1} million", to_millions(self.parameters))),
            ("Vocabulary", format!("{} tokens", config.vocabulary_size)),
            ("Encoder", describe_stack(config.encoder)),
            ("Decoder", describe_stack(config.decoder)),
            ("Output", if self.sketch { "approximate" } else { "exact" }.to_owned()),
            ("Context", format!("{layout} layout, up to {} earlier turns", context.max_turns())),
            ("Context on", describe_directions(&self.info.context_on, &self.info.context_off)),
            ("Register on", describe_directions(&self.info.register_on, &[])),
            ("Alignment", alignment),
            (
                "Confidence",
                self.info.confidence.as_ref().map_or("default", |_| "calibrated").into(),
            ),
        ]
    }
}

/// Describes the directions in `enabled`, or all if it is `None`, except those in `disabled`.
fn describe_directions(enabled: &Option<Vec<[Language; 2]>>, disabled: &[[Language; 2]]) -> String {
    let directions = match enabled {
        Some(enabled) => enabled.iter().filter(|direction| !disabled.contains(direction)).collect(),
        None => Vec::from_iter(disabled),
    };
    let list = Vec::from_iter(directions.iter().map(|[from, to]| format!("{from}>{to}"))).join(" ");
    match (enabled, list.is_empty()) {
        (Some(_), true) => "no direction".into(),
        (Some(_), false) => list,
        (None, true) => "all directions".into(),
        (None, false) => format!("all directions except {list}"),
    }
}
