//! The six words that a cell holds, and the hash that finds them.

use std::hash::{BuildHasher, Hash, Hasher, RandomState};

use foldhash::SharedSeed;
use foldhash::fast::FoldHasher;

use super::word::Kind;
use crate::key::{FunctionId, Slot};
use crate::policy::{Stamp, Usage};

/// What an entry is charged for its share of a page (52 to 105 bytes) and of the ghosts (8 to 16).
pub(super) const ENTRY_BYTES: u64 = 96;

const LENGTH_SHIFT: u32 = 32;
const KIND_SHIFT: u32 = 40;
/// In place of a length.
const HASHED: u64 = 0xff << LENGTH_SHIFT;
const KIND_BITS: u64 = 0xff << KIND_SHIFT;
const FUNCTION_BITS: u64 = (1 << 24) - 1;

/// Whose a cell is, and what it holds. The first 20 bytes are a short key, or else a hash and a
/// charge. A byte for the key's length in words and one for the [`Kind`] follow.
#[derive(Clone, Copy, Debug)]
pub(super) struct Identity(pub(super) [u64; 3]);

impl Identity {
    /// The rest of the last word is the page's.
    pub(super) const BITS: u32 = 48;

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn short(arguments: &[u8]) -> Option<Self> {
        let (words, rest) = arguments.as_chunks();
        let word = |at: usize| words.get(at).map_or(0, |word| u64::from_le_bytes(*word));
        if words.len() > 3 || !rest.is_empty() || word(2) >> LENGTH_SHIFT != 0 {
            return None;
        }
        let length = (words.len() as u64) << LENGTH_SHIFT;
        Some(Self([word(0), word(1), word(2) | length]))
    }

    #[inline]
    pub(super) fn hashed(hash: u64, bytes: u64) -> Self {
        Self([hash, bytes, HASHED])
    }

    #[inline]
    pub(super) fn with_kind(self, kind: Kind) -> Self {
        let [first, second, last] = self.0;
        let kind = u64::from(kind.0) << KIND_SHIFT;
        Self([first, second, last & !KIND_BITS | kind])
    }

    #[inline]
    pub(super) fn kind(self) -> Kind {
        Kind((self.0[2] >> KIND_SHIFT) as u8)
    }

    #[inline]
    fn is_hashed(self) -> bool {
        self.0[2] & HASHED == HASHED
    }

    /// Word by word, which keeps both sides in registers.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn is(self, Self([first, second, last]): Self) -> bool {
        (self.0[0] ^ first) | (self.0[1] ^ second) | (self.0[2] ^ last) == 0
    }

    /// Whether it is a box whose key has this hash. The key itself must be compared too.
    #[inline]
    pub(super) fn is_box_of(self, hash: u64) -> bool {
        self.0[0] == hash && self.kind() == Kind::BOXED
    }
}

/// A slot, ready to be looked for.
#[derive(Clone, Copy)]
pub(super) struct HashedSlot<'a> {
    pub(super) slot: Slot<'a>,
    /// If the key fits a cell.
    pub(super) short: Option<Identity>,
    pub(super) hash: u64,
}

impl HashedSlot<'_> {
    #[inline]
    pub(super) fn handle(&self) -> Handle {
        Handle::new(self.slot.function, self.hash)
    }
}

/// Finds an entry without its key: the bits of its hash that place it, and its function. Two
/// entries seldom share one, and that only blurs a choice between them.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(super) struct Handle(pub(super) u64);

impl Handle {
    #[inline]
    pub(super) fn new(function: FunctionId, hash: u64) -> Self {
        Self(hash & !FUNCTION_BITS | u64::from(function.0))
    }

    #[inline]
    pub(super) fn function(self) -> FunctionId {
        FunctionId((self.0 & FUNCTION_BITS) as u32)
    }
}

/// A cache's random hash function.
pub(super) struct Seeds(u64, SharedSeed);

impl Seeds {
    pub(super) fn new() -> Self {
        // A model test must take the same steps when it is replayed.
        let seed = || match crate::sync::IS_MODEL {
            true => 1,
            false => RandomState::new().hash_one(0),
        };
        Self(seed(), SharedSeed::from_u64(seed()))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn hash<'a>(&self, slot: Slot<'a>) -> HashedSlot<'a> {
        let short = Identity::short(slot.arguments);
        let hash = match short {
            Some(short) => self.hash_short(slot.function, short),
            None => {
                let mut hasher = FoldHasher::with_seed(self.0, &self.1);
                slot.hash(&mut hasher);
                hasher.finish()
            }
        };
        HashedSlot { slot, short, hash }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn hash_short(&self, function: FunctionId, Identity([first, second, last]): Identity) -> u64 {
        let mut hasher = FoldHasher::with_seed(self.0, &self.1);
        hasher.write_u128(u128::from(first) | u128::from(second) << 64);
        hasher.write_u128(u128::from(last) | u128::from(function.0) << 64);
        hasher.finish()
    }

    #[inline]
    pub(super) fn handle_of(&self, function: FunctionId, identity: Identity) -> Handle {
        let hash = match identity.is_hashed() {
            true => identity.0[0],
            false => self.hash_short(function, identity.with_kind(Kind(0))),
        };
        Handle::new(function, hash)
    }

    #[inline]
    pub(super) fn is_result_of(&self, handle: Handle, identity: Identity) -> bool {
        identity.kind().is_result() && self.handle_of(handle.function(), identity) == handle
    }
}

/// A copy of a cell. It is a result, or the placeholder of a key that is running.
#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    pub(super) identity: Identity,
    /// A number, a thread or an address, as its kind says.
    pub(super) word: u64,
    /// What a result cost, or a placeholder's ticket.
    pub(super) nanos: u64,
    pub(super) stamp: Stamp,
}

impl Entry {
    #[inline]
    pub(super) fn is_result(&self) -> bool {
        self.identity.kind().is_result()
    }

    #[inline]
    pub(super) fn is_boxed(&self) -> bool {
        self.identity.kind() == Kind::BOXED
    }

    /// What a result is charged.
    #[inline]
    pub(super) fn bytes(&self) -> u64 {
        match self.is_boxed() {
            true => self.identity.0[1],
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
