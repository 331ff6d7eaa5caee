//! A page of cells, with its lock.
//!
//! The cells lie side by side with no gaps, so a page can be full and is sampled evenly. A byte for
//! each bucket leads to the first of a chain, and there are so many that most chains are one cell.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ptr::{self, NonNull};
use std::{array, iter, mem};

use super::boxed::{Boxed, View};
use super::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use super::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, fence};
use super::sync::{UnmodelledU64, Watched};
use crate::flight::{Flight, Thread};
use crate::memory::entry::{Entry, Identity};
use crate::memory::word::Kind;
use crate::policy::Stamp;
use crate::sync::IS_MODEL;

/// As many as make a page of 4 KiB. A model's pages are small, so that they split.
pub(super) const CELLS: usize = if IS_MODEL { 3 } else { 79 };
const BUCKETS: usize = if IS_MODEL { 1 } else { 256 };
const END: u8 = u8::MAX;

/// In a version.
const LOCKED: u64 = 1;

const BUCKET_SHIFT: u32 = Identity::BITS;
const NEXT_SHIFT: u32 = Identity::BITS + 8;
const IDENTITY_BITS: u64 = (1 << Identity::BITS) - 1;

#[inline]
fn bucket_of(hash: u64) -> u8 {
    ((hash >> 24) as usize % BUCKETS) as u8
}

#[derive(Default)]
#[repr(C)]
struct Cell {
    key: (AtomicU64, UnmodelledU64),
    /// The last word of the identity, then the cell's bucket, and the next cell in that.
    label: AtomicU64,
    word: AtomicU64,
    nanos: AtomicU64,
    /// Readers write this without the lock. A lost or misplaced write only blurs a score.
    stamp: UnmodelledU64,
}

impl Cell {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn identity(&self, label: u64) -> Identity {
        let (first, second) = &self.key;
        Identity([
            first.load(Relaxed),
            second.load(Relaxed),
            label & IDENTITY_BITS,
        ])
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn entry_with(&self, identity: Identity) -> Entry {
        Entry {
            identity,
            word: self.word.load(Relaxed),
            nanos: self.nanos.load(Relaxed),
            stamp: Stamp(self.stamp.load(Relaxed)),
        }
    }

    #[inline]
    fn entry(&self) -> Entry {
        self.entry_with(self.identity(self.label.load(Relaxed)))
    }

    #[inline]
    fn set(&self, entry: &Entry, links: u64) {
        let [first, second, last] = entry.identity.0;
        self.key.0.store(first, Relaxed);
        self.key.1.store(second, Relaxed);
        self.label.store(last | links, Relaxed);
        self.word.store(entry.word, Relaxed);
        self.nanos.store(entry.nanos, Relaxed);
        self.stamp.store(entry.stamp.0, Relaxed);
    }

    #[inline]
    fn links(&self) -> u64 {
        self.label.load(Relaxed) & !IDENTITY_BITS
    }

    #[inline]
    fn bucket(&self) -> u8 {
        (self.links() >> BUCKET_SHIFT) as u8
    }

    #[inline]
    fn next(&self) -> u8 {
        (self.links() >> NEXT_SHIFT) as u8
    }
}

/// The hashes whose top `depth` bits are those of `first`.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) struct Span {
    pub(super) first: u32,
    pub(super) depth: u32,
}

impl Span {
    pub(super) const ALL: Self = Self { first: 0, depth: 0 };

    /// How many values of a hash's upper half it has.
    #[inline]
    pub(super) fn width(self) -> u64 {
        1 << (32 - self.depth)
    }

    #[inline]
    pub(super) fn covers(self, hash: u64) -> bool {
        (hash >> 32).wrapping_sub(self.first.into()) < self.width()
    }
}

/// Dropping one drops nothing that its cells own.
#[repr(C)]
pub(super) struct Page {
    /// Odd while a writer holds the page, and for good once the page has left its table.
    version: AtomicU64,
    first: AtomicU32,
    depth: AtomicU8,
    len: AtomicU8,
    heads: [AtomicU8; BUCKETS],
    cells: [Cell; CELLS],
    life: Watched,
}

/// Why a search without the lock found nothing.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Unfound {
    Absent,
    /// A writer may have been at work.
    Unsure,
}

/// A whole copy of a cell.
pub(in crate::memory) struct Found<'a> {
    page: &'a Page,
    version: u64,
    cell: &'a Cell,
    entry: Entry,
}

