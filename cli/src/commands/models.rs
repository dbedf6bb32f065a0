use std::path::{self, Path};

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use sidetalk::{Model, ModelError};
use sidetalk_store::Store;
use sidetalk_store::catalog::CATALOG;
use sidetalk_terminal::print_status;

use crate::output::{print_json, print_line, strip_control_characters};

/// List the pulled models, remove one, or choose the default
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sidetalk models
  sidetalk models default small100
  sidetalk models default ./mine.gguf
  sidetalk models remove m2m100-418m")]
pub struct Arguments {
    /// Print the list as one JSON object for each model
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the models; an asterisk marks the default
    List,
    /// Delete a pulled model or a partial download
    Remove { name: String },
    /// Set the model that is used without --model
    Default {
        /// A pulled model's name, "starter", or a model file, which is used in place
        #[arg(value_name = "FILE|NAME")]
        name: String,
    },
}

#[derive(Serialize)]
struct ModelEntry {
    name: String,
    default: bool,
    #[serde(flatten)]
    state: ModelState,
}

#[derive(Serialize)]
#[serde(untagged)]
enum ModelState {
    Ready { bytes: usize, precision: String, languages: usize, licence: String },
    Unusable { error: String },
}

pub fn run_command(Arguments { json, action }: Arguments) -> Result<()> {
    let store = Store::locate_or_fail()?;
    let describe_unknown =
        |name| format!("there is no pulled model {name:?}; `sidetalk models` lists them");
    match action.unwrap_or(Action::List) {
        Action::List => list_models(&store, json),
        Action::Remove { name } => {
            ensure!(!is_starter(&name), "the starter is built in, and cannot be removed");
            let name = store.find_name(&name).with_context(|| describe_unknown(name))?;
            store.remove_model(&name)?;
            print_status(format!("Removed {name}"));
            Ok(())
        }
        Action::Default { name } => {
            let stored_name =
                if is_starter(&name) { Some(name.to_lowercase()) } else { store.find_name(&name) };
            let name = match stored_name.filter(|_| !is_file_path(&name)) {
                Some(stored_name) => stored_name,
                None if Path::new(&name).exists() => {
                    let path = path::absolute(&name)?.into_os_string().into_string();
                    path.ok().with_context(|| format!("the full path of {name:?} is not UTF-8"))?
                }
                None => bail!(describe_unknown(name)),
            };
            open_model(&store, &name)?;
            store
                .set_default(&name)
                .with_context(|| format!("cannot write in {}", store.directory().display()))?;
            print_status(format!("{name} is the default model"));
            Ok(())
        }
    }
}

fn is_starter(name: &str) -> bool {
    name.eq_ignore_ascii_case(sidetalk_starter::NAME)
}

/// Whether `name` is an existing path with a directory, which takes precedence over `OWNER/NAME`.
fn is_file_path(name: &str) -> bool {
    name.contains(path::is_separator) && Path::new(name).exists()
}

fn open_model(store: &Store, name: &str) -> Result<Model, ModelError> {
    if is_starter(name) {
        sidetalk_starter::model()
    } else if Path::new(name).is_absolute() {
        Model::open(name)
    } else {
        Model::open(store.get_model_path(name))
    }
}

fn list_models(store: &Store, json: bool) -> Result<()> {
    let default = store.read_default_name()?.unwrap_or(sidetalk_starter::NAME.to_owned());
    let mut names = [vec![sidetalk_starter::NAME.to_owned()], store.list_names()].concat();
    names.extend(Path::new(&default).is_absolute().then(|| default.clone()));
    let width = names.iter().map(String::len).max().unwrap_or(0);
    for name in &names {
        let state = match open_model(store, name) {
            Ok(model) => ModelState::Ready {
                bytes: model.file_size(),
                precision: model.info().precision.to_string(),
                languages: model.info().languages.len(),
                licence: strip_control_characters(&model.info().licence),
            },
            Err(ModelError::Open { .. }) if store.get_download_directory(name).exists() => {
                ModelState::Unusable { error: "the download is incomplete".to_owned() }
            }
            Err(error) => ModelState::Unusable { error: error.to_string() },
        };
        let entry =
            ModelEntry { name: name.clone(), default: name.eq_ignore_ascii_case(&default), state };
        if json {
            print_json(&entry)?;
            continue;
        }
        let details = match entry.state {
            ModelState::Ready { bytes, precision, languages, licence } => {
                let megabytes = bytes as f64 / 1e6;
                format!("{megabytes:>7.1} MB  {precision:<5}  {languages:>3} languages  {licence}")
            }
            ModelState::Unusable { error } => error,
        };
        let marker = if entry.default { '*' } else { ' ' };
        print_line(format!("{marker} {name:<width$}  {details}"))?;
    }
    let mut available_names = CATALOG.map(|entry| entry.name).to_vec();
    available_names.retain(|name| !store.get_model_path(name).exists());
    if !json && !available_names.is_empty() {
        print_status(format!("`sidetalk pull` gets more: {}", available_names.join(", ")));
    }
    Ok(())
}
