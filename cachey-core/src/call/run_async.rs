//! A miss inside a future, on any executor.

use std::future::poll_fn;
use std::pin::pin;
use std::time::Instant;

use futures_timer::Delay;

use super::miss::{Call, Found, Routed, Turn, inputs_hold};
use super::offload::offload;
use super::shape::Shape;
use super::stopwatch::{Stopwatch, note_wait};
use super::{AsyncMiss, Begun, Keeping, Pending, Unread, Value};
use crate::codec::{Codec, Stored};

impl<S: Shape> AsyncMiss<S> {
    /// [`Miss::run`](super::Miss::run) for a future. `body` makes it, so that it is held only once.
    ///
    /// Rare steps are boxed to keep this future small. No `S::Return` lives across an `await`,
    /// since its error need not be `Send`.
    pub async fn run<F: Future<Output = S::Return>>(
        self,
        keeping: Keeping<S::Value>,
        body: impl FnOnce() -> F,
        size: impl FnOnce(&S::Value) -> usize,
        cache_if: impl FnOnce(&S::Value) -> bool,
    ) -> S::Return
    where
        S::Value: Value,
    {
        let mut call = match self.0 {
            Pending::Keyed(call) => call,
            Pending::Unread(unread) => match Box::pin(unread.route()).await {
                Begun::Hit(value) => return S::join(value),
                Begun::Miss(call) => call,
            },
        };
        if let Some(call) = &mut call {
            call.is_async = true;
            let mut turn = call.join();
            loop {
                match turn {
                    Turn::Hit(value) => return S::join(value),
                    Turn::Lead => break,
                    Turn::Wait(waiter) => {
                        let since = Instant::now();
                        let waited = Box::pin(call.shared.flights.wait_async(waiter)).await;
                        note_wait(since);
                        turn = call.after_wait(waited);
                    }
                }
            }
            if keeping.codec.is_none() {
                call.note_miss(None);
            } else if let Some(stored) = Box::pin(call.read_stored_async(keeping.codec)).await {
                return S::join(call.promote(stored, size));
            }
        }

        let mut stopwatch = Stopwatch::start();
        let mut value = {
            let mut future = pin!(body());
            match S::split(
                poll_fn(|context| stopwatch.watch(|| future.as_mut().poll(context))).await,
            ) {
                Ok(value) => value,
                Err(failure) => return failure,
            }
        };
        let lap = stopwatch.stop();
        let Some(mut call) = call.filter(|call| call.wants(&value, cache_if)) else {
            return S::join(value);
        };
        if !call.inputs_hold_async().await {
            return S::join(value);
        }
        if let Some(publish) = call.publication(keeping.codec, lap, keeping.ttl) {
            let is_current;
            (is_current, value) = Box::pin(offload(move || (publish(&value), value))).await;
            if !is_current {
                return S::join(value);
            }
        }
        S::join(call.store(value, size, lap, keeping.ttl))
    }
}

impl Unread {
    async fn route<V: Value>(self: Box<Self>) -> Routed<V> {
        let Self {
            shared,
            function,
            writer,
            scope,
        } = *self;
        let (key, shared) = offload(move || (shared.finish_key(function, writer), shared)).await;
        Call::route(&shared, function, key, scope)
    }
}

impl Call {
    async fn read_stored_async<V: Value>(&mut self, codec: Option<Codec<V>>) -> Option<Stored<V>> {
        let mut inquiry = self.inquiry(codec)?;
        loop {
            let answer;
            (answer, inquiry) = offload(move || (inquiry.ask(), inquiry)).await;
            let pause = match self.take_answer(answer, &inquiry) {
                Found::Hit(stored) => return Some(stored),
                Found::Miss => return None,
                Found::Busy(pause) => pause,
            };
            Delay::new(pause).await;
        }
    }

    async fn inputs_hold_async(&self) -> bool {
        if !self.key.reads_files() && self.key.dependencies().is_empty() {
            return true;
        }
        let key = Box::new(self.key.clone());
        offload(move || inputs_hold(&key)).await
    }
}