impl Found<'_> {
    #[inline]
    pub(in crate::memory) fn entry(&self) -> &Entry {
        &self.entry
    }

    #[inline]
    pub(in crate::memory) fn set_stamp(&self, stamp: Stamp) {
        self.cell.stamp.store(stamp.0, Relaxed);
    }

    #[inline]
    pub(super) fn is_unchanged(&self) -> bool {
        self.page.version.load(SeqCst) == self.version
    }
}

impl Page {
    /// Empty, and locked for the caller.
    pub(super) fn allocate<'a>(span: Span) -> Locked<'a> {
        let page = Box::new(Self {
            version: AtomicU64::new(LOCKED),
            first: AtomicU32::new(span.first),
            depth: AtomicU8::new(span.depth as u8),
            len: AtomicU8::new(0),
            heads: array::from_fn(|_| AtomicU8::new(END)),
            cells: array::from_fn(|_| Cell::default()),
            life: Watched::default(),
        });
        Locked {
            page: NonNull::from(Box::leak(page)),
            version: 0,
            table: PhantomData,
        }
    }

    #[inline]
    pub(super) fn span(&self) -> Span {
        Span {
            first: self.first.load(Relaxed),
            depth: self.depth.load(Relaxed).into(),
        }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len.load(Relaxed).into()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn find(
        &self,
        hash: u64,
        mut is_wanted: impl FnMut(Identity) -> bool,
    ) -> Result<Found<'_>, Unfound> {
        let version = self.version.load(Acquire) & !LOCKED;
        let mut link = self.heads[usize::from(bucket_of(hash))].load(Relaxed);
        while let Some(cell) = self.cells.get(usize::from(link)) {
            let label = cell.label.load(Relaxed);
            let identity = cell.identity(label);
            if is_wanted(identity) {
                let entry = cell.entry_with(identity);
                self.check(version)?;
                return Ok(Found {
                    page: self,
                    version,
                    cell,
                    entry,
                });
            }
            // A chain that is being changed can be a loop.
            self.check(version)?;
            link = (label >> NEXT_SHIFT) as u8;
        }
        // The page may have split since the directory was read.
        let is_covered = self.span().covers(hash);
        self.check(version)?;
        Err(if is_covered {
            Unfound::Absent
        } else {
            Unfound::Unsure
        })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn check(&self, version: u64) -> Result<(), Unfound> {
        self.life.read();
        fence(Acquire);
        (self.version.load(Relaxed) == version)
            .then_some(())
            .ok_or(Unfound::Unsure)
    }

    /// Up to `count` cells, from as far into the page as `hash` is. Without the lock, they may be torn.
    #[inline]
    pub(super) fn sample(&self, hash: u64, count: usize) -> impl Iterator<Item = (At, Entry)> {
        let len = self.len();
        let fraction = (hash << self.span().depth) >> 32;
        let start = ((fraction * len as u64) >> 32) as usize;
        (start..start + count.min(len)).map(move |at| {
            let at = if at < len { at } else { at - len };
            (At(at as u8), self.cells[at].entry())
        })
    }

    /// # Safety
    /// `page` is alive now, and whoever frees it locks it first.
    #[inline]
    pub(super) unsafe fn try_lock<'a>(page: NonNull<Self>) -> Option<Locked<'a>> {
        // SAFETY: as the caller promises.
        let Self {
            version: lock,
            life,
            ..
        } = unsafe { page.as_ref() };
        life.read();
        let version = lock.load(Relaxed) & !LOCKED;
        (lock.compare_exchange(version, version | LOCKED, Acquire, Relaxed)).ok()?;
        // A reader that sees any change must see the lock too.
        fence(Release);
        Some(Locked {
            page,
            version,
            table: PhantomData,
        })
    }
}

#[cfg(cachey_loom)]
impl Drop for Page {
    fn drop(&mut self) {
        self.life.write();
    }
}

/// What a cell's word stands for, owned.
pub(in crate::memory) enum Content {
    Number(Kind, u64),
    Boxed(Boxed),
    Running(Thread),
    Flight(Box<Flight>),
}

impl Content {
    /// Makes `entry` its owner.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn enter(self, entry: Entry) -> Entry {
        let (kind, word) = match self {
            Self::Number(kind, word) => {
                assert!(kind != Kind::BOXED && kind.is_result());
                (kind, word)
            }
            Self::Boxed(boxed) => (Kind::BOXED, boxed.into_word()),
            Self::Running(thread) => (Kind::RUNNING, thread.0),
            Self::Flight(flight) => (
                Kind::FLIGHT,
                Box::into_raw(flight).expose_provenance() as u64,
            ),
        };
        Entry {
            identity: entry.identity.with_kind(kind),
            word,
            ..entry
        }
    }

