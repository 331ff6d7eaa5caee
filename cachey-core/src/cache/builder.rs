//! Setting a cache up.

use std::fmt;
use std::time::Duration;

use super::event::{Event, Listener};
use super::stored::StoredTiers;
use super::{Cache, Shared};
use crate::policy::Ranking;
use cachey_store::Stores;

/// The settings of a [`Cache`], from [`Cache::builder`].
#[must_use]
pub struct Builder {
    pub(super) settings: Settings,
    tiers: Stores,
}

pub(super) struct Settings {
    pub(super) budget: u64,
    pub(super) ranking: Ranking,
    pub(super) min_cost: Duration,
    pub(super) max_wait: Option<Duration>,
    pub(super) listeners: Vec<Listener>,
}

impl Builder {
    pub(super) fn new(budget: u64) -> Self {
        Self {
            settings: Settings {
                budget,
                ranking: Ranking::Learned,
                min_cost: Duration::ZERO,
                max_wait: None,
                listeners: Vec::new(),
            },
            tiers: Stores::default(),
        }
    }

    /// Ranks entries by a fixed formula instead of the learned one: each use adds the entry's
    /// seconds per byte, and a use counts half after this many further accesses to the cache.
    pub fn half_life(mut self, accesses: u64) -> Self {
        self.settings.ranking = Ranking::HalfLife(accesses);
        self
    }

    /// Keeps no result that took less than this to compute. The default is zero.
    pub fn min_cost(mut self, cost: Duration) -> Self {
        self.settings.min_cost = cost;
        self
    }

    /// How long callers wait for another's run of the same key before one starts its own.
    ///
    /// Each further wait for that key is four times the last. The default is one second, or four
    /// times the function's typical run if that is longer. A limit set here also bounds the wait
    /// for another process.
    pub fn max_wait(mut self, wait: Duration) -> Self {
        self.settings.max_wait = Some(wait);
        self
    }

    /// Adds a listener. It runs on the thread that caused the event, with no lock held.
    ///
    /// It may call memoized functions, but hears nothing of those calls. If it panics, the call
    /// goes on.
    pub fn on_event(mut self, listener: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        self.settings.listeners.push(Box::new(listener));
        self
    }

    /// Keeps the results of `persist` functions in a folder as well.
    #[cfg(feature = "disk")]
    pub fn disk(mut self, disk: crate::Disk) -> Self {
        self.tiers.set_disk(disk);
        self
    }

    /// Shares the results of `persist` functions through a server as well.
    #[cfg(feature = "redis")]
    pub fn redis(mut self, redis: crate::Redis) -> Self {
        self.tiers.set_redis(redis);
        self
    }

    /// Makes the cache.
    #[must_use]
    pub fn build(self) -> Cache {
        Cache::from_shared(Shared::new(self.settings, StoredTiers::given(self.tiers)))
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("budget", &self.settings.budget)
            .finish_non_exhaustive()
    }
}
