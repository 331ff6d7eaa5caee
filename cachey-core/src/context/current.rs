//! This thread's context.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::mem::{self, ManuallyDrop};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use super::refresh::Refresh;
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
    /// The innermost memoized body.
    pub(crate) run: Option<Run>,
}

#[derive(Clone, Default)]
pub(crate) struct Run {
    /// Its cache and function, as `Shared::callee` numbers them. Zero under `untracked`.
    pub(crate) callee: u64,
    /// Whether its thread may run a pool's other jobs while it waits for its own.
    pub(crate) may_spawn: bool,
    /// Made when first needed, so that a plain recursion allocates nothing for it.
    pub(crate) reads: Option<Arc<Reads>>,
    /// How long calls inside it have waited for other runs.
    pub(crate) waited: Duration,
    /// The cost of the longest run inside it.
    pub(crate) longest_inner: Duration,
    /// Whether it has changed a cell in its key.
    pub(crate) changed_a_cell: bool,
    /// Zero until [`name_run`] is called in it.
    pub(crate) id: u64,
}

impl Run {
    /// What it cost, if it took so long. That leaves out what calls inside spent waiting for other
    /// runs. Futures wait side by side, so it is still at least that of the longest run inside.
    #[inline]
    pub(crate) fn cost(&self, took: Duration) -> Duration {
        took.saturating_sub(self.waited).max(self.longest_inner)
    }

    #[inline]
    fn note_wait(&mut self, waited: Duration, ran: Duration) {
        self.waited += waited;
        self.longest_inner = self.longest_inner.max(ran);
    }
}

/// What a run has displaced from its thread's context, of which it changes nothing else.
pub(crate) struct Outer {
    run: Option<Run>,
    noted: Noted,
}

impl Outer {
    /// Enters `run`, where there is no scope. A call of a known recursion is no news to it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn enter(run: Run, recurses: bool) -> Self {
        let noted = if recurses {
            (run.callee, 0)
        } else {
            NOTHING_YET
        };
        Self {
            noted: NOTED.with(|current| current.replace(noted)),
            run: Context::with(|current| current.run.replace(run)),
        }
    }

    /// Leaves a run that took so long, unless it has waited or has anything to report. Then nothing
    /// is left in `self`. Returns the run's cost.
    #[inline]
    pub(crate) fn try_leave(&mut self, took: Duration) -> Option<Duration> {
        let cost = Context::with(|current| {
            let is_plain =
                |run: &&Run| run.reads.is_none() && !run.changed_a_cell && run.waited.is_zero();
            let cost = current.run.as_ref().filter(is_plain)?.cost(took);
            current.run = self.run.take();
            (current.run.iter_mut()).for_each(|run| run.note_wait(Duration::ZERO, cost));
            Some(cost)
        })?;
        NOTED.with(|current| current.set(self.noted));
        Some(cost)
    }

    /// The caller's context, to [`swap`](Context::swap) back in.
    pub(crate) fn into_context(self) -> Context {
        Context::for_run(self.run)
    }
}

impl Context {
    pub(crate) const EMPTY: Self = Self {
        scope: None,
        sandbox: None,
        stage: None,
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
        copy.run
            .iter_mut()
            .for_each(|run| run.waited = Duration::ZERO);
        copy
    }

    /// This thread's scopes, around another run.
    #[inline]
    pub(crate) fn for_run(run: Option<Run>) -> Self {
        Self::with(|outer| Self {
            scope: outer.scope.clone(),
            sandbox: outer.sandbox.clone(),
            stage: outer.stage.clone(),
            run,
        })
    }

    pub(crate) fn is_scoped(&self) -> bool {
        self.scope.is_some() || self.sandbox.is_some()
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
            note_wait(run.waited, run.longest_inner);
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

/// Tells the running call of time that it spent waiting for others' runs, and on a run of its own.
#[inline]
pub(crate) fn note_wait(waited: Duration, ran: Duration) {
    Context::with(|current| {
        (current.run.iter_mut()).for_each(|run| run.note_wait(waited, ran));
    });
}
