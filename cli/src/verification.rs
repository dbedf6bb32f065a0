//! Model verification for `verify` and `pull`.

use anyhow::{Result, ensure};
use sidetalk::Integrity;
use sidetalk::Model;
use sidetalk_quantize::reference_outputs::M2M100_418M;

/// Passes each result to `print_line`. Fails if `model` is corrupt, or if it is named M2M100-418M
/// but differs from that model's reference outputs.
pub fn verify_model(model: &Model, print_line: &mut dyn FnMut(&str) -> Result<()>) -> Result<()> {
    print_line(match model.verify()? {
        Integrity::Intact => "The file is intact: it matches its checksum",
        Integrity::Unknown => {
            "The file's structure is valid, but its weights cannot be checked: format 1 has no \
             checksum. Convert it again to get one"
        }
    })?;
    let reference = M2M100_418M;
    if !reference.matches_model_shape(model) {
        return Ok(());
    }
    let name = reference.name;
    print_line(&format!("It has the shape of {name}. Comparison with the reference outputs:"))?;
    let results = reference.compare_model(model)?;
    results.iter().try_for_each(|result| print_line(&format!("  {result}")))?;
    if results.iter().all(|result| result.passed) {
        return Ok(());
    }
    let is_mislabelled = reference.matches_model_name(model);
    ensure!(!is_mislabelled, "the model is named {name}, but differs from its reference outputs");
    print_line(&format!("The outputs differ from {name}, as expected for a fine-tuned model"))
}
