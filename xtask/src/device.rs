//! Running `sidetalk bench` on an Android phone.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use xshell::{Shell, cmd};

use crate::android::ndk::{ABIS, API_LEVEL, Ndk};
use crate::prerequisites::Prerequisites;
use crate::project::{Project, resolve_input_file};

/// /data/local/tmp is the only directory from which the adb shell user can execute programs.
const REMOTE_DIRECTORY: &str = "/data/local/tmp/sidetalk-bench";

#[derive(clap::Args)]
pub struct Arguments {
    /// The model's file [default: the starter]
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// The duration of the sustained load test, which measures thermal throttling
    #[arg(long, value_name = "SECONDS", default_value_t = 300)]
    sustained: u32,
    /// The thread count [default: the number of performance cores]
    #[arg(long, value_name = "N")]
    threads: Option<u32>,
    /// A prebuilt `sidetalk` for the phone, which makes the NDK unnecessary
    #[arg(long, value_name = "FILE")]
    program: Option<PathBuf>,
    /// Where to save the JSON [default: bench-DEVICE.json]
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run_benchmark(project: &Project, arguments: &Arguments) -> Result<()> {
    let shell = &project.shell;
    let mut required = Prerequisites::default();
    required.find_program("adb", "install the Android SDK's platform tools");
    let ndk = if arguments.program.is_none() { Ndk::find(&mut required) } else { Ndk::default() };
    required.check_all()?;
    let model = arguments.model.as_deref().map(resolve_input_file).transpose()?;

    let get_property = |name: &str| cmd!(shell, "adb shell getprop {name}").read();
    let manufacturer = get_property("ro.product.manufacturer")
        .context("adb found no device; connect one, or select one with ANDROID_SERIAL")?;
    let name = format!("{manufacturer} {}", get_property("ro.product.model")?);
    let abi = get_property("ro.product.cpu.abi")?;
    let device = json!({
        "name": name,
        "chip": get_property("ro.soc.model")?,
        "abi": abi,
        "android": get_property("ro.build.version.release")?,
    });

    let program = match &arguments.program {
        Some(program) => resolve_input_file(program)?,
        None => build_cli(project, &ndk, &abi)?,
    };
    let report = run_remote_benchmark(shell, &program, model.as_deref(), arguments);
    // Clean up even after a failure, because the model is large. Save the report in any case.
    let cleanup_result = cmd!(shell, "adb shell rm -rf {REMOTE_DIRECTORY}").run();
    let mut report = report?;
    report.insert("device".to_owned(), device);

    let slug = name.to_lowercase().replace(|character: char| !character.is_alphanumeric(), "-");
    let output = arguments.output.clone().unwrap_or(format!("bench-{slug}.json").into());
    sidetalk_terminal::OutputGuard::default()
        .create_output(&output)?
        .commit_contents(format!("{:#}\n", Value::Object(report)))?;
    println!("{}", output.display());
    Ok(cleanup_result?)
}

fn build_cli(project: &Project, ndk: &Ndk, abi: &str) -> Result<PathBuf> {
    let entry = ABIS.iter().find(|(name, _)| *name == abi);
    let (_, target) = entry.with_context(|| format!("unsupported ABI: {abi}"))?;
    let mut required = Prerequisites::default();
    required.find_rust_target(project, target);
    required.check_all()?;
    ndk.configure_cargo(project, target, API_LEVEL);
    cmd!(project.shell, "cargo build --profile phone --package sidetalk-cli --target {target}")
        .run()?;
    Ok(project.target_dir.join(target).join("phone/sidetalk"))
}

fn run_remote_benchmark(
    shell: &Shell,
    program: &Path,
    model: Option<&Path>,
    arguments: &Arguments,
) -> Result<serde_json::Map<String, Value>> {
    cmd!(shell, "adb shell mkdir -p {REMOTE_DIRECTORY}").run()?;
    cmd!(shell, "adb push {program} {REMOTE_DIRECTORY}/sidetalk").run()?;
    cmd!(shell, "adb shell chmod 755 {REMOTE_DIRECTORY}/sidetalk").run()?;
    let mut remote_model = "starter".to_owned();
    if let Some(model) = model {
        remote_model = format!("{REMOTE_DIRECTORY}/model.gguf");
        cmd!(shell, "adb push {model} {remote_model}").run()?;
    }
    let seconds = arguments.sustained.to_string();
    eprintln!("Measuring, for over {seconds} seconds");
    let report = cmd!(
        shell,
        "adb shell {REMOTE_DIRECTORY}/sidetalk bench --json --model {remote_model} --sustained {seconds}"
    )
    .args(arguments.threads.map(|threads| format!("--threads={threads}")))
    .read()?;
    serde_json::from_str(&report).context("the phone's report is not a JSON object")
}
