//! This thread's context.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::mem::{self, ManuallyDrop};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use super::refresh::Refresh;
use crate::record::Reads;

crate::sync::thread_local! {
    /// Always empty when its thread ends, so it needs no destructor.
    static CURRENT: ManuallyDrop<RefCell<Context>> =
        const { ManuallyDrop::new(RefCell::new(Context::EMPTY)) };
    /// All that a hit needs to know of `CURRENT`, in one load.
    static IS_SCOPED: Cell<bool> = const { Cell::new(false) };
}

#[derive(Clone)]
pub(crate) enum Scope {
    Bypass,
    Refresh(Arc<Refresh>),
}

#[derive(Clone)]
pub(crate) struct Context {
    pub(crate) scope: Option<Scope>,
    /// The innermost `lazy` body, as a type that only `task` knows.
    pub(crate) stage: Option<Arc<dyn Any + Send + Sync>>,
    /// The innermost memoized body.
    pub(crate) run: Option<Run>,
}

#[derive(Clone, Default)]
pub(crate) struct Run {
    /// Made when first needed, so that a plain recursion allocates nothing for it.
    pub(crate) reads: Option<Arc<Reads>>,
    /// How long calls inside it have waited for other runs.
    pub(crate) waited: Duration,
}

impl Context {
    pub(crate) const EMPTY: Self = Self {
        scope: None,
        stage: None,
        run: None,
    };

    pub(crate) fn with<T>(action: impl FnOnce(&mut Self) -> T) -> T {
        CURRENT.with(|current| action(&mut current.borrow_mut()))
    }

    /// A copy that adds to the same run.
    pub(crate) fn current() -> Self {
        reads();
        Self::with(|current| current.clone())
    }

    /// The context for a body that is about to run on this thread.
    pub(crate) fn for_run(run: Run) -> Self {
        Self::with(|outer| Self {
            scope: outer.scope.clone(),
            stage: outer.stage.clone(),
            run: Some(run),
        })
    }

    /// Trades places with this thread's.
    pub(crate) fn swap(&mut self) {
        IS_SCOPED.with(|is_scoped| is_scoped.set(self.scope.is_some()));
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
        context
            .run
            .iter_mut()
            .for_each(|run| run.waited = Duration::ZERO);
        change(&mut context);
        let outcome = context.enter(action);
        note_wait(context.run.map_or(Duration::ZERO, |run| run.waited));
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

#[inline]
pub(crate) fn is_scoped() -> bool {
    IS_SCOPED.with(Cell::get)
}

pub(crate) fn scope() -> Option<Scope> {
    Context::with(|current| current.scope.clone())
}

/// What the running call has read, if there is one.
pub(crate) fn reads() -> Option<Arc<Reads>> {
    Context::with(|current| {
        Some(Arc::clone(
            current.run.as_mut()?.reads.get_or_insert_default(),
        ))
    })
}

/// Keeps a wait out of the running call's cost.
pub(crate) fn note_wait(wait: Duration) {
    Context::with(|current| current.run.iter_mut().for_each(|run| run.waited += wait));
}
