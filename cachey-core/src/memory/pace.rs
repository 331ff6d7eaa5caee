//! How much a thread spends on the policy, from what its latest misses have cost.

use super::counts::Counter;
use crate::policy::{Learner, Now, Policy};

/// A victim is worth a sample for each this many nanoseconds that a typical miss costs. Choosing
/// well among results that are cheaper than the choice would lose time.
const NANOS_PER_SAMPLE: u64 = 256;
const FEWEST_SAMPLES: u64 = 2;
pub(super) const MOST_SAMPLES: u64 = 16;
/// What is worth the most samples.
pub(super) const COSTLY_NANOS: u64 = MOST_SAMPLES * NANOS_PER_SAMPLE;
const AMPLE_NANOS: u64 = 2 * COSTLY_NANOS;
/// How many cells of its own page a hurried newcomer tries.
pub(super) const NEIGHBOURS: u64 = 4;

#[derive(Default)]
pub(super) struct Pace {
    /// A moving average of how much less newcomers cost than what earns the most samples.
    cheapness: Counter,
    misses_since_tick: Counter,
}

impl Pace {
    pub(super) fn now(&self, policy: &Policy) -> Now {
        policy.now(self.misses_since_tick.get() as u32)
    }

    pub(super) fn samples_per_victim(&self) -> u64 {
        let typical_nanos = AMPLE_NANOS - self.cheapness.get();
        (typical_nanos / NANOS_PER_SAMPLE).clamp(FEWEST_SAMPLES, MOST_SAMPLES)
    }

    /// Whether a newcomer's neighbours are samples enough.
    pub(super) fn is_hurried(&self) -> bool {
        self.samples_per_victim() <= NEIGHBOURS
    }

    /// Moves time on for a newcomer that cost so much. Returns whether a tick is due.
    pub(super) fn note_miss(&self, policy: &Policy, nanos: u64, residents: usize) -> bool {
        let cheapness = self.cheapness.get() * 63 + AMPLE_NANOS.saturating_sub(nanos);
        self.cheapness.set(cheapness / 64);
        if !policy.learns() {
            return false;
        }
        self.misses_since_tick.add(1);
        let misses = self.misses_since_tick.get();
        // Like a choice, a tick can cost more than a cheap result.
        Learner::is_tick(misses as u32, residents)
            && misses >= MOST_SAMPLES / self.samples_per_victim()
    }

    /// Returns how many misses the tick stands for.
    pub(super) fn tick(&self) -> u32 {
        let misses = self.misses_since_tick.get();
        self.misses_since_tick.set(0);
        misses as u32
    }
}
