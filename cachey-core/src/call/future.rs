//! The steps of an async function, on any executor.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::slice;
use std::task::{Context as Task, Poll};

use super::miss::{Audience, Body, Call, Found, Obstacle, Run, Search};
use super::options::Hooks;
use super::pending::{Miss, Pending, Phase};
use super::shape::{Shape, Value};
use super::table::ValueType;

impl<S: Shape> Pending<S> {
    /// Gets the result from another run or a store, or else runs what `body` makes and stores that.
    ///
    /// No `S::Return` lives across an `await`, since its error need not be `Send`.
    pub async fn run_async<F: Future<Output = S::Return>>(
        self,
        body: impl FnOnce() -> F,
        hooks: impl Hooks<S>,
    ) -> S::Return
    where
        S::Value: Value,
    {
        let mut miss = match self.0 {
            None => None,
            Some(miss) => match miss
                .find_async(ValueType::of::<S::Value>(), Body::Here)
                .await
            {
                (miss, Found::Nothing) => Some(miss.started()),
                (miss, Found::Answer(answer) | Found::Meanwhile(answer)) => {
                    return S::join_any(miss.call.deliver(answer));
                }
                (mut miss, Found::Loaded(loaded)) => {
                    return S::join(miss.call.deliver_loaded(loaded, |it| hooks.measure(it)));
                }
            },
        };
        let (mut miss, mut ran, mut value, verdict) = {
            let mut body = pin!(body());
            let returned = poll_fn(|task| match miss.as_deref_mut() {
                Some(Miss {
                    call,
                    phase: Phase::Running(run),
                }) => run.poll(call, body.as_mut(), task),
                _ => body.as_mut().poll(task),
            })
            .await;
            let Some(mut miss) = miss else {
                return returned;
            };
            let ran = miss.stop();
            match miss.call.judge::<S>(&ran, returned, hooks) {
                Ok((value, verdict)) => (miss, ran, value, verdict),
                Err(returned) => return returned,
            }
        };
        let sealed;
        if miss.call.settling_blocks(&ran) {
            let settled = miss.call.offloader().run(move || {
                let sealed = miss.call.settle(&ran, verdict, &value);
                (miss, ran, value, sealed)
            });
            (miss, ran, value, sealed) = settled.await;
        } else {
            sealed = miss.call.settle(&ran, verdict, &value);
        }
        S::join(miss.call.keep_computed(value, verdict, &ran, &sealed))
    }
}

impl Miss {
    /// Searches to the end. What blocks is done on another thread, which takes the miss with it.
    pub(super) async fn find_async(
        mut self: Box<Self>,
        values: &'static ValueType,
        body: Body,
    ) -> (Box<Self>, Found) {
        self.call.begin_async();
        let how = move |may_block| Search {
            values,
            may_block,
            body,
        };
        let mut outcome = (self.take_found()).map_or_else(|| self.call.search(how(false)), Ok);
        loop {
            match outcome {
                Ok(found) => return (self, found),
                Err(Obstacle::Io) => {
                    let search = self.call.offloader().run(move || {
                        let outcome = self.call.search(how(true));
                        (self, outcome)
                    });
                    (self, outcome) = search.await;
                }
                Err(obstacle) => {
                    Box::pin(self.call.wait_async(obstacle)).await;
                    outcome = self.call.search(how(false));
                }
            }
        }
    }

    fn started(mut self: Box<Self>) -> Box<Self> {
        self.call.note_miss();
        self.phase = Phase::Running(Run::start_apart(slice::from_mut(&mut self.call)));
        self
    }
}

impl Call {
    pub(super) fn begin_async(&mut self) {
        self.progress.get_or_insert_default();
        // A future may end inside another body than the one in which it began.
        if self.audience == Audience::Told {
            self.audience = Audience::Untold;
        }
    }
}

impl Run {
    /// One poll of the body, which the waiters for `call` can see.
    pub(super) fn poll<F: Future>(
        &mut self,
        call: &mut Call,
        body: Pin<&mut F>,
        task: &Task<'_>,
    ) -> Poll<F::Output> {
        let polling = call
            .progress
            .get_or_insert_default()
            .begin_poll(task.waker());
        self.within(|| body.poll(&mut Task::from_waker(&polling.waker)))
    }
}
