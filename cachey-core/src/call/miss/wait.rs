//! Waiting out a search's obstacles, as a thread or as a future.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Context as Task;

use super::call::{Answer, Call};
use super::search::{Obstacle, Search};
use super::waiter::{Queued, Waited};
use crate::cache::Count;
use crate::clock::{Clock, Stopwatch};
use crate::context::{self, Context, InnerTime};
use crate::flight::{Progress, Queue};
use crate::offload::{offload, sleep};

impl Call {
    /// Searches to the end, on a thread that may block.
    #[inline]
    pub(crate) fn find(&mut self, how: Search) -> Option<Answer> {
        loop {
            match self.search(how) {
                Ok(answer) => return answer,
                Err(obstacle) => self.wait(obstacle),
            }
        }
    }

    #[cold]
    fn wait(&mut self, obstacle: Obstacle) {
        let stopwatch = Stopwatch::start();
        if let Obstacle::Process(pause) = obstacle {
            std::thread::sleep(pause);
        }
        let waited = self.enqueue(obstacle).map(Queued::wait);
        self.resume(waited, stopwatch);
    }

    pub(crate) async fn wait_async(&mut self, obstacle: Obstacle) {
        let (stopwatch, queued) = (Stopwatch::start(), self.enqueue(obstacle));
        let wait = async {
            if let Obstacle::Process(pause) = obstacle {
                sleep(pause).await;
            }
            Some(queued?.wait_async().await)
        };
        let waited = watched(self.progress.clone().unwrap_or_default(), wait).await;
        self.resume(waited, stopwatch);
    }

    /// `None` if no run of this process is in the way any more.
    fn enqueue(&self, obstacle: Obstacle) -> Option<Queued<'_>> {
        let (Obstacle::Flight(ticket), memory) = (obstacle, &self.shared.memory) else {
            return None;
        };
        let (patience, runner) = (self.shared.patience(self.function), self.runner());
        let is_nested = Context::with(|context| context.run.is_some());
        let waiter = memory.with_flight(ticket, |flight| {
            (flight.queue.get_or_insert_with(|| Queue::new(patience))).enter(runner, is_nested)
        })?;
        self.shared.count(self.function, Count::Wait);
        Some(Queued(memory, ticket, waiter))
    }

    fn resume(&mut self, waited: Option<Waited>, stopwatch: Stopwatch) {
        context::note_time(InnerTime {
            waited: stopwatch.nanos(),
            longest: 0,
        });
        // Files may have changed meanwhile.
        self.notes.iter_mut().for_each(|it| it.checked = None);
        match waited {
            Some(Waited::Ended(kept)) => self.notes().delivered = kept,
            Some(Waited::Promoted(leader)) => _ = self.lead_beside(leader, false),
            None => {}
        }
    }

    /// Takes a future's blocking work off its executor. It is boxed, since few calls need it and all
    /// would hold it.
    pub(crate) fn offloader<T, W>(&self) -> impl FnOnce(W) -> Offloaded<T> + use<T, W>
    where
        T: Send + 'static,
        W: FnOnce() -> T + Send + 'static,
    {
        let progress = self.progress.clone().unwrap_or_default();
        // A test's paused runtime would take a wait for another thread as time to skip ahead.
        let is_in_place = matches!(self.shared.clock, Clock::Manual(_));
        move |work| match is_in_place {
            true => Box::pin(async { work() }),
            false => Box::pin(watched(progress, async { offload(work).await })),
        }
    }
}

type Offloaded<T> = std::pin::Pin<Box<dyn Future<Output = T> + Send>>;

/// Lets a call's waiters see whether `future` is still being polled.
async fn watched<F: Future>(progress: Arc<Progress>, future: F) -> F::Output {
    let mut future = pin!(future);
    poll_fn(|task| {
        let polling = progress.begin_poll(task.waker());
        future.as_mut().poll(&mut Task::from_waker(&polling.waker))
    })
    .await
}
