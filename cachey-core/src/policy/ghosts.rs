//! Ghosts: keys that are no longer resident, remembered so that one that returns keeps its history.
//!
//! A ghost is eight bytes and holds only part of a hash. A key taken for another starts with the
//! wrong history, which affects its rank and nothing else.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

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

/// The ghosts of one shard.
#[derive(Default)]
pub(crate) struct Ghosts(Box<[Set]>);

/// The bits that choose an entry's place in its shard, so that a newcomer and the neighbour that it
/// evicts usually have one set.
#[inline]
fn name_of(hash: u64) -> u32 {
    (hash >> 32) as u32 % (1 << NAME_BITS)
}

#[inline]
fn set_index(name: u32, sets: usize) -> usize {
    ((u64::from(name) * sets as u64) >> NAME_BITS) as usize
}

/// Where a shard's ghosts lately were, for a thread without its lock to prefetch.
#[derive(Default)]
pub(crate) struct GhostsHint {
    start: AtomicUsize,
    sets: AtomicUsize,
}

impl GhostsHint {
    #[inline]
    pub(crate) fn update(&self, ghosts: &Ghosts) {
        let (start, sets) = (ghosts.0.as_ptr().addr(), ghosts.0.len());
        if (self.start.load(Relaxed), self.sets.load(Relaxed)) != (start, sets) {
            self.start.store(start, Relaxed);
            self.sets.store(sets, Relaxed);
        }
    }

    /// Of this hash's set, and those beside it, where its neighbours' may be.
    #[inline]
    pub(crate) fn addresses(&self, hash: u64) -> Option<[usize; 3]> {
        let sets = Some(self.sets.load(Relaxed)).filter(|sets| *sets > 0)?;
        let offset = set_index(name_of(hash), sets) * size_of::<Set>();
        let own = self.start.load(Relaxed).wrapping_add(offset);
        Some([
            own,
            own.wrapping_sub(size_of::<Set>()),
            own.wrapping_add(size_of::<Set>()),
        ])
    }
}

impl Ghosts {
    /// A ghost for each resident of a cache, and a second while that costs little. In replays the
    /// second helped with loops, and more saved no more time.
    #[inline]
    pub(crate) fn wanted(residents: usize) -> usize {
        residents.max((2 * residents).min(1 << 15))
    }

    /// `room` is this shard's part of what is `wanted`.
    #[inline]
    pub(crate) fn remember(&mut self, hash: u64, history: u64, why: Departure, room: usize) {
        let wanted = room.div_ceil(WAYS).max(1);
        if self.0.len().abs_diff(wanted) > wanted / 4 {
            self.resize(wanted);
        }
        let name = name_of(hash);
        let ghost = u64::from(name) << HISTORY_BITS | (history % (1 << HISTORY_BITS));
        self.0[set_index(name, self.0.len())].push(Ghost(ghost << 2 | why as u64));
    }

    /// Takes a key's history out.
    #[inline]
    pub(crate) fn recall(&mut self, hash: u64) -> Option<u64> {
        let name = name_of(hash);
        let set = self.0.get_mut(set_index(name, self.0.len()))?;
        let way = set.way_of(name)?;
        let history = set.0[way].history();
        set.0.copy_within(way + 1.., way);
        set.0[WAYS - 1] = Ghost::default();
        Some(history)
    }

    /// A key's history, and why it left.
    pub(crate) fn get(&self, hash: u64) -> Option<(u64, Departure)> {
        let name = name_of(hash);
        let set = self.0.get(set_index(name, self.0.len()))?;
        let ghost = set.0[set.way_of(name)?];
        Some((ghost.history(), ghost.departure()?))
    }

    /// The histories in a set chosen by `random`, and how many sets there are.
    #[inline]
    pub(crate) fn sample(&self, random: u64) -> (impl Iterator<Item = u64>, usize) {
        let set = self.0.get(set_index(name_of(random), self.0.len()));
        let ghosts = set
            .into_iter()
            .flat_map(|set| set.0)
            .filter(|ghost| ghost.0 != 0);
        (ghosts.map(Ghost::history), self.0.len())
    }

    #[cfg(all(test, not(any(cachey_shuttle, cachey_loom))))]
    pub(crate) fn capacity(&self) -> usize {
        self.0.len() * WAYS
    }

    /// Gives back what is well over `room`.
    pub(crate) fn trim(&mut self, room: usize) {
        let wanted = room.div_ceil(WAYS).max(1);
        if self.0.len() > wanted + wanted / 4 {
            self.resize(wanted);
        }
    }

    #[cold]
    fn resize(&mut self, sets: usize) {
        let mut new = vec![Set::default(); sets].into_boxed_slice();
        for old in &self.0 {
            for &ghost in old.0.iter().rev().filter(|ghost| ghost.0 != 0) {
                new[set_index(ghost.name(), sets)].push(ghost);
            }
        }
        self.0 = new;
    }
}
