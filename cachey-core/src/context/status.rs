//! `with_status`: how a call was answered.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::current::Context;
use crate::Tier;

/// How a memoized call was answered. See [`with_status`].
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Status(pub(crate) Source);

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Source {
    Body,
    Fresh(Tier),
    Stale(Tier),
}

impl Status {
    /// Whether the result came from the cache, fresh or stale, or from another caller's run.
    #[must_use]
    pub fn is_hit(&self) -> bool {
        self.tier().is_some()
    }

    /// Whether the result was past its `ttl`.
    #[must_use]
    pub fn is_stale(&self) -> bool {
        matches!(self.0, Source::Stale(_))
    }

    /// Where the result was, if it was a hit. Another caller's run counts as memory.
    #[must_use]
    pub fn tier(&self) -> Option<Tier> {
        match self.0 {
            Source::Body => None,
            Source::Fresh(tier) | Source::Stale(tier) => Some(tier),
        }
    }
}

/// One `with_status`. The first call inside takes it, and later says how it was answered.
#[derive(Default)]
pub(crate) struct Watcher {
    is_taken: AtomicBool,
    source: OnceLock<Source>,
}

impl Watcher {
    pub(crate) fn is_waiting(&self) -> bool {
        !self.is_taken.load(Relaxed)
    }

    /// This thread's, unless an earlier call has taken it.
    pub(crate) fn take() -> Option<Arc<Self>> {
        let watcher = Context::with(|context| context.watcher.clone())?;
        (!watcher.is_taken.swap(true, Relaxed)).then_some(watcher)
    }

    pub(crate) fn tell(&self, source: Source) {
        _ = self.source.set(source);
    }

    /// Its call is also the first inside a `with_status` around it that has seen none.
    fn end(&self) -> Status {
        let source = self.source.get().copied().unwrap_or(Source::Body);
        if !self.is_waiting() {
            Self::take().inspect(|outer| outer.tell(source));
        }
        Status(source)
    }
}

/// Runs `action`, and says how the first memoized call inside it was answered.
///
/// With no such call, it is no hit. A `batch` call is a hit if it ran no item, and its tier is the
/// farthest that had one.
///
/// ```
/// #[cachey::memoize]
/// fn square(n: u64) -> u64 {
///     n * n
/// }
///
/// let (_, first) = cachey::with_status(|| square(3));
/// let (nine, second) = cachey::with_status(|| square(3));
/// assert!(!first.is_hit() && second.is_hit());
/// assert_eq!((nine, second.tier()), (9, Some(cachey::Tier::Memory)));
/// ```
pub fn with_status<T>(action: impl FnOnce() -> T) -> (T, Status) {
    let watcher = Arc::default();
    let outcome = Context::changed(watched_by(&watcher), action);
    (outcome, watcher.end())
}

/// [`with_status`] for a future, wherever it is polled. Tasks that it spawns are outside it.
///
/// ```
/// # #[cachey::memoize]
/// # async fn price(product: u64) -> u64 { product }
/// # async fn example() {
/// let (price, status) = cachey::with_status_async(price(7)).await;
/// # }
/// ```
pub async fn with_status_async<F: IntoFuture>(future: F) -> (F::Output, Status) {
    let watcher = Arc::default();
    let outcome = Context::changed_async(watched_by(&watcher), future).await;
    (outcome, watcher.end())
}

fn watched_by(watcher: &Arc<Watcher>) -> impl Fn(&mut Context) {
    |context| context.watcher = Some(Arc::clone(watcher))
}
