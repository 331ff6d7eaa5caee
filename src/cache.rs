//! The public face of a cache.

use std::fmt;
use std::ops::Deref;
use std::time::Duration;

use crate::environment::{self, connect};
use crate::{CacheKey, CacheSize, Error, Stats};

/// The cache that `#[memoize]` uses unless it names another.
///
/// It reads `CACHEY_MEMORY`, `CACHEY_DIR` and the other variables in `cachey::manual::cache` once,
/// when it first needs them, and creates no file until a `persist` function runs.
///
/// ```
/// #[cachey::memoize]
/// fn square(n: u64) -> u64 {
///     n * n
/// }
///
/// assert_eq!(square(3), square(3));
/// assert_eq!(cachey::GLOBAL.stats().hits, 1);
/// ```
pub static GLOBAL: Cache = Cache(cachey_core::Cache::global(environment::prepare));

/// One byte budget, shared by any number of functions, that keeps what saves the most time per byte.
///
/// ```
/// use cachey::{Cache, memoize};
///
/// static CACHE: Cache = Cache::new(64 << 20);
///
/// #[memoize(cache = CACHE)]
/// fn square(n: u64) -> u64 {
///     n * n
/// }
///
/// square(3);
/// assert_eq!(CACHE.invalidate_function("square")?, 1);
///
/// CACHE.resize(1 << 20);
/// CACHE.set_enabled(false);
/// square(3);
/// assert_eq!(CACHE.stats().entries, 0);
/// # Ok::<(), cachey::Error>(())
/// ```
pub struct Cache(pub(crate) cachey_core::Cache);

impl Cache {
    /// A cache that holds at most `budget` bytes in memory, bookkeeping included.
    #[must_use]
    pub const fn new(budget: u64) -> Self {
        Self(cachey_core::Cache::new(budget))
    }

    /// Empties memory. Stored tiers and the counts of past calls stay.
    pub fn clear(&self) {
        self.0.clear();
    }

    /// Removes every result of a function from every tier, with all that was built on them. Returns
    /// the number that memory or the stored tiers held, whichever is larger.
    ///
    /// `name` is the function's in [`Stats`], or any ending of it that is unambiguous, such as
    /// `Repo::user`. One that matches nothing gives zero, and a warning in the log. A run that has
    /// already begun stores nothing.
    ///
    /// # Errors
    ///
    /// If the name is ambiguous, or a tier cannot be reached. The other tiers are cleared all the same.
    pub fn invalidate_function(&self, name: &str) -> Result<u64, Error> {
        connect();
        self.0.invalidate_function(name)
    }

    /// [`invalidate_function`](Self::invalidate_function), without blocking the executor.
    ///
    /// # Errors
    ///
    /// As for `invalidate_function`.
    pub async fn invalidate_function_async(&self, name: &str) -> Result<u64, Error> {
        connect();
        self.0.invalidate_function_async(name).await
    }

    /// Invalidates every result that has this [`tag`](crate::tag), or was built on one that has, in
    /// every tier. The time that it takes does not grow with the number of entries.
    /// [`tag`](crate::tag) has an example.
    ///
    /// # Errors
    ///
    /// If a tier cannot be reached. This cache then reads no such result from that tier.
    pub fn invalidate_tag(&self, key: &(impl CacheKey + ?Sized)) -> Result<(), Error> {
        connect();
        self.0.invalidate_tag(key)
    }

    /// [`invalidate_tag`](Self::invalidate_tag), without blocking the executor.
    ///
    /// # Errors
    ///
    /// As for `invalidate_tag`.
    pub fn invalidate_tag_async<K: CacheKey + ?Sized>(
        &self,
        key: &K,
    ) -> impl Future<Output = Result<(), Error>> + use<'_, K> {
        connect();
        self.0.invalidate_tag_async(key)
    }

    /// Changes the memory budget, evicting at once if need be.
    pub fn resize(&self, budget: u64) {
        self.0.resize(budget);
    }

    /// Frees the results in memory that have expired. Otherwise they leave as new ones arrive.
    pub fn remove_expired(&self) {
        self.0.remove_expired();
    }

    /// While off, every call runs its body and nothing is read, stored or counted. Entries stay.
    ///
    /// `CACHEY_DISABLE=1` keeps a cache off whatever this says.
    pub fn set_enabled(&self, enabled: bool) {
        self.0.set_enabled(enabled);
    }

    /// Exact counts, in total and for each function.
    #[must_use]
    pub fn stats(&self) -> Stats {
        self.0.stats()
    }
}

/// Entries under keys of your own. They live in memory, and share the budget with all others.
impl Cache {
    /// Offers a value that took `cost` to make, and returns whether it was admitted.
    ///
    /// The key's earlier value is gone either way.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let cache = cachey::Cache::new(1 << 20);
    /// assert!(cache.put("answer", 42_u64, Duration::from_secs(2)));
    /// assert!(cache.contains("answer"));
    /// assert_eq!(cache.get::<u64>("answer"), Some(42));
    /// assert!(cache.remove("answer"));
    /// ```
    pub fn put<V>(&self, key: &(impl CacheKey + ?Sized), value: V, cost: Duration) -> bool
    where
        V: Clone + CacheSize + Send + Sync + 'static,
    {
        self.0.put(key, value, cost)
    }

    /// The value under `key`, or `None` if there is none or it has another type.
    pub fn get<V>(&self, key: &(impl CacheKey + ?Sized)) -> Option<V>
    where
        V: Clone + Send + Sync + 'static,
    {
        self.0.get(key)
    }

    /// The value under `key`, or else what `compute` gives, timed and offered to the cache.
    ///
    /// It behaves as a memoized call does: callers of one key share one run, and
    /// [`bypass`](crate::bypass) and [`refresh`](crate::refresh) apply. A `Result` is stored whole.
    ///
    /// ```
    /// let cache = cachey::Cache::new(1 << 20);
    /// assert_eq!(cache.get_or_compute("answer", || 42), 42);
    /// assert_eq!(cache.get_or_compute("answer", || 0), 42);
    /// ```
    pub fn get_or_compute<V>(
        &self,
        key: &(impl CacheKey + ?Sized),
        compute: impl FnOnce() -> V,
    ) -> V
    where
        V: Clone + CacheSize + Send + Sync + 'static,
    {
        self.0.get_or_compute(key, compute)
    }

    /// Whether `key` has a value. This does not count as a use.
    pub fn contains(&self, key: &(impl CacheKey + ?Sized)) -> bool {
        self.0.contains(key)
    }

    /// Removes the value under `key`, and returns whether there was one. A run of that key that has
    /// already begun stores nothing.
    pub fn remove(&self, key: &(impl CacheKey + ?Sized)) -> bool {
        self.0.remove(key)
    }
}

/// For generated code, which passes on whatever the `cache` option dereferences to.
#[doc(hidden)]
impl Deref for Cache {
    type Target = cachey_core::Cache;

    #[inline]
    fn deref(&self) -> &cachey_core::Cache {
        &self.0
    }
}

impl fmt::Debug for Cache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
