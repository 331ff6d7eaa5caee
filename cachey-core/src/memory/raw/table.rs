//! Readers, writers, and when what they share is freed.

#![allow(unsafe_code)]

use std::sync::Arc;
use std::{array, mem, ptr};

use smallvec::SmallVec;

use super::array::{Array, Cell, Position, SHARDS, shard_of};
use super::boxed::{Boxed, View};
use super::hazards::{Hazard, Hazards, IDLE, searching};
use super::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use super::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};
use super::sync::{Mutex, MutexGuard};
use crate::memory::entry::{Entry, Probe, Seeds};

#[derive(Default)]
struct Shard<S> {
    array: Option<Arc<Array>>,
    len: usize,
    state: S,
}

/// On cache lines of its own, away from what readers load.
#[derive(Default)]
#[repr(align(128))]
struct Padded<T>(T);

/// Entries by their slot, with a state `S` under each shard's lock and an `L` beside each hazard.
/// Clear it before dropping it, or its boxes leak.
pub(in crate::memory) struct Table<S, L> {
    pub(in crate::memory) seeds: Seeds,
    hazards: Hazards<L>,
    /// Each shard's array, or null.
    arrays: [AtomicPtr<Array>; SHARDS],
    shards: [Padded<Mutex<Shard<S>>>; SHARDS],
    /// A bit for each shard that has entries.
    occupied: Padded<AtomicU64>,
    has_orphans: AtomicBool,
    /// Removed boxes that a reader was using when a writer last looked.
    orphans: Mutex<Vec<u64>>,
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
    /// Until the search ends, run no user code and wait for no writer.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::memory) fn search(&self, hash: u64) -> Search<'_, S, L> {
        self.search_with(self.hazards.take(searching(hash)), hash)
    }

    /// `None` if this thread's usual hazard is not at hand.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[cfg_attr(debug_assertions, allow(dead_code))]
    pub(in crate::memory) fn try_search(&self, hash: u64) -> Option<Search<'_, S, L>> {
        Some(self.search_with(self.hazards.take_usual(searching(hash))?, hash))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn search_with<'a>(&'a self, hazard: &'a Hazard<L>, hash: u64) -> Search<'a, S, L> {
        Search {
            guard: Guard(self, hazard),
            array: self.arrays[shard_of(hash)].load(SeqCst),
        }
    }

    #[inline]
    pub(in crate::memory) fn guard(&self) -> Guard<'_, S, L> {
        Guard(self, self.hazards.take(IDLE))
    }

    #[inline]
    pub(in crate::memory) fn lock(&self, index: usize) -> Editor<'_, S, L> {
        Editor {
            table: self,
            index,
            shard: self.shards[index].0.lock(),
        }
    }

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
    fn sweep(&self) {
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

/// A hazard that this thread has taken.
pub(in crate::memory) struct Guard<'a, S, L>(&'a Table<S, L>, &'a Hazard<L>);

impl<'a, S, L> Guard<'a, S, L> {
    /// No other thread writes to it while the guard lasts.
    #[inline]
    pub(in crate::memory) fn local(&self) -> &'a L {
        &self.1.local
    }

    #[inline]
    fn glance<R>(&mut self, hash: u64, look: impl FnOnce(&Array) -> R) -> Option<R> {
        self.1.search(hash);
        // SAFETY: the hazard protects the shard's array until it is narrowed.
        let seen = unsafe { self.0.arrays[shard_of(hash)].load(SeqCst).as_ref() }.map(look);
        self.1.narrow(IDLE);
        seen
    }

    /// An entry that has this hash.
    #[inline]
    pub(in crate::memory) fn entry(&mut self, hash: u64) -> Option<Entry> {
        let seeds = &self.0.seeds;
        let find = |array: &Array| array.find(hash, |entry| seeds.hash_of(entry) == hash);
        Some(self.glance(hash, find)??.1)
    }

    /// Shows `see` the few entries that lie where this hash would. They may be torn.
    #[inline]
    pub(in crate::memory) fn sample(&mut self, hash: u64, see: impl FnMut(Entry)) {
        self.glance(hash, |array| array.neighbours(hash).for_each(see));
    }
}

