//! Seven cells, and the two words that say what is in them.
//!
//! All of it is atomics, so a race is never undefined. A group's version is odd while one of its
//! cells is being written, and a reader trusts a copy only if the version stood still (Boehm, "Can
//! seqlocks get along with programming language memory models?", 2012).

use std::iter;

use super::sync::UnmodelledU64;
use super::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use super::sync::atomic::{AtomicU64, fence};
use crate::memory::entry::Entry;
use crate::policy::Stamp;

pub(super) const CELLS: usize = 7;
const LOW_BITS: u64 = 0x0001_0101_0101_0101;
pub(super) const HIGH_BITS: u64 = LOW_BITS << 7;
pub(super) const ONE_OVERFLOW: u64 = 1 << 56;
/// A count that got this far stays.
pub(super) const MAX_OVERFLOW: u64 = 0xff << 56;

#[inline]
pub(super) fn tag(hash: u64) -> u64 {
    hash & 0xff | 0x80
}

/// The cells whose bytes have their high bit set in `bits`.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn cells_in(mut bits: u64) -> impl Iterator<Item = usize> {
    bits &= HIGH_BITS;
    iter::from_fn(move || {
        let cell = (bits != 0).then(|| bits.trailing_zeros() as usize / 8)?;
        bits &= bits - 1;
        Some(cell)
    })
}

/// The occupied cells that may hold this hash.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn matches(control: u64, hash: u64) -> impl Iterator<Item = usize> {
    let differences = control ^ (tag(hash) * LOW_BITS);
    cells_in(differences.wrapping_sub(LOW_BITS) & !differences)
}

/// Where in its group an entry goes if it can, so that a search can ask for that cell at once. One in
/// eight is past the last cell, and takes the first that is vacant.
#[inline]
pub(super) fn usual_cell(hash: u64) -> usize {
    (hash >> 8) as usize % 8
}

#[derive(Default)]
#[repr(align(16))]
pub(super) struct Group {
    version: AtomicU64,
    /// A byte for each cell, zero or the entry's tag, then the overflow count.
    pub(super) control: AtomicU64,
}

impl Group {
    /// The version and the control word. Sequentially consistent, so that a reader whose claim a
    /// writer did not see finds nothing that the writer removed.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn open(&self) -> (u64, u64) {
        let version = self.version.load(SeqCst);
        let control = self.control.load(SeqCst);
        (version, control)
    }

    /// Whether what was copied since `open` gave this version is whole.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn is_still(&self, version: u64) -> bool {
        fence(Acquire);
        self.version.load(Relaxed) == version & !1
    }

    #[inline]
    pub(super) fn write(&self, cell: &Cell, entry: &Entry, control: u64) {
        let version = self.version.load(Relaxed);
        self.version.store(version + 1, Relaxed);
        fence(Release);
        cell.store(entry);
        self.control.store(control, Relaxed);
        self.version.store(version + 2, Release);
    }
}

#[derive(Default)]
#[repr(align(16))]
pub(in crate::memory) struct Cell {
    identity: (UnmodelledU64, UnmodelledU64, AtomicU64),
    word: AtomicU64,
    nanos: AtomicU64,
    stamp: UnmodelledU64,
}

impl Cell {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn load(&self) -> Entry {
        self.load_rest(self.identity())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn identity(&self) -> [u64; 3] {
        let (first, second, last) = &self.identity;
        [
            first.load(Relaxed),
            second.load(Relaxed),
            last.load(Relaxed),
        ]
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn load_rest(&self, identity: [u64; 3]) -> Entry {
        Entry {
            identity,
            word: self.word.load(Relaxed),
            nanos: self.nanos.load(Relaxed),
            stamp: Stamp(self.stamp.load(Relaxed)),
        }
    }

    #[inline]
    fn store(&self, entry: &Entry) {
        self.identity.0.store(entry.identity[0], Relaxed);
        self.identity.1.store(entry.identity[1], Relaxed);
        self.identity.2.store(entry.identity[2], Relaxed);
        self.word.store(entry.word, Relaxed);
        self.nanos.store(entry.nanos, Relaxed);
        self.set_stamp(entry.stamp);
    }

    /// A reader that races with a writer may stamp the cell's next entry, which affects only its rank.
    #[inline]
    pub(in crate::memory) fn set_stamp(&self, stamp: Stamp) {
        self.stamp.store(stamp.0, Relaxed);
    }
}

/// `loom` reports an access that does not come before this.
#[cfg(cachey_loom)]
impl Drop for Group {
    fn drop(&mut self) {
        self.version.with_mut(|_| ());
    }
}
