//! A small English-German model, embedded in the program. Its model card is in
//! [`ModelInfo::description`](sidetalk::ModelInfo::description).
//!
//! ```
//! let model = sidetalk_starter::model()?;
//! assert_eq!(model.info().languages, ["de".parse()?, "en".parse()?]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use sidetalk::internal::format::{Bytes, Gguf};
use sidetalk::{Model, ModelError};

/// The starter's [`ModelInfo::name`](sidetalk::ModelInfo::name).
pub const NAME: &str = "starter";

/// Aligns the file to a cache line, so that the weights can be used in place.
#[repr(C, align(64))]
struct Aligned<T: ?Sized>(T);

static MODEL_FILE: &Aligned<[u8]> = &Aligned(*include_bytes!("../starter.gguf"));

/// Loads the starter. The weights are neither copied nor hashed: a test verifies their checksum.
pub fn model() -> Result<Model, ModelError> {
    Model::from_gguf(Gguf::parse(&Bytes::from_static(&MODEL_FILE.0))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn model_file_is_under_10_mib_and_contains_model_card() {
        assert!(MODEL_FILE.0.len() < 10 << 20);
        let model = model().unwrap();
        assert_eq!(model.verify().unwrap(), sidetalk::Integrity::Intact);
        assert_eq!(model.info().name, NAME);
        assert_eq!(model.info().licence, "CC-BY-SA-4.0");
        assert!(model.info().description.lines().eq(include_str!("../CARD.md").lines()));
    }
}
