//! Hazard pointers: where a thread says which box it is reading, in place of becoming an owner.
//!
//! A reader publishes the address, and then checks that the page has not changed. A writer locks the
//! page, and then looks at the hazards. So either the reader gives up, or the writer sees it. The writer
//! does not wait: it makes the reader an owner, as `arc-swap` does.

#![allow(unsafe_code)]

use super::boxed::{Boxed, View};
use super::page::Found;
use super::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use super::sync::atomic::{AtomicU64, AtomicUsize, fence};
use super::sync::ordered;

/// More threads than this share them, so a writer's look is bounded.
const HAZARDS: usize = if crate::sync::IS_MODEL { 2 } else { 64 };
const VACANT: u64 = 0;
/// Added to the address of a reader that has been made an owner.
const OWNS: u64 = 1;

#[derive(Default)]
#[repr(align(128))]
struct Hazard(AtomicU64);

pub(in crate::memory) struct Hazards {
    all: Box<[Hazard; HAZARDS]>,
    /// No thread has a later one.
    used: AtomicUsize,
}

/// A published address. If its box was still in its page after that, it is not freed while this lasts.
pub(in crate::memory) struct Held<'a>(&'a Hazard, u64);

impl Hazards {
    pub(super) fn new() -> Self {
        Self {
            all: Box::new(std::array::from_fn(|_| Hazard::default())),
            used: AtomicUsize::new(0),
        }
    }

    /// Before a seat's first [`hold`](Self::hold).
    pub(super) fn admit(&self, seat: usize) {
        self.used.fetch_max(HAZARDS.min(seat + 1), SeqCst);
    }

    /// `None` if another thread has this seat's hazard, or a lookup around this one. Drop the outcome
    /// after the visit, since it may drop the value.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::memory) fn hold(&self, seat: usize, found: &Found<'_>) -> Option<Held<'_>> {
        let (word, hazard) = (found.entry.word, &self.all[seat % HAZARDS]);
        let take = |order| hazard.0.compare_exchange(VACANT, word, order, Relaxed);
        (found.entry.is_boxed() && ordered(SeqCst, take).is_ok()).then(|| Held(hazard, word))
    }

    /// Makes owners of the readers of a box, whose page is locked.
    pub(super) fn share(&self, word: u64, view: View<'_>) {
        fence(SeqCst);
        for Hazard(hazard) in &self.all[..self.used.load(Relaxed)] {
            while hazard.load(Acquire) == word {
                let share = view.to_boxed();
                if (hazard.compare_exchange(word, word | OWNS, Release, Relaxed)).is_ok() {
                    share.into_word();
                }
            }
        }
    }
}

impl Held<'_> {
    /// `None` if the page has changed since the box was `found`, or the box has another key.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::memory) fn view(&self, found: &Found<'_>, key: &[u8]) -> Option<View<'_>> {
        let is_held = found.entry.is_boxed() && found.entry.word == self.1 && found.is_unchanged();
        // SAFETY: the page still had the box after its address was published.
        let view = is_held.then(|| unsafe { View::new(self.1) })?;
        view.has_key(key).then_some(view)
    }
}

impl Drop for Held<'_> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn drop(&mut self) {
        if self.0.0.swap(VACANT, AcqRel) & OWNS != 0 {
            // SAFETY: `share` left this reader a share of the box that is at this address.
            drop(unsafe { Boxed::from_word(self.1) });
        }
    }
}
