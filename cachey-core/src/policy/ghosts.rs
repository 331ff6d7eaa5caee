//! A short memory of keys that are no longer resident, so that one that returns keeps its history.
//!
//! A ghost is eight bytes and holds only part of a hash. A key taken for another starts with the
//! wrong history, which affects its rank and nothing else.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicUsize};

/// Parts are resized one at a time, which keeps the pause short.
const PARTS: usize = 32;
const WAYS: usize = 8;
/// How many bits of history a ghost holds.
pub(super) const HISTORY_BITS: u32 = 36;
const NAME_BITS: u32 = u64::BITS - HISTORY_BITS - 2;

/// Why a key is not resident.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Departure {
    Expired = 1,
    Evicted = 2,
    Rejected = 3,
}

/// Part of a hash, the history and the departure. Zero is no ghost.
#[derive(Clone, Copy, Default)]
struct Ghost(u64);

impl Ghost {
    fn name(self) -> u32 {
        (self.0 >> (u64::BITS - NAME_BITS)) as u32
    }

    fn history(self) -> u64 {
        (self.0 >> 2) % (1 << HISTORY_BITS)
    }

    fn departure(self) -> Option<Departure> {
        use Departure::{Evicted, Expired, Rejected};
        [None, Some(Expired), Some(Evicted), Some(Rejected)][self.0 as usize & 3]
    }
}

/// Ghosts from the newest to the oldest, then empty ways.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Set([Ghost; WAYS]);

impl Set {
    #[inline]
    fn push(&mut self, ghost: Ghost) {
        self.0.copy_within(..WAYS - 1, 1);
        self.0[0] = ghost;
    }

    #[inline]
    fn way_of(&self, name: u32) -> Option<usize> {
        (self.0.iter()).position(|ghost| ghost.name() == name && ghost.0 != 0)
    }
}

/// Where each part is and how many sets it has, for those who cannot borrow the policy.
#[derive(Default)]
pub(crate) struct GhostAddresses([(AtomicPtr<Set>, AtomicUsize); PARTS]);

impl GhostAddresses {
    /// Where a key's ghost would be. It may be out of date, and is good only for a prefetch.
    #[inline]
    pub(crate) fn address(&self, hash: u64) -> *const u8 {
        let (part, name) = split(hash);
        let (start, sets) = &self.0[part];
        let set = set_index(name, sets.load(Relaxed));
        start.load(Relaxed).wrapping_add(set).cast()
    }
}

#[derive(Default)]
pub(super) struct Ghosts {
    parts: [Box<[Set]>; PARTS],
    pub(super) ghost_addresses: Arc<GhostAddresses>,
}

/// A hash's part, and its name there.
#[inline]
fn split(hash: u64) -> (usize, u32) {
    (
        hash as usize % PARTS,
        (hash >> (u64::BITS - NAME_BITS)) as u32,
    )
}

#[inline]
fn set_index(name: u32, sets: usize) -> usize {
    ((u64::from(name) * sets as u64) >> NAME_BITS) as usize
}

/// A ghost for each resident, and a second while that costs little. In replays the second helped
/// with loops, and more saved no more time.
#[inline]
fn sets_wanted(residents: usize) -> usize {
    let ghosts = residents.max((2 * residents).min(1 << 15));
    ghosts.div_ceil(PARTS * WAYS).max(1)
}

impl Ghosts {
    #[inline]
    pub(super) fn remember(&mut self, hash: u64, history: u64, why: Departure, residents: usize) {
        let (part, name) = split(hash);
        let wanted = sets_wanted(residents);
        if self.parts[part].len().abs_diff(wanted) > wanted / 4 {
            self.resize(part, wanted);
        }
        let part = &mut self.parts[part];
        let ghost = u64::from(name) << HISTORY_BITS | (history % (1 << HISTORY_BITS));
        let ghost = Ghost(ghost << 2 | why as u64);
        part[set_index(name, part.len())].push(ghost);
    }

    /// Takes a key's history out.
    #[inline]
    pub(super) fn recall(&mut self, hash: u64) -> Option<u64> {
        let (part, name) = split(hash);
        let part = &mut self.parts[part];
        let set = part.get_mut(set_index(name, part.len()))?;
        let way = set.way_of(name)?;
        let history = set.0[way].history();
        set.0.copy_within(way + 1.., way);
        set.0[WAYS - 1] = Ghost::default();
        Some(history)
    }

    pub(super) fn departure(&self, hash: u64) -> Option<Departure> {
        let (part, name) = split(hash);
        let part = &self.parts[part];
        let set = part.get(set_index(name, part.len()))?;
        set.0[set.way_of(name)?].departure()
    }

    /// The history in a place chosen by `random`, and how many places it stands for.
    #[inline]
    pub(super) fn sample(&self, random: u64) -> Option<(u64, usize)> {
        let (part, name) = split(random);
        let part = &self.parts[part];
        let ghost = part.get(set_index(name, part.len()))?.0[(random >> 8) as usize % WAYS];
        (ghost.0 != 0).then(|| (ghost.history(), PARTS * part.len() * WAYS))
    }

    pub(super) fn capacity(&self) -> usize {
        self.parts.iter().map(|part| part.len() * WAYS).sum()
    }

    /// Gives back the room that this many residents do not pay for.
    pub(super) fn trim(&mut self, residents: usize) {
        let wanted = sets_wanted(residents);
        for part in 0..PARTS {
            if self.parts[part].len() > wanted + wanted / 4 {
                self.resize(part, wanted);
            }
        }
    }

    pub(super) fn clear(&mut self) {
        self.parts = Default::default();
    }

    #[cold]
    fn resize(&mut self, part: usize, sets: usize) {
        let mut new = vec![Set::default(); sets].into_boxed_slice();
        for old in &self.parts[part] {
            for &ghost in old.0.iter().rev().filter(|ghost| ghost.0 != 0) {
                new[set_index(ghost.name(), sets)].push(ghost);
            }
        }
        let (start, len) = &self.ghost_addresses.0[part];
        start.store(new.as_mut_ptr(), Relaxed);
        len.store(sets, Relaxed);
        self.parts[part] = new;
    }
}
