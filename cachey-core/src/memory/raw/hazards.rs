//! Where readers say what they are reading, so that a writer does not free it.
//!
//! A reader takes a hazard for the length of one lookup. No thread owns one: each merely returns to
//! the hazard it had last, which keeps that cache line on its core. So a thread that exits leaves
//! nothing behind, and a lookup made from `Clone` or a thread-local's destructor is like any other.

use std::cell::Cell;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;

use crate::memory::growing::GrowingArray;
use crate::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use crate::sync::atomic::{AtomicBool, AtomicUsize};
use crate::sync::{thread, thread_local};

/// New threads are spread over this many hazards. More are opened only when all are taken at once.
const FIRST_HAZARDS: usize = 8;
/// A search takes nanoseconds, unless its thread has lost the processor.
const SPINS_BEFORE_YIELDING: u32 = if cfg!(cachey_shuttle) { 0 } else { 200 };
const VACANT: usize = 0;

thread_local! {
    static USUAL_HAZARD: Cell<usize> = const { Cell::new(usize::MAX) };
    /// That hazard's address in the table used last, and the table's serial number.
    static LAST_HAZARD: Cell<(u64, *const ())> = const { Cell::new((0, ptr::null())) };
}

#[derive(Default)]
#[repr(C, align(128))]
pub(super) struct Hazard<L> {
    /// `VACANT`, a key's hash made odd while searching for it, or the address of the node in use.
    state: AtomicUsize,
    /// A writer left a node for the occupant to free.
    pub(super) owes_sweep: AtomicBool,
    /// Written by one occupant at a time.
    pub(super) counts: L,
}

impl<L> Hazard<L> {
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

pub(super) struct Hazards<L> {
    /// Not zero, and never given to another table.
    serial: u64,
    /// Hazards below this exist. A reader uses no other, so a writer need look at no other.
    opened: AtomicUsize,
    hazards: GrowingArray<OnceLock<Box<Hazard<L>>>, 16>,
    arrivals: AtomicUsize,
}

impl<L: Default> Hazards<L> {
    pub(super) fn new() -> Self {
        static SERIALS: AtomicU64 = AtomicU64::new(1);
        Self {
            serial: SERIALS.fetch_add(1, Relaxed),
            opened: AtomicUsize::new(0),
            hazards: GrowingArray::default(),
            arrivals: AtomicUsize::new(0),
        }
    }

    /// Takes a hazard, marked as searching for `hash`.
    #[inline(always)]
    pub(super) fn take(&self, hash: u64) -> &Hazard<L> {
        let (serial, hazard) = LAST_HAZARD.with(Cell::get);
        if serial == self.serial {
            // SAFETY: it is one of these hazards, each of which is boxed and lasts as long as `self`.
            let hazard = unsafe { &*hazard.cast::<Hazard<L>>() };
            if hazard.try_take(hash) {
                return hazard;
            }
        }
        self.take_another(hash)
    }

    #[inline]
    fn get(&self, index: usize) -> Option<&Hazard<L>> {
        if index >= self.opened.load(SeqCst) {
            return None;
        }
        self.hazards.get(index)?.get().map(|hazard| &**hazard)
    }

    #[cold]
    fn take_another(&self, hash: u64) -> &Hazard<L> {
        let mut usual = USUAL_HAZARD.with(Cell::get);
        if usual == usize::MAX {
            usual = self.arrivals.fetch_add(1, Relaxed) % FIRST_HAZARDS;
        }
        let mut wanted = usual + 1;
        loop {
            let opened = self.open(wanted);
            for index in (usual..opened).chain(0..usual) {
                if let Some(hazard) = self.get(index).filter(|hazard| hazard.try_take(hash)) {
                    USUAL_HAZARD.with(|usual| usual.set(index));
                    LAST_HAZARD.with(|last| last.set((self.serial, ptr::from_ref(hazard).cast())));
                    return hazard;
                }
            }
            wanted = opened + 1;
        }
    }

    /// Makes sure of `count` hazards, and returns how many there are.
    fn open(&self, count: usize) -> usize {
        let opened = self.opened.load(SeqCst);
        if opened >= count {
            return opened;
        }
        for index in opened..count {
            self.hazards.reach(index).get_or_init(Box::default);
        }
        self.opened.fetch_max(count, SeqCst).max(count)
    }

    #[inline]
    pub(super) fn iter(&self) -> impl Iterator<Item = &Hazard<L>> {
        (0..self.opened.load(SeqCst)).filter_map(|index| Some(&**self.hazards.get(index)?.get()?))
    }
}
