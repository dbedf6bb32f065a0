//! The `sidetalk` command.

fn main() -> std::process::ExitCode {
    sidetalk_cli::main()
}
