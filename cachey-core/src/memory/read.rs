//! Lookups. They take no lock.

use std::sync::Arc;
use std::time::Duration;

use super::entry::{Entry, Probe, ShortKey};
use super::raw::{Cell, View};
use super::state::{Held, Local, Memory, Search};
use super::word::Kind;
use crate::key::Slot;
use crate::record::Record;

/// What a value cost, in nanoseconds. Few hits need it as a `Duration`, which takes a division.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cost(u64);

impl From<Cost> for Duration {
    #[inline]
    fn from(Cost(nanos): Cost) -> Self {
        Self::from_nanos(nanos)
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn unpack<V: 'static>(kind: Kind, word: u64) -> Option<V> {
    let mut value = None;
    kind.unpack(word, &mut value);
    value
}

impl Memory {
    /// The value and its cost. This is a use, and counts a hit but never a miss.
    ///
    /// `accept` runs only for an entry with a record, before the clone. Like that, it may block.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn get<V: Clone + 'static>(
        &self,
        slot: Slot<'_>,
        accept: impl FnOnce(&Arc<Record>) -> bool,
    ) -> Option<(V, Cost)> {
        // Without optimisation, the shortcuts would only add code for each type.
        #[cfg(not(debug_assertions))]
        {
            let probe = self.table.seeds.probe(slot);
            let kind = Kind::of(std::any::TypeId::of::<V>());
            let search = self.table.try_search(probe.hash);
            match (search, probe.short) {
                (Some(search), Some(key)) if kind != Kind::BOXED => {
                    match self.use_word(&search, probe.hash, key, kind) {
                        Some(entry) => Some((unpack(kind, entry.word)?, Cost(entry.nanos))),
                        None if !search.may_have(probe.hash) => None,
                        None => self.get_short(Some(search), key, accept),
                    }
                }
                (Some(search), _) => self.read(search, &probe, true, accept),
                (None, Some(key)) => self.get_short(None, key, accept),
                (None, None) => self.read_apart(slot, true, accept),
            }
        }
        #[cfg(debug_assertions)]
        self.read_apart(slot, true, accept)
    }

    /// False if the slot is empty. It is quicker than a lookup that finds nothing.
    #[inline]
    pub(crate) fn may_have(&self, slot: Slot<'_>) -> bool {
        let (probe, search) = self.begin(slot);
        search.may_have(probe.hash)
    }

    /// Not a use, and not counted.
    pub(crate) fn peek<V: Clone + 'static>(
        &self,
        slot: Slot<'_>,
        accept: impl FnOnce(&Arc<Record>) -> bool,
    ) -> Option<(V, Cost)> {
        self.read_apart(slot, false, accept)
    }

    /// `None` if the slot is empty. Not a use, and not counted. It runs no user code.
    pub(crate) fn record(&self, slot: Slot<'_>) -> Option<Option<Arc<Record>>> {
        let (probe, search) = self.begin(slot);
        let (_, _, view) = search.find(&probe)?;
        Some(view.and_then(|view| view.header().record.clone()))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn begin<'a>(&self, slot: Slot<'a>) -> (Probe<'a>, Search<'_>) {
        let probe = self.table.seeds.probe(slot);
        (probe, self.table.search(probe.hash))
    }

    /// A hit on a value in the table, if it is the first guess. Short of success it calls nothing,
    /// which keeps all of it in registers.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[cfg_attr(debug_assertions, allow(dead_code))]
    fn use_word(&self, search: &Search<'_>, hash: u64, key: ShortKey, kind: Kind) -> Option<Entry> {
        let (cell, entry) = search.guess(hash)?;
        if !entry.has_identity(Entry::inline_identity(key, kind)) {
            return None;
        }
        search
            .local()
            .counts
            .try_count_hit(key.function(), entry.nanos)?;
        self.note_use(cell, &entry, search.local());
        Some(entry)
    }

    /// Takes the key by value, so that the caller's needs no address.
    #[cold]
    #[inline(never)]
    #[cfg_attr(debug_assertions, allow(dead_code))]
    fn get_short<V: Clone + 'static>(
        &self,
        search: Option<Search<'_>>,
        key: ShortKey,
        accept: impl FnOnce(&Arc<Record>) -> bool,
    ) -> Option<(V, Cost)> {
        let mut bytes = Default::default();
        let probe = self.table.seeds.probe_short(key, &mut bytes);
        let search = search.unwrap_or_else(|| self.table.search(probe.hash));
        self.read(search, &probe, true, accept)
    }

    #[inline(never)]
    fn read_apart<V: Clone + 'static>(
        &self,
        slot: Slot<'_>,
        is_use: bool,
        accept: impl FnOnce(&Arc<Record>) -> bool,
    ) -> Option<(V, Cost)> {
        let (probe, search) = self.begin(slot);
        self.read(search, &probe, is_use, accept)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn read<V: Clone + 'static>(
        &self,
        search: Search<'_>,
        probe: &Probe<'_>,
        is_use: bool,
        accept: impl FnOnce(&Arc<Record>) -> bool,
    ) -> Option<(V, Cost)> {
        let held = self.hold(search, probe, is_use)?;
        let (entry, view, local) = held.parts();
        let mut is_unnoted = false;
        let value = match view {
            None => unpack(entry.kind(), entry.word)?,
            Some(view) => {
                let value: &V = view.value()?;
                if let Some(record) = &view.header().record {
                    if !accept(record) {
                        return None;
                    }
                    is_unnoted = is_use && self.policy.is_raised_by_hit(entry.stamp);
                }
                value.clone()
            }
        };
        let nanos = entry.nanos;
        if is_use {
            local.counts.count_hit(probe.slot.function, nanos);
        }
        drop(held);
        if is_unnoted {
            self.note_use_of(probe.hash);
        }
        Some((value, Cost(nanos)))
    }

    #[cold]
    fn note_use_of(&self, hash: u64) {
        let search = self.table.search(hash);
        if let Some((cell, entry)) = search.find_hash(hash) {
            self.note_use(cell, &entry, search.local());
        }
    }

    /// An entry with a record is not used until that is accepted.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn hold<'a>(&self, search: Search<'a>, probe: &Probe<'_>, is_use: bool) -> Option<Held<'a>> {
        let local = search.local();
        search.hold(
            probe,
            #[cfg_attr(not(debug_assertions), inline(always))]
            |cell, entry, view: Option<View<'_>>| {
                if is_use && view.is_none_or(|view| view.header().record.is_none()) {
                    self.note_use(cell, entry, local);
                }
            },
        )
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn note_use(&self, cell: &Cell, entry: &Entry, local: &Local) {
        if self.policy.is_raised_by_hit(entry.stamp) {
            cell.set_stamp(self.policy.after_hit(entry.stamp, &local.uses));
        }
    }
}
