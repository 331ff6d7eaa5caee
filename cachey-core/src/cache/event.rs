//! What a cache tells its listeners.

use std::cell::Cell;
use std::time::Duration;

use crate::Error;
use crate::guarded::guarded;
use crate::terms::Tier;

/// Something that happened in a cache. See `Builder::on_event`.
///
/// `function` is the name that [`Stats`](crate::Stats) uses.
///
/// ```
/// use cachey::{Cache, Event};
///
/// let listener = |event: &Event| {
///     if let Event::Hit { function, tier, saved, .. } = event {
///         eprintln!("{tier} saved `{function}` {saved:?}");
///     }
/// };
/// let cache = Cache::builder(1 << 20).on_event(listener).build();
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// A call got a result without computing it.
    #[non_exhaustive]
    Hit {
        /// The function that was called.
        function: &'static str,
        /// Where the result was. A result shared by a run in progress counts as memory's.
        tier: Tier,
        /// How long the result once took to compute.
        saved: Duration,
    },
    /// No tier had the result, and the body is about to run.
    #[non_exhaustive]
    Miss {
        /// The function that was called.
        function: &'static str,
    },
    /// A tier took a result.
    #[non_exhaustive]
    Store {
        /// The function that made the result.
        function: &'static str,
        /// The tier that took it.
        tier: Tier,
    },
    /// A tier declined a result.
    #[non_exhaustive]
    Rejection {
        /// The function that made the result.
        function: &'static str,
        /// The tier that declined it.
        tier: Tier,
    },
    /// A result left memory to make room.
    #[non_exhaustive]
    Eviction {
        /// The function that made the result.
        function: &'static str,
        /// What it was charged.
        bytes: u64,
    },
    /// A stored tier failed, and the call went on without it.
    #[non_exhaustive]
    TierFault {
        /// The function that was called.
        function: &'static str,
        /// The tier that failed.
        tier: Tier,
        /// The cause.
        error: Error,
    },
}

/// What `Builder::on_event` is given.
pub type Listener = Box<dyn Fn(&Event) + Send + Sync>;

crate::sync::thread_local! {
    static IN_LISTENER: Cell<bool> = const { Cell::new(false) };
}

/// Events that a listener causes are not delivered, or one that calls a memoized function would
/// never return.
#[cold]
pub(super) fn deliver(listeners: &[Listener], event: &Event) {
    #[cfg(feature = "metrics")]
    report(event);
    if IN_LISTENER.with(|inside| inside.replace(true)) {
        return;
    }
    for listener in listeners {
        guarded(|| listener(event));
    }
    IN_LISTENER.with(|inside| inside.set(false));
}

#[cfg(feature = "metrics")]
fn report(event: &Event) {
    use super::metrics::{increment, increment_in};
    match *event {
        Event::Hit { function, tier, .. } => increment_in("cachey_hits_total", function, tier),
        Event::Miss { function } => increment("cachey_misses_total", function),
        Event::Store { function, tier } => increment_in("cachey_stores_total", function, tier),
        Event::Rejection { function, tier } => {
            increment_in("cachey_rejections_total", function, tier)
        }
        Event::Eviction { function, .. } => increment("cachey_evictions_total", function),
        Event::TierFault { function, tier, .. } => {
            increment_in("cachey_faults_total", function, tier)
        }
    }
}
