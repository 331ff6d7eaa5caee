//! Searching a table with no lock, and holding what was found.

#![allow(unsafe_code)]

use std::mem;

use super::array::{Array, Unfound, shard_of};
use super::boxed::View;
use super::group::Cell;
use super::hazards::{Hazard, IDLE, searching};
use super::sync::atomic::Ordering::{Relaxed, SeqCst};
use super::table::{Table, view};
use crate::key::Slot;
use crate::memory::entry::{Entry, Probe};

impl<S, L: Default> Table<S, L> {
    /// Until the search ends, run no user code and wait for no writer.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::memory) fn search(&self, hash: u64) -> Search<'_, S, L> {
        self.search_with(self.hazards.take(searching(hash)), hash)
    }

    /// `None` if this thread's usual hazard is not at hand.
    #[cfg_attr(not(debug_assertions), inline(always))]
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

    #[inline]
    pub(in crate::memory) fn prefetch_home(&self, hash: u64) {
        self.array().inspect(|array| array.prefetch_home(hash));
    }

    /// An entry that probably has this hash. `may_be` sees an identity that may be torn.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::memory) fn guess(
        &self,
        hash: u64,
        may_be: impl FnOnce([u64; 3]) -> bool,
    ) -> Result<(&Cell, Entry), Unfound> {
        self.array().ok_or(Unfound::Absent)?.guess(hash, may_be)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::memory) fn find(
        &self,
        probe: &Probe<'_>,
    ) -> Option<(&Cell, Entry, Option<View<'_>>)> {
        let (cell, entry) = match self.guess(probe.hash, |_| true) {
            Ok((cell, entry)) if self.is_in_slot(&entry, probe) => (cell, entry),
            Err(Unfound::Absent) => return None,
            _ => self.find_further(probe.slot, probe.hash)?,
        };
        // SAFETY: it is a whole copy, and a writer that removes it waits for this search.
        Some((cell, entry, unsafe { view(&entry) }))
    }

    /// `entry` is a whole copy that this search has made.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn is_in_slot(&self, entry: &Entry, probe: &Probe<'_>) -> bool {
        // SAFETY: a writer that removes it waits for this search.
        entry.may_be(probe)
            && unsafe { view(entry) }.is_none_or(|view| view.has_key(probe.slot.arguments))
    }

    /// Takes the probe in pieces, so that the caller's needs no address.
    #[inline(never)]
    fn find_further(&self, slot: Slot<'_>, hash: u64) -> Option<(&Cell, Entry)> {
        let probe = Probe::with_hash(slot, hash);
        self.find_by(hash, |entry| self.is_in_slot(entry, &probe))
    }

    /// Offers `wanted` a whole copy of each entry that may have this hash.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::memory) fn find_by(
        &self,
        hash: u64,
        wanted: impl Fn(&Entry) -> bool,
    ) -> Option<(&Cell, Entry)> {
        let array = self.array()?;
        let (at, entry) = array.find(hash, wanted)?;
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
        let view = unsafe { view(&self.entry) };
        (&self.entry, view, &self.hazard.local)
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