    /// # Safety
    /// `entry` came from `enter`, and no cell has it any more.
    #[inline]
    unsafe fn leave(entry: &Entry) -> Self {
        match entry.identity.kind() {
            // SAFETY: as the caller promises. A reader's hazard is for `Hazards::free` to find.
            Kind::BOXED => Self::Boxed(unsafe { Boxed::from_word(entry.word) }),
            Kind::RUNNING => Self::Running(Thread(entry.word)),
            // SAFETY: as the caller promises.
            Kind::FLIGHT => Self::Flight(unsafe { Box::from_raw(flight_at(entry.word)) }),
            kind => Self::Number(kind, entry.word),
        }
    }
}

fn flight_at(word: u64) -> *mut Flight {
    ptr::with_exposed_provenance_mut(word as usize)
}

/// A cell of a locked page, until one is removed.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(in crate::memory) struct At(u8);

/// A box that leaves it must go to [`Hazards::free`](super::Hazards::free).
pub(in crate::memory) struct Locked<'a> {
    page: NonNull<Page>,
    version: u64,
    table: PhantomData<&'a Page>,
}

impl Locked<'_> {
    #[inline]
    pub(super) fn page(&self) -> &Page {
        // SAFETY: a page is freed only after it has been locked for good.
        unsafe { self.page.as_ref() }
    }

    pub(super) fn address(&self) -> NonNull<Page> {
        self.page
    }

    #[inline]
    fn cell(&self, At(at): At) -> &Cell {
        assert!(usize::from(at) < self.len());
        &self.page().cells[usize::from(at)]
    }

    #[inline]
    pub(in crate::memory) fn len(&self) -> usize {
        self.page().len()
    }

    #[inline]
    pub(in crate::memory) fn is_full(&self) -> bool {
        self.len() == CELLS
    }

    #[inline]
    pub(in crate::memory) fn entry(&self, at: At) -> Entry {
        self.cell(at).entry()
    }

    /// From the last, so that removing one moves none that is yet to come.
    pub(in crate::memory) fn places(&self) -> impl Iterator<Item = At> + use<> {
        (0..self.len() as u8).rev().map(At)
    }

    #[inline]
    pub(in crate::memory) fn sample(
        &self,
        hash: u64,
        count: usize,
    ) -> impl Iterator<Item = (At, Entry)> {
        self.page().sample(hash, count)
    }

    /// The cells that may have this hash.
    #[inline]
    pub(in crate::memory) fn chain(&self, hash: u64) -> impl Iterator<Item = (At, Identity)> {
        let page = self.page();
        let mut link = page.heads[usize::from(bucket_of(hash))].load(Relaxed);
        iter::from_fn(move || {
            let cell = page.cells.get(usize::from(link))?;
            let label = cell.label.load(Relaxed);
            let at = mem::replace(&mut link, (label >> NEXT_SHIFT) as u8);
            Some((At(at), cell.identity(label)))
        })
    }

    #[inline]
    fn word_of(&self, at: At, kind: Kind) -> Option<u64> {
        let cell = self.cell(at);
        (Identity([0, 0, cell.label.load(Relaxed)]).kind() == kind).then(|| cell.word.load(Relaxed))
    }

    /// The ticket of a placeholder.
    #[inline]
    pub(in crate::memory) fn serial(&self, at: At) -> u64 {
        self.cell(at).nanos.load(Relaxed)
    }

    #[inline]
    pub(in crate::memory) fn view(&self, at: At) -> Option<View<'_>> {
        let word = self.word_of(at, Kind::BOXED)?;
        // SAFETY: the cell owns the box, and keeps it while `self` is borrowed.
        Some(unsafe { View::new(word) })
    }

    #[inline]
    pub(in crate::memory) fn flight(&self, at: At) -> Option<&Flight> {
        let word = self.word_of(at, Kind::FLIGHT)?;
        // SAFETY: the cell owns it, and only the lock's holder follows the address.
        Some(unsafe { &*flight_at(word) })
    }

    #[inline]
    pub(in crate::memory) fn flight_mut(&mut self, at: At) -> Option<&mut Flight> {
        let word = self.word_of(at, Kind::FLIGHT)?;
        // SAFETY: as for `flight`.
        Some(unsafe { &mut *flight_at(word) })
    }

    /// The page must not be full.
    #[inline]
    pub(in crate::memory) fn push(&mut self, hash: u64, entry: Entry, content: Content) {
        self.link(bucket_of(hash), &content.enter(entry));
    }

    #[inline]
    fn link(&mut self, bucket: u8, entry: &Entry) {
        let (page, at) = (self.page(), self.len());
        let head = &page.heads[usize::from(bucket)];
        let next = u64::from(head.load(Relaxed));
        page.cells[at].set(
            entry,
            u64::from(bucket) << BUCKET_SHIFT | next << NEXT_SHIFT,
        );
        head.store(at as u8, Relaxed);
        page.len.store(at as u8 + 1, Relaxed);
    }

    /// With another for the same key.
    #[inline]
    pub(in crate::memory) fn replace(&mut self, at: At, entry: Entry, content: Content) -> Content {
        let old = self.entry(at);
        self.overwrite(at, entry, content);
        // SAFETY: it has just been overwritten.
        unsafe { Content::leave(&old) }
    }

    /// [`replace`](Self::replace) for a cell that owns nothing.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::memory) fn overwrite(&mut self, at: At, entry: Entry, content: Content) {
        let cell = self.cell(at);
        cell.set(&content.enter(entry), cell.links());
    }

    /// The last cell takes its place.
    #[inline]
    pub(in crate::memory) fn remove(&mut self, at: At) -> Content {
        let (page, cell, last) = (self.page(), self.cell(at), self.len() as u8 - 1);
        let old = cell.entry();
        self.redirect(cell.bucket(), at.0, cell.next());
        if at.0 != last {
            let moved = self.cell(At(last));
            self.redirect(moved.bucket(), last, at.0);
            cell.set(&moved.entry(), moved.links());
        }
        page.len.store(last, Relaxed);
        // SAFETY: it has just been overwritten, or lies past the end.
        unsafe { Content::leave(&old) }
    }

    /// Where a cell is, now that another has been removed.
    #[inline]
    pub(in crate::memory) fn follow(&self, at: At, removed: At) -> At {
        match usize::from(at.0) == self.len() {
            true => removed,
            false => at,
        }
    }

    /// Changes the link that leads to `from`.
    #[inline]
    fn redirect(&self, bucket: u8, from: u8, to: u8) {
        let page = self.page();
        let head = &page.heads[usize::from(bucket)];
        let mut link = head.load(Relaxed);
        if link == from {
            return head.store(to, Relaxed);
        }
        loop {
            let label = &page.cells[usize::from(link)].label;
            let old = label.load(Relaxed);
            link = (old >> NEXT_SHIFT) as u8;
            if link == from {
                return label.store(old ^ u64::from(from ^ to) << NEXT_SHIFT, Relaxed);
            }
        }
    }

    /// Gives the page a new span, and moves the cells that `stays` refuses to `other`.
    pub(super) fn divide(
        &mut self,
        span: Span,
        other: &mut Self,
        stays: impl Fn(Identity) -> bool,
    ) {
        let len = self.len();
        self.set_span(span);
        self.page().len.store(0, Relaxed);
        (self.page().heads.iter()).for_each(|head| head.store(END, Relaxed));
        for at in 0..len {
            let cell = &self.page().cells[at];
            let (bucket, entry) = (cell.bucket(), cell.entry());
            let side =
                std::hint::select_unpredictable(stays(entry.identity), &mut *self, &mut *other);
            side.link(bucket, &entry);
        }
    }

    pub(super) fn set_span(&mut self, span: Span) {
        self.page().first.store(span.first, Relaxed);
        self.page().depth.store(span.depth as u8, Relaxed);
    }

    /// Leaves it locked, so that whoever comes by an old directory starts over.
    pub(super) fn abandon(self) -> NonNull<Page> {
        mem::ManuallyDrop::new(self).page
    }
}

impl Drop for Locked<'_> {
    #[inline]
    fn drop(&mut self) {
        self.page().version.store(self.version + 2, Release);
    }
}
