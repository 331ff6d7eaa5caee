//! The `background` option: shells that run the body apart from its caller.
//!
//! `rest` owns copies of the arguments, and goes on with the miss from wherever it stands.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context as Task, Poll, Waker};
use std::thread;

use super::blocking::Found;
use super::future::search;
use super::miss::{Miss, Stop, Value};
use super::options::Options;
use super::pending::Pending;
use super::shape::Shape;
use crate::context::{CallContext, Context, Run};
use crate::guarded::{discard, guarded};
use crate::sync::Mutex;

/// The caller's scopes, with nobody to depend on what happens there.
fn unattended() -> CallContext {
    CallContext(Context {
        stage: None,
        ..Context::for_run(Some(Run::default()))
    })
}

impl<S: Shape<Value: Value> + 'static> Pending<S> {
    /// Revalidates on a thread of the cache's. Any other run is the caller's.
    pub fn background(
        mut self,
        options: Options,
        rest: impl FnOnce(Self) -> S::Return + Send + 'static,
    ) -> S::Return {
        let Some(miss) = self.0.miss() else {
            return rest(self);
        };
        (miss.options, miss.may_detach) = (options, true);
        let mut output = None;
        match miss.block(&mut output, None) {
            Stop::Done => {}
            Stop::Detach if miss.detach(&mut output) => {
                let (shared, context) = (Arc::clone(&miss.shared), unattended());
                shared.background.run(Box::new(move || {
                    self.0.miss().into_iter().for_each(Miss::take_over_here);
                    context.run(|| discard(rest(self)));
                }));
                return S::join(output.expect("a detached miss has answered"));
            }
            _ => return rest(self),
        }
        match Found::<S>::at(Stop::Done, miss, output) {
            Found::Ready(returned) => returned,
            _ => rest(self),
        }
    }

    /// Spawns every run, and waits for it unless there is a stale value.
    pub async fn background_async<F>(
        mut self,
        options: Options,
        rest: impl FnOnce(Self) -> F,
    ) -> S::Return
    where
        F: Future<Output = S::Return> + Send + 'static,
        S::Return: Send + 'static,
    {
        let spawner = self
            .0
            .miss()
            .and_then(|miss| miss.shared.spawner(miss.function));
        let Some((spawn, mut miss)) = spawner.and_then(|spawn| Some((spawn, self.0.take()?)))
        else {
            return rest(self).await;
        };
        miss.may_detach = true;
        let (miss, stop, mut output) = search(miss, options).await;
        let miss = self.0.put(miss);
        if stop == Stop::Detach && miss.detach(&mut output) {
            let run = unattended().run_async(rest(self));
            guarded(|| spawn(Box::pin(async { discard(run.await) })));
            return S::join(output.expect("a detached miss has answered"));
        }
        match stop {
            Stop::Done => {
                if let Found::Ready(returned) = Found::<S>::at(stop, miss, output) {
                    return returned;
                }
            }
            Stop::Keep => {}
            Stop::Detach | Stop::Run => {
                let (spawned, joined) =
                    detachable(Box::pin(CallContext::current().run_async(rest(self))));
                guarded(|| spawn(Box::pin(spawned)));
                return joined.await;
            }
        }
        rest(self).await
    }
}

type Boxed<T> = Pin<Box<dyn Future<Output = T> + Send>>;

/// What a spawned run leaves for its caller.
enum Left<T> {
    Outcome(thread::Result<T>),
    /// The executor dropped it, so the caller finishes it.
    Unfinished(Boxed<T>),
}

type Mailbox<T> = Arc<Mutex<(Option<Left<T>>, Option<Waker>)>>;

struct Spawned<T> {
    run: Option<Boxed<T>>,
    mailbox: Mailbox<T>,
}

impl<T> Spawned<T> {
    fn leave(&self, left: Left<T>) {
        let (_, waker) = std::mem::replace(&mut *self.mailbox.lock(), (Some(left), None));
        waker.into_iter().for_each(Waker::wake);
    }
}

impl<T> Future for Spawned<T> {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, task: &mut Task<'_>) -> Poll<()> {
        let Some(run) = &mut self.run else {
            return Poll::Ready(());
        };
        let outcome = match catch_unwind(AssertUnwindSafe(|| run.as_mut().poll(task))) {
            Ok(Poll::Pending) => return Poll::Pending,
            Ok(Poll::Ready(returned)) => Ok(returned),
            Err(panic) => Err(panic),
        };
        self.run = None;
        self.leave(Left::Outcome(outcome));
        Poll::Ready(())
    }
}

impl<T> Drop for Spawned<T> {
    fn drop(&mut self) {
        if let Some(run) = self.run.take() {
            self.leave(Left::Unfinished(run));
        }
    }
}

/// A future to spawn, and one that gives its result or its panic. Dropping the second leaves the
/// first running.
fn detachable<T>(run: Boxed<T>) -> (Spawned<T>, impl Future<Output = T>) {
    let mailbox = Mailbox::default();
    let spawned = Spawned {
        run: Some(run),
        mailbox: Arc::clone(&mailbox),
    };
    let left = poll_fn(move |task| {
        let waiting = (None, Some(task.waker().clone()));
        let (left, _) = std::mem::replace(&mut *mailbox.lock(), waiting);
        left.map_or(Poll::Pending, Poll::Ready)
    });
    (spawned, async {
        match left.await {
            Left::Outcome(outcome) => outcome.unwrap_or_else(|panic| resume_unwind(panic)),
            Left::Unfinished(run) => run.await,
        }
    })
}
