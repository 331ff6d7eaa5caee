//! Freeing what readers reach without a lock, once every visit that could have seen it has ended.
//!
//! A visitor marks itself, and then follows pointers. A writer unlinks, and then looks at the marks.
//! With a fence between the two steps on each side, either the visitor does not find what was
//! unlinked, or the writer waits for it. A visit never waits for a page or runs a user's code.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ptr::{self, NonNull};
use std::sync::OnceLock;
use std::sync::atomic::compiler_fence;

use super::barrier;
use super::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use super::sync::atomic::{AtomicPtr, AtomicUsize, fence};
use super::sync::{Mutex, pause};
use crate::memory::entry::Handle;
use crate::memory::growing::{GrowingArray, inline};
use crate::sync::IS_MODEL;

/// Where several threads visit, this much is freed at once, since that interrupts them all.
const BATCH_BYTES: usize = if IS_MODEL { 0 } else { 64 << 10 };
const AWAY: usize = 0;

/// One thread's mark, and whatever else is its own.
#[repr(C, align(128))]
pub(in crate::memory) struct Visitor<L> {
    /// Part of the hash that it is after, so that a writer can tell one visit from the next.
    mark: AtomicUsize,
    /// No writer can make this thread pass a fence.
    fences_itself: bool,
    pub(in crate::memory) seat: usize,
    pub(in crate::memory) local: L,
}

/// Visits do not nest.
pub(in crate::memory) struct Visit<'a>(&'a AtomicUsize);

impl<L> Visitor<L> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::memory) fn visit(&self, place: Handle) -> Visit<'_> {
        debug_assert!(IS_MODEL || self.mark.load(Relaxed) == AWAY);
        self.mark.store((place.0 >> 32) as usize | 1, Release);
        if self.fences_itself {
            fence(SeqCst);
        }
        compiler_fence(SeqCst);
        Visit(&self.mark)
    }
}

impl Drop for Visit<'_> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn drop(&mut self) {
        self.0.store(AWAY, Release);
    }
}

/// An allocation that is unlinked, and that a visit may still be reading.
struct Retired(NonNull<dyn Send>);

// SAFETY: it owns a value that is `Send`.
unsafe impl Send for Retired {}

impl Drop for Retired {
    fn drop(&mut self) {
        // SAFETY: `Visitors` keeps it until the visits have ended, or there can be none.
        drop(unsafe { Box::from_raw(self.0.as_ptr()) });
    }
}

#[derive(Default)]
struct Waiting {
    retired: Vec<Retired>,
    bytes: usize,
    /// A thread that arrives later takes this lock first, so it cannot reach what is retired.
    visitors: usize,
}

/// The threads that use one cache, by their seats.
pub(in crate::memory) struct Visitors<L> {
    by_seat: GrowingArray<OnceLock<Box<Visitor<L>>>, { inline(64) }>,
    waiting: Mutex<Waiting>,
}

impl<L: Default> Visitors<L> {
    pub(super) fn new() -> Self {
        Self {
            by_seat: GrowingArray::default(),
            waiting: Mutex::default(),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::memory) fn get(&self, seat: usize) -> Option<&Visitor<L>> {
        self.by_seat.get(seat)?.get().map(|visitor| &**visitor)
    }

    /// For the first thread on this seat.
    pub(super) fn add(&self, seat: usize) -> &Visitor<L> {
        let mut waiting = self.waiting.lock();
        waiting.visitors += 1;
        self.by_seat.reach(seat).get_or_init(|| {
            Box::new(Visitor {
                mark: AtomicUsize::new(AWAY),
                fences_itself: !barrier::exists(),
                seat,
                local: L::default(),
            })
        })
    }

    pub(in crate::memory) fn iter(&self) -> impl Iterator<Item = &Visitor<L>> {
        (self.by_seat.iter()).filter_map(|(_, visitor)| visitor.get().map(|visitor| &**visitor))
    }

    /// For a visitor between its visits.
    ///
    /// # Safety
    /// `allocation` came from `Box::into_raw`, and no later visit can reach it.
    pub(super) unsafe fn retire(&self, allocation: NonNull<dyn Send>, bytes: usize) {
        let mut waiting = self.waiting.lock();
        waiting.retired.push(Retired(allocation));
        waiting.bytes += bytes;
        if waiting.visitors <= 1 || (waiting.bytes > BATCH_BYTES && self.outlast_visits()) {
            waiting.bytes = 0;
            waiting.retired.clear();
        }
    }

    /// False if the system has taken its fence away, as a sandbox can.
    fn outlast_visits(&self) -> bool {
        fence(SeqCst);
        if barrier::exists() && !barrier::fence_every_thread() {
            return false;
        }
        for visitor in self.iter() {
            let look = || visitor.mark.load(Acquire);
            let (first, mut turns) = (look(), 0);
            while first != AWAY && look() == first {
                turns = pause(turns);
            }
        }
        true
    }
}

/// A box that visits read, and that can be replaced under them.
pub(in crate::memory) struct Published<T>(AtomicPtr<T>, PhantomData<Box<T>>);

impl<T> Default for Published<T> {
    fn default() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()), PhantomData)
    }
}

impl<T: Send + Sync + 'static> Published<T> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::memory) fn get<'a>(&'a self, _visit: &'a Visit<'_>) -> Option<&'a T> {
        // SAFETY: what `replace` displaces outlasts the visit.
        unsafe { self.peek() }
    }

    /// # Safety
    /// What it holds now is not freed while the result is in use.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) unsafe fn peek(&self) -> Option<&T> {
        // SAFETY: it is null or a box, which the caller keeps.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    /// `visitors` are those that read it, and `bytes` is about what the old value held.
    pub(in crate::memory) fn replace<L: Default>(
        &self,
        new: Option<T>,
        visitors: &Visitors<L>,
        bytes: usize,
    ) {
        let new = new.map_or(ptr::null_mut(), |new| Box::into_raw(Box::new(new)));
        if let Some(old) = NonNull::new(self.0.swap(new, AcqRel)) {
            // SAFETY: it was a box, and is now unlinked.
            unsafe { visitors.retire(old, bytes) };
        }
    }
}

impl<T> Drop for Published<T> {
    fn drop(&mut self) {
        if let Some(last) = NonNull::new(self.0.load(Relaxed)) {
            // SAFETY: it is a box, and a visit's reference would borrow `self`.
            drop(unsafe { Box::from_raw(last.as_ptr()) });
        }
    }
}
