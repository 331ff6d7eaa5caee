//! A cache that sets itself up on first use. `cachey::Cache` wraps it, and documents its methods.

use std::borrow::Cow;
use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::{Arc, OnceLock};

use super::settings::{self, Settings};
use super::shared::Shared;
use super::stats::Stats;
use super::stores::Stores;
use crate::Error;
use crate::clock::Clock;
use crate::context::tag_subject;
use crate::key::CacheKey;

/// The state of the global cache.
static GLOBAL: OnceLock<Arc<Shared>> = OnceLock::new();

/// One byte budget, shared by any number of functions.
pub struct Cache {
    set_up: SetUp,
    /// A call in progress holds this too, so that its body may consume what owns the cache.
    shared: OnceLock<Arc<Shared>>,
}

enum SetUp {
    Budget(u64),
    /// By the environment, after this call.
    Global(fn()),
}

// A panic in a body or in a value's own code leaves the cache whole.
impl UnwindSafe for Cache {}
impl RefUnwindSafe for Cache {}

#[doc(hidden)]
impl Cache {
    #[must_use]
    pub const fn new(budget: u64) -> Self {
        Self {
            set_up: SetUp::Budget(budget),
            shared: OnceLock::new(),
        }
    }

    /// The one cache that reads the environment. It calls `prepare` on first use.
    #[must_use]
    pub const fn global(prepare: fn()) -> Self {
        Self {
            set_up: SetUp::Global(prepare),
            shared: OnceLock::new(),
        }
    }

    #[must_use]
    pub fn with(settings: Settings, stores: Option<Box<dyn Stores>>) -> Self {
        Self {
            set_up: SetUp::Budget(settings.budget),
            shared: Shared::with(settings, stores).into(),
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
        match self.set_up {
            SetUp::Budget(budget) => Shared::with(Settings::new(budget), None),
            SetUp::Global(prepare) => Arc::clone(GLOBAL.get_or_init(|| {
                let shared = Shared::new(Settings::new(settings::memory_budget()), Clock::System);
                prepare();
                shared.connect_if_offered();
                shared
            })),
        }
    }

    pub fn clear(&self) {
        self.active().clear();
    }

    pub fn invalidate_function(&self, name: &str) -> Result<u64, Error> {
        self.active().invalidate_function(name)
    }

    pub async fn invalidate_function_async(&self, name: &str) -> Result<u64, Error> {
        let (shared, name) = (self.active().into_owned(), name.to_owned());
        Arc::clone(&shared)
            .apart(move || shared.invalidate_function(&name))
            .await
    }

    pub fn invalidate_tag(&self, key: &(impl CacheKey + ?Sized)) -> Result<(), Error> {
        self.active().invalidate_tag(tag_subject(key))
    }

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

    pub fn resize(&self, budget: u64) {
        self.active().resize(budget);
    }

    pub fn remove_expired(&self) {
        let shared = self.active();
        shared.announce_evictions(&shared.memory.remove_expired());
    }

    pub fn set_enabled(&self, enabled: bool) {
        self.active().set_enabled(enabled);
    }

    #[must_use]
    pub fn stats(&self) -> Stats {
        Stats::of(std::slice::from_ref(&self.active()))
    }
}

impl Shared {
    fn with(settings: Settings, stores: Option<Box<dyn Stores>>) -> Arc<Self> {
        let shared = Self::new(settings, Clock::System);
        shared.connect(|| stores);
        shared
    }

    /// Keeps it alive. A cache in a static lasts anyway, and is spared the locked count of its owners.
    #[inline]
    pub(crate) fn held(self: &Arc<Self>) -> Cow<'static, Arc<Self>> {
        match self.lasting.get().copied().or(GLOBAL.get()) {
            Some(lasting) if Arc::ptr_eq(lasting, self) => Cow::Borrowed(lasting),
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
