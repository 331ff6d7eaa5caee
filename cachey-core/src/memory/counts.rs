//! Each function's counts.

use std::time::Duration;

use super::entry::ENTRY_BYTES;
use super::growing::{GrowingArray, inline};
use crate::key::FunctionId;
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

/// What memory holds of one function. Every thread changes it.
#[derive(Default)]
pub(super) struct Holding {
    pub(super) entries: AtomicU64,
    /// What its boxes are charged beyond [`ENTRY_BYTES`].
    pub(super) boxed_bytes: AtomicU64,
}

impl Holding {
    pub(super) fn tally(&self) -> Tally {
        let entries = self.entries.load(Relaxed);
        Tally {
            entries,
            bytes: (entries * ENTRY_BYTES).saturating_add(self.boxed_bytes.load(Relaxed)),
            ..Tally::default()
        }
    }
}

/// It has one writer at a time, so a load and a store count exactly.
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
}

#[derive(Default)]
pub(super) struct FunctionCounts {
    hits: Counter,
    nanos_saved: Counter,
    /// How often that has overflowed.
    carries: Counter,
    pub(super) misses: Counter,
    /// In the order of `Departure`.
    pub(super) departures: [Counter; 3],
}

/// What one thread has done. They are added up on request.
#[derive(Default)]
pub(super) struct Counts(GrowingArray<FunctionCounts, { inline(64) }>);

impl Counts {
    #[inline]
    pub(super) fn of(&self, function: FunctionId) -> &FunctionCounts {
        self.0.reach(function.0 as usize)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn count_hit(&self, function: FunctionId, nanos_saved: u64) {
        let counts = self.of(function);
        counts.hits.add(1);
        let (sum, has_overflowed) = counts.nanos_saved.get().overflowing_add(nanos_saved);
        counts.nanos_saved.set(sum);
        if has_overflowed {
            counts.carries.add(1);
        }
    }

    /// Adds these counts to `tallies`, which is indexed by function.
    pub(super) fn add_to(&self, tallies: &mut Vec<Tally>) {
        for (function, counts) in self.0.iter() {
            if function >= tallies.len() {
                tallies.resize(function + 1, Tally::default());
            }
            let tally = &mut tallies[function];
            tally.hits += counts.hits.get();
            tally.misses += counts.misses.get();
            tally.expirations += counts.departures[0].get();
            tally.evictions += counts.departures[1].get();
            tally.rejections += counts.departures[2].get();
            let carries = counts.carries.get().try_into().unwrap_or(u32::MAX);
            let carried = (Duration::from_nanos(1 << 63) * 2).saturating_mul(carries);
            let saved = carried.saturating_add(Duration::from_nanos(counts.nanos_saved.get()));
            tally.time_saved = tally.time_saved.saturating_add(saved);
        }
    }
}
