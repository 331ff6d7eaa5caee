//! Each function's counts.

use std::time::Duration;

use super::entry::ENTRY_BYTES;
use crate::sync::atomic::AtomicU64;
use crate::sync::atomic::Ordering::Relaxed;

/// A part of one function's counts.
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

/// What one thread has done with one function.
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

impl FunctionCounts {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn count_hit(&self, nanos_saved: u64) {
        let (sum, has_overflowed) = self.nanos_saved.get().overflowing_add(nanos_saved);
        self.hits.add(1);
        self.nanos_saved.set(sum);
        if has_overflowed {
            self.carries.add(1);
        }
    }

    pub(super) fn tally(&self) -> Tally {
        let carries = self.carries.get().try_into().unwrap_or(u32::MAX);
        let carried = (Duration::from_nanos(1 << 63) * 2).saturating_mul(carries);
        Tally {
            hits: self.hits.get(),
            misses: self.misses.get(),
            expirations: self.departures[0].get(),
            evictions: self.departures[1].get(),
            rejections: self.departures[2].get(),
            time_saved: carried.saturating_add(Duration::from_nanos(self.nanos_saved.get())),
            ..Tally::default()
        }
    }
}
