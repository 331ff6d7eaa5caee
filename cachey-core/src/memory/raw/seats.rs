//! Where readers say what they are reading, so that a writer does not free it.
//!
//! A reader takes a seat for the length of one lookup. No thread owns one: each merely returns to
//! the seat it had last, which keeps that cache line on its core. So a thread that exits leaves
//! nothing behind, and a lookup made from `Clone` or a thread-local's destructor is like any other.

use std::cell::Cell;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;

use crate::memory::shelf::Shelf;
use crate::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use crate::sync::atomic::{AtomicBool, AtomicUsize};
use crate::sync::{thread, thread_local};

/// New threads are spread over this many seats. More are opened only when all are taken at once.
const FIRST_SEATS: usize = 8;
/// A search takes nanoseconds, unless its thread has lost the processor.
const SPINS_BEFORE_YIELDING: u32 = if cfg!(cachey_shuttle) { 0 } else { 200 };
const VACANT: usize = 0;

thread_local! {
    static USUAL_SEAT: Cell<usize> = const { Cell::new(usize::MAX) };
    /// That seat's address in the table used last, and the table's serial number.
    static LAST_SEAT: Cell<(u64, *const ())> = const { Cell::new((0, ptr::null())) };
}

#[derive(Default)]
#[repr(C, align(128))]
pub(super) struct Seat<L> {
    /// `VACANT`, a key's hash made odd while searching for it, or the address of the node in use.
    state: AtomicUsize,
    /// A writer left a node for the occupant to free.
    pub(super) owes_sweep: AtomicBool,
    /// Written by one occupant at a time.
    pub(super) ledger: L,
}

impl<L> Seat<L> {
    #[inline]
    fn try_take(&self, hash: u64) -> bool {
        let searching = hash as usize | 1;
        (self
            .state
            .compare_exchange(VACANT, searching, SeqCst, Relaxed))
        .is_ok()
    }

    /// Gives up the shard and keeps one node. A writer sees one claim or the other, and both cover
    /// the node, so this needs no fence.
    #[inline]
    pub(super) fn hold(&self, address: usize) {
        self.state.store(address, Release);
    }

    #[inline]
    pub(super) fn leave(&self) {
        self.state.store(VACANT, Release);
    }

    pub(super) fn holds(&self, address: usize) -> bool {
        self.state.load(SeqCst) == address
    }

    /// Waits out a search now under way for a hash that `matters`, then gives the node in use.
    #[inline]
    pub(super) fn settle(&self, matters: impl Fn(u64) -> bool) -> Option<usize> {
        let first = self.state.load(Acquire);
        let mut state = first;
        if first & 1 == 1 && matters(first as u64) {
            let mut spins = 0;
            while state == first {
                if spins == SPINS_BEFORE_YIELDING {
                    thread::yield_now();
                } else {
                    spins += 1;
                    std::hint::spin_loop();
                }
                state = self.state.load(Acquire);
            }
        }
        (state != VACANT && state & 1 == 0).then_some(state)
    }
}

pub(super) struct Seats<L> {
    /// Not zero, and never given to another table.
    serial: u64,
    /// Seats below this exist. A reader uses no other, so a writer need look at no other.
    opened: AtomicUsize,
    seats: Shelf<OnceLock<Box<Seat<L>>>, 16>,
    arrivals: AtomicUsize,
}

impl<L: Default> Seats<L> {
    pub(super) fn new() -> Self {
        static SERIALS: AtomicU64 = AtomicU64::new(1);
        Self {
            serial: SERIALS.fetch_add(1, Relaxed),
            opened: AtomicUsize::new(0),
            seats: Shelf::default(),
            arrivals: AtomicUsize::new(0),
        }
    }

    /// Takes a seat, marked as searching for `hash`.
    #[inline(always)]
    pub(super) fn take(&self, hash: u64) -> &Seat<L> {
        let (serial, seat) = LAST_SEAT.with(Cell::get);
        if serial == self.serial {
            // SAFETY: it is one of these seats, each of which is boxed and lasts as long as `self`.
            let seat = unsafe { &*seat.cast::<Seat<L>>() };
            if seat.try_take(hash) {
                return seat;
            }
        }
        self.take_another(hash)
    }

    #[inline]
    fn get(&self, index: usize) -> Option<&Seat<L>> {
        if index >= self.opened.load(SeqCst) {
            return None;
        }
        self.seats.get(index)?.get().map(|seat| &**seat)
    }

    #[cold]
    fn take_another(&self, hash: u64) -> &Seat<L> {
        let mut usual = USUAL_SEAT.with(Cell::get);
        if usual == usize::MAX {
            usual = self.arrivals.fetch_add(1, Relaxed) % FIRST_SEATS;
        }
        let mut wanted = usual + 1;
        loop {
            let opened = self.open(wanted);
            for index in (usual..opened).chain(0..usual) {
                if let Some(seat) = self.get(index).filter(|seat| seat.try_take(hash)) {
                    USUAL_SEAT.with(|usual| usual.set(index));
                    LAST_SEAT.with(|last| last.set((self.serial, ptr::from_ref(seat).cast())));
                    return seat;
                }
            }
            wanted = opened + 1;
        }
    }

    /// Makes sure of `count` seats, and returns how many there are.
    fn open(&self, count: usize) -> usize {
        let opened = self.opened.load(SeqCst);
        if opened >= count {
            return opened;
        }
        for index in opened..count {
            self.seats.reach(index).get_or_init(Box::default);
        }
        self.opened.fetch_max(count, SeqCst).max(count)
    }

    #[inline]
    pub(super) fn iter(&self) -> impl Iterator<Item = &Seat<L>> {
        (0..self.opened.load(SeqCst)).filter_map(|index| Some(&**self.seats.get(index)?.get()?))
    }
}
