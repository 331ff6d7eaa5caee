//! What a table's readers and editors share.

#![allow(unsafe_code)]

use std::sync::Arc;
use std::{array, ptr};

use super::array::{Array, SHARDS};
use super::boxed::{Boxed, View};
use super::hazards::Hazards;
use super::sync::Mutex;
use super::sync::atomic::Ordering::{Relaxed, SeqCst};
use super::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};
use crate::memory::entry::{Entry, Seeds};

#[derive(Default)]
pub(super) struct Shard<S> {
    pub(super) array: Option<Arc<Array>>,
    pub(super) len: usize,
    pub(super) state: S,
}

/// On cache lines of its own, away from what readers load.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct Padded<T>(pub(super) T);

/// Entries by their slot, with a state `S` under each shard's lock and an `L` beside each hazard.
/// Clear it before dropping it, or its boxes leak.
pub(in crate::memory) struct Table<S, L> {
    pub(in crate::memory) seeds: Seeds,
    pub(super) hazards: Hazards<L>,
    /// Each shard's array, or null.
    pub(super) arrays: [AtomicPtr<Array>; SHARDS],
    pub(super) shards: [Padded<Mutex<Shard<S>>>; SHARDS],
    /// A bit for each shard that has entries.
    pub(super) occupied: Padded<AtomicU64>,
    pub(super) has_orphans: AtomicBool,
    /// Removed boxes that a reader was using when a writer last looked.
    pub(super) orphans: Mutex<Vec<u64>>,
}

impl<S: Default, L: Default> Table<S, L> {
    pub(in crate::memory) fn new() -> Self {
        Self {
            seeds: Seeds::new(),
            hazards: Hazards::default(),
            arrays: array::from_fn(|_| AtomicPtr::new(ptr::null_mut())),
            shards: array::from_fn(|_| Padded::default()),
            occupied: Padded::default(),
            has_orphans: AtomicBool::new(false),
            orphans: Mutex::default(),
        }
    }
}

impl<S, L: Default> Table<S, L> {
    #[inline]
    pub(in crate::memory) fn occupied_shards(&self) -> u64 {
        self.occupied.0.load(Relaxed)
    }

    pub(in crate::memory) fn locals(&self) -> impl Iterator<Item = &L> {
        self.hazards.iter().map(|hazard| &hazard.local)
    }

    /// Leaves out those that have not been used lately.
    pub(in crate::memory) fn recent_locals(&self) -> impl Iterator<Item = &L> {
        self.hazards.iter_open().map(|hazard| &hazard.local)
    }

    /// Frees the orphans that nobody holds, and tells the holders of the rest to come back here.
    #[cold]
    pub(super) fn sweep(&self) {
        let is_unused = |&mut word: &mut u64| {
            let hazards = self.hazards.iter_open();
            !(hazards.filter(|hazard| hazard.holds(word as usize))).any(|hazard| {
                hazard.owes_sweep.store(true, SeqCst);
                hazard.holds(word as usize)
            })
        };
        let mut orphans = self.orphans.lock();
        let unused: Vec<u64> = orphans.extract_if(.., is_unused).collect();
        self.has_orphans.store(!orphans.is_empty(), Relaxed);
        drop(orphans);
        for word in unused {
            // SAFETY: no search can find an orphan, and no hazard holds this one.
            drop(unsafe { Boxed::from_word(word) });
        }
    }
}

/// The box of an entry, if it has one.
///
/// # Safety
/// The entry is a whole copy from a table, and its box is not freed during `'a`.
#[inline]
pub(super) unsafe fn view<'a>(entry: &Entry) -> Option<View<'a>> {
    // SAFETY: `Editor::put` gives every boxed entry the address of its box.
    entry.is_boxed().then(|| unsafe { View::new(entry.word) })
}
