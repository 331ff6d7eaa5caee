//! Private caches and a clock of their own, for tests.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use super::shared::Shared;
use super::stats::Stats;
use crate::clock::{Clock, nanos};
use crate::context::{CallContext, Context};
use crate::sync::Mutex;

/// Gives the calls inside it a private, empty cache, with no stored tier and a clock that stands
/// still. Tests can then use mocks, in parallel, and leave nothing behind.
///
/// ```
/// use std::time::Duration;
///
/// #[cachey::memoize(skip(upstream), ttl = Duration::from_secs(60))]
/// fn price(upstream: &dyn Fn() -> u32) -> u32 {
///     upstream()
/// }
///
/// let sandbox = cachey::Sandbox::new();
/// assert_eq!(sandbox.run(|| [price(&|| 1), price(&|| 2)]), [1, 1]);
/// sandbox.advance(Duration::from_secs(60));
/// assert_eq!(sandbox.run(|| price(&|| 3)), 3);
/// assert_eq!(sandbox.stats().misses, 2);
/// ```
///
/// Each cache has its own stand-in, and its methods act on that while they are called inside.
/// [`CallContext`] carries a sandbox to other threads and tasks. Clones are the same sandbox.
#[derive(Clone, Default)]
pub struct Sandbox(Arc<StandIns>);

#[derive(Default)]
struct StandIns {
    advanced: Arc<AtomicU64>,
    /// By the number of the real cache.
    caches: Mutex<HashMap<u32, Arc<Shared>>>,
}

// As for `Cache`.
impl UnwindSafe for Sandbox {}
impl RefUnwindSafe for Sandbox {}

impl Sandbox {
    /// An empty one.
    #[must_use]
    pub fn new() -> Self {
        Self::default()
    }

    fn context(&self) -> CallContext {
        CallContext(Context {
            sandbox: Some(self.0.clone()),
            ..Context::EMPTY
        })
    }

    /// Runs `action` inside it.
    pub fn run<T>(&self, action: impl FnOnce() -> T) -> T {
        self.context().run(action)
    }

    /// Runs a future inside it, wherever that is polled. Tasks that it spawns are outside.
    pub fn run_async<F: IntoFuture>(&self, future: F) -> impl Future<Output = F::Output> + use<F> {
        self.context().run_async(future)
    }

    /// Moves the clock by which its results expire.
    pub fn advance(&self, by: Duration) {
        let _ = (self.0.advanced).fetch_update(SeqCst, SeqCst, |so_far| {
            Some(so_far.saturating_add(nanos(by)))
        });
    }

    /// The counts of the calls inside it.
    #[must_use]
    pub fn stats(&self) -> Stats {
        let caches: Vec<Arc<Shared>> = self.0.caches.lock().values().cloned().collect();
        Stats::of(&caches)
    }
}

impl fmt::Debug for Sandbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sandbox").finish_non_exhaustive()
    }
}

impl Shared {
    /// This cache, or inside a sandbox its stand-in.
    pub(crate) fn active<'a>(self: &'a Arc<Self>) -> Cow<'a, Arc<Self>> {
        let Some(Ok(sandbox)) =
            Context::with(|context| context.sandbox.clone()).map(Arc::downcast::<StandIns>)
        else {
            return Cow::Borrowed(self);
        };
        let make = || self.emptied(Clock::Manual(Arc::clone(&sandbox.advanced)));
        Cow::Owned(Arc::clone(
            sandbox.caches.lock().entry(self.id).or_insert_with(make),
        ))
    }
}
