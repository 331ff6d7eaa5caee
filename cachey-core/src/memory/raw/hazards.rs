//! Hazard pointers: where a thread says what it is reading, so that a writer does not free it.
//!
//! A thread takes a hazard for the length of one operation. No thread owns one: each merely returns
//! to the one it had last, which keeps that cache line on its core. So a thread that exits leaves
//! nothing behind, and a lookup made from `Clone` or a thread-local's destructor is like any other.

use std::cell::Cell;

use once_cell::race::OnceBox;

use super::array::shard_of;
use super::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use super::sync::atomic::{AtomicBool, AtomicUsize, fence};
use super::sync::{Mutex, ordered, pause};
use crate::memory::growing::GrowingArray;

/// New threads are spread over this many hazards, which are never closed.
const FIRST_HAZARDS: usize = if cfg!(cachey_loom) { 1 } else { 8 };
/// Once writers have looked at this many hazards beyond those, the vacant ones are closed.
const LOOKS_BEFORE_CLOSING: usize = if cfg!(any(cachey_shuttle, cachey_loom)) {
    1
} else {
    1 << 16
};

const VACANT: usize = 0;
/// Not to be taken, since writers do not look at it.
const CLOSED: usize = 2;
/// Taken, and protecting nothing.
pub(super) const IDLE: usize = 4;

crate::sync::thread_local! {
    /// The index of the hazard that this thread had last, in any table.
    static USUAL: Cell<usize> = const { Cell::new(0) };
}

#[inline]
fn usual() -> usize {
    // The threads of a `loom` model share one thread of the system.
    if cfg!(cachey_loom) {
        1
    } else {
        USUAL.with(Cell::get)
    }
}

/// The state that protects all of a hash's shard. It keeps more of the hash than that, so that a
/// writer can tell one search from the next.
#[inline]
pub(super) fn searching(hash: u64) -> usize {
    (hash >> 32) as usize | 1
}

#[repr(C, align(128))]
pub(super) struct Hazard<L> {
    /// One of the constants above, an odd number while `searching`, or the address of a box.
    state: AtomicUsize,
    /// A writer left a box for the occupant to free.
    pub(super) owes_sweep: AtomicBool,
    /// Written by one occupant at a time.
    pub(super) local: L,
}

impl<L> Hazard<L> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn try_take(&self, state: usize) -> bool {
        let take = |order| self.state.compare_exchange(VACANT, state, order, Relaxed);
        ordered(SeqCst, take).is_ok()
    }

    fn try_close(&self) -> bool {
        (self
            .state
            .compare_exchange(VACANT, CLOSED, Acquire, Relaxed))
        .is_ok()
    }

    /// Begins another search.
    #[inline]
    pub(super) fn search(&self, hash: u64) {
        ordered(SeqCst, |order| self.state.swap(searching(hash), order));
    }

    /// Gives up the shard and keeps one box, or nothing. A writer sees one state or the other, and
    /// both cover the box, so this needs no fence.
    #[inline]
    pub(super) fn narrow(&self, address: usize) {
        self.state.store(address, Release);
    }

    #[inline]
    pub(super) fn leave(&self) {
        self.state.store(VACANT, Release);
    }

    pub(super) fn holds(&self, address: usize) -> bool {
        self.state.load(SeqCst) == address
    }

    /// Waits out a search now under way in one of `shards`, then gives the box in use.
    #[inline]
    fn settle(&self, shards: u64) -> Option<usize> {
        let first = self.state.load(Acquire);
        let (mut state, mut turns) = (first, 0);
        if first & 1 == 1 && shards >> shard_of((first as u64) << 32) & 1 == 1 {
            while state == first {
                pause(&mut turns);
                state = self.state.load(Acquire);
            }
        }
        (state > IDLE && state & 1 == 0).then_some(state)
    }
}

#[derive(Default)]
pub(super) struct Hazards<L> {
    /// From index 1, so that a new thread finds none.
    all: GrowingArray<OnceBox<Hazard<L>>, 32>,
    /// The index of the last hazard that is not closed.
    opened: AtomicUsize,
    /// Held to change `opened`. It counts the threads that have arrived.
    opening: Mutex<usize>,
    looks: AtomicUsize,
}

impl<L: Default> Hazards<L> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn take(&self, state: usize) -> &Hazard<L> {
        self.take_usual(state)
            .unwrap_or_else(|| self.take_another(state))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn take_usual(&self, state: usize) -> Option<&Hazard<L>> {
        self.get(usual()).filter(|hazard| hazard.try_take(state))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn get(&self, index: usize) -> Option<&Hazard<L>> {
        self.all.get(index)?.get()
    }

    #[cold]
    fn take_another(&self, state: usize) -> &Hazard<L> {
        let mut usual = usual();
        let mut opened = self.opened.load(Relaxed);
        if usual == 0 {
            let mut arrivals = self.opening.lock();
            usual = *arrivals % FIRST_HAZARDS + 1;
            *arrivals = usual;
        }
        // A thread whose hazard was closed gets a new one, or many would crowd into the first few.
        usual = usual.min(opened.max(FIRST_HAZARDS) + 1);
        let mut wanted = usual;
        loop {
            if wanted > opened {
                opened = self.open(wanted);
            }
            for index in (usual..=opened).chain(1..usual) {
                if let Some(hazard) = self.get(index).filter(|hazard| hazard.try_take(state)) {
                    USUAL.with(|usual| usual.set(index));
                    return hazard;
                }
            }
            wanted = opened + 1;
        }
    }

    /// Makes sure of `count` hazards, and returns how many there are.
    fn open(&self, count: usize) -> usize {
        let _opening = self.opening.lock();
        let opened = self.opened.load(Relaxed);
        for index in opened + 1..=count {
            let hazard = self.all.reach(index).get_or_init(|| {
                Box::new(Hazard {
                    state: AtomicUsize::new(CLOSED),
                    owes_sweep: AtomicBool::new(false),
                    local: L::default(),
                })
            });
            // Writers must know of it before anyone can take it.
            self.opened.store(index, SeqCst);
            hazard.leave();
        }
        opened.max(count)
    }

    /// Waits for the searches now under way in `shards`, and returns the addresses of boxes in use.
    /// Later searches cannot find what the caller has removed from those shards.
    pub(super) fn settle(&self, shards: u64) -> Vec<usize> {
        fence(SeqCst);
        let held = (self.iter_open().filter_map(|hazard| hazard.settle(shards))).collect();
        let extra = self.opened.load(Relaxed).saturating_sub(FIRST_HAZARDS);
        if extra > 0 && self.looks.fetch_add(extra, Relaxed) + extra >= LOOKS_BEFORE_CLOSING {
            self.close_vacant();
        }
        held
    }

    /// Without this, one burst of threads would slow every later writer.
    #[cold]
    fn close_vacant(&self) {
        let _opening = self.opening.lock();
        self.looks.store(0, Relaxed);
        let mut last = self.opened.load(Relaxed);
        while last > FIRST_HAZARDS && self.get(last).is_some_and(|hazard| hazard.try_close()) {
            last -= 1;
        }
        self.opened.store(last, Release);
    }

    pub(super) fn iter_open(&self) -> impl Iterator<Item = &Hazard<L>> {
        (1..=self.opened.load(Acquire)).filter_map(|index| self.get(index))
    }

    /// Closed ones too.
    pub(super) fn iter(&self) -> impl Iterator<Item = &Hazard<L>> {
        (self.all.iter()).filter_map(|(_, hazard)| hazard.get())
    }
}
