use crate::model::InspectedModel;
use crate::output::print_line;
use crate::verification;

/// Verify a model file's checksum, and M2M100-418M's outputs against reference outputs
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sidetalk verify
  sidetalk verify model.gguf")]
pub struct Arguments {
    #[command(flatten)]
    model: InspectedModel,
}

pub fn run_command(Arguments { model }: Arguments) -> anyhow::Result<()> {
    verification::verify_model(&model.load_model()?, &mut |line| print_line(line))
}
