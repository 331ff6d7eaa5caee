//! Sharing a run with other processes.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use cachey_store::Claim;

use crate::clock::Instant;

/// The wait for a live holder while this process holds nothing that it could be waiting for.
const LONGEST_WAIT: Duration = Duration::from_secs(600);
/// The wait when the two processes might be waiting for each other.
const CYCLE_WAIT: Duration = Duration::from_secs(10);
const SHORTEST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

static HELD: AtomicUsize = AtomicUsize::new(0);

/// A claim, counted while this process holds it.
pub(super) struct HeldClaim {
    pub(super) claim: Claim,
    _counted: Counted,
}

impl HeldClaim {
    pub(super) fn new(claim: Claim) -> Self {
        HELD.fetch_add(1, Relaxed);
        Self {
            claim,
            _counted: Counted,
        }
    }
}

struct Counted;

impl Drop for Counted {
    fn drop(&mut self) {
        HELD.fetch_sub(1, Relaxed);
    }
}

/// Paces the asking again while another process holds a key. The tiers notice a dead or stopped
/// holder by themselves; this bounds the wait for a live one.
pub(super) struct Polling {
    pub(super) since: Instant,
    max_wait: Option<Duration>,
    typical_run: Duration,
}

impl Polling {
    pub(super) fn start(max_wait: Option<Duration>, typical_run: Duration) -> Self {
        Self {
            since: Instant::now(),
            max_wait,
            typical_run,
        }
    }

    /// `None` once it is time to compute without the claim.
    pub(super) fn next_pause(&self) -> Option<Duration> {
        let default = if HELD.load(Relaxed) == 0 {
            LONGEST_WAIT
        } else {
            CYCLE_WAIT
        };
        let limit = self
            .max_wait
            .unwrap_or_else(|| default.max(self.typical_run * 4));
        let waited = self.since.elapsed();
        (waited < limit).then(|| (waited / 8).clamp(SHORTEST_PAUSE, LONGEST_PAUSE))
    }
}
