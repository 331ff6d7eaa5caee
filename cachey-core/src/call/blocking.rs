//! The shell of a sync function.

use super::hit::Pending;
use super::miss::{AnyValue, Miss, Options, Stop, Value};
use super::shape::Shape;
use crate::guarded::guarded;

/// What looking for a result came to.
pub(super) enum Found<V> {
    /// From memory, or from another caller's run.
    Ready(V),
    /// From a store. Memory has yet to be offered it.
    Stored(V),
    Nothing,
}

impl<V: Value> Found<V> {
    pub(super) fn at(stop: Stop, miss: &mut Miss, output: Option<V>) -> Self {
        match (stop, output, miss.loaded.take()) {
            (_, Some(value), _) => Self::Ready(value),
            (Stop::Keep, _, Some(loaded)) => Self::Stored(unboxed(loaded)),
            _ => Self::Nothing,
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
        options: Options,
        body: impl FnOnce() -> S::Return,
        size: impl FnOnce(&S::Value) -> usize,
        cache_if: impl FnOnce(&S::Value) -> bool,
    ) -> S::Return {
        // Everything but the body is out of line, so that this frame stays small under recursion.
        let outcome = match self.find(options) {
            Found::Ready(value) => return S::join(value),
            Found::Stored(value) => Ok(value),
            Found::Nothing => self.conclude(body(), cache_if),
        };
        self.finish(outcome, size)
    }

    /// Finding nothing enters the body's context.
    #[inline(never)]
    fn find(&mut self, options: Options) -> Found<S::Value> {
        let Some(miss) = &mut self.0 else {
            return Found::Nothing;
        };
        miss.options = options;
        let mut output = None;
        let stop = miss.block(&mut output, None);
        if stop == Stop::Run {
            miss.start();
            miss.set_entered(true);
        }
        Found::at(stop, miss, output)
    }

    /// Ends the body's run. Gives the value to store, or else what to return at once.
    #[inline(never)]
    pub(super) fn conclude(
        &mut self,
        returned: S::Return,
        cache_if: impl FnOnce(&S::Value) -> bool,
    ) -> Result<S::Value, S::Return> {
        let Some(miss) = &mut self.0 else {
            return Err(returned);
        };
        miss.stop();
        match S::split(returned) {
            Ok(value) if miss.is_leading() && guarded(|| cache_if(&value)) == Some(true) => {
                Ok(value)
            }
            outcome => {
                miss.fail();
                Err(outcome.map_or_else(|failure| failure, S::join))
            }
        }
    }

    #[inline(never)]
    fn finish(
        mut self,
        outcome: Result<S::Value, S::Return>,
        size: impl FnOnce(&S::Value) -> usize,
    ) -> S::Return {
        match (outcome, &mut self.0) {
            (Ok(value), Some(miss)) => {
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
    if stop != Stop::Keep {
        return value;
    }
    let bytes = guarded(|| size(&value) as u64).unwrap_or(u64::MAX);
    let mut output = Some(value);
    miss.keep(&mut output, bytes);
    output.expect("the caller's value stays")
}
