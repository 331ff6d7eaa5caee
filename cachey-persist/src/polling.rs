//! Sharing a run with other processes.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use cachey_core::stored::Instant;

/// The wait for a live holder while this process holds nothing that it could be waiting for.
const LONGEST_WAIT: Duration = Duration::from_secs(600);
/// The wait when the two processes might be waiting for each other.
const CYCLE_WAIT: Duration = Duration::from_secs(10);
/// A waiter that has seen this many runs end with no result runs for itself, as within a process.
const MOST_FAILURES: u8 = 2;
const SHORTEST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

static HELD: AtomicUsize = AtomicUsize::new(0);

/// Counts a claim while this process holds it.
pub(crate) struct Held(());

impl Held {
    pub(crate) fn new() -> Self {
        HELD.fetch_add(1, Relaxed);
        Self(())
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        HELD.fetch_sub(1, Relaxed);
    }
}

/// Paces the asking again while another process holds a key. The tiers notice a dead or stopped
/// holder by themselves; this bounds the wait for a live one.
pub(crate) struct Polling {
    since: Instant,
    max_wait: Option<Duration>,
    typical_run: Duration,
    holder: Option<u64>,
    failures: u8,
}

impl Polling {
    pub(crate) fn start(max_wait: Option<Duration>, typical_run: Duration) -> Self {
        Self {
            since: Instant::now(),
            max_wait,
            typical_run,
            holder: None,
            failures: 0,
        }
    }

    /// A key changes hands only when a run has left no result.
    pub(crate) fn note_holder(&mut self, holder: Option<u64>) {
        if let Some(holder) = holder
            && self
                .holder
                .replace(holder)
                .is_some_and(|last| last != holder)
        {
            self.failures = self.failures.saturating_add(1);
        }
    }

    /// `None` once it is time to compute without the claim.
    pub(crate) fn next_pause(&self) -> Option<Duration> {
        let default = if HELD.load(Relaxed) == 0 {
            LONGEST_WAIT
        } else {
            CYCLE_WAIT
        };
        let limit = self
            .max_wait
            .unwrap_or_else(|| default.max(self.typical_run * 4));
        let waited = self.since.elapsed();
        (waited < limit && self.failures < MOST_FAILURES)
            .then(|| (waited / 8).clamp(SHORTEST_PAUSE, LONGEST_PAUSE))
    }
}
