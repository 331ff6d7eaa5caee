//! The callers that wait for one flight, and when one of them takes over.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::task::Waker;
use std::time::Duration;

use super::runner::{Activity, Runner};
use crate::clock::Instant;
use crate::guarded::discard;
use crate::record::Record;

/// Each further wait for one flight is this many times the last.
const BACKOFF: u32 = 4;
/// How often a waiter looks for signs of a stall, once its first patience has run out.
const TICK: Duration = Duration::from_secs(1);
/// The wait for a leader that sleeps, and for one that computes, with no sign of a stall.
const SLEEPER_WAIT: Duration = Duration::from_secs(30);
const LONGEST_WAIT: Duration = Duration::from_secs(600);
/// Callers that arrive within this of each other count as arriving together.
const BURST: Duration = Duration::from_millis(25);
/// A waiter that has sat through this much of [`Ending`] runs for itself.
const TOLERANCE: u64 = 6;

/// How a leader left without a value to share.
#[derive(Clone, Copy)]
pub(crate) enum Ending {
    /// It was cancelled, or had no need to run. That says nothing of the next run.
    Left = 0,
    Panicked = 2,
    Failed = 3,
}

/// How long a flight may keep its waiters.
#[derive(Clone, Copy)]
pub(crate) enum Patience {
    /// The user's `max_wait`.
    Exactly(Duration),
    /// After this, a sign of a stall ends the wait.
    AtLeast(Duration),
}

/// A finished run's value on its way to the waiters, whether or not the cache kept it.
pub(crate) struct SharedResult {
    pub(crate) value: Option<Box<dyn Any + Send + Sync>>,
    pub(crate) cost: Duration,
    pub(crate) record: Option<Arc<Record>>,
}

impl Drop for SharedResult {
    fn drop(&mut self) {
        discard(self.value.take());
    }
}

/// Filled, if at all, before the flight is seen to be gone.
pub(super) type ResultCell = Arc<OnceLock<Arc<SharedResult>>>;

/// How a waiter could be what its leader is waiting for.
#[derive(Clone, Copy)]
pub(super) struct Obstruction {
    pub(super) is_pool_worker: bool,
    /// It is inside a body, so others may be waiting for it.
    pub(super) is_nested: bool,
}

pub(super) struct Place {
    pub(super) waker: Option<Waker>,
    failures_before: u64,
}

pub(super) struct Queue {
    /// By order of arrival.
    pub(super) places: BTreeMap<u64, Place>,
    arrivals: u64,
    /// When the latest burst of arrivals began, and with which.
    burst: (Instant, u64),
    failures: u64,
    patience: Patience,
    /// When the latest leader began or gave a sign of life, and how many stalled before it.
    since: Instant,
    stalls: u32,
    pub(super) result: ResultCell,
}

impl Queue {
    pub(super) fn new(patience: Patience) -> Self {
        let now = Instant::now();
        Self {
            places: BTreeMap::new(),
            arrivals: 0,
            burst: (now, 0),
            failures: 0,
            patience,
            since: now,
            stalls: 0,
            result: ResultCell::default(),
        }
    }

    pub(super) fn enter(&mut self) -> u64 {
        self.arrivals += 1;
        if self.burst.0.elapsed() > BURST {
            self.burst = (Instant::now(), self.arrivals);
        }
        self.places.insert(
            self.arrivals,
            Place {
                waker: None,
                failures_before: self.failures,
            },
        );
        self.arrivals
    }

    pub(super) fn restart_clock(&mut self) {
        self.since = Instant::now();
    }

    /// Gives the waiters that have now sat through too many failures.
    pub(super) fn note_ending(&mut self, ending: Ending) -> Vec<Waker> {
        self.failures += ending as u64;
        let places = self.places.values_mut();
        let released = places.take_while(|place| {
            ending as u64 > 0 && self.failures - place.failures_before >= TOLERANCE
        });
        released.filter_map(|place| place.waker.take()).collect()
    }

    /// The first of the latest arrivals. An older waiter has less of its own deadline left, and
    /// would be cancelled in mid-run, as would each successor in turn.
    pub(super) fn successor(&mut self) -> Option<&mut Place> {
        let last = *self.places.last_key_value()?.0;
        self.places
            .range_mut(self.burst.1.min(last)..)
            .next()
            .map(|(_, place)| place)
    }

    /// How much longer the waiter at `place` waits before it looks again. `None` is its turn to run.
    pub(super) fn wait_left(
        &mut self,
        place: u64,
        waiter: Obstruction,
        runners: &[Runner],
    ) -> Option<Duration> {
        let failures = self
            .places
            .get(&place)
            .map_or(0, |place| self.failures - place.failures_before);
        if runners.is_empty() || failures >= TOLERANCE {
            return None;
        }
        let (waited, backoff) = (self.since.elapsed(), BACKOFF.saturating_pow(self.stalls));
        let (Patience::Exactly(least) | Patience::AtLeast(least)) = self.patience;
        if let Some(left) = least
            .saturating_mul(backoff)
            .checked_sub(waited)
            .filter(|left| !left.is_zero())
        {
            return Some(left);
        }
        if let Patience::AtLeast(_) = self.patience {
            let limit = match runners
                .iter()
                .map(|runner| runner.activity(TICK / 2))
                .min()?
            {
                Activity::Abandoned => Duration::ZERO,
                Activity::WaitsForFlight if waiter.is_nested => Duration::ZERO,
                Activity::Computes => LONGEST_WAIT,
                _ if waiter.is_pool_worker => Duration::ZERO,
                _ => SLEEPER_WAIT,
            };
            if waited < limit.saturating_mul(backoff) {
                return Some(TICK);
            }
        }
        self.stalls += 1;
        None
    }
}
