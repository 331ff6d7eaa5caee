//! Changing one shard, and freeing what has left it.

#![allow(unsafe_code)]

use std::sync::Arc;
use std::{mem, ptr};

use smallvec::SmallVec;

use super::array::{Array, Position};
use super::boxed::{Boxed, View};
use super::sync::MutexGuard;
use super::sync::atomic::Ordering::{Relaxed, Release};
use super::table::{Shard, Table, view};
use crate::memory::entry::{Entry, Probe};

impl<S, L> Table<S, L> {
    #[inline]
    pub(in crate::memory) fn lock(&self, index: usize) -> Editor<'_, S, L> {
        Editor {
            table: self,
            index,
            shard: self.shards[index].0.lock(),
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

    #[inline]
    pub(in crate::memory) fn len(&self) -> usize {
        self.shard.len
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

    /// Of the entries that lie where this hash would, the one of lowest rank, if there is a choice.
    #[inline]
    pub(in crate::memory) fn lowest_neighbour(
        &self,
        hash: u64,
        rank: impl Fn(&Entry) -> u64,
    ) -> Option<Located> {
        let (at, entry) = self.shard.array.as_ref()?.lowest_neighbour(hash, rank)?;
        let hash = self.table.seeds.hash_of(&entry);
        Some(Located { hash, at, entry })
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

    /// Removes every entry without looking at any.
    pub(in crate::memory) fn clear(&mut self, garbage: &mut Garbage<'a, S, L>) {
        if let Some(old) = self.publish(None) {
            garbage.of(self).arrays.push((old, true));
        }
        self.table.occupied.0.fetch_and(!(1 << self.index), Relaxed);
        self.shard.len = 0;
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
