//! Detection of translations that switch between formal and informal address.

use std::collections::HashMap;

use sidetalk::internal::text::detect_register;
use sidetalk::{Formality, Language, Register};

use crate::unit::TranslationUnit;

/// Returns the index of each unit whose translation into `to` differs in register from its
/// speaker's first one, with that register. A source that has registers may switch on purpose.
pub fn find_register_conflicts(
    units: &[TranslationUnit],
    [from, to]: [Language; 2],
) -> Vec<(usize, Formality)> {
    let (mut first_registers, mut conflicts) = (HashMap::new(), Vec::new());
    for (index, unit) in units.iter().enumerate() {
        if unit.starts_chat && !unit.speaker.is_empty() {
            first_registers.clear();
        }
        let Some(translation) = unit.translations.first() else { continue };
        let Some(register) = detect_register(&translation.text, to) else { continue };
        if unit.skip_reason.is_some() || detect_register(&unit.text, from).is_some() {
            return Vec::new();
        }
        match *first_registers.entry(&unit.speaker).or_insert(register) {
            expected if expected == register => {}
            Register::Formal => conflicts.push((index, Formality::Formal)),
            Register::Informal => conflicts.push((index, Formality::Informal)),
        }
    }
    conflicts
}
