//! The piece table and its hash index.

/// Represents a space in a piece.
pub const WORD_START: char = '▁';
pub const MAX_PIECE_BYTES: usize = 256;
/// The rank of a piece that no merge produces.
pub const NO_RANK: u32 = u32::MAX;
pub const EMPTY_SLOT: u32 = u32::MAX;
/// Maximum length of a linear probe sequence.
const MAX_PROBES: usize = 128;

/// Entry `i` is token `i`. The tokens are followed by the pieces that SentencePiece produces but
/// the vocabulary lacks. Omitting those would change the segmentation.
#[derive(Clone, Copy)]
pub struct PieceTable<'a> {
    /// The concatenation of all pieces.
    pub text: &'a [u8],
    /// The end offset of each piece in `text`.
    pub ends: &'a [u32],
    /// The merge rank of each piece. Lower ranks are merged first.
    pub ranks: &'a [u32],
    /// An open-addressing hash table of entry indices. Its length is a power of two.
    pub index: &'a [u32],
}

impl<'a> PieceTable<'a> {
    pub fn get_text(self, entry: usize) -> Option<&'a [u8]> {
        let end = *self.ends.get(entry)?;
        let start = entry.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        self.text.get(start as usize..end as usize).filter(|text| text.len() <= MAX_PIECE_BYTES)
    }

    pub fn find_entry(self, piece: &str) -> Option<usize> {
        list_probe_slots(piece, self.index.len())
            .map(|slot| self.index[slot])
            .take_while(|&entry| entry != EMPTY_SLOT)
            .map(|entry| entry as usize)
            .find(|&entry| self.get_text(entry) == Some(piece.as_bytes()))
    }

    /// Returns the merge rank of `piece`, if it is in the SentencePiece model.
    pub fn get_rank(self, piece: &str) -> Option<u32> {
        self.ranks.get(self.find_entry(piece)?).copied().filter(|&rank| rank != NO_RANK)
    }
}

/// Returns the probe sequence of `piece` in a hash table of `slot_count` slots.
pub fn list_probe_slots(piece: &str, slot_count: usize) -> impl Iterator<Item = usize> + use<> {
    // FNV-1a, XOR-folded to mix the high bits into the low bits. The file format specifies this.
    let hash = piece.bytes().fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    });
    let first_slot = (hash ^ (hash >> 32)) as usize;
    (0..MAX_PROBES).map(move |probe| first_slot.wrapping_add(probe) & (slot_count - 1))
}
