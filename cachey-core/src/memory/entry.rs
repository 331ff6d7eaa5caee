//! The six words that a cell holds, and the hash that finds them.

use std::hash::{BuildHasher, Hash, Hasher, RandomState};

use foldhash::SharedSeed;
use foldhash::fast::FoldHasher;

use super::word::Kind;
use crate::key::{FunctionId, Slot};
use crate::policy::{Stamp, Usage};

/// What an entry is charged for its share of a page (55 to 110 bytes) and of the ghosts (8 to 16).
pub(super) const ENTRY_BYTES: u64 = 96;

const LENGTH_SHIFT: u32 = 32;
const KIND_SHIFT: u32 = 40;
/// In place of a length.
const HASHED: u64 = 0xff << LENGTH_SHIFT;
const RUNNING: u64 = 1 << 48;
const FUNCTION_BITS: u32 = 24;

/// Whose a cell is, and what it holds. The first 20 bytes are a short key, or else a handle and a
/// charge. Bytes follow for the key's length in words, for the [`Kind`], and to mark a placeholder.
#[derive(Clone, Copy, Debug)]
pub(super) struct Identity(pub(super) [u64; 3]);

impl Identity {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn short(arguments: &[u8]) -> Option<Self> {
        let (words, rest) = arguments.as_chunks();
        let word = |at: usize| words.get(at).map_or(0, |word| u64::from_le_bytes(*word));
        let length = (words.len() as u64) << LENGTH_SHIFT;
        (words.len() <= 3 && rest.is_empty() && word(2) >> LENGTH_SHIFT == 0)
            .then(|| Self([word(0), word(1), word(2) | length]))
    }

    #[inline]
    pub(super) fn hashed(place: Handle, bytes: u64) -> Self {
        Self([place.0, bytes, HASHED])
    }

    #[inline]
    fn changed(self, cleared: u64, set: u64) -> Self {
        Self([self.0[0], self.0[1], self.0[2] & !cleared | set])
    }

    #[inline]
    pub(super) fn with_kind(self, kind: Kind) -> Self {
        self.changed(0xff << KIND_SHIFT, u64::from(kind.0) << KIND_SHIFT)
    }

    #[inline]
    pub(super) fn running(self) -> Self {
        self.changed(0, RUNNING)
    }

    /// Without what it says of the content.
    #[inline]
    pub(super) fn key(self) -> Self {
        self.changed(u64::MAX << KIND_SHIFT, 0)
    }

    #[inline]
    pub(super) fn kind(self) -> Kind {
        Kind((self.0[2] >> KIND_SHIFT) as u8)
    }

    #[inline]
    pub(super) fn is_result(self) -> bool {
        self.0[2] & RUNNING == 0
    }

    /// Word by word, which keeps both sides in registers.
    #[inline]
    pub(super) fn is(self, Self([first, second, last]): Self) -> bool {
        (self.0[0] ^ first) | (self.0[1] ^ second) | (self.0[2] ^ last) == 0
    }

    #[inline]
    pub(super) fn is_short(self) -> bool {
        self.0[2] & HASHED != HASHED
    }

    /// Whether it is a boxed result with this handle. The key itself must be compared too.
    #[inline]
    pub(super) fn is_box_at(self, place: Handle) -> bool {
        self.0[0] == place.0 && self.0[2] == HASHED
    }
}

/// A slot, ready to be looked for.
pub(super) struct HashedSlot<'a> {
    pub(super) arguments: &'a [u8],
    /// The key itself if that fits a cell, and otherwise its handle.
    pub(super) identity: Identity,
    pub(super) place: Handle,
}

impl<'a> HashedSlot<'a> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn new(arguments: &'a [u8], place: Handle) -> Self {
        Self {
            arguments,
            identity: Identity::short(arguments).unwrap_or(Identity::hashed(place, 0)),
            place,
        }
    }
}

/// Finds an entry without its key: 40 bits of its hash, and its function. Two entries seldom share
/// one, and that only slows a hit or blurs a choice between them.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(super) struct Handle(pub(super) u64);

impl Handle {
    #[inline]
    pub(super) fn new(function: FunctionId, hash: u64) -> Self {
        Self(hash >> FUNCTION_BITS << FUNCTION_BITS | u64::from(function.0))
    }

    #[inline]
    pub(super) fn function(self) -> FunctionId {
        FunctionId((self.0 % (1 << FUNCTION_BITS)) as u32)
    }

    /// No directory goes by these bits.
    #[inline]
    pub(super) fn lowest_hash_byte(self) -> u8 {
        (self.0 >> FUNCTION_BITS) as u8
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
        let Some(short) = Identity::short(slot.arguments) else {
            let mut hasher = FoldHasher::with_seed(self.0, &self.1);
            slot.hash(&mut hasher);
            return HashedSlot::new(slot.arguments, Handle::new(slot.function, hasher.finish()));
        };
        HashedSlot::new(slot.arguments, self.handle_of(slot.function, short))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn handle_of(&self, function: FunctionId, identity: Identity) -> Handle {
        let Identity([first, second, last]) = identity.key();
        if !identity.is_short() {
            return Handle(first);
        }
        let mut hasher = FoldHasher::with_seed(self.0, &self.1);
        hasher.write_u128(u128::from(first) | u128::from(second) << 64);
        hasher.write_u128(u128::from(last) | u128::from(function.0) << 64);
        Handle::new(function, hasher.finish())
    }

    #[inline]
    pub(super) fn is_result_at(&self, place: Handle, identity: Identity) -> bool {
        identity.is_result() && self.handle_of(place.function(), identity) == place
    }
}

/// A copy of a cell. It is a result, or the placeholder of a key that is running.
#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    pub(super) identity: Identity,
    /// A number or an address, as its kind says.
    pub(super) word: u64,
    /// What a result cost, or the serial of a placeholder's ticket.
    pub(super) nanos: u64,
    pub(super) stamp: Stamp,
}

impl Entry {
    /// Without its content.
    #[inline]
    pub(super) fn new(identity: Identity, nanos: u64, stamp: Stamp) -> Self {
        Self {
            identity,
            word: 0,
            nanos,
            stamp,
        }
    }

    #[inline]
    pub(super) fn is_boxed(&self) -> bool {
        self.identity.kind() == Kind::BOXED
    }

    /// A result's.
    #[inline]
    pub(super) fn usage(&self) -> Usage {
        let charge = self.is_boxed().then_some(self.identity.0[1]);
        Usage {
            bytes: charge.unwrap_or(ENTRY_BYTES),
            nanos: self.nanos,
            stamp: self.stamp,
        }
    }
}
