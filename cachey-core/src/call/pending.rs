//! A call between its lookup and its result, and the steps of a sync function.
//!
//! The wrapper calls [`Pending::find`], then the body, then [`Pending::finish`]. So no frame of ours
//! lies between the levels of a recursion.

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;
use std::{mem, slice};

use super::callers::Callers;
use super::miss::{Answer, Call, Found, Ran, Run, Search};
use super::options::{Failure, Hooks, OfValue, Options, Verdict};
use super::shape::{AnyValue, Shape, Value, unboxed};
use super::table::ValueType;
use crate::cache::{Cache, Function, Loaded, Shared};
use crate::context::{self, Context, Scope, Source};
use crate::guarded::guarded;
use crate::key::{Key, KeyWriter};

/// A call that has yet to get its result. With no miss, it just runs its body.
pub struct Pending<S>(
    pub(super) Option<Box<Miss>>,
    pub(super) PhantomData<fn() -> S>,
);

/// Boxed, to keep recursive frames and futures small.
pub(super) struct Miss {
    pub(super) call: Call,
    pub(super) phase: Phase,
}

#[repr(u8)]
pub(super) enum Phase {
    Searching,
    /// The search has ended, for a later step to act on.
    Found(Box<Found>),
    Running(Run),
    /// The result, for [`Pending::answer`].
    Answered(AnyValue),
}

impl Miss {
    /// For a key that memory lacks, once the callers have been told of the call.
    #[inline]
    pub(super) fn absent(
        shared: &Arc<Shared>,
        function: &'static Function,
        key: impl FnOnce() -> Key,
    ) -> Box<Self> {
        // Written in place: `Box::new` would copy it from the stack.
        let place = Box::new_uninit();
        Box::write(place, Self::of(Call::absent(shared, function, key())))
    }

    /// For any other call.
    #[inline(never)]
    pub(super) fn new(
        shared: &Arc<Shared>,
        function: &'static Function,
        writer: KeyWriter,
    ) -> Box<Self> {
        let mut call = Call::unkeyed(&shared.active(), function, writer, context::scope());
        call.watch();
        Box::new(Self::of(call))
    }

    /// A call that uses no cache needs a miss only if someone is to hear of it.
    #[cold]
    pub(super) fn is_needed(shared: &Arc<Shared>, function: &'static Function) -> bool {
        let shared = shared.active();
        (shared.is_enabled() && !matches!(context::scope(), Some(Scope::Bypass)))
            || Callers::of(&shared, function).exist()
            || Context::with(|context| context.watcher.as_ref().is_some_and(|it| it.is_waiting()))
    }

    #[inline]
    pub(super) fn of(call: Call) -> Self {
        Self {
            call,
            phase: Phase::Searching,
        }
    }

    /// What an earlier step found, if it searched.
    #[inline]
    pub(super) fn take_found(&mut self) -> Option<Found> {
        let Phase::Found(_) = self.phase else {
            return None;
        };
        match mem::replace(&mut self.phase, Phase::Searching) {
            Phase::Found(found) => Some(*found),
            _ => None,
        }
    }

    /// Gives what was found, or else starts the run.
    #[inline(never)]
    fn find_or_start(&mut self, values: &'static ValueType) -> Option<Box<Found>> {
        if !self.call.claim_if_vacant()
            && let Some(found) = self.find(values)
        {
            return Some(found);
        }
        self.call.note_miss();
        let run = Run::new(slice::from_mut(&mut self.call));
        // It was searching, and so owns nothing, but its destructor would be a call.
        mem::forget(mem::replace(&mut self.phase, Phase::Running(run)));
        if let Phase::Running(run) = &mut self.phase {
            run.enter(&self.call);
        }
        None
    }

    #[inline(never)]
    fn find(&mut self, values: &'static ValueType) -> Option<Box<Found>> {
        match (self.take_found()).unwrap_or_else(|| self.call.find(Search::new(values))) {
            Found::Nothing => None,
            found => Some(Box::new(found)),
        }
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
    pub(super) fn deliver(&self, answer: Answer) -> AnyValue {
        self.tell(answer.record.as_deref(), answer.source);
        answer.value
    }

    /// Keeps a store's value in memory, which ends the call.
    pub(super) fn deliver_loaded<V: Value>(
        &mut self,
        loaded: Loaded,
        measure: impl FnOnce(&V) -> u64,
    ) -> V {
        let (sealed, value) = (self.note_loaded(&loaded), unboxed(loaded.value));
        let bytes = measure(&value);
        let (value, _) = self.keep(value, bytes, &sealed);
        self.tell(sealed.record.as_deref(), Source::Fresh(loaded.tier));
        value
    }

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
        Err(stale.map_or(failed, |stale| S::join_any(self.deliver(stale))))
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
        let Some(found) = miss.find_or_start(ValueType::of::<S::Value>()) else {
            return Some(hooks);
        };
        miss.phase = Phase::Answered(match *found {
            Found::Nothing => unreachable!("its run would have started"),
            Found::Answer(answer) | Found::Meanwhile(answer) => miss.call.deliver(answer),
            Found::Loaded(it) => Box::new(miss.call.deliver_loaded(it, |it| hooks.measure(it))),
        });
        None
    }

    /// The result that [`find`](Self::find) found.
    #[inline(never)]
    pub fn answer(&mut self) -> S::Return
    where
        S::Value: Value,
    {
        match (self.0.take()).map(|mut miss| mem::replace(&mut miss.phase, Phase::Searching)) {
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
