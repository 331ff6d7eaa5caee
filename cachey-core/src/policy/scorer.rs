//! The two rankings behind one interface.
//!
//! Hits record their use on any thread and with no lock. Two that race may record one use between
//! them, which affects only the ranking.

use std::f64::consts::LN_2;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::ghosts::HISTORY_BITS;
use super::learned::{Learner, Rates, Uses};
use super::recency::{Recency, Stamp};

/// A ghost's use count keeps this many bits: three of exponent and five of mantissa.
const USES_BITS: u32 = 8;
const USES_SHIFT: u32 = 18;
/// A ghost's level is counted in these parts of a doubling.
const LEVEL_STEPS: f64 = 256.0;
/// No key has 2⁶⁴ uses, so no level is further than this above that of one use.
const LEVEL_HEADROOM: f64 = 64.0;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Ranking {
    Learned,
    /// The fixed formula, with its half-life in accesses.
    HalfLife(u64),
}

/// What an entry is ranked by.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Usage {
    /// What it is charged.
    pub(crate) bytes: u64,
    /// What it cost to compute.
    pub(crate) nanos: u64,
    pub(crate) stamp: Stamp,
}

impl Usage {
    /// Time saved per byte, from 2⁻⁶⁴ to 2⁶⁴. Never zero, so that free results still rank by use.
    #[inline]
    fn density(&self) -> f64 {
        /// A hit also saves the miss's own work. Shorter times are mostly noise, and ranking by
        /// them would close a full cache to newcomers.
        const LEAST_NANOS: u64 = 250;
        // Halved, both fit a signed integer, which converts in one instruction.
        let half = |count: u64| (count >> 1) as i64 as f64 + 0.5;
        half(self.nanos.max(LEAST_NANOS)) / half(self.bytes)
    }
}

/// The learned ranking's time, which counts misses and not seconds.
#[derive(Clone, Copy)]
pub(crate) struct Now(u32);

#[derive(Clone, Copy, Debug)]
struct HalfLife {
    /// The logarithm of the factor by which each access outweighs the one before.
    step: f64,
    /// A reader publishes its accesses this many at a time, a small part of a half-life.
    batch: u64,
}

#[repr(C, align(128))]
pub(crate) struct Policy {
    /// The stamp that a use would leave as it is: used since the last tick, and as often as is counted.
    hottest: AtomicU64,
    /// By how much of a half-life a use count fades with each miss, as the bits of an `f32`.
    fading: AtomicU32,
    half_life: Option<HalfLife>,
    accesses: AtomicU64,
    rates: Rates,
}

impl Policy {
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
            rates: Rates::default(),
        }
    }

    #[inline]
    pub(crate) fn learns(&self) -> bool {
        self.half_life.is_none()
    }

    /// The time for a thread that has had so many misses since its last tick.
    #[inline]
    pub(crate) fn now(&self, misses: u32) -> Now {
        Now((Recency::from(Stamp(self.hottest.load(Relaxed))).last).wrapping_add(misses))
    }

    /// Finite, and not negative.
    #[inline]
    pub(crate) fn score(&self, usage: &Usage, Now(now): Now) -> f64 {
        match self.half_life {
            None => usage.density() * f64::from(self.rates.get(usage.stamp.into(), now)),
            Some(_) => usage.density().log2() + 64.0 + usage.stamp.level(),
        }
    }

    /// Whether a hit would change this stamp.
    #[inline]
    pub(crate) fn is_raised_by_hit(&self, stamp: Stamp) -> bool {
        stamp.0 != self.hottest.load(Relaxed)
    }

    #[cold]
    pub(crate) fn after_hit(&self, stamp: Stamp, uses: &Uses) -> Stamp {
        let Some(half_life) = self.half_life else {
            return self.reused(stamp, self.now(0), uses);
        };
        let mut unpublished = uses.unpublished.load(Relaxed) + 1;
        let accesses = self.accesses.load(Relaxed) + unpublished;
        if unpublished == half_life.batch {
            self.accesses.fetch_add(unpublished, Relaxed);
            unpublished = 0;
        }
        uses.unpublished.store(unpublished, Relaxed);
        stamp.raised(accesses as f64 * half_life.step)
    }

    /// The history of a key that has just missed, this use included.
    #[inline]
    pub(crate) fn after_miss(&self, before: Option<Stamp>, now: Now, uses: &Uses) -> Stamp {
        let Some(half_life) = self.half_life else {
            let first = Recency {
                last: now.0,
                uses: 1.0,
            };
            return before.map_or(first.into(), |before| self.reused(before, now, uses));
        };
        let level = (self.accesses.fetch_add(1, Relaxed) + 1) as f64 * half_life.step;
        before.map_or(Stamp::from_level(level), |before| before.raised(level))
    }

    #[inline]
    fn reused(&self, before: Stamp, Now(now): Now, uses: &Uses) -> Stamp {
        uses.count(before.into(), now);
        let fading = f32::from_bits(self.fading.load(Relaxed));
        Recency::from(before).used(now, fading).into()
    }

    /// Moves time on by so many misses, and tells readers.
    pub(crate) fn tick(&self, learner: &mut Learner, misses: u32, residents: usize) {
        let hottest = Stamp::from(Recency::hottest(learner.tick(misses)));
        self.hottest.store(hottest.0, Relaxed);
        let fading = 1.0 / (4 * residents.max(64)) as f32;
        self.fading.store(fading.to_bits(), Relaxed);
    }

    pub(crate) fn rates(&self) -> &Rates {
        &self.rates
    }

    /// A stamp for a ghost, which keeps only the low `HISTORY_BITS` bits.
    #[inline]
    pub(crate) fn shorten(&self, stamp: Stamp) -> u64 {
        if self.half_life.is_some() {
            return (stamp.level() * LEVEL_STEPS).round() as u64;
        }
        let Recency { last, uses } = stamp.into();
        // Rounded up, the count stays in its class.
        let uses = (uses.to_bits() - 1_f32.to_bits()).div_ceil(1 << USES_SHIFT);
        u64::from(last) << USES_BITS | u64::from(uses)
    }

    /// The latest stamp that shortens to `history`.
    #[inline]
    pub(crate) fn restore(&self, history: u64, Now(now): Now) -> Stamp {
        if let Some(half_life) = self.half_life {
            let level = self.accesses.load(Relaxed) as f64 * half_life.step;
            let highest = ((level + LEVEL_HEADROOM) * LEVEL_STEPS) as u64;
            let below = highest.wrapping_sub(history) % (1 << HISTORY_BITS);
            return Stamp::from_level(highest.saturating_sub(below) as f64 / LEVEL_STEPS);
        }
        // Another thread's time may be a little ahead.
        let latest = now.wrapping_add(1 << 20);
        let age =
            latest.wrapping_sub((history >> USES_BITS) as u32) % (1 << (HISTORY_BITS - USES_BITS));
        let uses = (history as u32 % (1 << USES_BITS)) << USES_SHIFT;
        Stamp::from(Recency {
            last: latest.wrapping_sub(age),
            uses: f32::from_bits(1_f32.to_bits() + uses),
        })
    }
}
