//! The default ranking: how many hits to expect of an entry for each tick that it is held, learned
//! from how keys of the same age and use count have fared. After LHD (Beckmann, Chen and Cidon,
//! NSDI 2018).

use std::sync::atomic::Ordering::Relaxed;

use super::usage::{Stamp, Uses};

/// Use counts above 1, 2, 4, 8 and 16 each start a class.
pub(super) const CLASSES: usize = 6;
/// Ages are grouped in steps of √2. An entry that reaches the last is worth nothing.
pub(super) const BUCKETS: usize = 44;
/// Where a use count stops, so that hits on a hot entry need not write to it.
const MOST_USES: f32 = 20.0;
/// The clock ticks with each miss, or this often in as many misses as there are entries.
const MOST_TICKS_PER_TURNOVER: usize = 4096;
/// The most ticks between two rebuilds of the rates.
const REBUILD_INTERVAL: u64 = 512;

type Grid<T> = [[T; CLASSES]; BUCKETS];

/// When a key was last used, and how often.
#[derive(Clone, Copy, Debug)]
pub(super) struct Recency {
    pub(super) last: u32,
    /// At least 1. Earlier uses count for less.
    pub(super) uses: f32,
}

impl From<Stamp> for Recency {
    #[inline]
    fn from(Stamp(bits): Stamp) -> Self {
        Self {
            last: bits as u32,
            uses: f32::from_bits((bits >> 32) as u32),
        }
    }
}

impl From<Recency> for Stamp {
    #[inline]
    fn from(recency: Recency) -> Self {
        Self(u64::from(recency.uses.to_bits()) << 32 | u64::from(recency.last))
    }
}

impl Recency {
    pub(super) fn hottest(now: u32) -> Self {
        Self {
            last: now,
            uses: MOST_USES,
        }
    }

    /// Zero if another thread's use came from a later tick than `now`.
    #[inline]
    pub(super) fn age(self, now: u32) -> u32 {
        let age = now.wrapping_sub(self.last);
        if age > u32::MAX - (1 << 16) { 0 } else { age }
    }

    #[inline]
    pub(super) fn class(self) -> usize {
        // The exponent of the float just below, which is 126 for a count of 1.
        let exponent = self.uses.to_bits().wrapping_sub(1) >> 23;
        (exponent.wrapping_sub(126) as usize).min(CLASSES - 1)
    }

    #[inline]
    pub(super) fn used(self, now: u32, fading: f32) -> Self {
        let left = match self.age(now) {
            0 => 1.0,
            age => (age as f32 * -fading).exp2(),
        };
        Self {
            last: now,
            uses: (self.uses * left + 1.0).min(MOST_USES),
        }
    }
}

#[inline]
pub(super) fn bucket(age: u32) -> usize {
    let age = u64::from(age.min(1 << 24)) + 1;
    ((age * age).ilog2() as usize).min(BUCKETS - 1)
}

pub(super) struct Learned {
    /// Ticks so far.
    ticks: u64,
    misses_per_tick: usize,
    misses_this_tick: usize,
    pub(super) fading: f32,
    rebuilt_at: u64,
    /// Reuses seen in each state, and ticks that keys have spent in it. Both fade.
    reuses: Grid<f32>,
    exposure: Grid<f32>,
    /// The sum of the readers' counts when they were last collected.
    collected: Grid<u32>,
    rates: Grid<f32>,
}

impl Learned {
    pub(super) fn new() -> Self {
        Self {
            ticks: 0,
            misses_per_tick: 1,
            misses_this_tick: 0,
            fading: 0.0,
            rebuilt_at: 0,
            reuses: [[0.0; CLASSES]; BUCKETS],
            exposure: [[0.0; CLASSES]; BUCKETS],
            collected: [[0; CLASSES]; BUCKETS],
            rates: [[0.0; CLASSES]; BUCKETS],
        }
    }

    #[inline]
    pub(super) fn now(&self) -> u32 {
        self.ticks as u32
    }

    #[inline]
    pub(super) fn rate(&self, recency: Recency) -> f32 {
        self.rates[bucket(self.now().wrapping_sub(recency.last))][recency.class()]
    }

