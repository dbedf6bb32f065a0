use anyhow::{Context, Result, ensure};
use sidetalk_quantize::ConvertArguments;
use sidetalk_store::{Origin, Store, catalog};
use sidetalk_terminal::print_status;

use crate::hub::{HubClient, Pull, Resources};
use crate::output::print_line;

/// Download a model, convert it and verify it
///
/// An interrupted pull resumes when it is run again. The first model pulled becomes the default.
/// HF_ENDPOINT sets a mirror of the Hugging Face Hub, and SIDETALK_HOME the model directory.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sidetalk pull m2m100-418m
  sidetalk pull small100 --languages en,de,fr --max-size 200MB
  sidetalk pull OWNER/NAME --precision q8
  sidetalk pull OWNER/NAME/model.gguf")]
pub struct Arguments {
    /// m2m100-418m, m2m100-1.2b, small100, nllb-200-distilled-600m, a repository as OWNER/NAME, or a
    /// converted model as OWNER/NAME/FILE.gguf
    model: String,
    /// The local name of the model
    #[arg(long, value_parser = parse_model_name)]
    name: Option<String>,
    #[command(flatten)]
    conversion: ConvertArguments,
}

fn parse_model_name(name: &str) -> Result<String> {
    let name = name.to_lowercase();
    let is_valid = name.starts_with(char::is_alphanumeric)
        && name.chars().all(|character| character.is_alphanumeric() || "-_.".contains(character));
    ensure!(is_valid, "a name may contain only letters, digits, hyphens, underscores and dots");
    ensure!(name != sidetalk_starter::NAME, "the name {name:?} is reserved for the built-in model");
    Ok(name)
}

pub fn run_command(Arguments { model, name, conversion }: Arguments) -> Result<()> {
    let origin = Origin::parse(&model).with_context(|| {
        let catalog_names = catalog::CATALOG.map(|entry| entry.name).join(", ");
        format!(
            "there is no model {model:?} to pull; choose from: {catalog_names}, or OWNER/NAME on the Hub"
        )
    })?;
    let name = name.unwrap_or(origin.to_local_name());
    let resources = Resources::measure(conversion.start_thread_pool()?);
    let (options, store) = (conversion.into_options()?, &Store::locate_or_fail()?);
    let hub = &HubClient::from_environment()?;
    let path = Pull { hub, store, origin, name: &name, options, resources }.install_model()?;
    if store.read_default_name()?.as_ref() == Some(&name) {
        print_status(format!("{name} is ready, and is the default model"));
    } else {
        print_status(format!("{name} is ready; choose it with --model {name}"));
    }
    print_line(path.display())
}
