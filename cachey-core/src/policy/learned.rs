//! The default ranking: how many hits to expect of an entry for each miss that it is held, learned
//! from how keys of the same age and use count have fared. After LHD (Beckmann, Chen and Cidon,
//! NSDI 2018).

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use super::recency::{BUCKETS, CLASSES, Recency, Stamp, bucket};

/// A tick tells readers the time and samples the keys. It comes with each miss, or in a large cache
/// this often in as many misses as there are entries.
const MOST_TICKS_PER_TURNOVER: usize = 4096;
/// The most ticks between two rebuilds of the rates.
const REBUILD_INTERVAL: u64 = 512;
/// Without evidence, a key used once is given this chance of a reuse in as many misses as its age and
/// the residents come to. In replays, more kept dead entries for too long.
const PRIOR_CHANCE: f32 = 0.1;

type Grid<T> = [[T; CLASSES]; BUCKETS];

fn zeros() -> Grid<AtomicU32> {
    [const { [const { AtomicU32::new(0) }; CLASSES] }; BUCKETS]
}

/// The uses that one thread at a time has seen, for the policy to learn from.
pub(crate) struct Uses {
    /// Reuses by the key's age and class, since they were last collected.
    reuses: Grid<AtomicU32>,
    /// Spares a collection the grids of idle threads.
    has_reuses: AtomicBool,
    /// Under a half-life, accesses not yet added to the policy's.
    pub(super) unpublished: AtomicU64,
}

impl Default for Uses {
    fn default() -> Self {
        Self {
            reuses: zeros(),
            has_reuses: AtomicBool::new(false),
            unpublished: AtomicU64::new(0),
        }
    }
}

impl Uses {
    /// If this races with the collection, a few reuses are collected twice.
    #[inline]
    pub(super) fn count(&self, before: Recency, now: u32) {
        let reuses = &self.reuses[bucket(before.age(now))][before.class()];
        reuses.store(reuses.load(Relaxed).saturating_add(1), Relaxed);
        self.has_reuses.store(true, Relaxed);
    }
}

/// The rate of each state, as the bits of an `f32`.
pub(crate) struct Rates(Grid<AtomicU32>);

impl Default for Rates {
    fn default() -> Self {
        Self(zeros())
    }
}

impl Rates {
    #[inline]
    pub(super) fn get(&self, recency: Recency, now: u32) -> f32 {
        f32::from_bits(self.0[bucket(recency.age(now))][recency.class()].load(Relaxed))
    }
}

/// The evidence from which the rates are worked out.
pub(crate) struct Learner {
    misses: u64,
    ticks: u64,
    /// How many misses the last tick stands for.
    tick_length: u32,
    /// The misses and ticks at the last rebuild.
    rebuilt_at: (u64, u64),
    /// Reuses seen in each state, and misses that keys have spent in it. Both fade.
    reuses: Grid<f32>,
    exposure: Grid<f32>,
}

impl Default for Learner {
    fn default() -> Self {
        Self {
            misses: 0,
            ticks: 0,
            tick_length: 1,
            rebuilt_at: (0, 0),
            reuses: [[0.0; CLASSES]; BUCKETS],
            exposure: [[0.0; CLASSES]; BUCKETS],
        }
    }
}

impl Learner {
    /// Whether so many misses make a tick.
    #[inline]
    pub(crate) fn is_tick(misses: u32, residents: usize) -> bool {
        misses as usize > residents / MOST_TICKS_PER_TURNOVER
    }

    /// Returns the time.
    pub(super) fn tick(&mut self, misses: u32) -> u32 {
        self.misses += u64::from(misses);
        self.ticks += 1;
        self.tick_length = misses;
        self.misses as u32
    }

    /// Notes that about `keys` keys were like this one for a tick.
    #[inline]
    pub(crate) fn expose(&mut self, stamp: Stamp, keys: f32) {
        let recency = Recency::from(stamp);
        self.exposure[bucket(recency.age(self.misses as u32))][recency.class()] +=
            keys * self.tick_length as f32;
    }

    /// Often at first, when each miss teaches much.
    pub(crate) fn is_due(&self) -> bool {
        self.ticks - self.rebuilt_at.1 >= (self.ticks / 4).clamp(1, REBUILD_INTERVAL)
    }

    /// Works the rates out again, for so many residents and ghosts.
    pub(crate) fn rebuild<'a>(
        &mut self,
        rates: &Rates,
        (residents, ghosts): (usize, usize),
        threads: impl Iterator<Item = &'a Uses>,
    ) {
        for uses in threads.filter(|uses| uses.has_reuses.load(Relaxed)) {
            uses.has_reuses.store(false, Relaxed);
            let counts = uses.reuses.as_flattened().iter();
            for (count, sum) in counts.zip(self.reuses.as_flattened_mut()) {
                if count.load(Relaxed) > 0 {
                    *sum += count.swap(0, Relaxed) as f32;
                }
            }
        }
        for (bucket, learned) in self.learned_rates(residents).into_iter().enumerate() {
            // No evidence takes a rate below the prior, which falls only as the entry's room is held
            // for longer. So age alone cannot trade costly work for cheap.
            let floor = prior_rate(bucket, 0, residents);
            for (rate, learned) in rates.0[bucket].iter().zip(learned) {
                rate.store(learned.max(floor).to_bits(), Relaxed);
            }
        }
        let half_life = 4 * (residents + ghosts).max(1024);
        let left = (-((self.misses - self.rebuilt_at.0) as f32) / half_life as f32).exp2();
        for grid in [&mut self.reuses, &mut self.exposure] {
            for count in grid.as_flattened_mut() {
                // Arithmetic on subnormal numbers is slow.
                *count = if *count > 1e-6 { *count * left } else { 0.0 };
            }
        }
        self.rebuilt_at = (self.misses, self.ticks);
    }

    /// For each state, the best ratio of expected reuses to expected misses held, over every age
    /// until which the entry could be held.
    fn learned_rates(&self, residents: usize) -> Grid<f32> {
        // Of greater ages there is no evidence yet.
        let horizon = (bucket(self.misses.min(u32::MAX.into()) as u32) + 4).min(BUCKETS);
        let mut reused = [[0.0; CLASSES]; BUCKETS];
        let mut held = [[0.0; CLASSES]; BUCKETS];
        for bucket in 0..horizon {
            let width = 0.414 * age_of(bucket);
            for class in 0..CLASSES {
                // One imagined reuse, in the time that the prior would take to give one.
                let prior_time = 1.0 / prior_rate(bucket, class, residents);
                let hazard = (self.reuses[bucket][class] + 1.0)
                    / (self.exposure[bucket][class] + prior_time);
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
}

fn age_of(bucket: usize) -> f32 {
    (bucket as f32 / 2.0).exp2()
}

/// The young and the often used are assumed the likeliest, but not by much: in a large cache, samples
/// seldom find the few youngest keys, and would never correct a high guess.
fn prior_rate(bucket: usize, class: usize, residents: usize) -> f32 {
    PRIOR_CHANCE * (class + 1) as f32 / (age_of(bucket) + 16.0 + residents as f32)
}
