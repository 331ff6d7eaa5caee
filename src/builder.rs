//! Setting a cache up.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use cachey_core::settings::Settings;
use cachey_core::stored::Stores;

use crate::stores::Choice;
use crate::{Cache, Event};

/// The settings of a [`Cache`], from [`Cache::builder`].
///
/// ```
/// use std::time::Duration;
///
/// let cache = cachey::Cache::builder(256 << 20)
///     .min_cost(Duration::from_micros(50))
///     .max_wait(Duration::from_secs(120))
///     .on_event(|event| eprintln!("{event:?}"))
///     .build();
/// ```
#[must_use]
pub struct Builder {
    settings: Settings,
    stores: Choice,
    /// Set with the first store, so that a program which adds none links none.
    join: fn(Choice) -> Option<Box<dyn Stores>>,
}

impl Cache {
    /// Starts a cache with more settings than its budget. [`Builder`] has an example.
    pub fn builder(budget: u64) -> Builder {
        Builder {
            settings: Settings::new(budget),
            stores: Choice::default(),
            join: |_| None,
        }
    }
}

impl Builder {
    /// Ranks entries by a fixed formula instead of the learned one: each use adds the entry's
    /// seconds per byte, and a use counts half after this many further accesses to the cache.
    pub fn half_life(mut self, accesses: u64) -> Self {
        self.settings.half_life = Some(accesses);
        self
    }

    /// Keeps no result that took less than this to compute. The default is zero.
    pub fn min_cost(mut self, cost: Duration) -> Self {
        self.settings.min_cost = cost;
        self
    }

    /// How long callers wait for another's run of the same key before one starts its own.
    ///
    /// Each further wait for that key is four times the last. By default callers wait for as long as
    /// the run shows signs of life. A limit set here also bounds the wait for another process.
    pub fn max_wait(mut self, wait: Duration) -> Self {
        self.settings.max_wait = Some(wait);
        self
    }

    /// Says how to spawn the runs of async `background` functions. With the `tokio` feature, the
    /// default is the caller's runtime.
    ///
    /// ```
    /// # mod tokio { pub fn spawn<F>(future: F) -> F { future } }
    /// let cache = cachey::Cache::builder(1 << 20).spawner(|run| drop(tokio::spawn(run))).build();
    /// ```
    pub fn spawner(
        mut self,
        spawn: impl Fn(Pin<Box<dyn Future<Output = ()> + Send>>) + Send + Sync + 'static,
    ) -> Self {
        self.settings.spawner = Some(Arc::new(spawn));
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

    /// Keeps the results of `persist` functions in a folder as well. It needs the `disk` feature.
    ///
    /// ```no_run
    /// let disk = cachey::Disk::open("results", 2 << 30)?;
    /// let cache = cachey::Cache::builder(256 << 20).disk(disk).build();
    /// # Ok::<(), cachey::Error>(())
    /// ```
    #[cfg(feature = "disk")]
    pub fn disk(mut self, disk: crate::Disk) -> Self {
        self.stores.folder = Some(crate::stores::Folder::Open(disk));
        self.join = Choice::join;
        self
    }

    /// Shares the results of `persist` functions through a server as well. It needs the `redis`
    /// feature.
    ///
    /// ```no_run
    /// let redis = cachey::Redis::open("redis://cache.example.com")?;
    /// let cache = cachey::Cache::builder(256 << 20).redis(redis).build();
    /// # Ok::<(), cachey::Error>(())
    /// ```
    #[cfg(feature = "redis")]
    pub fn redis(mut self, redis: crate::Redis) -> Self {
        self.stores.redis = Some(redis);
        self.join = Choice::join;
        self
    }

    /// Shares the results of `persist` functions through object storage as well. It needs the
    /// `bucket` feature.
    ///
    /// ```no_run
    /// let bucket = cachey::Bucket::open("s3://team-cache/reports")?;
    /// let cache = cachey::Cache::builder(256 << 20).bucket(bucket).build();
    /// # Ok::<(), cachey::Error>(())
    /// ```
    #[cfg(feature = "bucket")]
    pub fn bucket(mut self, bucket: crate::Bucket) -> Self {
        self.stores.bucket = Some(bucket);
        self.join = Choice::join;
        self
    }

    /// Makes the cache.
    #[must_use]
    pub fn build(self) -> Cache {
        let stores = (self.join)(self.stores);
        Cache(cachey_core::Cache::with(self.settings, stores))
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("budget", &self.settings.budget)
            .finish_non_exhaustive()
    }
}
