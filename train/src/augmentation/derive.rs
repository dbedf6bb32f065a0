//! Synthetic dialogues built from single sentences, for phenomena that are rare in corpora.

use fastrand::Rng;
use serde::{Deserialize, Serialize};
use sidetalk::Register;
use sidetalk_eval::corpus::{Dialogue, Turn};

use super::words::detect_turn_register;
use super::{bare_nouns, pronouns};

/// A method of deriving dialogues. The last turn of each is the example; the rest are context.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Derivation {
    /// A part of a sentence, with the preceding parts as context.
    Split,
    /// Unrelated sentences in one register, which teach the model to take only that from context.
    Join,
    /// English "it" and German "er", "sie" or "es", after a sentence with a noun of that gender.
    Pronouns,
    /// An isolated German noun, as in a list.
    Nouns,
}

impl Derivation {
    /// Generates dialogues that depend on `rng`. Returns `None` for `Split`, which is deterministic
    /// and implemented by [`SplitRule`](super::SplitRule).
    pub fn generate_dialogues(self, corpus: &[Dialogue], rng: &mut Rng) -> Option<Vec<Dialogue>> {
        let turns = corpus.iter().flat_map(|dialogue| &dialogue.turns);
        match self {
            Self::Split => None,
            Self::Join => Some(join_sentences(turns, rng)),
            Self::Nouns => Some(bare_nouns::generate_dialogues(&Vec::from_iter(turns), rng)),
            Self::Pronouns => Some(pronouns::generate_dialogues(&Vec::from_iter(turns), rng)),
        }
    }
}

fn join_sentences<'a>(turns: impl Iterator<Item = &'a Turn>, rng: &mut Rng) -> Vec<Dialogue> {
    // A pronoun would appear to refer to the unrelated previous sentence.
    let mut turns: Vec<_> = turns.filter(|turn| !pronouns::has_pronoun(turn)).collect();
    rng.shuffle(&mut turns);
    let (mut formal, mut informal, mut neutral) = (Vec::new(), Vec::new(), Vec::new());
    for turn in turns {
        match detect_turn_register(turn) {
            Some(Register::Formal) => formal.push(turn),
            Some(_) => informal.push(turn),
            None => neutral.push(turn),
        }
    }
    // Interleave neutral sentences, so that the register has to persist across them.
    for group in [&mut formal, &mut informal] {
        group.extend(neutral.split_off(neutral.len().saturating_sub(group.len() / 3)));
        rng.shuffle(group);
    }
    let mut dialogues = Vec::new();
    for mut group in [&formal[..], &informal, &neutral] {
        while let Some(turns) = group.split_off(..rng.usize(2..=3)) {
            dialogues.push(Dialogue { turns: turns.iter().copied().cloned().collect() });
        }
    }
    dialogues
}
