//! Word and character n-gram probabilities for the languages that share a script.
//!
//! `scripts/build_detection_model.py` writes `model.bin`: a line of language codes, one byte with
//! the entry count of each hash bucket, and then the entries. An entry has 24 bits: an 11-bit key
//! fingerprint, a 7-bit language index and a 6-bit level. A word's key starts with a space.

use std::iter::zip;
use std::sync::{LazyLock, OnceLock};

use crate::language::Language;

const MAX_ORDER: usize = 4;
const BUCKET_COUNT: usize = 1 << 16;
const MAX_LANGUAGES: usize = 1 << 7;
const UNSEEN_LETTER_SCORE: f32 = -12.0;
/// An n-gram's weight and a word's log-probability are their minimum plus this value per level.
const WEIGHT_STEP: f32 = 0.3;
/// The minimum n-gram weight, -9, in units of `WEIGHT_STEP`.
const MIN_NGRAM_STEPS: i8 = -30;
const MIN_WORD_SCORE: f32 = -16.0;
/// The characters whose unigrams and bigrams have an entry for most languages.
const DENSE_CHARACTERS: &str = "abcdefghijklmnopqrstuvwxyz<>";
const DENSE_ORDER: usize = 2;

/// For each pair of `DENSE_CHARACTERS`, the summed weights of the pair and its first character per
/// language, in steps. Adding a row is much faster than adding its entries one by one.
static DENSE_WEIGHTS: [OnceLock<[i8; MAX_LANGUAGES]>; DENSE_CHARACTERS.len().pow(2)] =
    [const { OnceLock::new() }; _];

pub(super) static MODEL: LazyLock<DetectionModel> =
    LazyLock::new(|| DetectionModel::parse(include_bytes!("model.bin")));

pub(super) struct DetectionModel {
    pub languages: Vec<Language>,
    bucket_starts: Vec<u32>,
    entries: &'static [[u8; 3]],
}

/// The evidence from one word, indexed like [`DetectionModel::languages`].
pub(super) struct WordScores {
    pub log_probabilities: [f32; MAX_LANGUAGES],
    /// Whether the word is among the language's most frequent ones.
    pub is_frequent: [bool; MAX_LANGUAGES],
}

impl DetectionModel {
    fn parse(bytes: &'static [u8]) -> Self {
        let header = bytes.split(|&byte| byte == b'\n').next().unwrap_or_default();
        let codes = String::from_utf8_lossy(header);
        let (counts, entries) = bytes[header.len() + 1..].split_at(BUCKET_COUNT);
        let mut bucket_starts = vec![0; BUCKET_COUNT + 1];
        for (bucket, &count) in counts.iter().enumerate() {
            bucket_starts[bucket + 1] = bucket_starts[bucket] + u32::from(count);
        }
        let languages = codes.split(' ').filter_map(|code| code.parse().ok()).collect();
        Self { languages, bucket_starts, entries: entries.as_chunks().0 }
    }

    pub fn score_word(&self, word: &str) -> WordScores {
        let letters = normalize_word(word);
        let padded = [&['<'], &letters[..], &['>']].concat();
        let mut steps = [0_i32; MAX_LANGUAGES];
        for start in 0..padded.len() {
            let dense_weights = self.get_dense_weights(&padded[start..]);
            if let Some(weights) = dense_weights {
                zip(&mut steps, weights).for_each(|(sum, &weight)| *sum += i32::from(weight));
            }
            let skipped_orders = dense_weights.map_or(0, |_| DENSE_ORDER);
            let hashes = hash_prefixes(&padded[start..]).take(MAX_ORDER).skip(skipped_orders);
            for hash in hashes {
                for (index, level) in self.find_entries(hash) {
                    steps[index] += i32::from(MIN_NGRAM_STEPS + level);
                }
            }
        }
        let unseen_score = UNSEEN_LETTER_SCORE * (letters.len() + 1) as f32;
        let mut log_probabilities = steps.map(|steps| unseen_score + WEIGHT_STEP * steps as f32);
        let mut is_frequent = [false; MAX_LANGUAGES];
        let word_hash = letters.into_iter().fold(extend_hash(0, ' '), extend_hash);
        for (index, level) in self.find_entries(word_hash) {
            log_probabilities[index] = MIN_WORD_SCORE + WEIGHT_STEP * f32::from(level);
            is_frequent[index] = true;
        }
        WordScores { log_probabilities, is_frequent }
    }

    /// Returns the row of `DENSE_WEIGHTS` for the start of `characters`, and fills it on first use.
    fn get_dense_weights(&self, characters: &[char]) -> Option<&'static [i8; MAX_LANGUAGES]> {
        let pair = characters.first_chunk::<DENSE_ORDER>()?;
        let [first, second] = pair.map(|character| match character {
            'a'..='z' => Some(character as usize - 'a' as usize),
            _ => DENSE_CHARACTERS.rfind(character),
        });
        Some(DENSE_WEIGHTS[first? * DENSE_CHARACTERS.len() + second?].get_or_init(|| {
            let mut weights = [0_i8; MAX_LANGUAGES];
            for (index, level) in hash_prefixes(pair).flat_map(|hash| self.find_entries(hash)) {
                weights[index] = weights[index].saturating_add(MIN_NGRAM_STEPS + level);
            }
            weights
        }))
    }

    /// Iterates over the language index and level of each entry for the key with `hash`.
    fn find_entries(&self, hash: u64) -> impl Iterator<Item = (usize, i8)> {
        let bucket = hash as usize % BUCKET_COUNT;
        let range = self.bucket_starts[bucket] as usize..self.bucket_starts[bucket + 1] as usize;
        self.entries[range]
            .iter()
            .map(|&[low, middle, high]| u32::from_le_bytes([low, middle, high, 0]))
            .filter(move |entry| u64::from(entry >> 13) == hash >> 53)
            .map(|entry| ((entry >> 6) as usize % MAX_LANGUAGES, (entry % 64) as i8))
    }
}

/// Iterates over the hashes of the non-empty prefixes of `characters`.
fn hash_prefixes(characters: &[char]) -> impl Iterator<Item = u64> {
    characters.iter().scan(0, |hash, &character| {
        *hash = extend_hash(*hash, character);
        Some(*hash)
    })
}

fn extend_hash(hash: u64, character: char) -> u64 {
    let product = (hash ^ u64::from(character)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    product ^ product >> 32
}

/// Folds the case of `word`, drops optional marks, and shortens elongations such as "sooo".
fn normalize_word(word: &str) -> Vec<char> {
    let mut letters = Vec::with_capacity(word.len());
    for letter in word.chars().flat_map(char::to_lowercase) {
        match letter {
            '\u{300}'..='\u{36F}' | '\u{591}'..='\u{5C7}' | '\u{64B}'..='\u{65F}' => {}
            '\u{640}' | '\u{93C}' => {}
            'ß' => letters.extend(['s'; 2]),
            _ if letters.ends_with(&[letter; 2]) => {}
            _ => letters.push(letter),
        }
    }
    letters
}
