//! `bypass` and `refresh`.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::future::{IntoFuture, poll_fn};
use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use crate::cache::Shared;
use crate::key::{FunctionId, Slot};
use crate::sync::Mutex;

crate::sync::thread_local! {
    /// Mirrors `CURRENT.is_some()`. It has no destructor, so a hit reads it with one load.
    static IS_SCOPED: Cell<bool> = const { Cell::new(false) };
    static CURRENT: RefCell<Option<Scope>> = const { RefCell::new(None) };
}

#[derive(Clone)]
pub(crate) enum Scope {
    Bypass,
    Refresh(Arc<Refresh>),
}

impl Scope {
    /// The innermost scope on this thread.
    #[inline]
    pub(crate) fn current() -> Option<Self> {
        if !IS_SCOPED.with(Cell::get) {
            return None;
        }
        // A thread that is exiting has lost its refresh; running the body is right for both.
        CURRENT
            .try_with(|current| current.borrow().clone())
            .unwrap_or(Some(Self::Bypass))
    }

    #[inline]
    pub(crate) fn is_absent() -> bool {
        !IS_SCOPED.with(Cell::get)
    }

    #[cold]
    pub(crate) fn is_bypass() -> bool {
        matches!(Self::current(), Some(Self::Bypass))
    }

    /// Runs `action` with `scope` in place of this thread's.
    pub(crate) fn enter<T>(scope: Option<Self>, action: impl FnOnce() -> T) -> T {
        let _restore = Restore(install(scope));
        action()
    }

    async fn enter_each_poll<F: IntoFuture>(self, future: F) -> F::Output {
        let mut future = pin!(future.into_future());
        poll_fn(|context| Self::enter(Some(self.clone()), || future.as_mut().poll(context))).await
    }

    fn new_refresh() -> Self {
        static ROUNDS: AtomicU64 = AtomicU64::new(0);
        let refresh = Refresh {
            id: ROUNDS.fetch_add(1, Relaxed),
            done: Mutex::new(Vec::new()),
        };
        Self::Refresh(Arc::new(refresh))
    }
}

/// Returns the scope that it replaces.
fn install(scope: Option<Scope>) -> Option<Scope> {
    let outer = Scope::current();
    IS_SCOPED.with(|is_scoped| is_scoped.set(scope.is_some()));
    let _ = CURRENT.try_with(|current| *current.borrow_mut() = scope);
    outer
}

struct Restore(Option<Scope>);

impl Drop for Restore {
    fn drop(&mut self) {
        install(self.0.take());
    }
}

type Slots = HashSet<(FunctionId, Box<[u8]>)>;

/// One call of `refresh`.
pub(crate) struct Refresh {
    pub(crate) id: u64,
    /// The keys recomputed so far, for each cache. Locked after a flight's lock.
    done: Mutex<Vec<(Weak<Shared>, Slots)>>,
}

impl Refresh {
    pub(crate) fn is_done(&self, cache: &Arc<Shared>, slot: Slot<'_>) -> bool {
        self.with_done(cache, |done| {
            done.contains(&(slot.function, slot.arguments.into()))
        })
    }

    pub(crate) fn mark_done(&self, cache: &Arc<Shared>, slot: Slot<'_>) {
        self.with_done(cache, |done| {
            done.insert((slot.function, slot.arguments.into()))
        });
    }

    fn with_done(&self, cache: &Arc<Shared>, action: impl FnOnce(&mut Slots) -> bool) -> bool {
        let mut done = self.done.lock();
        let known = done
            .iter()
            .position(|(other, _)| other.as_ptr() == Arc::as_ptr(cache));
        let at = known.unwrap_or_else(|| {
            done.push((Arc::downgrade(cache), Slots::new()));
            done.len() - 1
        });
        action(&mut done[at].1)
    }
}

/// Runs `action` so that memoized calls inside it neither read nor store results.
///
/// It reaches nested calls on this thread, and a task's stages on any thread. Where scopes nest,
/// the innermost applies.
pub fn bypass<T>(action: impl FnOnce() -> T) -> T {
    Scope::enter(Some(Scope::Bypass), action)
}

/// Runs `action` so that memoized calls inside it recompute and store their results, each key once.
///
/// Other callers get the old result until the new one is ready, and a run that fails leaves the
/// old one in place. It reaches as far as [`bypass`] does.
pub fn refresh<T>(action: impl FnOnce() -> T) -> T {
    Scope::enter(Some(Scope::new_refresh()), action)
}

/// [`bypass`] for a future, wherever it is polled. Tasks that it spawns are outside it.
pub fn bypass_async<F: IntoFuture>(future: F) -> impl Future<Output = F::Output> {
    Scope::Bypass.enter_each_poll(future)
}

/// [`refresh`] for a future, wherever it is polled. Tasks that it spawns are outside it.
pub fn refresh_async<F: IntoFuture>(future: F) -> impl Future<Output = F::Output> {
    Scope::new_refresh().enter_each_poll(future)
}
