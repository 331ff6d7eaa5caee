//! The steps of an async function, on any executor.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context as Task, Poll};

use super::miss::{Answer, Audience, Body, Call, Obstacle, Run, Search};
use super::options::Hooks;
use super::pending::{Miss, Pending, Step};
use super::shape::{Shape, Value};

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
            Some(miss) => match miss.find_async(Search::of::<S::Value>(Body::Here)).await {
                (mut miss, Some(answer)) => {
                    let answer = miss.call.take_in(answer, |it| hooks.measure(it));
                    return S::join_any(miss.call.pass_on(answer));
                }
                (mut miss, None) => {
                    miss.start(true);
                    Some(miss)
                }
            },
        };
        let (mut miss, mut ran, mut value, verdict) = {
            let mut body = pin!(body());
            let returned = poll_fn(|task| match miss.as_deref_mut() {
                Some(Miss {
                    call,
                    step: Step::Running(run),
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
            let settled = miss.call.offloader()(move || {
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
    pub(crate) async fn find_async(
        mut self: Box<Self>,
        how: Search,
    ) -> (Box<Self>, Option<Answer>) {
        self.call.begin_async();
        let mut outcome = match &mut self.step {
            Step::Searched(answer) => Ok(answer.take().map(|it| *it)),
            _ => self.call.search(how.blocking(false)),
        };
        loop {
            match outcome {
                Ok(answer) => return (self, answer),
                Err(Obstacle::Io) => {
                    let search = self.call.offloader()(move || (self.call.search(how), self));
                    (outcome, self) = search.await;
                }
                Err(obstacle) => {
                    Box::pin(self.call.wait_async(obstacle)).await;
                    outcome = self.call.search(how.blocking(false));
                }
            }
        }
    }
}

impl Call {
    pub(crate) fn begin_async(&mut self) {
        self.progress.get_or_insert_default();
        // A future may end inside another body than the one in which it began.
        if self.audience == Audience::Told {
            self.audience = Audience::Untold;
        }
    }
}

impl Run {
    /// One poll of the body, which the waiters for `call` can see.
    pub(crate) fn poll<F: Future>(
        &mut self,
        call: &mut Call,
        body: Pin<&mut F>,
        task: &Task<'_>,
    ) -> Poll<F::Output> {
        let polling = (call.progress.get_or_insert_default()).begin_poll(task.waker());
        self.within(|| body.poll(&mut Task::from_waker(&polling.waker)))
    }
}
