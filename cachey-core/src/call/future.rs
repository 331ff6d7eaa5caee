//! The shell of an async function, on any executor.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};
use std::time::Duration;

use super::blocking::{Found, keep, unboxed};
use super::miss::{AnyValue, Miss, Output, Step, Stop, Value};
use super::options::Options;
use super::pending::Pending;
use super::shape::Shape;
use crate::clock::{Clock, Instant};
use crate::flight::InPoll;
use crate::offload::{offload, sleep};

impl<S: Shape<Value: Value>> Pending<S> {
    /// [`run`](Self::run) for a future. `body` makes it, so that it is held only once.
    ///
    /// No `S::Return` lives across an `await`, since its error need not be `Send`.
    pub async fn run_async<F: Future<Output = S::Return>>(
        mut self,
        options: &Options,
        body: impl FnOnce() -> F,
        size: impl FnOnce(&S::Value) -> usize,
        cache_if: impl FnOnce(&S::Value) -> bool,
        ttl: impl FnOnce(&S::Value) -> Duration,
    ) -> S::Return {
        let stored = match self.find_async(options).await {
            Found::Ready(returned) => return returned,
            Found::Stored(value) => Some(value),
            Found::Nothing => None,
        };
        let value = if let Some(value) = stored {
            value
        } else {
            let returned = Entered(self.0.miss(), pin!(body())).await;
            match self.conclude(returned, cache_if, ttl) {
                Ok(value) => value,
                Err(returned) => return returned,
            }
        };
        S::join(finish(self.0.take(), value, size).await)
    }

    /// Finding nothing starts the run.
    async fn find_async(&mut self, options: &Options) -> Found<S> {
        let Some(miss) = self.0.take() else {
            return Found::Nothing;
        };
        let (miss, stop, output) = search(miss, *options).await;
        let miss = self.0.put(miss);
        let found = Found::at(stop, miss, output);
        if matches!(found, Found::Nothing) {
            miss.start();
        }
        found
    }
}

pub(super) async fn search<V: Value>(
    mut miss: Box<Miss>,
    options: Options,
) -> (Box<Miss>, Stop, Option<V>) {
    miss.options = options;
    miss.progress.get_or_insert_default();
    let mut output = None;
    loop {
        match miss.advance(&mut output) {
            Step::Stop(stop) => return (miss, stop, output),
            step => (miss, _) = take(step, miss, None).await,
        }
    }
}

async fn finish<V: Value>(
    miss: Option<Box<Miss>>,
    mut value: V,
    size: impl FnOnce(&V) -> usize,
) -> V {
    let Some(mut miss) = miss else { return value };
    loop {
        match miss.advance(&mut None::<()> as &mut (dyn Output + Send)) {
            Step::Stop(stop) => return keep(&mut miss, stop, value, size),
            step => {
                let boxed;
                (miss, boxed) = take(step, miss, Some(Box::new(value))).await;
                value = unboxed(boxed.expect("a step gives its value back"));
            }
        }
    }
}

/// The step is boxed, since few calls take one and all would hold it.
fn take(
    step: Step,
    mut miss: Box<Miss>,
    value: Option<AnyValue>,
) -> impl Future<Output = (Box<Miss>, Option<AnyValue>)> {
    let progress = miss.progress.clone().unwrap_or_default();
    let mut taken = Box::pin(async move {
        match step {
            Step::Wait(waiter) => {
                let since = Instant::now();
                let waited = miss
                    .shared
                    .flights
                    .wait_async(waiter, Miss::is_nested())
                    .await;
                miss.waited(waited, since);
            }
            // A test's paused runtime would take a wait for another thread as time to skip ahead.
            Step::Io if matches!(miss.shared.clock, Clock::Manual(_)) => miss.io(value.as_deref()),
            Step::Io => {
                return offload(move || {
                    miss.io(value.as_deref());
                    (miss, value)
                })
                .await;
            }
            Step::Sleep(pause) => sleep(pause).await,
            Step::Stop(_) => {}
        }
        (miss, value)
    });
    poll_fn(move |task| {
        taken.as_mut().poll(&mut Context::from_waker(
            &progress.begin_poll(task.waker()).waker,
        ))
    })
}

/// A body, which is in its context during each poll.
struct Entered<'a, F>(Option<&'a mut Miss>, Pin<&'a mut F>);

/// One poll of it.
struct Leave<'a>(&'a mut Miss, InPoll);

impl<'a> Leave<'a> {
    fn entering(miss: &'a mut Miss, task: &Context<'_>) -> Self {
        miss.set_entered(true);
        let polling = miss
            .progress
            .get_or_insert_default()
            .begin_poll(task.waker());
        Self(miss, polling)
    }
}

impl Drop for Leave<'_> {
    fn drop(&mut self) {
        self.0.set_entered(false);
    }
}

impl<F: Future> Future for Entered<'_, F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<F::Output> {
        let Self(miss, body) = self.get_mut();
        match miss {
            Some(miss) => body.as_mut().poll(&mut Context::from_waker(
                &Leave::entering(miss, task).1.waker,
            )),
            None => body.as_mut().poll(task),
        }
    }
}
