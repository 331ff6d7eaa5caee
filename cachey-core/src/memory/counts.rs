//! Counts that are kept apart for each concurrent thread, and added up on request.

use std::time::Duration;

use super::growing::GrowingArray;
use crate::key::FunctionId;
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
    /// Entries that left, or were replaced, after their expiry.
    pub(crate) expirations: u64,
    pub(crate) rejections: u64,
    pub(crate) entries: u64,
    pub(crate) bytes: u64,
    pub(crate) time_saved: Duration,
}

/// It has one writer at a time, so a load and a store count exactly. It wraps, because one thread
/// may remove what another added.
#[derive(Default)]
pub(super) struct Counter(AtomicU64);

impl Counter {
    #[inline]
    pub(super) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    #[inline]
    pub(super) fn set(&self, count: u64) {
        self.0.store(count, Relaxed);
    }

    #[inline]
    pub(super) fn add(&self, count: u64) {
        self.set(self.get().wrapping_add(count));
    }

    #[inline]
    pub(super) fn subtract(&self, count: u64) {
        self.add(count.wrapping_neg());
    }
}

#[derive(Default)]
pub(super) struct FunctionCounts {
    hits: Counter,
    nanos_saved: AtomicU64,
    /// Whole seconds moved out of `nanos_saved` before it overflowed.
    seconds_saved: AtomicU64,
    pub(super) misses: Counter,
    // The rest change only under a shard's lock.
    pub(super) evictions: Counter,
    pub(super) expirations: Counter,
    pub(super) rejections: Counter,
    pub(super) entries: Counter,
    pub(super) bytes: Counter,
}

impl FunctionCounts {
    fn saved(&self) -> Duration {
        let seconds = Duration::from_secs(self.seconds_saved.load(Relaxed));
        seconds.saturating_add(Duration::from_nanos(self.nanos_saved.load(Relaxed)))
    }
}

#[derive(Default)]
pub(super) struct Counts {
    functions: GrowingArray<FunctionCounts, 32>,
    /// Keeps a sum from seeing time in neither field, or in both.
    carrying: Mutex<()>,
}

impl Counts {
    #[inline]
    pub(super) fn of(&self, function: FunctionId) -> &FunctionCounts {
        self.functions.reach(function.0 as usize)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn count_hit(&self, function: FunctionId, nanos_saved: u64) {
        if self.try_count_hit(function, nanos_saved).is_none() {
            self.count_rare_hit(function, nanos_saved);
        }
    }

    /// Counts nothing if that would take an allocation or a carry.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn try_count_hit(&self, function: FunctionId, nanos_saved: u64) -> Option<()> {
        let counts = self.functions.get(function.0 as usize)?;
        let sum = counts.nanos_saved.load(Relaxed).checked_add(nanos_saved)?;
        counts.nanos_saved.store(sum, Relaxed);
        counts.hits.add(1);
        Some(())
    }

    #[cold]
    fn count_rare_hit(&self, function: FunctionId, nanos_saved: u64) {
        let counts = self.of(function);
        counts.hits.add(1);
        let _carrying = self.carrying.lock();
        let sum = (counts.saved()).saturating_add(Duration::from_nanos(nanos_saved));
        counts.seconds_saved.store(sum.as_secs(), Relaxed);
        counts.nanos_saved.store(sum.subsec_nanos().into(), Relaxed);
    }

    /// Adds these counts to `tallies`, which is indexed by function.
    pub(super) fn add_to(&self, tallies: &mut Vec<Tally>) {
        let _carrying = self.carrying.lock();
        for (function, counts) in self.functions.iter() {
            if function >= tallies.len() {
                tallies.resize(function + 1, Tally::default());
            }
            let tally = &mut tallies[function];
            for (sum, counter) in [
                (&mut tally.hits, &counts.hits),
                (&mut tally.misses, &counts.misses),
                (&mut tally.evictions, &counts.evictions),
                (&mut tally.expirations, &counts.expirations),
                (&mut tally.rejections, &counts.rejections),
                (&mut tally.entries, &counts.entries),
                (&mut tally.bytes, &counts.bytes),
            ] {
                *sum = sum.wrapping_add(counter.get());
            }
            tally.time_saved = tally.time_saved.saturating_add(counts.saved());
        }
    }
}
