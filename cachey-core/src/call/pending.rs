//! A call between its lookup and its result, and the steps of a sync function.
//!
//! The wrapper calls [`Pending::find`], then the body, then [`Pending::finish`]. So no frame of ours
//! lies between the levels of a recursion.

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;
use std::{mem, slice};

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
    pub(super) step: Step,
}

/// How far a miss has got. It searches once: a second search could take its own run for another's.
#[derive(Default)]
pub(super) enum Step {
    #[default]
    Searching,
    /// With no answer, the body must run.
    Searched(Option<Box<Answer>>),
    Running(Run),
}

impl Miss {
    /// Written in place: `Box::new` would copy it from the stack.
    #[inline]
    pub(crate) fn of(call: impl FnOnce() -> Call) -> Box<Self> {
        let (place, call, step) = (Box::new_uninit(), call(), Step::Searching);
        Box::write(place, Self { call, step })
    }

    /// Finds the answer, or else starts the run.
    #[inline(never)]
    fn find_or_start(&mut self, how: &Search) -> Option<Box<Answer>> {
        let answer = match &mut self.step {
            Step::Searched(answer) => answer.take(),
            _ => self.call.find(*how).map(Box::new),
        };
        if answer.is_none() {
            self.start(false);
        }
        answer
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn start(&mut self, is_apart: bool) {
        self.call.note_miss();
        self.step = Step::Running(Run::start(slice::from_mut(&mut self.call), is_apart));
    }

    #[inline(never)]
    pub(super) fn stop(&mut self) -> Ran {
        match mem::take(&mut self.step) {
            Step::Running(run) => run.stop(slice::from_mut(&mut self.call)),
            _ => Ran::default(),
        }
    }

    fn pass_on(&mut self) -> Option<AnyValue> {
        match &mut self.step {
            Step::Searched(answer) => Some(self.call.pass_on(*answer.take()?)),
            _ => None,
        }
    }
}

impl Drop for Miss {
    #[inline]
    fn drop(&mut self) {
        if matches!(self.step, Step::Running(_))
            && let Step::Running(run) = mem::take(&mut self.step)
        {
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
        let Some(answer) = miss.find_or_start(const { &Search::of::<S::Value>(Body::Here) }) else {
            return Some(hooks);
        };
        let answer = miss.call.take_in(*answer, |it| hooks.measure(it));
        miss.step = Step::Searched(Some(Box::new(answer)));
        None
    }

    /// The result that [`find`](Self::find) found.
    #[inline(never)]
    pub fn answer(&mut self) -> S::Return
    where
        S::Value: Value,
    {
        let found = self.0.take().and_then(|mut miss| miss.pass_on());
        S::join_any(found.expect("only a call that has found its result asks for it"))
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
