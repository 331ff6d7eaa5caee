//! The cache: joins memory, runs in progress and the stored tiers.

mod builder;
mod event;
mod function;
mod settings;
mod shared;
mod stats;
mod stored;
mod table;

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use once_cell::sync::OnceCell;

pub use builder::Builder;
pub use event::Event;
pub(crate) use function::Definition;
pub use function::Function;
pub(crate) use shared::Shared;
pub use stats::{FunctionStats, Stats, TierStats};

use crate::Error;
use stored::StoredTiers;

/// The cache that `#[memoize]` uses unless it names another.
///
/// It reads `CACHEY_MEMORY`, `CACHEY_DIR`, `CACHEY_DISK` and `CACHEY_REDIS` once, on first use,
/// and touches no file until a `persist` function runs.
pub static GLOBAL: Cache = Cache {
    budget: None,
    shared: OnceCell::new(),
};

/// One byte budget, shared by any number of functions, that keeps what saves the most time per byte.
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

    /// Starts a cache with more settings than its budget.
    pub fn builder(budget: u64) -> Builder {
        Builder::new(budget)
    }

    fn from_shared(shared: Shared) -> Self {
        Self {
            budget: None,
            shared: OnceCell::with_value(Arc::new(shared)),
        }
    }

    #[inline]
    pub(crate) fn shared(&self) -> &Arc<Shared> {
        self.shared.get_or_init(|| self.set_up())
    }

    #[cold]
    fn set_up(&self) -> Arc<Shared> {
        let (budget, stored) = match self.budget {
            Some(budget) => (budget, StoredTiers::given(Default::default())),
            None => (settings::memory_budget(), StoredTiers::from_environment()),
        };
        Arc::new(Shared::new(Builder::new(budget).settings, stored))
    }

    /// Empties memory. Stored tiers and the counts of past calls stay.
    pub fn clear(&self) {
        self.shared().clear();
    }

    /// Removes every result of the function that [`Stats`] calls `name`, from every tier, and
    /// returns the number that memory or the stored tiers held, whichever is larger. A run that has already begun stores nothing.
    ///
    /// # Errors
    ///
    /// If a tier cannot be reached. The other tiers are cleared all the same.
    pub fn invalidate_function(&self, name: &str) -> Result<u64, Error> {
        self.shared().invalidate_function(name)
    }

    /// Changes the memory budget, evicting at once if need be.
    pub fn resize(&self, budget: u64) {
        self.shared().resize(budget);
    }

    /// While off, every call runs its body and nothing is read, stored or counted. Entries stay.
    ///
    /// `CACHEY_DISABLE=1` keeps a cache off whatever this says.
    pub fn set_enabled(&self, enabled: bool) {
        self.shared().set_enabled(enabled);
    }

    /// Exact counts, in total and for each function.
    #[must_use]
    pub fn stats(&self) -> Stats {
        Stats::of(self.shared())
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
