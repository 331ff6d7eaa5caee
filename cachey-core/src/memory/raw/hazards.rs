//! Hazard pointers: where a thread says which box it is reading, so that a writer does not free it.
//!
//! A reader publishes the address, and then checks that the page has not changed. A writer changes
//! the page, passes a fence, and looks at the hazards. So either the reader gives up, or the writer
//! sees it. The writer does not wait: the box becomes an orphan, which its last reader frees.

#![allow(unsafe_code)]

use smallvec::SmallVec;

use super::boxed::{Boxed, View};
use super::page::Found;
use super::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use super::sync::atomic::{AtomicBool, AtomicUsize, fence};
use super::sync::{Mutex, ordered};
use crate::sync::IS_MODEL;

/// More threads than this share them, so a writer's look is bounded.
const HAZARDS: usize = if IS_MODEL { 2 } else { 64 };
const VACANT: usize = 0;

#[derive(Default)]
#[repr(align(128))]
struct Hazard {
    address: AtomicUsize,
    /// A writer left a box for the occupant to free.
    owes_sweep: AtomicBool,
}

#[derive(Default)]
struct Rare {
    /// Of readers whose hazard was taken: by another thread, or by a lookup around theirs.
    addresses: Vec<usize>,
    orphans: Vec<Boxed>,
}

pub(in crate::memory) struct Hazards {
    all: Box<[Hazard; HAZARDS]>,
    /// No thread has a later one.
    used: AtomicUsize,
    rare: Mutex<Rare>,
    rare_addresses: AtomicUsize,
}

/// A published address. If its box was still in its page after that, it is not freed while this lasts.
pub(in crate::memory) struct Held<'a> {
    hazards: &'a Hazards,
    hazard: Option<&'a Hazard>,
    word: u64,
}

impl Hazards {
    pub(super) fn new() -> Self {
        Self {
            all: Box::new(std::array::from_fn(|_| Hazard::default())),
            used: AtomicUsize::new(0),
            rare: Mutex::default(),
            rare_addresses: AtomicUsize::new(0),
        }
    }

    /// Before a seat's first [`hold`](Self::hold).
    pub(super) fn admit(&self, seat: usize) {
        self.used.fetch_max(HAZARDS.min(seat + 1), SeqCst);
    }

    /// For a box. Drop the outcome after the visit, since it may free an orphan.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::memory) fn hold(&self, seat: usize, found: &Found<'_>) -> Held<'_> {
        assert!(found.entry().is_boxed());
        let (word, hazard) = (found.entry().word, &self.all[seat % HAZARDS]);
        let take = |order| (hazard.address).compare_exchange(VACANT, word as usize, order, Relaxed);
        let hazard = ordered(SeqCst, take).is_ok().then_some(hazard);
        if hazard.is_none() {
            self.hold_rarely(word as usize);
        }
        Held {
            hazards: self,
            hazard,
            word,
        }
    }

    /// As a lookup around this seat's next would.
    #[cfg(all(test, cachey_loom))]
    pub(super) fn occupy(&self, seat: usize) {
        self.all[seat % HAZARDS].address.store(1, Relaxed);
    }

    #[cold]
    fn hold_rarely(&self, address: usize) {
        self.rare.lock().addresses.push(address);
        ordered(SeqCst, |order| self.rare_addresses.fetch_add(1, order));
    }

    #[cold]
    fn leave_rarely(&self, address: usize) {
        let mut rare = self.rare.lock();
        if let Some(at) = rare.addresses.iter().rposition(|other| *other == address) {
            rare.addresses.swap_remove(at);
        }
        self.rare_addresses.fetch_sub(1, Release);
        let has_orphans = !rare.orphans.is_empty();
        drop(rare);
        if has_orphans {
            self.sweep(Vec::new());
        }
    }

    /// Drops boxes that have left their pages, but for those in use. No lock may be held.
    pub(in crate::memory) fn free(&self, boxes: impl IntoIterator<Item = Boxed>) {
        fence(SeqCst);
        let hazards = self.all[..self.used.load(Relaxed)].iter();
        let addresses = hazards.map(|hazard| hazard.address.load(Acquire));
        let mut held: SmallVec<[usize; 4]> = addresses.filter(|it| *it != VACANT).collect();
        if self.rare_addresses.load(Acquire) > 0 {
            held.extend_from_slice(&self.rare.lock().addresses);
        }
        let in_use = |boxed: &Boxed| held.contains(&boxed.address());
        let orphans = Vec::from_iter(boxes.into_iter().filter(in_use));
        if !orphans.is_empty() {
            self.sweep(orphans);
        }
    }

    /// Drops the orphans that nobody holds, and leaves the rest to their readers.
    #[cold]
    fn sweep(&self, new: Vec<Boxed>) {
        let mut rare = self.rare.lock();
        let Rare { addresses, orphans } = &mut *rare;
        orphans.extend(new);
        let mut held = addresses.clone();
        for hazard in &self.all[..self.used.load(Relaxed)] {
            hazard.owes_sweep.store(true, Relaxed);
            fence(SeqCst); // Or its reader could leave between the look and the flag.
            let address = hazard.address.load(Acquire);
            match orphans.iter().any(|orphan| orphan.address() == address) {
                true => held.push(address),
                false => hazard.owes_sweep.store(false, Relaxed),
            }
        }
        let freed = Vec::from_iter(orphans.extract_if(.., |it| !held.contains(&it.address())));
        drop(rare);
        drop(freed);
    }
}

impl Held<'_> {
    /// `None` if the page has changed since the box was `found`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::memory) fn view(&self, found: &Found<'_>) -> Option<View<'_>> {
        assert!(found.entry().is_boxed() && found.entry().word == self.word);
        // SAFETY: the page still had the box after its address was published.
        (found.is_unchanged()).then(|| unsafe { View::new(self.word) })
    }
}

impl Drop for Held<'_> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn drop(&mut self) {
        let Some(hazard) = self.hazard else {
            return self.hazards.leave_rarely(self.word as usize);
        };
        hazard.address.store(VACANT, Release);
        if hazard.owes_sweep.load(Relaxed) {
            self.hazards.sweep(Vec::new());
        }
    }
}
