//! `cargo xtask`: builds, tests and times the Kotlin and Swift packages.

mod android;
mod apple;
mod c_package;
mod device;
mod jvm;
mod kotlin;
mod library;
mod model_server;
mod prerequisites;
mod project;
mod swift;
mod wheel;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

use crate::project::Project;

/// Builds, tests and times the Kotlin and Swift packages
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build the AARs of the library and the starter, in a Maven repository
    Android {
        /// Build the sample app too
        #[arg(long)]
        app: bool,
        /// Build the variant that can use a GPU
        #[arg(long)]
        vulkan: bool,
    },
    /// Complete the Swift package with its XCFramework
    Ios {
        /// Build the sample app too, for the simulator
        #[arg(long)]
        app: bool,
        /// Build the variant that can use the GPU
        #[arg(long)]
        metal: bool,
    },
    /// Test the Kotlin package on this machine's JVM
    TestKotlin(TestArguments),
    /// Test the built AAR's classes on this machine's JVM, shrunk with its keep rules
    TestAar,
    /// Test the Swift package on this machine
    TestSwift(TestArguments),
    /// Run `sidetalk bench` on an Android phone, and save its JSON
    BenchAndroid(device::Arguments),
    /// Build the Python wheel into target/wheels
    Wheel(ProfileArguments),
    /// Build the C library, with its header and pkg-config file, into target/sidetalk-c
    C(ProfileArguments),
    /// Generate the Python bindings, as `uniffi-bindgen` for maturin
    #[command(hide = true)]
    Generate(wheel::GeneratorArguments),
}

#[derive(clap::Args)]
struct ProfileArguments {
    /// Build with the dev profile, which is quicker
    #[arg(long)]
    debug: bool,
}

#[derive(clap::Args)]
struct TestArguments {
    /// Run benchmarks instead: call overhead with the starter, and cancellation with this model
    #[arg(long, value_name = "MODEL")]
    bench: Option<PathBuf>,
}

fn run_task(task: Task) -> anyhow::Result<()> {
    let project = Project::new()?;
    match task {
        Task::Android { app, vulkan } => android::build_packages(&project, app, vulkan),
        Task::Ios { app, metal } => apple::build_xcframework(&project, app, metal),
        Task::TestKotlin(test) => kotlin::run_tests(&project, test.bench.as_deref()),
        Task::TestAar => kotlin::run_aar_tests(&project),
        Task::TestSwift(test) => swift::run_tests(&project, test.bench.as_deref()),
        Task::BenchAndroid(arguments) => device::run_benchmark(&project, &arguments),
        Task::Wheel(profile) => wheel::build_wheel(&project, profile.debug),
        Task::C(profile) => c_package::build_package(&project, profile.debug),
        Task::Generate(arguments) => wheel::generate_bindings(arguments),
    }
}

fn main() -> ExitCode {
    match run_task(Task::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
