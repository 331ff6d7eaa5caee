//! Counts that are kept apart for each concurrent reader, and added up on request.

use std::time::Duration;

use super::growing::GrowingArray;
use crate::key::FunctionId;
use crate::policy::Uses;
use crate::sync::Mutex;
use crate::sync::atomic::AtomicU64;
use crate::sync::atomic::Ordering::Relaxed;

/// One function's counts.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub(crate) struct Tally {
    pub(crate) hits: u64,
    pub(crate) misses: u64,
    /// Entries that left for want of room. Expiry, removal and replacement are not counted.
    pub(crate) evictions: u64,
    pub(crate) rejections: u64,
    pub(crate) entries: u64,
    pub(crate) bytes: u64,
    pub(crate) time_saved: Duration,
}

#[derive(Default)]
struct FunctionCounts {
    hits: AtomicU64,
    misses: AtomicU64,
    nanos_saved: AtomicU64,
    /// Whole seconds moved out of `nanos_saved` before it overflowed.
    seconds_saved: AtomicU64,
}

/// It has one writer at a time, so a load and a store count exactly.
#[derive(Default)]
#[repr(C)]
pub(super) struct Counts {
    functions: GrowingArray<FunctionCounts, 32>,
    /// Keeps a sum from seeing time in neither field, or in both.
    carrying: Mutex<()>,
    pub(super) uses: Uses,
}

impl Counts {
    #[inline(always)]
    pub(super) fn count_hit(&self, function: FunctionId, nanos_saved: u64) {
        let counts = self.functions.reach(function.0 as usize);
        counts.hits.store(counts.hits.load(Relaxed) + 1, Relaxed);
        match counts.nanos_saved.load(Relaxed).checked_add(nanos_saved) {
            Some(sum) => counts.nanos_saved.store(sum, Relaxed),
            None => self.carry(counts, nanos_saved),
        }
    }

    #[cold]
    fn carry(&self, counts: &FunctionCounts, nanos_saved: u64) {
        let _carrying = self.carrying.lock();
        let sum = counts
            .saved()
            .saturating_add(Duration::from_nanos(nanos_saved));
        counts.seconds_saved.store(sum.as_secs(), Relaxed);
        counts.nanos_saved.store(sum.subsec_nanos().into(), Relaxed);
    }

    #[inline]
    pub(super) fn count_miss(&self, function: FunctionId) {
        let misses = &self.functions.reach(function.0 as usize).misses;
        misses.store(misses.load(Relaxed) + 1, Relaxed);
    }

    /// Adds these counts to `tallies`, which is indexed by function.
    pub(super) fn add_to(&self, tallies: &mut Vec<Tally>) {
        let _carrying = self.carrying.lock();
        for (function, counts) in self.functions.iter().enumerate() {
            let (hits, misses) = (counts.hits.load(Relaxed), counts.misses.load(Relaxed));
            if hits > 0 || misses > 0 {
                let tally = tally_of(tallies, FunctionId(function as u32));
                tally.hits += hits;
                tally.misses += misses;
                tally.time_saved = tally.time_saved.saturating_add(counts.saved());
            }
        }
    }
}

impl FunctionCounts {
    fn saved(&self) -> Duration {
        let seconds = Duration::from_secs(self.seconds_saved.load(Relaxed));
        seconds.saturating_add(Duration::from_nanos(self.nanos_saved.load(Relaxed)))
    }
}

#[inline]
pub(super) fn tally_of(tallies: &mut Vec<Tally>, function: FunctionId) -> &mut Tally {
    let index = function.0 as usize;
    if index >= tallies.len() {
        tallies.resize(index + 1, Tally::default());
    }
    &mut tallies[index]
}
