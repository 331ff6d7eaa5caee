//! The six words that the table keeps for each result, and the hash that finds them.

use std::hash::{BuildHasher, Hash, Hasher, RandomState};

use foldhash::SharedSeed;
use foldhash::fast::FoldHasher;

use super::word::Kind;
use crate::key::{FunctionId, Slot};
use crate::policy::{Stamp, Usage};

/// What an entry is charged for its share of the table (60 to 95 bytes) and of the ghosts (8 to 16).
pub(super) const ENTRY_BYTES: u64 = 96;

const WORDS_SHIFT: u32 = 32;
const KIND_SHIFT: u32 = 34;
const FUNCTION_SHIFT: u32 = 40;
const KIND_BITS: u64 = (1 << FUNCTION_SHIFT) - (1 << KIND_SHIFT);

/// A function and a key of up to 20 bytes. The upper half of the last word is a label: the key's
/// length in words, room for a kind, and the function.
#[derive(Clone, Copy, Debug)]
pub(super) struct ShortKey([u64; 3]);

impl ShortKey {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn new(slot: Slot<'_>) -> Option<Self> {
        let (words, rest) = slot.arguments.as_chunks();
        let word = |at: usize| words.get(at).map_or(0, |word| u64::from_le_bytes(*word));
        if words.len() > 3 || !rest.is_empty() || word(2) >> WORDS_SHIFT != 0 {
            return None;
        }
        let label = label(slot.function) | (words.len() as u64) << WORDS_SHIFT;
        Some(Self([word(0), word(1), word(2) | label]))
    }

    #[inline]
    pub(super) fn function(self) -> FunctionId {
        FunctionId((self.0[2] >> FUNCTION_SHIFT) as u32)
    }
}

#[inline]
fn label(function: FunctionId) -> u64 {
    u64::from(function.0) << FUNCTION_SHIFT
}

/// A slot, ready to be looked for.
#[derive(Clone, Copy)]
pub(super) struct Probe<'a> {
    pub(super) slot: Slot<'a>,
    pub(super) short: Option<ShortKey>,
    pub(super) hash: u64,
}

impl<'a> Probe<'a> {
    #[inline]
    pub(super) fn with_hash(slot: Slot<'a>, hash: u64) -> Self {
        let short = ShortKey::new(slot);
        Self { slot, short, hash }
    }
}

/// A cache's random hash function.
pub(super) struct Seeds(u64, SharedSeed);

impl Seeds {
    pub(super) fn new() -> Self {
        // A model test must take the same steps when it is replayed.
        let seed = || match cfg!(any(cachey_shuttle, cachey_loom)) {
            true => 1,
            false => RandomState::new().hash_one(0),
        };
        Self(seed(), SharedSeed::from_u64(seed()))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn probe<'a>(&self, slot: Slot<'a>) -> Probe<'a> {
        let short = ShortKey::new(slot);
        let hash = match short {
            Some(short) => self.hash_short(short),
            None => self.hash_long(slot),
        };
        Probe { slot, short, hash }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn hash_short(&self, ShortKey([first, second, last]): ShortKey) -> u64 {
        let mut hasher = FoldHasher::with_seed(self.0, &self.1);
        hasher.write_u128(u128::from(first) | u128::from(second) << 64);
        hasher.write_u128(last.into());
        hasher.finish()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn hash_long(&self, slot: Slot<'_>) -> u64 {
        let mut hasher = FoldHasher::with_seed(self.0, &self.1);
        slot.hash(&mut hasher);
        hasher.finish()
    }

    #[inline]
    pub(super) fn hash_of(&self, entry: &Entry) -> u64 {
        match entry.short_key() {
            Some(short) => self.hash_short(short),
            None => entry.identity[0],
        }
    }
}

/// A copy of what the table keeps for one result.
#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    /// A short key with its value's kind. For a box: its hash, its charge and its function.
    pub(super) identity: [u64; 3],
    /// The value, or the address of its box.
    pub(super) word: u64,
    pub(super) nanos: u64,
    pub(super) stamp: Stamp,
}

impl Entry {
    #[inline]
    pub(super) fn inline_identity(
        ShortKey([first, second, last]): ShortKey,
        kind: Kind,
    ) -> [u64; 3] {
        [first, second, last | u64::from(kind.0) << KIND_SHIFT]
    }

    #[inline]
    pub(super) fn boxed_identity(probe: &Probe<'_>, bytes: u64) -> [u64; 3] {
        [probe.hash, bytes, label(probe.slot.function)]
    }

    #[inline]
    pub(super) fn kind(&self) -> Kind {
        Kind(((self.identity[2] & KIND_BITS) >> KIND_SHIFT) as u8)
    }

    #[inline]
    pub(super) fn is_boxed(&self) -> bool {
        self.identity[2] & KIND_BITS == 0
    }

    #[inline]
    fn short_key(&self) -> Option<ShortKey> {
        let [first, second, last] = self.identity;
        (!self.is_boxed()).then_some(ShortKey([first, second, last & !KIND_BITS]))
    }

    #[inline]
    pub(super) fn function(&self) -> FunctionId {
        ShortKey(self.identity).function()
    }

    /// Word by word, which keeps both sides in registers.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn has_identity(&self, [first, second, last]: [u64; 3]) -> bool {
        (self.identity[0] ^ first) | (self.identity[1] ^ second) | (self.identity[2] ^ last) == 0
    }

    /// Whether it is in the probe's slot. For a box, its key must be compared too.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn may_be(&self, probe: &Probe<'_>) -> bool {
        if self.is_boxed() {
            return self.identity[0] == probe.hash && self.function() == probe.slot.function;
        }
        (probe.short).is_some_and(|key| self.has_identity(Self::inline_identity(key, self.kind())))
    }

    /// What it is charged.
    #[inline]
    pub(super) fn bytes(&self) -> u64 {
        match self.is_boxed() {
            true => self.identity[1],
            false => ENTRY_BYTES,
        }
    }

    #[inline]
    pub(super) fn usage(&self) -> Usage {
        Usage {
            bytes: self.bytes(),
            nanos: self.nanos,
            stamp: self.stamp,
        }
    }
}
