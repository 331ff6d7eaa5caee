//! The callers that wait for one flight, and when one of them takes over.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::task::Waker;
use std::time::Duration;

use super::runner::{Activity, Runner};
use crate::clock::Instant;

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
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Patience {
    /// The user's `max_wait`.
    Exactly(Duration),
    /// After this, a sign of a stall ends the wait.
    AtLeast(Duration),
}

/// A finished run's result, whether or not the cache kept it. It is filled, if at all, before the
/// flight is seen to be gone.
type ResultCell = Arc<OnceLock<Box<dyn Any + Send + Sync>>>;

/// A caller with a place in a queue.
pub(crate) struct Waiter {
    pub(crate) place: u64,
    pub(super) runner: Runner,
    /// It is inside a body, so others may be waiting for it.
    pub(crate) is_nested: bool,
    pub(crate) result: ResultCell,
}

pub(crate) struct Place {
    waker: Option<Waker>,
    failures_before: u64,
}

/// Dropping it wakes its waiters, so hold no lock then.
pub(crate) struct Queue {
    /// By order of arrival.
    pub(crate) places: BTreeMap<u64, Place>,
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
    pub(crate) fn new(patience: Patience) -> Box<Self> {
        let now = Instant::now();
        Box::new(Self {
            places: BTreeMap::new(),
            arrivals: 0,
            burst: (now, 0),
            failures: 0,
            patience,
            since: now,
            stalls: 0,
            result: ResultCell::default(),
        })
    }

    pub(crate) fn enter(&mut self, runner: Runner, is_nested: bool) -> Waiter {
        self.arrivals += 1;
        if self.burst.0.elapsed() > BURST {
            self.burst = (Instant::now(), self.arrivals);
        }
        let place = Place {
            waker: None,
            failures_before: self.failures,
        };
        self.places.insert(self.arrivals, place);
        Waiter {
            place: self.arrivals,
            runner,
            is_nested,
            result: Arc::clone(&self.result),
        }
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
    pub(super) fn successor(&mut self) -> Option<Waker> {
        let first = self.burst.1.min(*self.places.last_key_value()?.0);
        self.places.range_mut(first..).next()?.1.waker.take()
    }

    /// How much longer `waiter` waits before it looks again. `None` is its turn to run.
    pub(super) fn wait_left(
        &mut self,
        waiter: &Waiter,
        waker: &mut Option<Waker>,
        runners: &[Runner],
    ) -> Option<Duration> {
        let place = self.places.get_mut(&waiter.place)?;
        std::mem::swap(&mut place.waker, waker);
        if runners.is_empty() || self.failures - place.failures_before >= TOLERANCE {
            return None;
        }
        let (waited, backoff) = (self.since.elapsed(), BACKOFF.saturating_pow(self.stalls));
        let (Patience::Exactly(least) | Patience::AtLeast(least)) = self.patience;
        let left = least.saturating_mul(backoff).saturating_sub(waited);
        if !left.is_zero() {
            return Some(left);
        }
        if let Patience::AtLeast(_) = self.patience {
            let limit = match runners.iter().map(|it| it.activity(TICK / 2)).min()? {
                Activity::Abandoned => Duration::ZERO,
                Activity::WaitsForFlight if waiter.is_nested => Duration::ZERO,
                Activity::Computes => LONGEST_WAIT,
                _ if crate::pool::is_worker() => Duration::ZERO,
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

impl Drop for Queue {
    fn drop(&mut self) {
        let places = self.places.values_mut();
        (places.filter_map(|place| place.waker.take())).for_each(Waker::wake);
    }
}