    /// Counts a miss, and returns whether the clock ticked.
    #[inline]
    pub(super) fn count_miss(&mut self, residents: usize) -> bool {
        self.misses_this_tick += 1;
        if self.misses_this_tick < self.misses_per_tick {
            return false;
        }
        self.ticks += 1;
        self.misses_this_tick = 0;
        self.misses_per_tick = 1 + residents / MOST_TICKS_PER_TURNOVER;
        self.fading = self.misses_per_tick as f32 / (4 * residents.max(64)) as f32;
        true
    }

    /// Notes that about `keys` keys were like this one for a tick.
    #[inline]
    pub(super) fn expose(&mut self, recency: Recency, keys: f32) {
        self.exposure[bucket(recency.age(self.now()))][recency.class()] += keys;
    }

    /// The history of a key that has just missed.
    #[inline]
    pub(super) fn used(&mut self, before: Option<Recency>) -> Recency {
        let now = self.now();
        let Some(before) = before else {
            return Recency {
                last: now,
                uses: 1.0,
            };
        };
        self.reuses[bucket(before.age(now))][before.class()] += 1.0;
        before.used(now, self.fading)
    }

    /// Often at first, when each miss teaches much.
    pub(super) fn is_due(&self) -> bool {
        self.ticks - self.rebuilt_at >= (self.ticks / 4).clamp(1, REBUILD_INTERVAL)
    }

    /// Works the rates out again. `tracked` counts resident and remembered keys.
    pub(super) fn rebuild<'a>(&mut self, tracked: usize, readers: impl Iterator<Item = &'a Uses>) {
        self.collect(readers);
        self.rates = rates(&self.reuses, &self.exposure);
        let misses = (self.ticks - self.rebuilt_at) as f32 * self.misses_per_tick as f32;
        let left = (-misses / (4 * tracked.max(1024)) as f32).exp2();
        for grid in [&mut self.reuses, &mut self.exposure] {
            for count in grid.as_flattened_mut() {
                // Arithmetic on subnormal numbers is slow.
                *count = if *count > 1e-6 { *count * left } else { 0.0 };
            }
        }
        self.rebuilt_at = self.ticks;
    }

    fn collect<'a>(&mut self, readers: impl Iterator<Item = &'a Uses>) {
        let mut sums = [0_u32; CLASSES * BUCKETS];
        for uses in readers {
            for (sum, count) in sums.iter_mut().zip(uses.reuses.as_flattened()) {
                *sum = sum.wrapping_add(count.load(Relaxed));
            }
        }
        let collected = self.collected.as_flattened_mut();
        for (state, reuses) in self.reuses.as_flattened_mut().iter_mut().enumerate() {
            *reuses += sums[state].wrapping_sub(collected[state]) as f32;
            collected[state] = sums[state];
        }
    }
}

/// For each state, the best ratio of expected reuses to expected ticks held, over every age until
/// which the entry could be held.
fn rates(reuses: &Grid<f32>, exposure: &Grid<f32>) -> Grid<f32> {
    const LIVE_BUCKETS: usize = BUCKETS - 1;
    let mut reused = [[0.0; CLASSES]; LIVE_BUCKETS];
    let mut held = [[0.0; CLASSES]; LIVE_BUCKETS];
    for bucket in 0..LIVE_BUCKETS {
        let age = (bucket as f32 / 2.0).exp2();
        let width = 0.414 * age;
        for class in 0..CLASSES {
            // One imagined reuse, as if the young and the often used were the likeliest.
            let prior_ticks = (age + 16.0) / (0.1 * (class + 1) as f32);
            let hazard = (reuses[bucket][class] + 1.0) / (exposure[bucket][class] + prior_ticks);
            reused[bucket][class] = -(-hazard * width).exp_m1();
            held[bucket][class] = reused[bucket][class] / hazard;
        }
    }
    let mut rates = [[0.0_f32; CLASSES]; BUCKETS];
    for (from, best) in rates.iter_mut().enumerate() {
        let (mut hits, mut ticks, mut left) = ([0.0; CLASSES], [0.0; CLASSES], [1.0; CLASSES]);
        for until in from..LIVE_BUCKETS {
            for class in 0..CLASSES {
                hits[class] += left[class] * reused[until][class];
                ticks[class] += left[class] * held[until][class];
                left[class] = (left[class] * (1.0 - reused[until][class])).max(1e-12);
                best[class] = best[class].max(hits[class] / ticks[class]);
            }
        }
    }
    rates
}
