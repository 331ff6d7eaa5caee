//! Waiting in the queue behind another caller's run.

use std::future::poll_fn;
use std::ops::ControlFlow::{self, Break, Continue};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Poll, Wake, Waker, ready};
use std::time::Duration;

use futures_timer::Delay;

use crate::flight::{Blocked, Leader, Ticket, Waiter, note_pending_wait};
use crate::memory::{Kept, Memory};
use crate::sync::atomic::AtomicBool;
use crate::sync::atomic::Ordering::{Acquire, Release};
use crate::sync::thread;

/// A longer wait needs no timer.
const FOREVER: Duration = Duration::from_secs(1 << 32);

pub(super) enum Waited {
    /// With no result, the caller asks again.
    Ended(Option<Kept>),
    /// The leader failed or seems stalled, and it is this caller's turn.
    Promoted(Leader),
}

/// Dropping it gives up the waiter's place.
pub(super) struct Queued<'a>(pub(super) &'a Memory, pub(super) Ticket, pub(super) Waiter);

impl Queued<'_> {
    /// To continue is to look again when woken, or after that long.
    fn check(&self, waker: &Waker) -> ControlFlow<Waited, Duration> {
        // Whichever waker this ends up holding drops with no lock held.
        let (Self(memory, ticket, waiter), mut waker) = (self, Some(waker.clone()));
        let result = || waiter.result.get()?.downcast_ref().cloned();
        match memory.with_flight(*ticket, |it| it.check(*ticket, waiter, &mut waker)) {
            Some(outcome) => outcome.map_break(Waited::Promoted),
            None => Break(Waited::Ended(result())),
        }
    }

    pub(super) fn wait(self) -> Waited {
        let _blocked = self.2.is_nested.then(Blocked::new);
        let unpark = Arc::new(Unpark(thread::current(), AtomicBool::new(false)));
        let waker = Waker::from(Arc::clone(&unpark));
        loop {
            match self.check(&waker) {
                Break(waited) => return waited,
                Continue(left) if left < FOREVER => thread::park_timeout(left),
                // A thread that wakes for no reason leaves the page's lock alone.
                Continue(_) => {
                    while !unpark.1.swap(false, Acquire) {
                        thread::park();
                    }
                }
            }
        }
    }

    pub(super) fn wait_async(self) -> impl Future<Output = Waited> {
        let mut timer: Option<Delay> = None;
        poll_fn(move |context| {
            loop {
                let left = match self.check(context.waker()) {
                    Break(waited) => return Poll::Ready(waited),
                    Continue(left) => left,
                };
                note_pending_wait();
                if left >= FOREVER {
                    return Poll::Pending;
                }
                // A deadline only moves later, so a running timer is never too late.
                ready!(Pin::new(timer.get_or_insert_with(|| Delay::new(left))).poll(context));
                timer = None;
            }
        })
    }
}

impl Drop for Queued<'_> {
    fn drop(&mut self) {
        (self.0).with_flight(self.1, |it| it.queue.as_mut()?.places.remove(&self.2.place));
    }
}

/// A thread, and whether it has been woken.
struct Unpark(thread::Thread, AtomicBool);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.1.store(true, Release);
        self.0.unpark();
    }
}
