//! Open addressing over cache lines. Any thread may search while one thread edits.
//!
//! An entry never moves within an array, so a search cannot pass one that is present throughout.
//! A group counts the entries that overflowed past it, so removal leaves no tombstones.

use std::iter;
use std::ptr::{self, NonNull};

use super::node::Header;
use crate::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use crate::sync::atomic::{AtomicPtr, AtomicU64};

const CELLS: usize = 7;
const LOW_BITS: u64 = 0x0001_0101_0101_0101;
const HIGH_BITS: u64 = LOW_BITS << 7;
const ONE_OVERFLOW: u64 = 1 << 56;
/// A count that got this far stays.
const MAX_OVERFLOW: u64 = 0xff << 56;

#[derive(Default)]
#[repr(align(64))]
pub(super) struct Group {
    /// A byte for each cell, zero or the entry's tag, then the overflow count.
    control: AtomicU64,
    cells: [AtomicPtr<Header>; CELLS],
}

/// How many entries so many groups take. While the table fits the processor's cache, what slows a
/// hit most is an entry away from its home group, so small arrays are kept emptier.
#[inline]
pub(super) fn capacity(groups: usize) -> usize {
    match groups {
        0..=32 => groups * CELLS / 2,
        _ => groups * CELLS * 3 / 4,
    }
}

#[inline]
fn tag(hash: u64) -> u64 {
    hash >> 57 | 0x80
}

#[inline]
pub(super) fn home(hash: u64, groups: usize) -> usize {
    (hash >> 8) as usize & groups.wrapping_sub(1)
}

/// Every group, in the order in which `hash` tries them. Their number is a power of two.
#[inline]
fn probe(groups: &[Group], hash: u64) -> impl Iterator<Item = &Group> {
    let home = home(hash, groups.len());
    (0..groups.len()).map(move |step| &groups[(home + step) & (groups.len() - 1)])
}

/// The cells that may hold this hash.
#[inline(always)]
fn matches(control: u64, hash: u64) -> impl Iterator<Item = usize> {
    let differences = control ^ (tag(hash) * LOW_BITS);
    let mut zeros = differences.wrapping_sub(LOW_BITS) & !differences & HIGH_BITS;
    iter::from_fn(move || {
        let cell = (zeros != 0).then(|| zeros.trailing_zeros() as usize / 8)?;
        zeros &= zeros - 1;
        Some(cell)
    })
}

/// The first node in `group` that may have this hash. Usually it is the one wanted.
#[inline(always)]
pub(super) fn guess(group: &Group, hash: u64) -> Option<NonNull<Header>> {
    let cell = matches(group.control.load(SeqCst), hash).next()?;
    NonNull::new(group.cells[cell].load(SeqCst))
}

/// Offers `accept` each node that may have this hash.
#[inline(always)]
pub(super) fn find<R>(
    groups: &[Group],
    hash: u64,
    accept: impl Fn(NonNull<Header>) -> Option<R>,
) -> Option<R> {
    let home = home(hash, groups.len());
    let mut index = home;
    loop {
        let group = groups.get(index)?;
        let control = group.control.load(SeqCst);
        for cell in matches(control, hash) {
            if let Some(node) = NonNull::new(group.cells[cell].load(SeqCst))
                && let Some(found) = accept(node)
            {
                return Some(found);
            }
        }
        index = (index + 1) & (groups.len() - 1);
        if control < ONE_OVERFLOW || index == home {
            return None;
        }
    }
}

pub(super) fn insert(groups: &[Group], hash: u64, node: NonNull<Header>) {
    for group in probe(groups, hash) {
        let control = group.control.load(Relaxed);
        let vacant = !control & HIGH_BITS;
        if vacant != 0 {
            let cell = vacant.trailing_zeros() as usize / 8;
            group.cells[cell].store(node.as_ptr(), Release);
            (group.control).store(control | tag(hash) << (8 * cell), Release);
            return;
        }
        if control < MAX_OVERFLOW {
            group.control.store(control + ONE_OVERFLOW, Release);
        }
    }
    unreachable!("a shard grows before it is full");
}

/// Puts `new` where `old` is, or empties the cell. Panics if `old` is absent.
pub(super) fn exchange(
    groups: &[Group],
    hash: u64,
    old: NonNull<Header>,
    new: Option<NonNull<Header>>,
) {
    let (passed, group, cell) = probe(groups, hash)
        .enumerate()
        .find_map(|(passed, group)| {
            let cell = matches(group.control.load(Relaxed), hash)
                .find(|&cell| group.cells[cell].load(Relaxed) == old.as_ptr())?;
            Some((passed, group, cell))
        })
        .expect("a linked node is in its table");
    group.cells[cell].store(new.map_or(ptr::null_mut(), NonNull::as_ptr), Release);
    if new.is_some() {
        return;
    }
    let control = group.control.load(Relaxed);
    (group.control).store(control & !(0xff << (8 * cell)), Release);
    for group in probe(groups, hash).take(passed) {
        let control = group.control.load(Relaxed);
        if control < MAX_OVERFLOW {
            group.control.store(control - ONE_OVERFLOW, Release);
        }
    }
}

pub(super) fn nodes(groups: &[Group]) -> impl Iterator<Item = NonNull<Header>> {
    let cells = groups.iter().flat_map(|group| &group.cells);
    cells.filter_map(|cell| NonNull::new(cell.load(Relaxed)))
}
