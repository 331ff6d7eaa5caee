//! The `background` option: shells that run the body apart from its caller.
//!
//! `rest` owns copies of the arguments, and goes on with the miss from wherever it stands.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Poll, Waker, ready};
use std::thread;

use super::miss::{Answer, Audience, Body, Search};
use super::pending::{Miss, Pending, Step};
use super::shape::{AnyValue, Shape, Value};
use crate::context::{CallContext, Context, Frame};
use crate::flight::Runner;
use crate::guarded::{discard, guarded};
use crate::sync::Mutex;

/// The caller's scopes, with nobody to depend on what happens there.
fn unattended() -> CallContext {
    CallContext(Context {
        stage: None,
        ..Context::for_run(Some(Frame::default()))
    })
}

impl Miss {
    /// Gives a stale value, if the caller is to have no part in the run. Or else it holds what the
    /// search found, for the rest of the call.
    fn detach(&mut self, mut answer: Option<Answer>) -> Option<AnyValue> {
        let Some(stale) = answer.take_if(|it| self.call.is_claimed() && !it.is_loaded()) else {
            self.step = Step::Searched(answer.map(Box::new));
            return None;
        };
        let value = self.call.pass_on(stale);
        self.call.audience = Audience::Nobody;
        Some(value)
    }
}

impl<S: Shape<Value: Value> + 'static> Pending<S> {
    /// Revalidates on a thread of the cache's. Any other run is the caller's.
    pub fn background(
        mut self,
        rest: impl FnOnce(Self) -> S::Return + Send + 'static,
    ) -> S::Return {
        let Some(miss) = &mut self.0 else {
            return rest(self);
        };
        let answer = miss.call.find(Search::of::<S::Value>(Body::Background));
        let Some(value) = miss.detach(answer) else {
            return rest(self);
        };
        // Until a thread takes it up, what the caller's thread does says nothing of this run.
        miss.call.hand_over(Runner::Future(Arc::default()));
        let (workers, function) = (miss.call.shared.background.clone(), miss.call.function.id);
        let context = unattended();
        #[cfg(feature = "tokio")]
        let runtime = tokio::runtime::Handle::try_current().ok();
        let job = move || {
            #[cfg(feature = "tokio")]
            let _entered = runtime.as_ref().map(tokio::runtime::Handle::enter);
            (self.0.iter_mut()).for_each(|miss| miss.call.hand_over(Runner::this_thread()));
            context.run(|| discard(rest(self)));
        };
        workers.run(function, Box::new(job));
        S::join_any(value)
    }

    /// Spawns every run, and waits for it unless there is a stale value.
    pub async fn background_async<F>(mut self, rest: impl FnOnce(Self) -> F) -> S::Return
    where
        F: Future<Output = S::Return> + Send + 'static,
        S::Return: Send + 'static,
    {
        let spawner =
            (self.0.as_ref()).and_then(|miss| miss.call.shared.spawner(miss.call.function));
        let Some((spawn, miss)) = spawner.and_then(|spawn| Some((spawn, self.0.take()?))) else {
            return rest(self).await;
        };
        let (miss, answer) = (miss.find_async(Search::of::<S::Value>(Body::Background))).await;
        let must_run = answer.is_none();
        if let Some(value) = self.0.insert(miss).detach(answer) {
            let run = unattended().run_async(rest(self));
            guarded(|| spawn(Box::pin(async { discard(run.await) })));
            return S::join_any(value);
        }
        if !must_run {
            return rest(self).await;
        }
        let (spawned, joined) = detachable(Box::pin(CallContext::current().run_async(rest(self))));
        guarded(|| spawn(Box::pin(spawned)));
        joined.await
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

/// A spawned run, until it has left its outcome.
struct Spawned<T>(Option<Left<T>>, Mailbox<T>);

impl<T> Drop for Spawned<T> {
    fn drop(&mut self) {
        let (_, waker) = std::mem::replace(&mut *self.1.lock(), (self.0.take(), None));
        waker.into_iter().for_each(Waker::wake);
    }
}

/// A future to spawn, and one that gives its result or its panic. Dropping the second leaves the
/// first running.
fn detachable<T>(run: Boxed<T>) -> (impl Future<Output = ()>, impl Future<Output = T>) {
    let mailbox = Mailbox::default();
    let mut spawned = Some(Spawned(Some(Left::Unfinished(run)), Arc::clone(&mailbox)));
    let running = poll_fn(move |task| {
        if let Some(Spawned(left, _)) = &mut spawned
            && let Some(Left::Unfinished(run)) = left
        {
            let polled = catch_unwind(AssertUnwindSafe(|| run.as_mut().poll(task)));
            let outcome = ready!(polled.map_or_else(|it| Poll::Ready(Err(it)), |it| it.map(Ok)));
            *left = Some(Left::Outcome(outcome));
        }
        spawned = None;
        Poll::Ready(())
    });
    let left = poll_fn(move |task| {
        let waiting = (None, Some(task.waker().clone()));
        let (left, _) = std::mem::replace(&mut *mailbox.lock(), waiting);
        left.map_or(Poll::Pending, Poll::Ready)
    });
    (running, async {
        match left.await {
            Left::Outcome(outcome) => outcome.unwrap_or_else(|panic| resume_unwind(panic)),
            Left::Unfinished(run) => run.await,
        }
    })
}
