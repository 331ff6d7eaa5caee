//! A page of cells, and reading it without the lock.
//!
//! A byte for each bucket leads to the first of a chain, and there are so many that most chains are
//! one cell. So a page can be full, and a cell never moves to make way for another.

use std::num::NonZero;
use std::{array, iter};

use super::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use super::sync::atomic::{AtomicU8, AtomicU64, fence};
use super::sync::{Watched, prefetch, unmodelled};
use super::visits::Visit;
use crate::key::FunctionId;
use crate::memory::entry::{Entry, Handle, Identity};
use crate::policy::Stamp;
use crate::sync::IS_MODEL;

/// One for each bit of a word. A model's pages are small, so that they split.
pub(super) const CELLS: usize = if IS_MODEL { 3 } else { 64 };
const BUCKETS: usize = if IS_MODEL { 1 } else { 256 };
/// In place of a link.
pub(super) const END: u8 = u8::MAX;
/// In a version.
pub(super) const LOCKED: u64 = 1;

#[derive(Default)]
#[repr(C)]
pub(super) struct Cell {
    identity: (AtomicU64, unmodelled::AtomicU64, AtomicU64),
    word: AtomicU64,
    nanos: AtomicU64,
    /// Readers write this without the lock. A lost or misplaced write only blurs a score.
    stamp: unmodelled::AtomicU64,
}

impl Cell {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn get(&self) -> Entry {
        let (first, second, last) = &self.identity;
        let (first, second) = (first.load(Relaxed), second.load(Relaxed));
        Entry {
            identity: Identity([first, second, last.load(Relaxed)]),
            word: self.word.load(Relaxed),
            nanos: self.nanos.load(Relaxed),
            stamp: Stamp(self.stamp.load(Relaxed)),
        }
    }

    #[inline]
    pub(super) fn set(&self, entry: &Entry) {
        self.identity.0.store(entry.identity.0[0], Relaxed);
        self.identity.1.store(entry.identity.0[1], Relaxed);
        self.identity.2.store(entry.identity.0[2], Relaxed);
        self.word.store(entry.word, Relaxed);
        self.nanos.store(entry.nanos, Relaxed);
        self.stamp.store(entry.stamp.0, Relaxed);
    }
}

/// A cell of a page.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(in crate::memory) struct At(pub(super) usize);

/// Without the lock, what is read of it may be torn.
#[repr(C)]
pub(in crate::memory) struct Page {
    /// Odd while a writer holds the page, and for good once the page has left its table.
    pub(super) version: AtomicU64,
    /// A bit for each cell that is in use.
    pub(super) used: AtomicU64,
    /// It has the handles of one function whose top `depth` bits are those of `first`.
    pub(super) first: Handle,
    pub(super) depth: AtomicU8,
    /// For each cell, the next in its chain, and its bucket.
    pub(super) links: [(AtomicU8, unmodelled::AtomicU8); CELLS],
    pub(super) heads: [AtomicU8; BUCKETS],
    pub(super) cells: [Cell; CELLS],
    pub(super) life: Watched,
}

/// Why a search without the lock found nothing.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Unfound {
    Absent,
    /// A writer may have been at work, or there is a result that could not be taken.
    Unsure,
}

/// A cell, a whole copy of it, and the page's version then.
type Copied = (At, Entry, u64);

/// A whole copy of a cell, during the visit that found it.
pub(in crate::memory) struct Found<'a> {
    pub(in crate::memory) entry: Entry,
    cell: &'a Cell,
    /// Its page's, and what that was.
    version: (&'a AtomicU64, u64),
    _visit: Visit<'a>,
}

impl<'a> Found<'a> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn new(page: &'a Page, (at, entry, version): Copied, _visit: Visit<'a>) -> Self {
        Self {
            entry,
            cell: &page.cells[at.0],
            version: (&page.version, version),
            _visit,
        }
    }

    #[inline]
    pub(in crate::memory) fn set_stamp(&self, stamp: Stamp) {
        self.cell.stamp.store(stamp.0, Relaxed);
    }

    #[inline]
    pub(super) fn is_unchanged(&self) -> bool {
        self.version.0.load(SeqCst) == self.version.1
    }
}

