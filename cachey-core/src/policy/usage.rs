//! How uses are recorded. This is the part of the policy that hits run, on any thread and with no
//! lock. Two that race may record one use between them, which affects only the ranking.

use std::f64::consts::LN_2;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::recency::{BUCKETS, CLASSES, Recency, Stamp, bucket};

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Ranking {
    Learned,
    /// The fixed formula, with its half-life in accesses.
    HalfLife(u64),
}

/// What an entry is ranked by.
#[derive(Debug)]
pub(crate) struct Usage {
    /// What it is charged. Never zero.
    pub(crate) bytes: u64,
    /// What it cost to compute.
    pub(crate) nanos: u64,
    stamp: AtomicU64,
}

impl Usage {
    #[inline]
    pub(crate) fn new(bytes: u64, nanos: u64) -> Self {
        Self {
            bytes: bytes.max(1),
            nanos,
            stamp: AtomicU64::new(0),
        }
    }

    #[inline]
    pub(crate) fn stamp(&self) -> Stamp {
        Stamp(self.stamp.load(Relaxed))
    }

    #[inline]
    pub(crate) fn set_stamp(&self, stamp: Stamp) {
        self.stamp.store(stamp.0, Relaxed);
    }

    /// Time saved per byte, from 2⁻⁶⁴ to 2⁶⁴. Never zero, so that free results still rank by use.
    #[inline]
    pub(super) fn density(&self) -> f64 {
        // Halved, both fit a signed integer, which converts in one instruction.
        let half = |count: u64| (count >> 1) as i64 as f64 + 0.5;
        half(self.nanos) / half(self.bytes)
    }
}

/// The hits of one reader at a time, for the policy to learn from.
pub(crate) struct Uses {
    /// Reuses by the entry's age and class. They wrap, and the policy takes differences.
    pub(super) reuses: [[AtomicU32; CLASSES]; BUCKETS],
    /// Under a half-life, accesses not yet added to the clock.
    unpublished: AtomicU64,
}

impl Default for Uses {
    fn default() -> Self {
        Self {
            reuses: [const { [const { AtomicU32::new(0) }; CLASSES] }; BUCKETS],
            unpublished: AtomicU64::new(0),
        }
    }
}

/// The policy's sense of time, which counts events and not seconds.
#[derive(Debug)]
#[repr(align(128))]
pub(crate) struct Ticks {
    /// The stamp that a use would leave as it is: used since the last tick, and as often as is counted.
    hottest: AtomicU64,
    /// By how much of a half-life a use count fades with each miss, as the bits of an `f32`.
    fading: AtomicU32,
    pub(super) half_life: Option<HalfLife>,
    accesses: AtomicU64,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct HalfLife {
    /// The logarithm of the factor by which each access outweighs the one before.
    step: f64,
    /// A reader publishes its accesses this many at a time, a small part of a half-life.
    batch: u64,
}

impl Ticks {
    pub(crate) fn new(ranking: Ranking) -> Self {
        let half_life = match ranking {
            Ranking::Learned => None,
            Ranking::HalfLife(accesses) => Some(HalfLife {
                step: (LN_2 / accesses.max(1) as f64).ln_1p() / LN_2,
                batch: (accesses / 64).clamp(1, 64),
            }),
        };
        // No level is negative, so under a half-life every use is recorded.
        let hottest = half_life.map_or(Recency::hottest(0).into(), |_| Stamp::from_level(-1.0));
        Self {
            hottest: AtomicU64::new(hottest.0),
            fading: AtomicU32::new(0),
            half_life,
            accesses: AtomicU64::new(0),
        }
    }

    #[inline]
    pub(crate) fn note_hit(&self, usage: &Usage, uses: &Uses) {
        if usage.stamp().0 != self.hottest.load(Relaxed) {
            self.record_hit(usage, uses);
        }
    }

    #[cold]
    fn record_hit(&self, usage: &Usage, uses: &Uses) {
        if let Some(half_life) = self.half_life {
            return self.record_access(half_life, usage, uses);
        }
        let before = Recency::from(usage.stamp());
        let now = Recency::from(Stamp(self.hottest.load(Relaxed))).last;
        let reuses = &uses.reuses[bucket(before.age(now))][before.class()];
        reuses.store(reuses.load(Relaxed).wrapping_add(1), Relaxed);
        let fading = f32::from_bits(self.fading.load(Relaxed));
        usage.set_stamp(before.used(now, fading).into());
    }

    #[inline(never)]
    fn record_access(&self, half_life: HalfLife, usage: &Usage, uses: &Uses) {
        let mut unpublished = uses.unpublished.load(Relaxed) + 1;
        let accesses = self.accesses.load(Relaxed) + unpublished;
        if unpublished == half_life.batch {
            self.accesses.fetch_add(unpublished, Relaxed);
            unpublished = 0;
        }
        uses.unpublished.store(unpublished, Relaxed);
        usage.set_stamp(usage.stamp().raised(accesses as f64 * half_life.step));
    }

    /// Counts a miss as an access, and returns the logarithm of its weight.
    pub(super) fn count_access(&self, half_life: HalfLife) -> f64 {
        (self.accesses.fetch_add(1, Relaxed) + 1) as f64 * half_life.step
    }

    pub(super) fn publish_tick(&self, now: u32, fading: f32) {
        (self.hottest).store(Stamp::from(Recency::hottest(now)).0, Relaxed);
        self.fading.store(fading.to_bits(), Relaxed);
    }
}