impl<S, L> Drop for Guard<'_, S, L> {
    #[inline]
    fn drop(&mut self) {
        self.1.leave();
    }
}

/// The box of an entry, if it has one.
///
/// # Safety
/// The entry is a whole copy from a table, and its box is not freed during `'a`.
#[inline]
unsafe fn view<'a>(entry: &Entry) -> Option<View<'a>> {
    // SAFETY: `Editor::put` gives every boxed entry the address of its box.
    entry.is_boxed().then(|| unsafe { View::new(entry.word) })
}

/// A guard that protects one shard's array and boxes.
pub(in crate::memory) struct Search<'a, S, L> {
    guard: Guard<'a, S, L>,
    array: *const Array,
}

impl<'a, S, L: Default> Search<'a, S, L> {
    #[inline]
    pub(in crate::memory) fn local(&self) -> &'a L {
        self.guard.local()
    }

    #[inline]
    fn array(&self) -> Option<&Array> {
        // SAFETY: it was loaded after the hazard was set, so a writer that replaces it will wait.
        unsafe { self.array.as_ref() }
    }

    /// An entry that probably has this hash.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::memory) fn guess(&self, hash: u64) -> Option<(&Cell, Entry)> {
        self.array()?.guess(hash)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::memory) fn find(
        &self,
        probe: &Probe<'_>,
    ) -> Option<(&Cell, Entry, Option<View<'_>>)> {
        let array = self.array()?;
        // SAFETY: `find` gives whole copies, and a writer that removes one waits for this search.
        let view = |entry: &Entry| unsafe { view(entry) };
        let (at, entry) = array.find(
            probe.hash,
            #[cfg_attr(not(debug_assertions), inline(always))]
            |entry| {
                entry.may_be(probe)
                    && view(entry).is_none_or(|view| view.has_key(probe.slot.arguments))
            },
        )?;
        Some((array.cell(at), entry, view(&entry)))
    }

    pub(in crate::memory) fn find_hash(&self, hash: u64) -> Option<(&Cell, Entry)> {
        let (array, seeds) = (self.array()?, &self.guard.0.seeds);
        let (at, entry) = array.find(hash, |entry| seeds.hash_of(entry) == hash)?;
        Some((array.cell(at), entry))
    }

    /// Finds an entry and shows it to `see`. Then ends the search, so that user code may run.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::memory) fn hold(
        self,
        probe: &Probe<'_>,
        see: impl FnOnce(&Cell, &Entry, Option<View<'_>>),
    ) -> Option<Held<'a, S, L>> {
        let (cell, entry, view) = self.find(probe)?;
        see(cell, &entry, view);
        let Guard(table, hazard) = self.guard;
        hazard.narrow(view.map_or(IDLE, |_| entry.word as usize));
        mem::forget(self);
        Some(Held {
            table,
            hazard,
            entry,
        })
    }
}

/// An entry whose box is protected.
pub(in crate::memory) struct Held<'a, S, L: Default> {
    table: &'a Table<S, L>,
    hazard: &'a Hazard<L>,
    entry: Entry,
}

impl<S, L: Default> Held<'_, S, L> {
    #[inline]
    pub(in crate::memory) fn parts(&self) -> (&Entry, Option<View<'_>>, &L) {
        // SAFETY: the hazard has covered the box since before it was found.
        (
            &self.entry,
            unsafe { view(&self.entry) },
            &self.hazard.local,
        )
    }
}

impl<S, L: Default> Drop for Held<'_, S, L> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn drop(&mut self) {
        self.hazard.leave();
        // With no fence here, a request made in this same instant can be missed. The orphan then
        // goes with the hazard's next hit on a box, or the table's next change.
        if self.hazard.owes_sweep.load(Relaxed) {
            self.hazard.owes_sweep.store(false, SeqCst);
            self.table.sweep();
        }
    }
}

/// What goes into an entry.
pub(in crate::memory) enum Value {
    Word(u64),
    Boxed(Boxed),
}

