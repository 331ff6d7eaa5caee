//! A small number for each thread, by which every cache finds what it keeps for that thread.

use std::cell::Cell;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::{Mutex, MutexGuard, PoisonError};

const NONE: usize = usize::MAX;

crate::sync::thread_local! {
    /// Apart from `OWN`, so that reading it needs no check for a destructor.
    static NUMBER: Cell<usize> = const { Cell::new(NONE) };
    static OWN: Seat = Seat::take();
}

struct Seats {
    /// The lowest goes first, so that a burst of threads leaves later ones on the quick seats.
    vacant: BinaryHeap<Reverse<usize>>,
    count: usize,
}

fn seats() -> MutexGuard<'static, Seats> {
    static SEATS: Mutex<Seats> = Mutex::new(Seats {
        vacant: BinaryHeap::new(),
        count: 0,
    });
    SEATS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// No other thread has its number while it lasts.
pub(super) struct Seat(usize);

impl Seat {
    fn take() -> Self {
        let mut seats = seats();
        let Reverse(number) = seats.vacant.pop().unwrap_or(Reverse(seats.count));
        seats.count = seats.count.max(number + 1);
        Self(number)
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        _ = NUMBER.try_with(|number| number.set(NONE));
        seats().vacant.push(Reverse(self.0));
    }
}

/// This thread's number, or one that no thread has if it has none.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn current() -> usize {
    NUMBER.try_with(Cell::get).unwrap_or(NONE)
}

/// This thread's number. A thread that is exiting has given its seat back, and borrows one.
pub(super) fn take() -> (usize, Option<Seat>) {
    match OWN.try_with(|seat| seat.0) {
        Ok(own) => {
            NUMBER.with(|number| number.set(own));
            (own, None)
        }
        Err(_) => {
            let borrowed = Seat::take();
            (borrowed.0, Some(borrowed))
        }
    }
}
