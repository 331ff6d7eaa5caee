//! This thread's context.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::mem::{self, ManuallyDrop};
use std::pin::pin;
use std::sync::Arc;

use super::refresh::Refresh;
use super::status::Watcher;
use super::watch::adopters;
use crate::record::Reads;

/// No body and no scope, so that nobody needs to hear of a call.
const IDLE: Noted = (0, 0);
/// The next call must look at the context, whatever its function.
const NOTHING_YET: Noted = (u64::MAX, 0);

/// The last callee that the running bodies were told of, and [`adopters`] at that time.
type Noted = (u64, u64);

crate::sync::thread_local! {
    /// Always empty when its thread ends, so it needs no destructor.
    static CURRENT: ManuallyDrop<RefCell<Context>> =
        const { ManuallyDrop::new(RefCell::new(Context::EMPTY)) };
    /// All that a hit needs to know of `CURRENT`.
    static NOTED: Cell<Noted> = const { Cell::new(IDLE) };
}

#[derive(Clone)]
pub(crate) enum Scope {
    Bypass,
    Refresh(Arc<Refresh>),
}

#[derive(Clone)]
pub(crate) struct Context {
    pub(crate) scope: Option<Scope>,
    /// Of a type that only `cache` knows.
    pub(crate) sandbox: Option<Arc<dyn Any + Send + Sync>>,
    /// The innermost `lazy` body, as a type that only `task` knows.
    pub(crate) stage: Option<Arc<dyn Any + Send + Sync>>,
    /// The innermost `with_status`.
    pub(crate) watcher: Option<Arc<Watcher>>,
    /// The innermost memoized body.
    pub(crate) run: Option<Frame>,
}

/// What a running body gathers.
#[derive(Clone, Default)]
pub(crate) struct Frame {
    /// Its cache and function, as `Shared::callee` numbers them. Zero under `untracked`.
    pub(crate) callee: u64,
    /// Whether its thread may run a pool's other jobs while it waits for its own.
    pub(crate) may_spawn: bool,
    /// Made when first needed, so that a plain recursion allocates nothing for it.
    pub(crate) reads: Option<Arc<Reads>>,
    pub(crate) inner: InnerTime,
    /// Whether it has changed a cell in its key.
    pub(crate) changed_a_cell: bool,
    /// Zero until [`name_run`] is called in it.
    pub(crate) id: u64,
    pub(crate) cycles: Option<Box<Cycles>>,
}

/// How the calls inside a body spent its time, in nanoseconds.
#[derive(Clone, Copy, Default)]
pub(crate) struct InnerTime {
    /// Waiting for other runs.
    pub(crate) waited: u64,
    /// The cost of the longest run of their own.
    pub(crate) longest: u64,
}

/// The calls that were made again inside a body while their first run went on, by callee and key.
#[derive(Clone, Default)]
pub(crate) struct Cycles(pub(crate) BTreeSet<(u64, Box<[u8]>)>);

impl InnerTime {
    /// What a body cost that took so long. That leaves out the waiting. Futures wait side by side,
    /// so it is still at least the cost of the longest run inside.
    #[inline]
    pub(crate) fn cost(self, took: u64) -> u64 {
        took.saturating_sub(self.waited).max(self.longest)
    }
}

/// What a sync body's frame has displaced from its thread's context.
pub(crate) struct Outer {
    frame: Option<Frame>,
    noted: Noted,
}

impl Outer {
    /// A call of a function that is known to recurse is no news to its own body.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn enter(frame: Frame, recurses: bool) -> Self {
        Context::with(|current| {
            let is_noted = recurses && !current.is_scoped();
            let noted = if is_noted {
                (frame.callee, 0)
            } else {
                NOTHING_YET
            };
            Self {
                noted: NOTED.with(|current| current.replace(noted)),
                frame: current.run.replace(frame),
            }
        })
    }

    /// Gives back the body's frame.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn leave(self) -> Option<Frame> {
        NOTED.with(|current| current.set(self.noted));
        Context::with(|current| mem::replace(&mut current.run, self.frame))
    }
}

impl Context {
    pub(crate) const EMPTY: Self = Self {
        scope: None,
        sandbox: None,
        stage: None,
        watcher: None,
        run: None,
    };

    #[inline]
    pub(crate) fn with<T>(action: impl FnOnce(&mut Self) -> T) -> T {
        // Unlike `with`, this is inlined.
        let outcome = CURRENT.try_with(|current| action(&mut current.borrow_mut()));
        outcome.expect("it has no destructor")
    }

    /// A copy that adds to the same run.
    pub(crate) fn current() -> Self {
        reads();
        let mut copy = Self::with(|current| current.clone());
        copy.run.iter_mut().for_each(|run| run.inner.waited = 0);
        copy
    }

