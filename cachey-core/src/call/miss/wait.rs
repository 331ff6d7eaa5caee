//! Waiting out a search's obstacles, as a thread or as a future.

use std::future::poll_fn;
use std::mem;
use std::pin::pin;
use std::sync::Arc;
use std::task::Context as Task;

use super::call::{Call, Next};
use super::search::{Found, Obstacle, Search};
use crate::cache::Count;
use crate::clock::{Clock, Stopwatch};
use crate::context::{self, Context, InnerTime};
use crate::flight::{self, Progress, Waited, Waiter};
use crate::offload::{offload, sleep};

impl Call {
    /// Searches to the end, on a thread that may block.
    #[inline]
    pub(crate) fn find(&mut self, how: Search) -> Found {
        loop {
            match self.search(how) {
                Ok(found) => return found,
                Err(obstacle) => self.wait(obstacle),
            }
        }
    }

    #[cold]
    pub(crate) fn wait(&mut self, obstacle: Obstacle) {
        let stopwatch = Stopwatch::start();
        if let Obstacle::Process(pause) = obstacle {
            std::thread::sleep(pause);
        }
        let waited = (self.begin_waiting())
            .map(|waiter| flight::wait(&self.shared.memory, waiter, is_nested()));
        self.resume(waited, stopwatch);
    }

    pub(crate) async fn wait_async(&mut self, obstacle: Obstacle) {
        let (stopwatch, waiter) = (Stopwatch::start(), self.begin_waiting());
        let wait = async {
            if let Obstacle::Process(pause) = obstacle {
                sleep(pause).await;
            }
            Some(flight::wait_async(&self.shared.memory, waiter?, is_nested()).await)
        };
        let waited = watched(self.progress.clone().unwrap_or_default(), wait).await;
        self.resume(waited, stopwatch);
    }

    fn begin_waiting(&mut self) -> Option<Waiter> {
        let waiter = self.take_waiter()?;
        self.shared.count(self.function, Count::Wait);
        Some(waiter)
    }

    /// Gives up any place behind another caller's run.
    pub(crate) fn leave_queue(&mut self) {
        if let Some(waiter) = self.take_waiter() {
            drop(flight::wait_async(&self.shared.memory, waiter, false));
        }
    }

    fn take_waiter(&mut self) -> Option<Waiter> {
        match mem::replace(&mut self.next, Next::AskMemory) {
            Next::Wait(waiter) => Some(*waiter),
            _ => None,
        }
    }

    fn resume(&mut self, waited: Option<Waited>, stopwatch: Stopwatch) {
        context::note_time(InnerTime {
            waited: stopwatch.nanos(),
            longest: 0,
        });
        // Files may have changed meanwhile.
        self.notes.iter_mut().for_each(|it| it.checked = None);
        match waited {
            Some(Waited::Delivered(result)) => self.next = Next::Receive(result),
            Some(Waited::Promoted(leader)) => _ = self.lead(leader, false),
            Some(Waited::CalledOff) | None => {}
        }
    }

    pub(crate) fn offloader(&self) -> Offloader {
        Offloader {
            progress: self.progress.clone().unwrap_or_default(),
            // A test's paused runtime would take a wait for another thread as time to skip ahead.
            is_in_place: matches!(self.shared.clock, Clock::Manual(_)),
        }
    }
}

/// Takes a future's blocking work off its executor.
#[derive(Clone)]
pub(crate) struct Offloader {
    progress: Arc<Progress>,
    is_in_place: bool,
}

impl Offloader {
    /// Boxed, since few calls need it and all would hold it.
    pub(crate) fn run<T: Send + 'static>(
        self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> impl Future<Output = T> {
        Box::pin(async move {
            match self.is_in_place {
                true => work(),
                false => watched(self.progress, offload(work)).await,
            }
        })
    }
}

/// Lets a call's waiters see whether `future` is still being polled.
async fn watched<F: Future>(progress: Arc<Progress>, future: F) -> F::Output {
    let mut future = pin!(future);
    poll_fn(|task| {
        let polling = progress.begin_poll(task.waker());
        future.as_mut().poll(&mut Task::from_waker(&polling.waker))
    })
    .await
}

fn is_nested() -> bool {
    Context::with(|context| context.run.is_some())
}
