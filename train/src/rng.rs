//! Seeded random number generators.

use fastrand::Rng;

/// Creates a generator whose seed is a hash of `seeds`. Each step and each epoch creates its own
/// generator, so a saved run stores no generator state.
pub fn create_rng(seeds: &[u64]) -> Rng {
    Rng::with_seed(seeds.iter().fold(0, |hash, seed| Rng::with_seed(hash ^ seed).u64(..)))
}

/// Domain separators: the second element of `seeds`, after the recipe's seed.
pub const WEIGHT_DOMAIN: u64 = 0;
pub const SHUFFLE_DOMAIN: u64 = 1;
pub const STEP_DOMAIN: u64 = 2;
