use std::path::PathBuf;

use serde::Deserialize;
use serde_json::json;
use sidetalk::Language;
use sidetalk::internal::text::check_message;

use crate::json_lines::answer_requests;

/// Print the warnings that each translation would get, without a model
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  echo '{"from":"en","to":"de","source":"It is $45.","target":"Es sind 54 $."}' | sidetalk eval checks"#)]
pub struct Arguments {
    /// Lines of JSON with "from", "to", "source" and "target" [default: standard input]
    file: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(expecting = "a JSON object")]
struct Request {
    from: Language,
    to: Language,
    source: String,
    target: String,
}

pub fn run_command(arguments: Arguments) -> anyhow::Result<()> {
    answer_requests(arguments.file.as_deref(), |Request { from, to, source, target }| {
        Ok(json!({"warnings": check_message(&source, from, &target, to)}))
    })
}
