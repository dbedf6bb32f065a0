use clap_complete::Shell;

use crate::output::print_bytes;

/// Print a shell completion script
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sidetalk completions bash > ~/.local/share/bash-completion/completions/sidetalk
  sidetalk completions zsh > ~/.zfunc/_sidetalk
  sidetalk completions fish > ~/.config/fish/completions/sidetalk.fish
  sidetalk completions powershell >> $PROFILE")]
pub struct Arguments {
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn run_command(arguments: Arguments, mut root_command: clap::Command) -> anyhow::Result<()> {
    // Generate into a buffer, because `clap_complete::generate` panics on a write error.
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut root_command, "sidetalk", &mut script);
    print_bytes(&script)
}
