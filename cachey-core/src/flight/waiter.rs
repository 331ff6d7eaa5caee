//! A caller that waits for another's run.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Poll, Wake, Waker};
use std::time::{Duration, Instant};

use futures_timer::Delay;

use super::record::{Mailbox, RunId, Runner, SharedResult};
use super::{Flights, Leader};
use crate::sync::thread;

/// Each further wait for one run is this many times the last.
const BACKOFF: u32 = 4;

/// A place in a run's queue. Waiting gives it up, also when cancelled.
#[must_use]
pub(crate) struct Waiter {
    pub(super) run: RunId,
    pub(super) place: u64,
    pub(super) runner: Runner,
    pub(super) mailbox: Mailbox,
}

pub(crate) enum Waited {
    Delivered(Arc<SharedResult>),
    /// The leader failed or seems stalled, and it is this caller's turn.
    Promoted(Leader),
    /// The run ended with nothing for its waiters. Ask again.
    CalledOff,
}

enum Progress {
    Done(Waited),
    /// Look again when woken, or after this long.
    Pending(Option<Duration>),
}

struct Queued<'a> {
    flights: &'a Flights,
    waiter: Waiter,
}

impl Queued<'_> {
    fn check(&self, waker: &Waker) -> Progress {
        let Waiter {
            run,
            place,
            runner,
            ref mailbox,
        } = self.waiter;
        // Declared before the lock, so that whichever waker it ends up holding drops after it.
        let mut waker = Some(waker.clone());
        let mut shard = self.flights.lock(run.hash);
        let Some(record) = shard.by_run(run) else {
            let parcel = mailbox.get().cloned();
            return Progress::Done(parcel.map_or(Waited::CalledOff, Waited::Delivered));
        };
        let Some(queue) = &mut record.queue else {
            unreachable!("a waiter's record has a queue");
        };
        if !record.runners.is_empty() {
            let left = queue
                .deadline
                .map(|at| at.saturating_duration_since(Instant::now()));
            if left != Some(Duration::ZERO) {
                std::mem::swap(queue.wakers.entry(place).or_default(), &mut waker);
                return Progress::Pending(left);
            }
            queue.patience = queue.patience.saturating_mul(BACKOFF);
        }
        Progress::Done(Waited::Promoted(record.add_runner(runner)))
    }
}

impl Drop for Queued<'_> {
    fn drop(&mut self) {
        let Waiter { run, place, .. } = self.waiter;
        let mut shard = self.flights.lock(run.hash);
        let own = shard
            .by_run(run)
            .and_then(|record| record.queue.as_mut()?.wakers.remove(&place));
        // It may have been woken to take over.
        let successor = shard.find_successor(run);
        drop(shard);
        drop(own);
        if let Some(waker) = successor {
            waker.wake();
        }
    }
}

struct Unpark(thread::Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

impl Flights {
    pub(crate) fn wait(&self, waiter: Waiter) -> Waited {
        let queued = Queued {
            flights: self,
            waiter,
        };
        let waker = Waker::from(Arc::new(Unpark(thread::current())));
        loop {
            match queued.check(&waker) {
                Progress::Done(waited) => return waited,
                Progress::Pending(Some(left)) => thread::park_timeout(left),
                Progress::Pending(None) => thread::park(),
            }
        }
    }

    pub(crate) fn wait_async(&self, waiter: Waiter) -> impl Future<Output = Waited> {
        let queued = Queued {
            flights: self,
            waiter,
        };
        let mut timer: Option<Delay> = None;
        poll_fn(move |context| {
            loop {
                let left = match queued.check(context.waker()) {
                    Progress::Done(waited) => return Poll::Ready(waited),
                    Progress::Pending(None) => return Poll::Pending,
                    Progress::Pending(Some(left)) => left,
                };
                // A deadline only moves later, so a running timer is never too late.
                let delay = timer.get_or_insert_with(|| Delay::new(left));
                std::task::ready!(Pin::new(delay).poll(context));
                timer = None;
            }
        })
    }
}