/// The right to change one shard.
pub(in crate::memory) struct Editor<'a, S, L> {
    table: &'a Table<S, L>,
    index: usize,
    shard: MutexGuard<'a, Shard<S>>,
}

impl<'a, S, L: Default> Editor<'a, S, L> {
    #[inline]
    pub(in crate::memory) fn state(&mut self) -> &mut S {
        &mut self.shard.state
    }

    pub(in crate::memory) fn is_empty(&self) -> bool {
        self.shard.len == 0
    }

    pub(in crate::memory) fn entries(&self) -> impl Iterator<Item = Entry> {
        self.shard.array.iter().flat_map(|array| array.entries())
    }

    /// The entry in the probe's slot.
    #[inline]
    pub(in crate::memory) fn find(&self, probe: &Probe<'_>) -> Option<Located> {
        self.locate(probe.hash, |entry, view| {
            entry.may_be(probe) && view.is_none_or(|view| view.has_key(probe.slot.arguments))
        })
    }

    /// An entry that has this hash and is `wanted`.
    #[inline]
    pub(in crate::memory) fn find_hash(
        &self,
        hash: u64,
        wanted: impl Fn(&Entry) -> bool,
    ) -> Option<Located> {
        self.locate(hash, |entry, _| {
            self.table.seeds.hash_of(entry) == hash && wanted(entry)
        })
    }

    #[inline]
    fn locate(
        &self,
        hash: u64,
        wanted: impl Fn(&Entry, Option<View<'_>>) -> bool,
    ) -> Option<Located> {
        // SAFETY: the entry is in the table, and nobody else can remove it.
        let wanted = |entry: &Entry| wanted(entry, unsafe { view(entry) });
        let (at, entry) = self.shard.array.as_ref()?.find(hash, wanted)?;
        Some(Located { hash, at, entry })
    }

    /// The array, in which `found` must still be where it was.
    #[inline]
    fn array_with(&self, found: &Located) -> &Array {
        let array = self
            .shard
            .array
            .as_deref()
            .filter(|array| array.has(found.at, &found.entry));
        array.expect("a shard is not changed between finding an entry and using it")
    }

    #[inline]
    pub(in crate::memory) fn view(&self, found: &Located) -> Option<View<'_>> {
        if !found.entry.is_boxed() {
            return None;
        }
        self.array_with(found);
        // SAFETY: the entry is in the table, and removing it needs `&mut self`.
        unsafe { view(&found.entry) }
    }

    /// Stores `value` as `entry` describes it, in place of the slot's `old` entry.
    #[inline]
    pub(in crate::memory) fn put(
        &mut self,
        hash: u64,
        mut entry: Entry,
        value: Value,
        old: Option<&Located>,
        garbage: &mut Garbage<'a, S, L>,
    ) {
        assert_eq!(entry.is_boxed(), matches!(value, Value::Boxed(_)));
        entry.word = match value {
            Value::Word(word) => word,
            Value::Boxed(boxed) => boxed.into_word(),
        };
        if let Some(old) = old {
            self.array_with(old).replace(old.at, &entry);
            return self.retire(&old.entry, garbage);
        }
        if self.shard.len == 0 {
            self.table.occupied.0.fetch_or(1 << self.index, Relaxed);
        }
        self.shard.len += 1;
        match &self.shard.array {
            Some(array) if self.shard.len <= array.capacity() => array.insert(hash, &entry),
            _ => self.resize(garbage).insert(hash, &entry),
        }
    }

    #[inline]
    pub(in crate::memory) fn remove(&mut self, found: &Located, garbage: &mut Garbage<'a, S, L>) {
        let array = self.array_with(found);
        array.remove(found.hash, found.at);
        let capacity = array.capacity();
        self.retire(&found.entry, garbage);
        self.shard.len -= 1;
        if self.shard.len == 0 {
            self.table.occupied.0.fetch_and(!(1 << self.index), Relaxed);
        }
        if 2 * self.shard.len + 8 < capacity {
            self.resize(garbage);
        }
    }