    /// This thread's scopes, around another run.
    #[inline]
    pub(crate) fn for_run(run: Option<Frame>) -> Self {
        Self::with(|outer| Self {
            scope: outer.scope.clone(),
            sandbox: outer.sandbox.clone(),
            stage: outer.stage.clone(),
            watcher: None,
            run,
        })
    }

    /// Whether a call must leave the hit path.
    #[inline]
    pub(crate) fn is_scoped(&self) -> bool {
        self.scope.is_some()
            || self.sandbox.is_some()
            || self.watcher.as_deref().is_some_and(Watcher::is_waiting)
    }

    /// Trades places with this thread's.
    #[inline]
    pub(crate) fn swap(&mut self) {
        let is_idle = self.run.is_none() && !self.is_scoped();
        NOTED.with(|noted| noted.set(if is_idle { IDLE } else { NOTHING_YET }));
        Self::with(|current| mem::swap(current, self));
    }

    /// Runs `action` with this in place of the thread's.
    pub(crate) fn enter<T>(&mut self, action: impl FnOnce() -> T) -> T {
        struct Restore<'a>(&'a mut Context);

        impl Drop for Restore<'_> {
            fn drop(&mut self) {
                self.0.swap();
            }
        }

        self.swap();
        let _restore = Restore(self);
        action()
    }

    /// Runs `action` in this thread's context as `change` leaves it.
    pub(crate) fn changed<T>(change: impl FnOnce(&mut Self), action: impl FnOnce() -> T) -> T {
        let mut context = Self::current();
        change(&mut context);
        let outcome = context.enter(action);
        if let Some(run) = context.run {
            note_time(run.inner);
            run.cycles.into_iter().for_each(|it| note_cycles(*it));
        }
        outcome
    }

    /// The same for each poll of a future.
    pub(crate) async fn changed_async<F: IntoFuture>(
        change: impl Fn(&mut Self),
        future: F,
    ) -> F::Output {
        let mut future = pin!(future.into_future());
        std::future::poll_fn(move |task| Self::changed(&change, || future.as_mut().poll(task)))
            .await
    }
}

/// Whether a call of `callee` can go straight to memory: it is in no scope, and whoever depends on
/// it knows that already.
#[inline]
pub(crate) fn has_noted(callee: u64) -> bool {
    let (noted, adopters_then) = NOTED.with(Cell::get);
    adopters_then == adopters() && (noted == IDLE.0 || noted == callee)
}

/// After `has_noted`, whether anyone depends on the call.
#[inline]
pub(crate) fn is_followed() -> bool {
    NOTED.with(Cell::get) != IDLE
}

/// Only for a context with no scope. `adopters` was read before they were told.
pub(crate) fn set_noted(callee: u64, adopters: u64, is_in_run: bool) {
    let is_idle = !is_in_run && adopters == 0;
    NOTED.with(|noted| noted.set(if is_idle { IDLE } else { (callee, adopters) }));
}

/// Tells the innermost run from any that has been named, and from none.
#[inline]
pub(crate) fn run_id() -> u64 {
    Context::with(|current| current.run.as_ref().map_or(u64::MAX, |run| run.id))
}

/// Gives the innermost run a [`run_id`] that no other has.
pub(crate) fn name_run() -> u64 {
    use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

    static NEXT: AtomicU64 = AtomicU64::new(1);
    Context::with(|current| {
        let unnamed = current.run.iter_mut().filter(|run| run.id == 0);
        unnamed.for_each(|run| run.id = NEXT.fetch_add(1, Relaxed));
    });
    run_id()
}

pub(crate) fn scope() -> Option<Scope> {
    Context::with(|current| current.scope.clone())
}

/// What the running call has read, if there is one and it is tracked.
pub(crate) fn reads() -> Option<Arc<Reads>> {
    Context::with(|current| {
        let run = current.run.as_mut().filter(|run| run.callee != 0)?;
        Some(Arc::clone(run.reads.get_or_insert_default()))
    })
}

/// Tells the running call of time that it spent waiting for others' runs, or on a run of its own.
#[inline]
pub(crate) fn note_time(time: InnerTime) {
    Context::with(|current| {
        if let Some(Frame { inner, .. }) = &mut current.run {
            inner.waited = inner.waited.saturating_add(time.waited);
            inner.longest = inner.longest.max(time.longest);
        }
    });
}

pub(crate) fn note_cycles(mut cycles: Cycles) {
    Context::with(|current| {
        if let Some(frame) = &mut current.run {
            frame.cycles.get_or_insert_default().0.append(&mut cycles.0);
        }
    });
}
