//! The shell of an async function, on any executor.

use std::pin::{Pin, pin};
use std::task::{Context, Poll};

use super::blocking::{Found, keep, unboxed};
use super::hit::Pending;
use super::miss::{AnyValue, Miss, Options, Output, Step, Stop, Value};
use super::shape::Shape;
use crate::clock::Instant;
use crate::offload::offload;

impl<S: Shape<Value: Value>> Pending<S> {
    /// [`run`](Self::run) for a future. `body` makes it, so that it is held only once.
    ///
    /// No `S::Return` lives across an `await`, since its error need not be `Send`.
    pub async fn run_async<F: Future<Output = S::Return>>(
        mut self,
        options: Options,
        body: impl FnOnce() -> F,
        size: impl FnOnce(&S::Value) -> usize,
        cache_if: impl FnOnce(&S::Value) -> bool,
    ) -> S::Return {
        let value = match find(&mut self.0, options).await {
            Found::Ready(value) => return S::join(value),
            Found::Stored(value) => value,
            Found::Nothing => {
                let returned = Entered(self.0.as_deref_mut(), pin!(body())).await;
                match self.conclude(returned, cache_if) {
                    Ok(value) => value,
                    Err(returned) => return returned,
                }
            }
        };
        S::join(finish(self.0, value, size).await)
    }
}

async fn find<V: Value>(place: &mut Option<Box<Miss>>, options: Options) -> Found<V> {
    let Some(mut miss) = place.take() else {
        return Found::Nothing;
    };
    (miss.options, miss.is_async) = (options, true);
    let mut output = None;
    let stop = loop {
        match miss.advance(&mut output) {
            Step::Stop(stop) => break stop,
            step => (miss, _) = Box::pin(take(step, miss, None)).await,
        }
    };
    if stop == Stop::Run {
        miss.start();
    }
    Found::at(stop, place.insert(miss), output)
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
                (miss, boxed) = Box::pin(take(step, miss, Some(Box::new(value)))).await;
                value = unboxed(boxed.expect("a step gives its value back"));
            }
        }
    }
}

/// Callers box this, since few calls need it and all would hold it.
async fn take(
    step: Step,
    mut miss: Box<Miss>,
    value: Option<AnyValue>,
) -> (Box<Miss>, Option<AnyValue>) {
    match step {
        Step::Wait(waiter) => {
            let since = Instant::now();
            let waited = miss.shared.flights.wait_async(waiter).await;
            miss.waited(waited, since);
        }
        Step::Io => {
            return offload(move || {
                miss.io(value.as_deref());
                (miss, value)
            })
            .await;
        }
        Step::Sleep(pause) => crate::offload::sleep(pause).await,
        Step::Stop(_) => {}
    }
    (miss, value)
}

/// A body, which is in its context during each poll.
struct Entered<'a, F>(Option<&'a mut Miss>, Pin<&'a mut F>);

struct Leave<'a>(Option<&'a mut Miss>);

impl<'a> Leave<'a> {
    fn entering(mut miss: Option<&'a mut Miss>) -> Self {
        miss.iter_mut().for_each(|miss| miss.set_entered(true));
        Self(miss)
    }
}

impl Drop for Leave<'_> {
    fn drop(&mut self) {
        self.0.iter_mut().for_each(|miss| miss.set_entered(false));
    }
}

impl<F: Future> Future for Entered<'_, F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<F::Output> {
        let Self(miss, body) = self.get_mut();
        let _leave = Leave::entering(miss.as_deref_mut());
        body.as_mut().poll(task)
    }
}
