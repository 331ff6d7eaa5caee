//! A call between its lookup and its result, and the steps of a sync function.
//!
//! The wrapper calls [`Pending::find`], then the body, then [`Pending::finish`]. So no frame of ours
//! lies between the levels of a recursion.

use std::marker::PhantomData;
use std::slice;
use std::sync::Arc;
use std::time::Duration;

use super::miss::{Answer, Body, Call, Ran, Run, Search};
use super::options::{Failure, Hooks, OfValue, Options, Verdict};
use super::shape::{AnyValue, Shape, Value};
use crate::cache::Cache;
use crate::guarded::guarded;

/// A call that has yet to get its result. With no miss, it just runs its body.
pub struct Pending<S>(
    pub(crate) Option<Box<Miss>>,
    pub(crate) PhantomData<fn() -> S>,
);

/// Boxed, to keep recursive frames and futures small.
pub(crate) struct Miss {
    pub(crate) call: Call,
    pub(super) phase: Phase,
}

#[repr(u8)]
pub(super) enum Phase {
    Searching,
    /// The search has ended, for a later step to act on.
    Searched(Option<Box<Answer>>),
    Running(Run),
    /// The result, for [`Pending::answer`].
    Answered(AnyValue),
}

impl Miss {
    /// Written in place: `Box::new` would copy it from the stack.
    #[inline]
    pub(crate) fn of(call: impl FnOnce() -> Call) -> Box<Self> {
        let (place, call, phase) = (Box::new_uninit(), call(), Phase::Searching);
        Box::write(place, Self { call, phase })
    }

    /// Gives the answer, or else starts the run.
    #[inline(never)]
    fn find_or_start(&mut self, how: Search) -> Option<Answer> {
        let answer = match &mut self.phase {
            Phase::Searched(answer) => answer.take().map(|it| *it),
            _ => self.call.find(how),
        };
        if answer.is_none() {
            self.start(Run::start);
        }
        answer
    }

    #[inline]
    pub(super) fn start(&mut self, start: impl FnOnce(&mut [Call]) -> Run) {
        self.call.note_miss();
        self.phase = Phase::Running(start(slice::from_mut(&mut self.call)));
    }

    #[inline(never)]
    pub(super) fn stop(&mut self) -> Ran {
        let Phase::Running(run) = &mut self.phase else {
            return Ran::default();
        };
        let ran = run.stop(slice::from_mut(&mut self.call));
        self.phase = Phase::Searching;
        ran
    }
}

impl Drop for Miss {
    #[inline]
    fn drop(&mut self) {
        if let Phase::Running(run) = &mut self.phase {
            run.abandon(slice::from_mut(&mut self.call));
        }
    }
}

impl Call {
    /// Gives a run's value with the verdict on it. After an error, gives what the call returns.
    #[inline]
    pub(super) fn judge<S: Shape<Value: Value>>(
        &mut self,
        ran: &Ran,
        returned: S::Return,
        hooks: impl Hooks<S>,
    ) -> Result<(S::Value, Verdict), S::Return> {
        let failed = match S::split(returned) {
            Ok(value) => {
                let verdict = hooks.judge(self.options(), self.is_claimed(), &value);
                return Ok((value, verdict));
            }
            Err(failed) => failed,
        };
        let fixed = self.options().stale_if_error.fixed();
        let failure = Failure {
            shared: guarded(|| S::share_error(&failed, self.options().error_size)).flatten(),
            stale_if_error: fixed.unwrap_or_else(|| hooks.stale_if_error(&failed)),
        };
        let stale = self.fail(ran, failure);
        Err(stale.map_or(failed, |stale| S::join_any(self.pass_on(stale))))
    }
}

// With `Value` as a bound here, each step would add an error of its own to that of `begin`.
impl<S: Shape> Pending<S> {
    /// Gives the call its options, if it has any.
    pub fn configure(&mut self, options: &Options) {
        if let Some(miss) = &mut self.0 {
            miss.call.options = Some(Arc::new(*options));
        }
    }

    /// Says that `cache` is in a static, so that later misses need not count as its owners.
    #[inline]
    pub fn lasts(&self, cache: &'static Cache) {
        let shared = cache.shared();
        shared.lasting.get_or_init(|| shared);
    }

    /// The options that look at the value.
    #[inline]
    pub fn hooks<Size, CacheIf, Ttl>(
        &self,
        size: Size,
        cache_if: CacheIf,
        ttl: Ttl,
    ) -> OfValue<Size, CacheIf, Ttl>
    where
        Size: FnOnce(&S::Value) -> usize,
        CacheIf: FnOnce(&S::Value) -> bool,
        Ttl: FnOnce(&S::Value) -> Duration,
    {
        OfValue(size, cache_if, ttl)
    }

    /// Gets the result from another run or a store, for [`answer`](Self::answer). Or else it starts the
    /// run, and gives back the hooks for [`finish`](Self::finish).
    #[inline(never)]
    pub fn find<H: Hooks<S>>(&mut self, hooks: H) -> Option<H>
    where
        S::Value: Value,
    {
        let Some(miss) = &mut self.0 else {
            return Some(hooks);
        };
        let Some(answer) = miss.find_or_start(Search::of::<S::Value>(Body::Here)) else {
            return Some(hooks);
        };
        miss.phase = Phase::Answered(miss.call.deliver(answer, |it| hooks.measure(it)));
        None
    }

    /// The result that [`find`](Self::find) found.
    #[inline(never)]
    pub fn answer(&mut self) -> S::Return
    where
        S::Value: Value,
    {
        match (self.0.take()).map(|mut miss| std::mem::replace(&mut miss.phase, Phase::Searching)) {
            Some(Phase::Answered(value)) => S::join_any(value),
            _ => unreachable!("only a call that has found its result asks for it"),
        }
    }

    /// Ends the run with what its body returned, and stores that.
    #[inline(never)]
    pub fn finish(&mut self, returned: S::Return, hooks: impl Hooks<S>) -> S::Return
    where
        S::Value: Value,
    {
        let Some(mut miss) = self.0.take() else {
            return returned;
        };
        let (ran, call) = (miss.stop(), &mut miss.call);
        match call.judge::<S>(&ran, returned, hooks) {
            Ok((value, verdict)) => {
                let sealed = call.settle(&ran, verdict, &value);
                S::join(call.keep_computed(value, verdict, &ran, &sealed))
            }
            Err(returned) => returned,
        }
    }

    /// All three steps, for a body that is at hand.
    pub(crate) fn run(mut self, body: impl FnOnce() -> S::Return, hooks: impl Hooks<S>) -> S::Return
    where
        S::Value: Value,
    {
        match self.find(hooks) {
            Some(hooks) => self.finish(body(), hooks),
            None => self.answer(),
        }
    }
}

/// Has the compiler take a body for one that runs once, so that it may return what it borrows.
#[inline]
pub fn body<R, F: FnOnce() -> R>(body: F) -> F {
    body
}
