//! Formality-BConTrasT (Kaiser 2023): dialogues in which only the context determines du or Sie.

pub(crate) mod clause;
mod rewrite;
mod verbs;

use std::iter::zip;

use fastrand::Rng;
pub use rewrite::{detect_registers, rewrite_register};
use sidetalk::Register;

use crate::corpus::dialogue::{Dialogue, Turn, parse_languages};
use crate::metrics::compute_accuracy;

/// Formal opening turns for the customer, each with its register-neutral English translation.
const OPENING_TURNS: [[&str; 2]; 4] = [
    ["Hallo, darf ich Sie etwas fragen?", "Hello, may I ask you something?"],
    ["Hallo, haben Sie kurz Zeit?", "Hello, do you have a moment?"],
    ["Hallo, können Sie mir helfen?", "Hello, can you help me?"],
    ["Hallo, wie geht es Ihnen?", "Hello, how are you?"],
];

/// Prepends an opening turn that establishes the register to each BConTrasT dialogue, and rewrites
/// a random half of the `dialogues` to the informal register.
pub fn build_corpus(mut dialogues: Vec<Dialogue>, seed: u64) -> Vec<Dialogue> {
    let ([from, to], mut rng) = (parse_languages(["de", "en"]), Rng::with_seed(seed));
    let registers = assign_balanced_registers(dialogues.len(), &mut rng);
    for (Dialogue { turns }, register) in zip(&mut dialogues, registers) {
        let [source, target] = OPENING_TURNS[rng.usize(..OPENING_TURNS.len())].map(str::to_owned);
        turns.insert(0, Turn { speaker: "customer".to_owned(), from, to, source, target });
        for turn in turns.iter_mut().filter(|_| register == Register::Informal) {
            let Turn { source, target, .. } = turn;
            let (german, english) =
                if turn.from == from { (source, target) } else { (target, source) };
            *german = rewrite_register(german, english, register);
        }
    }
    dialogues
}

fn assign_balanced_registers(count: usize, rng: &mut Rng) -> Vec<Register> {
    let mut registers =
        Vec::from_iter([Register::Formal, Register::Informal].into_iter().cycle().take(count));
    rng.shuffle(&mut registers);
    registers
}

/// A baseline that selects the register of translations produced without context.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Baseline {
    /// Always formal.
    Formal,
    /// Always informal.
    Informal,
    /// Informal in a random half of the dialogues.
    Random {
        /// The seed of the random assignment.
        seed: u64,
    },
    /// The most recent register that the German speaker used, if any.
    Rules {
        /// The number of that speaker's previous turns to inspect.
        turn_count: usize,
    },
}

impl Baseline {
    /// Rewrites the register of the German `translations`, which has one entry per turn.
    pub fn rewrite_translations(
        self,
        dialogues: &[Dialogue],
        translations: &[String],
    ) -> Vec<String> {
        let assigned = match self {
            Self::Formal => vec![Some(Register::Formal); dialogues.len()],
            Self::Informal => vec![Some(Register::Informal); dialogues.len()],
            // Fork the generator, or the seed that built the corpus would reproduce its assignment.
            Self::Random { seed } => {
                let registers =
                    assign_balanced_registers(dialogues.len(), &mut Rng::with_seed(seed).fork());
                registers.into_iter().map(Some).collect()
            }
            Self::Rules { .. } => vec![None; dialogues.len()],
        };
        let (mut translations, mut outputs) = (translations.iter(), Vec::new());
        for (Dialogue { turns }, assigned) in zip(dialogues, assigned) {
            for ((index, turn), text) in zip(turns.iter().enumerate(), &mut translations) {
                let register = match self {
                    Self::Rules { turn_count } => find_latest_register(&turns[..index], turn_count),
                    _ => assigned,
                };
                outputs.push(match register.filter(|_| is_into_german(turn)) {
                    Some(register) => rewrite_register(text, &turn.source, register),
                    None => text.clone(),
                });
            }
        }
        outputs
    }
}

fn is_into_german(turn: &Turn) -> bool {
    turn.to.primary().as_str() == "de"
}

fn find_latest_register(previous_turns: &[Turn], turn_count: usize) -> Option<Register> {
    let german = previous_turns.iter().rev().filter(|turn| !is_into_german(turn)).take(turn_count);
    german.flat_map(|turn| detect_registers(&turn.source, &turn.target)).next()
}

/// Register accuracy on the turns into German whose reference has exactly one register.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FormalityResults {
    /// For each such turn, whether the translation has only the reference's register.
    pub correct: Vec<bool>,
    /// The number of those translations that have any register.
    pub decided_count: usize,
}

impl FormalityResults {
    /// Evaluates `translations`, which has one entry per turn.
    pub fn new(dialogues: &[Dialogue], translations: &[String]) -> Self {
        let turns = zip(dialogues.iter().flat_map(|dialogue| &dialogue.turns), translations);
        let mut results = Self::default();
        for (turn, text) in turns.filter(|(turn, _)| is_into_german(turn)) {
            let [expected, actual] =
                [&turn.target, text].map(|text| detect_registers(text, &turn.source));
            if expected.len() == 1 {
                results.correct.push(actual == expected);
                results.decided_count += usize::from(!actual.is_empty());
            }
        }
        results
    }

    /// Returns the percentage of correct translations among those that have a register.
    pub fn compute_matched_accuracy(&self) -> f64 {
        compute_accuracy(&self.correct) * self.correct.len() as f64 / self.decided_count as f64
    }
}
