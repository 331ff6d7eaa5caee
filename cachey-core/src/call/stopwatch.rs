//! Times a run, less what the calls inside it spent waiting for other runs.

use std::cell::Cell;
use std::time::{Duration, Instant};

crate::sync::thread_local! {
    /// All that calls on this thread have waited. A run reads how much it grows.
    static WAITED: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// A future calls this in the poll that ends its wait, so that the runs around it see it.
pub(crate) fn note_wait(since: Instant) {
    WAITED.with(|waited| waited.set(waited.get() + since.elapsed()));
}

pub(crate) struct Stopwatch {
    started: Instant,
    waited: Duration,
}

/// A finished run.
#[derive(Clone, Copy)]
pub(crate) struct Lap {
    pub(crate) cost: Duration,
    pub(crate) ended: Instant,
    pub(crate) has_waited: bool,
}

impl Stopwatch {
    #[inline]
    pub(crate) fn start() -> Self {
        Self {
            started: Instant::now(),
            waited: Duration::ZERO,
        }
    }

    /// Runs a body, or one poll of it.
    #[inline]
    pub(crate) fn watch<T>(&mut self, action: impl FnOnce() -> T) -> T {
        let before = WAITED.with(Cell::get);
        let outcome = action();
        self.waited += WAITED.with(Cell::get) - before;
        outcome
    }

    #[inline]
    pub(crate) fn stop(self) -> Lap {
        let ended = Instant::now();
        Lap {
            cost: (ended - self.started).saturating_sub(self.waited),
            ended,
            has_waited: !self.waited.is_zero(),
        }
    }
}
