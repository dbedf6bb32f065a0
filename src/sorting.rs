//! A stable sort that is compiled once.
//!
//! Each call site of the standard library's sort adds about 5 KB of machine code, which counts
//! against the size limit of the phone library. Use it only where sorting time matters.

use std::cmp::Ordering;

/// Like the slice methods without `compact_`, but slower and with less code per call site.
pub trait CompactSort<T> {
    fn compact_sort_by(&mut self, compare: impl FnMut(&T, &T) -> Ordering);

    fn compact_sort_by_key<K: Ord>(&mut self, mut get_key: impl FnMut(&T) -> K) {
        self.compact_sort_by(|left, right| get_key(left).cmp(&get_key(right)));
    }

    fn compact_sort(&mut self)
    where
        T: Ord,
    {
        self.compact_sort_by(T::cmp);
    }
}

impl<T> CompactSort<T> for [T] {
    fn compact_sort_by(&mut self, mut compare: impl FnMut(&T, &T) -> Ordering) {
        let swaps = list_swaps(self.len(), &mut |left, right| compare(&self[left], &self[right]));
        swaps.into_iter().for_each(|(left, right)| self.swap(left, right));
    }
}

/// Lists the swaps that sort `length` items, which `compare` orders by their initial indices.
#[inline(never)]
fn list_swaps(
    length: usize,
    compare: &mut dyn FnMut(usize, usize) -> Ordering,
) -> Vec<(usize, usize)> {
    let mut swaps = Vec::new();
    if (1..length).all(|index| compare(index - 1, index).is_le()) {
        return swaps;
    }
    let mut sources = Vec::from_iter(0..length);
    sources.sort_by(|&left, &right| compare(left, right));
    // Follows each cycle of the permutation, and marks an index as done by making it its own source.
    for start in 0..length {
        let mut index = start;
        loop {
            let source = std::mem::replace(&mut sources[index], index);
            if source == start {
                break;
            }
            swaps.push((index, source));
            index = source;
        }
    }
    swaps
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn result_equals_the_standard_stable_sort() {
        let mut rng = fastrand::Rng::with_seed(1);
        for length in 0..100 {
            let mut actual = Vec::from_iter((0..length).map(|index| (rng.u8(..8), index)));
            let mut expected = actual.clone();
            actual.compact_sort_by_key(|&(key, _)| key);
            expected.sort_by_key(|&(key, _)| key);
            assert_eq!(actual, expected);
        }
    }
}