#[inline]
pub(super) fn bucket_of(place: Handle) -> u8 {
    (place.lowest_hash_byte() as usize % BUCKETS) as u8
}

impl Page {
    /// Empty and locked.
    pub(super) fn new(first: Handle, depth: u32) -> Box<Self> {
        Box::new(Self {
            version: AtomicU64::new(LOCKED),
            used: AtomicU64::new(0),
            first,
            depth: AtomicU8::new(depth as u8),
            links: array::from_fn(|_| Default::default()),
            heads: array::from_fn(|_| AtomicU8::new(END)),
            cells: array::from_fn(|_| Cell::default()),
            life: Watched::default(),
        })
    }

    #[inline]
    pub(in crate::memory) fn function(&self) -> FunctionId {
        self.first.function()
    }

    #[inline]
    pub(super) fn depth(&self) -> u32 {
        self.depth.load(Relaxed).into()
    }

    #[inline]
    pub(super) fn covers(&self, place: Handle) -> bool {
        (place.0 ^ self.first.0).leading_zeros() >= self.depth()
    }

    pub(super) fn len(&self) -> usize {
        self.used.load(Relaxed).count_ones() as usize
    }

    #[inline]
    pub(in crate::memory) fn is_full(&self) -> bool {
        self.used.load(Relaxed) == u64::MAX >> (64 - CELLS)
    }

    #[inline]
    pub(in crate::memory) fn entry(&self, at: At) -> Entry {
        self.cells[at.0 % CELLS].get()
    }

    /// The cells that may have this handle.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::memory) fn chain(&self, place: Handle) -> impl Iterator<Item = (At, Entry)> {
        let mut link = &self.heads[usize::from(bucket_of(place))];
        iter::from_fn(move || {
            let at = usize::from(link.load(Relaxed));
            link = &self.links.get(at)?.0;
            Some((At(at), self.cells[at].get()))
        })
    }

    /// The cells that are in use now, from about this one and around.
    #[inline]
    pub(in crate::memory) fn places(&self, from: u32) -> impl Iterator<Item = At> + use<> {
        let mut left = self.used.load(Relaxed).rotate_right(from);
        iter::from_fn(move || {
            let at = NonZero::new(left)?.trailing_zeros() + from;
            left &= left - 1;
            Some(At(at as usize % 64))
        })
    }

    #[inline]
    fn first_sample(&self, place: Handle) -> u32 {
        u32::from(place.lowest_hash_byte()) * (64 - self.used.load(Relaxed).leading_zeros()) / 256
    }

    pub(in crate::memory) fn prefetch_sample(&self, place: Handle) {
        let cells = self.cells.iter().skip(self.first_sample(place) as usize);
        cells.take(5).for_each(prefetch);
    }

    /// Its results, from as far into the page as `place` is.
    #[inline]
    pub(in crate::memory) fn sample(&self, place: Handle) -> impl Iterator<Item = (At, Entry)> {
        let places = self.places(self.first_sample(place));
        (places.map(|at| (at, self.entry(at)))).filter(|(_, entry)| entry.identity.is_result())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn find(
        &self,
        place: Handle,
        is_wanted: impl Fn(Identity) -> bool,
    ) -> Result<Copied, Unfound> {
        let version = self.version.load(Acquire) & !LOCKED;
        let check = || {
            self.life.read();
            fence(Acquire);
            let is_whole = self.version.load(Relaxed) == version;
            is_whole.then_some(()).ok_or(Unfound::Unsure)
        };
        for (at, entry) in self.chain(place) {
            // Even for another key, since a chain that is being changed can be a loop.
            check()?;
            if is_wanted(entry.identity) {
                return Ok((at, entry, version));
            }
        }
        // The page may have split since the directory was read.
        self.covers(place).then_some(()).ok_or(Unfound::Unsure)?;
        check().and(Err(Unfound::Absent))
    }
}
