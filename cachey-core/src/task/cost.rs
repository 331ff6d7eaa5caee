//! What it would cost to get a result back, counting the inputs that were not kept.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use crate::clock::nanos;

/// The time that a result would take to compute again. It is zero for one that was kept.
#[derive(Clone, Copy, Default)]
pub(super) struct RebuildCost {
    /// In this process.
    pub(super) here: Duration,
    /// In another, which has only the stored tiers.
    pub(super) elsewhere: Duration,
}

impl RebuildCost {
    pub(super) fn plus(self, other: Self) -> Self {
        Self {
            here: self.here.saturating_add(other.here),
            elsewhere: self.elsewhere.saturating_add(other.elsewhere),
        }
    }

    /// What is left of it, given where the result was kept.
    pub(super) fn unless_kept(self, in_memory: bool, is_stored: bool) -> Self {
        let unless = |is_kept, time| if is_kept { Duration::ZERO } else { time };
        Self {
            here: unless(in_memory || is_stored, self.here),
            elsewhere: unless(is_stored, self.elsewhere),
        }
    }

    pub(super) fn of_run(took: Duration) -> Self {
        Self {
            here: took,
            elsewhere: took,
        }
    }
}

/// All that one `get` has computed and not kept.
///
/// Adding up a stage's inputs counts a shared ancestor once for each path to it, which doubles
/// with every diamond. Exact sets of ancestors would take quadratic time. The sum is exact for a
/// tree and this total is exact for stacked diamonds, so the lower of the two is used.
#[derive(Default)]
pub(super) struct RebuildTotal {
    // All in nanoseconds.
    here: AtomicU64,
    elsewhere: AtomicU64,
    /// The largest rebuild cost of a hit. Hits may share ancestors too.
    recalled: AtomicU64,
}

impl RebuildTotal {
    pub(super) fn note_run(&self, own: RebuildCost) {
        for (total, time) in [(&self.here, own.here), (&self.elsewhere, own.elsewhere)] {
            if !time.is_zero() {
                total.fetch_add(nanos(time), Relaxed);
            }
        }
    }

    pub(super) fn note_hit(&self, elsewhere: Duration) {
        self.recalled.fetch_max(nanos(elsewhere), Relaxed);
    }

    pub(super) fn limit(&self, inputs: RebuildCost) -> RebuildCost {
        let read = |total: &AtomicU64| Duration::from_nanos(total.load(Relaxed));
        RebuildCost {
            here: inputs.here.min(read(&self.here)),
            elsewhere: inputs
                .elsewhere
                .min(read(&self.elsewhere) + read(&self.recalled)),
        }
    }
}
