//! The default ranking: how many hits to expect of an entry for each miss that it is held, learned
//! from how keys of the same age and use count have fared. After LHD (Beckmann, Chen and Cidon,
//! NSDI 2018).

use std::sync::atomic::Ordering::Relaxed;

use super::recency::{BUCKETS, CLASSES, Recency, bucket};
use super::usage::Uses;

/// An entry is worth nothing once idle for this many misses, or this many for each resident.
const LEAST_HORIZON: u32 = 3_000_000;
const HORIZON_PER_RESIDENT: usize = 64;
/// A tick tells readers the time and samples the keys. It comes with each miss, or in a large cache
/// this often in as many misses as there are entries.
const MOST_TICKS_PER_TURNOVER: usize = 4096;
/// The most ticks between two rebuilds of the rates.
const REBUILD_INTERVAL: u64 = 512;

type Grid<T> = [[T; CLASSES]; BUCKETS];

pub(super) struct Learned {
    misses: u64,
    ticks: u64,
    /// When the last tick came, and how many misses it stands for.
    ticked_at: u64,
    tick_length: u64,
    pub(super) fading: f32,
    /// The misses and ticks at the last rebuild.
    rebuilt_at: (u64, u64),
    /// Reuses seen in each state, and misses that keys have spent in it. Both fade.
    reuses: Grid<f32>,
    exposure: Grid<f32>,
    /// The sum of the readers' counts when they were last collected.
    collected: Grid<u32>,
    rates: Grid<f32>,
}

impl Learned {
    pub(super) fn new() -> Self {
        Self {
            misses: 0,
            ticks: 0,
            ticked_at: 0,
            tick_length: 1,
            fading: 0.0,
            rebuilt_at: (0, 0),
            reuses: [[0.0; CLASSES]; BUCKETS],
            exposure: [[0.0; CLASSES]; BUCKETS],
            collected: [[0; CLASSES]; BUCKETS],
            rates: [[0.0; CLASSES]; BUCKETS],
        }
    }

    #[inline]
    pub(super) fn now(&self) -> u32 {
        self.misses as u32
    }

    #[inline]
    pub(super) fn rate(&self, recency: Recency) -> f32 {
        self.rates[bucket(self.now().wrapping_sub(recency.last))][recency.class()]
    }

    /// Counts a miss, and returns whether a tick is due.
    #[inline]
    pub(super) fn count_miss(&mut self, residents: usize) -> bool {
        self.misses += 1;
        let length = self.misses - self.ticked_at;
        if length <= (residents / MOST_TICKS_PER_TURNOVER) as u64 {
            return false;
        }
        self.ticks += 1;
        (self.ticked_at, self.tick_length) = (self.misses, length);
        self.fading = 1.0 / (4 * residents.max(64)) as f32;
        true
    }

    /// Notes that about `keys` keys were like this one for a tick.
    #[inline]
    pub(super) fn expose(&mut self, recency: Recency, keys: f32) {
        self.exposure[bucket(recency.age(self.now()))][recency.class()] +=
            keys * self.tick_length as f32;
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
        self.ticks - self.rebuilt_at.1 >= (self.ticks / 4).clamp(1, REBUILD_INTERVAL)
    }

    /// Works the rates out again, for so many resident and remembered keys.
    pub(super) fn rebuild<'a>(
        &mut self,
        residents: usize,
        remembered: usize,
        readers: impl Iterator<Item = &'a Uses>,
    ) {
        self.collect(readers);
        let horizon =
            u32::try_from(residents.saturating_mul(HORIZON_PER_RESIDENT)).unwrap_or(u32::MAX);
        self.rates = rates(
            &self.reuses,
            &self.exposure,
            bucket(horizon.max(LEAST_HORIZON)),
        );
        let half_life = 4 * (residents + remembered).max(1024);
        let left = (-((self.misses - self.rebuilt_at.0) as f32) / half_life as f32).exp2();
        for grid in [&mut self.reuses, &mut self.exposure] {
            for count in grid.as_flattened_mut() {
                // Arithmetic on subnormal numbers is slow.
                *count = if *count > 1e-6 { *count * left } else { 0.0 };
            }
        }
        self.rebuilt_at = (self.misses, self.ticks);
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

/// For each state, the best ratio of expected reuses to expected misses held, over every age until
/// which the entry could be held. It is zero from the bucket `horizon` on.
fn rates(reuses: &Grid<f32>, exposure: &Grid<f32>, horizon: usize) -> Grid<f32> {
    let mut reused = [[0.0; CLASSES]; BUCKETS];
    let mut held = [[0.0; CLASSES]; BUCKETS];
    for bucket in 0..horizon {
        let age = (bucket as f32 / 2.0).exp2();
        let width = 0.414 * age;
        for class in 0..CLASSES {
            // One imagined reuse, as if the young and the often used were the likeliest.
            let prior_time = (age + 16.0) / (0.1 * (class + 1) as f32);
            let hazard = (reuses[bucket][class] + 1.0) / (exposure[bucket][class] + prior_time);
            reused[bucket][class] = -(-hazard * width).exp_m1();
            held[bucket][class] = reused[bucket][class] / hazard;
        }
    }
    let mut rates = [[0.0_f32; CLASSES]; BUCKETS];
    for (from, best) in rates.iter_mut().enumerate() {
        let (mut hits, mut time, mut left) = ([0.0; CLASSES], [0.0; CLASSES], [1.0; CLASSES]);
        for until in from..horizon {
            for class in 0..CLASSES {
                hits[class] += left[class] * reused[until][class];
                time[class] += left[class] * held[until][class];
                left[class] = (left[class] * (1.0 - reused[until][class])).max(1e-12);
                best[class] = best[class].max(hits[class] / time[class]);
            }
        }
    }
    rates
}
