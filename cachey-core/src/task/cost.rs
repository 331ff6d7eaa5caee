//! What it would cost to get a result back, counting the inputs that were not kept.

use std::time::Duration;

/// The time that a result would take to compute again. It is zero for one that was kept.
#[derive(Clone, Copy, Default)]
pub(super) struct Debt {
    /// In this process.
    pub(super) here: Duration,
    /// In another, which has only the stored tiers.
    pub(super) elsewhere: Duration,
}

impl Debt {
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
pub(super) struct Unkept {
    computed: Debt,
    /// The largest debt of a hit. Hits may share ancestors too.
    recalled: Duration,
}

impl Unkept {
    pub(super) fn note_run(&mut self, own: Debt) {
        self.computed = self.computed.plus(own);
    }

    pub(super) fn note_hit(&mut self, elsewhere: Duration) {
        self.recalled = self.recalled.max(elsewhere);
    }

    pub(super) fn limit(&self, inputs: Debt) -> Debt {
        let elsewhere = self.computed.elsewhere.saturating_add(self.recalled);
        Debt {
            here: inputs.here.min(self.computed.here),
            elsewhere: inputs.elsewhere.min(elsewhere),
        }
    }
}