    /// Removes every entry without looking at any. Returns how many there were.
    pub(in crate::memory) fn clear(&mut self, garbage: &mut Garbage<'a, S, L>) -> usize {
        if let Some(old) = self.publish(None) {
            garbage.of(self).arrays.push((old, true));
        }
        self.table.occupied.0.fetch_and(!(1 << self.index), Relaxed);
        mem::take(&mut self.shard.len)
    }

    #[inline]
    fn retire(&self, entry: &Entry, garbage: &mut Garbage<'a, S, L>) {
        if entry.is_boxed() {
            garbage.of(self).boxes.push(entry.word);
        }
    }

    #[cold]
    fn resize(&mut self, garbage: &mut Garbage<'a, S, L>) -> Arc<Array> {
        let new = Arc::new(Array::new(self.index, self.shard.len + self.shard.len / 16));
        self.entries()
            .for_each(|entry| new.insert(self.table.seeds.hash_of(&entry), &entry));
        if let Some(old) = self.publish(Some(Arc::clone(&new))) {
            garbage.of(self).arrays.push((old, false));
        }
        new
    }

    /// Returns the old array, which readers may still be searching.
    fn publish(&mut self, new: Option<Arc<Array>>) -> Option<Arc<Array>> {
        let address = new.as_ref().map_or(ptr::null(), Arc::as_ptr);
        self.table.arrays[self.index].store(address.cast_mut(), Release);
        mem::replace(&mut self.shard.array, new)
    }
}

/// An entry that an editor has found. It is good until the shard changes.
pub(in crate::memory) struct Located {
    hash: u64,
    at: Position,
    entry: Entry,
}

impl Located {
    #[inline]
    pub(in crate::memory) fn hash(&self) -> u64 {
        self.hash
    }

    #[inline]
    pub(in crate::memory) fn entry(&self) -> &Entry {
        &self.entry
    }
}

/// What has left a table. Dropping it waits for searches and drops values, so hold no lock then.
pub(in crate::memory) struct Garbage<'a, S, L: Default> {
    table: &'a Table<S, L>,
    /// A bit for each shard that it came from.
    shards: u64,
    boxes: SmallVec<[u64; 2]>,
    /// Each says whether its boxes have left with it.
    arrays: Vec<(Arc<Array>, bool)>,
}

impl<'a, S, L: Default> Garbage<'a, S, L> {
    #[inline]
    pub(in crate::memory) fn new(table: &'a Table<S, L>) -> Self {
        Self {
            table,
            shards: 0,
            boxes: SmallVec::new(),
            arrays: Vec::new(),
        }
    }

    /// Takes a value that never entered the table.
    pub(in crate::memory) fn add(&mut self, value: Value) {
        if let Value::Boxed(boxed) = value {
            self.boxes.push(boxed.into_word());
        }
    }

    fn of(&mut self, editor: &Editor<'a, S, L>) -> &mut Self {
        assert!(ptr::eq(self.table, editor.table));
        self.shards |= 1 << editor.index;
        self
    }

    fn free(&mut self) {
        let held = match self.shards {
            0 => Vec::new(),
            shards => self.table.hazards.settle(shards),
        };
        let free = |word: u64| {
            if held.contains(&(word as usize)) {
                let mut orphans = self.table.orphans.lock();
                orphans.push(word);
                self.table.has_orphans.store(true, Relaxed);
            } else {
                // SAFETY: it has left the table, every search that could find it has ended, and no
                // hazard holds it.
                drop(unsafe { Boxed::from_word(word) });
            }
        };
        self.boxes.drain(..).for_each(free);
        for (array, _) in self.arrays.drain(..).filter(|(_, has_boxes)| *has_boxes) {
            (array.entries().filter(Entry::is_boxed)).for_each(|entry| free(entry.word));
        }
    }
}

impl<S, L: Default> Drop for Garbage<'_, S, L> {
    #[inline]
    fn drop(&mut self) {
        if self.shards != 0 || !self.boxes.is_empty() {
            self.free();
        }
        if self.table.has_orphans.load(Relaxed) {
            self.table.sweep();
        }
    }
}
