//! Waiting for another caller's run.

use std::future::poll_fn;
use std::ops::ControlFlow::{self, Break, Continue};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Poll, Wake, Waker};
use std::time::Duration;

use futures_timer::Delay;

use super::queue::{Obstruction, SharedResult};
use super::runner::{Blocked, note_pending_wait};
use super::state::{Flight, Leader, Ticket, Waiter};
use crate::sync::atomic::AtomicBool;
use crate::sync::atomic::Ordering::{Acquire, Release};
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

/// Where flights are kept.
pub(crate) trait Flights: Sync {
    /// Shows a flight under its lock, unless it has ended. Afterwards, if nobody leads it, wakes a
    /// waiter to take over, or else ends it.
    fn with_flight(&self, ticket: Ticket, change: &mut dyn FnMut(&mut Flight));
}

struct Queued<'a> {
    flights: &'a dyn Flights,
    waiter: Waiter,
    is_nested: bool,
}

impl Queued<'_> {
    /// To continue is to look again when woken, or after that long.
    fn check(&self, waker: &Waker) -> ControlFlow<Waited, Option<Duration>> {
        let waiter = &self.waiter;
        let obstruction = Obstruction {
            is_pool_worker: crate::pool::is_worker(),
            is_nested: self.is_nested,
        };
        // Whichever waker this ends up holding drops with no lock held.
        let (mut waker, mut outcome) = (Some(waker.clone()), None);
        self.flights.with_flight(waiter.ticket, &mut |flight| {
            // A future may have joined from another thread, where its own run could not be seen.
            let is_cycle = flight.is_beneath_this_call();
            let queue = (flight.queue.as_mut()).expect("a waiter's flight has a queue");
            let left = queue.wait_left(waiter.place, obstruction, &flight.runners);
            if let Some(place) = queue.places.get_mut(&waiter.place) {
                std::mem::swap(&mut place.waker, &mut waker);
            }
            outcome = Some(match left.filter(|_| !is_cycle) {
                Some(left) => Continue(Some(left).filter(|left| *left < FOREVER)),
                None => Break(Waited::Promoted(
                    flight.add_runner(waiter.ticket, waiter.runner.clone()),
                )),
            });
        });
        let ended = || (waiter.result.get().cloned()).map_or(Waited::CalledOff, Waited::Delivered);
        outcome.unwrap_or_else(|| Break(ended()))
    }
}

impl Drop for Queued<'_> {
    fn drop(&mut self) {
        let (Waiter { ticket, place, .. }, mut own) = (&self.waiter, None);
        self.flights.with_flight(*ticket, &mut |flight| {
            own = (flight.queue.as_mut()).and_then(|queue| queue.places.remove(place));
        });
    }
}

struct Unpark {
    thread: thread::Thread,
    is_woken: AtomicBool,
}

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.is_woken.store(true, Release);
        self.thread.unpark();
    }
}

/// `is_nested` says that the waiter is inside a body.
pub(crate) fn wait(flights: &dyn Flights, waiter: Waiter, is_nested: bool) -> Waited {
    let queued = Queued {
        flights,
        waiter,
        is_nested,
    };
    let _blocked = is_nested.then(Blocked::new);
    let unpark = Arc::new(Unpark {
        thread: thread::current(),
        is_woken: AtomicBool::new(false),
    });
    let waker = Waker::from(Arc::clone(&unpark));
    loop {
        match queued.check(&waker) {
            Break(waited) => return waited,
            Continue(Some(left)) => thread::park_timeout(left),
            // A thread that wakes for no reason leaves the page's lock alone.
            Continue(None) => {
                while !unpark.is_woken.swap(false, Acquire) {
                    thread::park();
                }
            }
        }
    }
}

pub(crate) fn wait_async(
    flights: &dyn Flights,
    waiter: Waiter,
    is_nested: bool,
) -> impl Future<Output = Waited> {
    let queued = Queued {
        flights,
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
