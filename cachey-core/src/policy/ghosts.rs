//! Ghosts: keys that are no longer resident, remembered so that one that returns keeps its history.
//!
//! A ghost is eight bytes and holds only part of a hash. A key taken for another starts with the
//! wrong history, which affects its rank and nothing else.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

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
#[derive(Default)]
#[repr(align(64))]
struct Set([AtomicU64; WAYS]);

impl Set {
    #[inline]
    fn push(&self, mut ghost: Ghost) {
        for way in &self.0 {
            let older = Ghost(way.load(Relaxed));
            way.store(ghost.0, Relaxed);
            ghost = older;
        }
    }

    #[inline]
    fn ways(&self) -> impl DoubleEndedIterator<Item = Ghost> {
        self.0.iter().map(|way| Ghost(way.load(Relaxed)))
    }

    #[inline]
    fn find(&self, name: u32) -> Option<(usize, Ghost)> {
        (self.ways().enumerate()).find(|(_, ghost)| ghost.name() == name && ghost.0 != 0)
    }
}

/// The ghosts whose hashes have the same first bits. Threads change them with no lock: two that
/// meet in one set may lose or double a ghost.
pub(crate) struct Ghosts(Box<[Set]>);

/// The bits after those that choose the part.
#[inline]
fn name_of(hash: u64) -> u32 {
    (hash >> 32) as u32 % (1 << NAME_BITS)
}

impl Ghosts {
    /// Each is resized alone, so that no miss pays for them all.
    pub(crate) const PARTS: usize = if crate::sync::IS_MODEL {
        1
    } else {
        1 << (u32::BITS - NAME_BITS)
    };

    #[inline]
    pub(crate) fn part_of(hash: u64) -> usize {
        (hash >> (32 + NAME_BITS)) as usize % Self::PARTS
    }

    /// A hash of each part.
    pub(crate) fn every_part() -> impl Iterator<Item = u64> {
        (0..Self::PARTS as u64).map(|part| part << (32 + NAME_BITS))
    }

    /// A ghost for each resident of a cache, and a second while that costs little. In replays the
    /// second helped with loops, and more saved no more time.
    #[inline]
    pub(crate) fn wanted(residents: usize) -> usize {
        residents.max((2 * residents).min(1 << 15))
    }

    #[inline]
    fn sets_for(residents: usize) -> usize {
        Self::wanted(residents).div_ceil(Self::PARTS * WAYS).max(1)
    }

    /// A part for a cache of so many residents, with the ghosts of `old` that fit.
    #[cold]
    pub(crate) fn new(residents: usize, old: Option<&Self>) -> Self {
        let new = Self(
            (0..Self::sets_for(residents))
                .map(|_| Set::default())
                .collect(),
        );
        for set in old.iter().flat_map(|old| &old.0) {
            for ghost in set.ways().rev().filter(|ghost| ghost.0 != 0) {
                new.set(ghost.name()).push(ghost);
            }
        }
        new
    }

    #[inline]
    pub(crate) fn suits(&self, residents: usize) -> bool {
        let wanted = Self::sets_for(residents);
        self.0.len().abs_diff(wanted) <= wanted / 4
    }

    pub(crate) fn is_too_large_for(&self, residents: usize) -> bool {
        !self.suits(residents) && self.0.len() > Self::sets_for(residents)
    }

    pub(crate) fn bytes(&self) -> usize {
        size_of_val(&*self.0)
    }

    #[inline]
    fn set(&self, name: u32) -> &Set {
        &self.0[((u64::from(name) * self.0.len() as u64) >> NAME_BITS) as usize]
    }

    #[inline]
    pub(crate) fn remember(&self, hash: u64, history: u64, why: Departure) {
        let name = name_of(hash);
        let ghost = u64::from(name) << HISTORY_BITS | (history % (1 << HISTORY_BITS));
        self.set(name).push(Ghost(ghost << 2 | why as u64));
    }

    /// Takes a key's history out.
    #[inline]
    pub(crate) fn recall(&self, hash: u64) -> Option<u64> {
        let set = self.set(name_of(hash));
        let (found, ghost) = set.find(name_of(hash))?;
        for way in found..WAYS {
            let older = set.0.get(way + 1).map_or(0, |older| older.load(Relaxed));
            set.0[way].store(older, Relaxed);
        }
        Some(ghost.history())
    }

    /// Where a key would be.
    #[inline]
    pub(crate) fn set_of(&self, hash: u64) -> &impl Sized {
        self.set(name_of(hash))
    }

    /// Why a key left.
    pub(crate) fn departure(&self, hash: u64) -> Option<Departure> {
        self.set(name_of(hash)).find(name_of(hash))?.1.departure()
    }

    /// The histories in a set chosen by `random`, and how many sets there are.
    #[inline]
    pub(crate) fn sample(&self, random: u64) -> (impl Iterator<Item = u64>, usize) {
        let ghosts = self.set(name_of(random)).ways().filter(|it| it.0 != 0);
        (ghosts.map(Ghost::history), self.0.len())
    }
}
