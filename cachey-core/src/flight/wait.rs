//! Waiting for another caller's run.

use std::future::poll_fn;
use std::ops::ControlFlow::{self, Break, Continue};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Poll, Wake, Waker};
use std::time::Duration;

use futures_timer::Delay;

use super::queue::{Obstruction, SharedResult};
use super::runner::{Blocked, is_pool_worker, note_pending_wait};
use super::shard::{Leader, Waiter};
use super::table::Flights;
use crate::sync::thread;

/// A longer wait needs no timer.
const FOREVER: Duration = Duration::from_secs(1 << 32);

pub(crate) enum Waited {
    Delivered(Arc<SharedResult>),
    /// The leader failed or seems stalled, and it is this caller's turn.
    Promoted(Leader),
    /// The run ended with nothing for its waiters. Ask again.
    CalledOff,
}

struct Queued<'a> {
    flights: &'a Flights,
    waiter: Waiter,
    is_nested: bool,
}

impl Queued<'_> {
    /// To continue is to look again when woken, or after that long.
    fn check(&self, waker: &Waker) -> ControlFlow<Waited, Option<Duration>> {
        let Waiter {
            run,
            place,
            runner,
            result,
        } = &self.waiter;
        let obstruction = Obstruction {
            is_pool_worker: is_pool_worker(),
            is_nested: self.is_nested,
        };
        // Declared before the lock, so that whichever waker it ends up holding drops after it.
        let mut waker = Some(waker.clone());
        let mut shard = self.flights.lock(run.hash);
        let Some(flight) = shard.by_run(*run) else {
            return Break(
                result
                    .get()
                    .cloned()
                    .map_or(Waited::CalledOff, Waited::Delivered),
            );
        };
        let queue = flight
            .queue
            .as_mut()
            .expect("a waiter's flight has a queue");
        let Some(left) = queue.wait_left(*place, obstruction, &flight.runners) else {
            return Break(Waited::Promoted(flight.add_runner(runner.clone())));
        };
        if let Some(place) = queue.places.get_mut(place) {
            std::mem::swap(&mut place.waker, &mut waker);
        }
        Continue(Some(left).filter(|left| *left < FOREVER))
    }
}

impl Drop for Queued<'_> {
    fn drop(&mut self) {
        let Waiter { run, place, .. } = self.waiter;
        let mut shard = self.flights.lock(run.hash);
        let own = shard
            .by_run(run)
            .and_then(|flight| flight.queue.as_mut()?.places.remove(&place));
        // It may have been woken to take over.
        let successor = shard.find_successor(run);
        drop(shard);
        drop(own);
        successor.into_iter().for_each(Waker::wake);
    }
}

struct Unpark(thread::Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// `is_nested` says that the waiter is inside a body.
impl Flights {
    pub(crate) fn wait(&self, waiter: Waiter, is_nested: bool) -> Waited {
        let queued = Queued {
            flights: self,
            waiter,
            is_nested,
        };
        let _blocked = is_nested.then(Blocked::new);
        let waker = Waker::from(Arc::new(Unpark(thread::current())));
        loop {
            match queued.check(&waker) {
                Break(waited) => return waited,
                Continue(Some(left)) => thread::park_timeout(left),
                Continue(None) => thread::park(),
            }
        }
    }

    pub(crate) fn wait_async(
        &self,
        waiter: Waiter,
        is_nested: bool,
    ) -> impl Future<Output = Waited> {
        let queued = Queued {
            flights: self,
            waiter,
            is_nested,
        };
        let mut timer: Option<Delay> = None;
        poll_fn(move |context| {
            loop {
                let left = match queued.check(context.waker()) {
                    Break(waited) => return Poll::Ready(waited),
                    Continue(left) => left,
                };
                note_pending_wait();
                let Some(left) = left else {
                    return Poll::Pending;
                };
                // A deadline only moves later, so a running timer is never too late.
                let delay = timer.get_or_insert_with(|| Delay::new(left));
                std::task::ready!(Pin::new(delay).poll(context));
                timer = None;
            }
        })
    }
}
