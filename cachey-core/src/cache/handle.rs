//! The public face of a cache.

use std::borrow::Cow;
use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use once_cell::sync::OnceCell;

use super::settings::{self, Settings};
use super::shared::Shared;
use super::stats::Stats;
use super::stored_tiers::StoredTiers;
use crate::Error;
use crate::clock::Clock;
use crate::context::tag_subject;
use crate::key::CacheKey;

/// The cache that `#[memoize]` uses unless it names another.
///
/// It reads `CACHEY_MEMORY`, `CACHEY_DIR` and the other variables in `cachey::manual::cache` once,
/// on first use, and creates no file until a `persist` function runs.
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
pub static GLOBAL: Cache = Cache {
    budget: None,
    shared: OnceCell::new(),
};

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
pub struct Cache {
    /// For setting up on first use. `None` asks the environment.
    budget: Option<u64>,
    /// A call in progress holds this too, so that its body may consume what owns the cache.
    shared: OnceCell<Arc<Shared>>,
}

// A panic in a body or in a value's own code leaves the cache whole.
impl UnwindSafe for Cache {}
impl RefUnwindSafe for Cache {}

impl Cache {
    /// A cache that holds at most `budget` bytes in memory, bookkeeping included.
    #[must_use]
    pub const fn new(budget: u64) -> Self {
        Self {
            budget: Some(budget),
            shared: OnceCell::new(),
        }
    }

    pub(super) fn from_shared(shared: Arc<Shared>) -> Self {
        Self {
            budget: None,
            shared: OnceCell::with_value(shared),
        }
    }

    #[inline]
    pub(crate) fn shared(&self) -> &Arc<Shared> {
        self.shared.get_or_init(|| self.set_up())
    }

    /// This cache, or inside a sandbox its stand-in.
    pub(crate) fn active(&self) -> Cow<'_, Arc<Shared>> {
        self.shared().active()
    }

    #[cold]
    fn set_up(&self) -> Arc<Shared> {
        let (budget, stored) = match self.budget {
            Some(budget) => (budget, StoredTiers::given(Default::default(), false)),
            None => (settings::memory_budget(), StoredTiers::from_environment()),
        };
        Shared::new(Settings::new(budget), stored, Clock::System)
    }

    /// Empties memory. Stored tiers and the counts of past calls stay.
    pub fn clear(&self) {
        self.active().clear();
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
        self.active().invalidate_function(name)
    }

    /// [`invalidate_function`](Self::invalidate_function), without blocking the executor.
    ///
    /// # Errors
    ///
    /// As for `invalidate_function`.
    pub async fn invalidate_function_async(&self, name: &str) -> Result<u64, Error> {
        let (shared, name) = (self.active().into_owned(), name.to_owned());
        Arc::clone(&shared)
            .apart(move || shared.invalidate_function(&name))
            .await
    }

    /// Invalidates every result that has this [`tag`](crate::tag), or was built on one that has, in
    /// every tier. The time that it takes does not grow with the number of entries.
    /// [`tag`](crate::tag) has an example.
    ///
    /// # Errors
    ///
    /// If a tier cannot be reached. This cache then reads no such result from that tier.
    pub fn invalidate_tag(&self, key: &(impl CacheKey + ?Sized)) -> Result<(), Error> {
        self.active().invalidate_tag(tag_subject(key))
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
        let tag = tag_subject(key);
        async move {
            let shared = self.active().into_owned();
            Arc::clone(&shared)
                .apart(move || shared.invalidate_tag(tag))
                .await
        }
    }

    /// Changes the memory budget, evicting at once if need be.
    pub fn resize(&self, budget: u64) {
        self.active().resize(budget);
    }

    /// While off, every call runs its body and nothing is read, stored or counted. Entries stay.
    ///
    /// `CACHEY_DISABLE=1` keeps a cache off whatever this says.
    pub fn set_enabled(&self, enabled: bool) {
        self.active().set_enabled(enabled);
    }

    /// Exact counts, in total and for each function.
    #[must_use]
    pub fn stats(&self) -> Stats {
        Stats::of(std::slice::from_ref(&self.active()))
    }
}

impl Shared {
    /// Keeps it alive. [`GLOBAL`] lasts anyway, and is spared the locked count of its owners.
    #[inline]
    pub(crate) fn held(self: &Arc<Self>) -> Cow<'static, Arc<Self>> {
        match GLOBAL.shared.get() {
            Some(global) if Arc::ptr_eq(global, self) => Cow::Borrowed(global),
            _ => Cow::Owned(Arc::clone(self)),
        }
    }
}

impl fmt::Debug for Cache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let memory = &self.shared().memory;
        f.debug_struct("Cache")
            .field("bytes", &memory.bytes())
            .field("budget", &memory.budget())
            .finish_non_exhaustive()
    }
}
