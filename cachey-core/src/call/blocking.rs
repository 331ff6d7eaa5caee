//! The shell of a sync function.

use super::miss::{AnyValue, Miss, Output, Stop, Value};
use super::options::Options;
use super::pending::{Pending, Way};
use super::shape::Shape;
use crate::guarded::guarded;
use std::time::Duration;

/// What looking for a result came to.
pub(super) enum Found<S: Shape> {
    /// From memory, or from another caller's run.
    Ready(S::Return),
    /// From a store. Memory has yet to be offered it.
    Stored(S::Value),
    Nothing,
}

impl<S: Shape<Value: Value>> Found<S> {
    pub(super) fn at(stop: Stop, miss: &mut Miss, output: Option<S::Value>) -> Self {
        let error = miss.extras.as_mut().and_then(|extras| extras.error.take());
        match (stop, output.or_else(|| miss.loaded.take().map(unboxed))) {
            (Stop::Keep, Some(value)) => Self::Stored(value),
            (_, Some(value)) => Self::Ready(S::join(value)),
            _ => error
                .and_then(|error| guarded(|| S::join_error(&error))?)
                .map_or(Self::Nothing, Self::Ready),
        }
    }
}

pub(super) fn unboxed<V: 'static>(value: AnyValue) -> V {
    *value
        .downcast()
        .expect("a function's instance has one result type")
}

impl<S: Shape<Value: Value>> Pending<S> {
    /// Gets the result from another run or a store, or else runs `body` and stores it.
    #[inline]
    pub fn run(
        mut self,
        options: &Options,
        body: impl FnOnce() -> S::Return,
        size: impl FnOnce(&S::Value) -> usize,
        cache_if: impl FnOnce(&S::Value) -> bool,
        ttl: impl FnOnce(&S::Value) -> Duration,
    ) -> S::Return {
        // Everything but the body is out of line, so that this frame stays small under recursion.
        let outcome = match self.find(options) {
            Found::Ready(returned) => return returned,
            Found::Stored(value) => Ok(value),
            Found::Nothing => self.conclude(body(), cache_if, ttl),
        };
        self.finish(outcome, size)
    }

    /// Finding nothing enters the body's context.
    #[inline(never)]
    fn find(&mut self, options: &Options) -> Found<S> {
        if let Way::Short(shortcut) = &mut self.0
            && shortcut.try_start(options)
        {
            return Found::Nothing;
        }
        let Some(miss) = self.0.miss() else {
            return Found::Nothing;
        };
        miss.options = *options;
        let mut output = None;
        let found = Found::at(miss.block(&mut output, None), miss, output);
        if matches!(found, Found::Nothing) {
            miss.start();
            miss.set_entered(true);
        }
        found
    }

    /// Ends the body's run. Gives the value to store, or else what to return at once.
    #[inline(never)]
    pub(super) fn conclude(
        &mut self,
        returned: S::Return,
        cache_if: impl FnOnce(&S::Value) -> bool,
        ttl: impl FnOnce(&S::Value) -> Duration,
    ) -> Result<S::Value, S::Return> {
        if let Way::Short(shortcut) = &mut self.0
            && let Some(value) = S::stored(&returned)
            && shortcut.try_stop()
        {
            if guarded(|| cache_if(value)) == Some(true) {
                return S::split(returned);
            }
            shortcut.refuse();
            return Err(returned);
        }
        let Some(miss) = self.0.miss() else {
            return Err(returned);
        };
        miss.stop();
        let value = match S::split(returned) {
            Ok(value) => value,
            Err(failure) => {
                let error = guarded(|| S::share_error(&failure)).flatten();
                return Err(miss
                    .fail_with(error)
                    .map_or(failure, |stale| S::join(unboxed(stale))));
            }
        };
        if miss.options.ttl_needs_value {
            miss.options.ttl = guarded(|| ttl(&value));
        }
        let has_its_ttl = miss.options.ttl.is_some() || !miss.options.ttl_needs_value;
        if has_its_ttl && miss.is_leading() && guarded(|| cache_if(&value)) == Some(true) {
            return Ok(value);
        }
        miss.refuse();
        Err(S::join(value))
    }

    #[inline(never)]
    fn finish(
        mut self,
        outcome: Result<S::Value, S::Return>,
        size: impl FnOnce(&S::Value) -> usize,
    ) -> S::Return {
        match (outcome, &mut self.0) {
            (Ok(value), Way::Short(shortcut)) => S::join(lend(value, size, |output, bytes| {
                shortcut.keep(output, bytes)
            })),
            (Ok(value), Way::Full(miss)) => {
                let stop = miss.block(&mut None::<()>, Some(&value));
                S::join(keep(miss, stop, value, size))
            }
            (outcome, _) => outcome.map_or_else(|returned| returned, S::join),
        }
    }
}

pub(super) fn keep<V: Value>(
    miss: &mut Miss,
    stop: Stop,
    value: V,
    size: impl FnOnce(&V) -> usize,
) -> V {
    match stop {
        Stop::Keep => lend(value, size, |output, bytes| miss.keep(output, bytes)),
        _ => value,
    }
}

/// Measures a value, and shows it to `keep`.
#[inline]
fn lend<V: Value>(
    value: V,
    size: impl FnOnce(&V) -> usize,
    keep: impl FnOnce(&mut dyn Output, u64),
) -> V {
    let bytes = guarded(|| size(&value) as u64).unwrap_or(u64::MAX);
    let mut output = Some(value);
    keep(&mut output, bytes);
    output.expect("the caller's value stays")
}
