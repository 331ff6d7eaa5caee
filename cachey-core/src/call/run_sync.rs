//! A miss on a thread that may block.

use std::time::Instant;

use super::miss::{Call, Found, Turn, inputs_hold};
use super::shape::Shape;
use super::stopwatch::{Lap, Stopwatch, note_wait};
use super::{Keeping, Miss, Value};
use crate::codec::{Codec, Stored};

/// A result that needed no run.
enum Obtained<V> {
    Shared(V),
    Stored(Stored<V>),
}

impl<S: Shape> Miss<S> {
    /// Gets the result from another run or a stored tier, or else runs `body` and stores it.
    #[inline]
    pub fn run(
        self,
        keeping: Keeping<S::Value>,
        body: impl FnOnce() -> S::Return,
        size: impl FnOnce(&S::Value) -> usize,
        cache_if: impl FnOnce(&S::Value) -> bool,
    ) -> S::Return
    where
        S::Value: Value,
    {
        // Everything but the body is out of line, so that this frame stays small under recursion.
        let mut call = self.0;
        if let Some(call) = &mut call {
            match call.obtain(keeping.codec) {
                Some(Obtained::Shared(value)) => return S::join(value),
                Some(Obtained::Stored(stored)) => return S::join(call.promote(stored, size)),
                None => {}
            }
        }
        let mut stopwatch = Stopwatch::start();
        let returned = stopwatch.watch(body);
        let Some(mut call) = call else {
            return returned;
        };
        match S::split(returned) {
            Ok(value) => S::join(call.complete(value, stopwatch.stop(), keeping, size, cache_if)),
            Err(failure) => failure,
        }
    }
}

impl Call {
    /// `None` leaves this call in the lead.
    #[inline(never)]
    fn obtain<V: Value>(&mut self, codec: Option<Codec<V>>) -> Option<Obtained<V>> {
        match self.await_turn() {
            Some(value) => Some(Obtained::Shared(value)),
            None => self.read_stored(codec).map(Obtained::Stored),
        }
    }

    /// The value of another run in this process. `None` leaves this call in the lead.
    #[inline]
    pub(crate) fn await_turn<V: Value>(&mut self) -> Option<V> {
        let mut turn = self.join();
        loop {
            match turn {
                Turn::Hit(value) => return Some(value),
                Turn::Lead => return None,
                Turn::Wait(waiter) => {
                    let since = Instant::now();
                    let waited = self.shared.flights.wait(waiter);
                    note_wait(since);
                    turn = self.after_wait(waited);
                }
            }
        }
    }

    pub(crate) fn read_stored<V: 'static>(&mut self, codec: Option<Codec<V>>) -> Option<Stored<V>> {
        let Some(mut inquiry) = self.inquiry(codec) else {
            self.note_miss(None);
            return None;
        };
        loop {
            match self.take_answer(inquiry.ask(), &inquiry) {
                Found::Hit(stored) => return Some(stored),
                Found::Miss => return None,
                Found::Busy(pause) => std::thread::sleep(pause),
            }
        }
    }

    #[inline(never)]
    fn complete<V: Value>(
        &mut self,
        value: V,
        lap: Lap,
        keeping: Keeping<V>,
        size: impl FnOnce(&V) -> usize,
        cache_if: impl FnOnce(&V) -> bool,
    ) -> V {
        if !self.wants(&value, cache_if) || !inputs_hold(&self.key) {
            return value;
        }
        // Before the run ends, or a caller that memory cannot answer would read the older result.
        if let Some(publish) = self.publication(keeping.codec, lap, keeping.ttl)
            && !publish(&value)
        {
            return value;
        }
        self.store(value, size, lap, keeping.ttl)
    }
}
