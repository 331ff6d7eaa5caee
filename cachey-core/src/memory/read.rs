//! Lookups. They take no lock.

use std::any::TypeId;
use std::iter;
use std::sync::Arc;
use std::time::Duration;

use super::entry::{Entry, Probe, ShortKey};
use super::raw::{Cell, Unfound, View};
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
        // Without optimisation, inlining would only add code for each caller.
        if cfg!(debug_assertions) {
            return self.read_apart(slot, true, accept);
        }
        let (probe, search) = self.begin(slot);
        self.read(search, &probe, true, accept)
    }

    /// Whether a value of this type can live in the table itself.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn is_word<V: 'static>() -> bool {
        Kind::of(TypeId::of::<V>()) != Kind::BOXED
    }

    /// [`get`](Self::get) for such a value, if it is the first guess. Short of success it calls
    /// nothing, which keeps all of it in registers.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn guess<V: 'static>(&self, slot: Slot<'_>) -> Result<V, Unfound> {
        self.get_word(
            slot,
            #[cfg_attr(not(debug_assertions), inline(always))]
            |search, hash, wanted| {
                search.guess(hash, |found| {
                    iter::zip(found, wanted).all(|(one, other)| one == other)
                })
            },
        )
    }

    /// The same wherever it is.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn find_word<V: 'static>(&self, slot: Slot<'_>) -> Result<V, Unfound> {
        self.get_word(slot, |search, hash, wanted| {
            let found =
                search.find_by(hash, |entry| entry.has_identity(wanted) || entry.is_boxed());
            Some(found.ok_or(Unfound::Absent)?)
                .filter(|(_, entry)| !entry.is_boxed())
                .ok_or(Unfound::Unsure)
        })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn get_word<V: 'static>(
        &self,
        slot: Slot<'_>,
        find: impl for<'a> FnOnce(&'a Search<'_>, u64, [u64; 3]) -> Result<(&'a Cell, Entry), Unfound>,
    ) -> Result<V, Unfound> {
        let key = ShortKey::new(slot).ok_or(Unfound::Unsure)?;
        let (hash, kind) = (
            self.table.seeds.hash_short(key),
            Kind::of(TypeId::of::<V>()),
        );
        let search = self.table.try_search(hash).ok_or(Unfound::Unsure)?;
        let (cell, entry) = find(&search, hash, Entry::inline_identity(key, kind))?;
        let value = unpack(kind, entry.word).ok_or(Unfound::Unsure)?;
        let counted = (search.local().counts).try_count_hit(slot.function, entry.nanos);
        counted.ok_or(Unfound::Unsure)?;
        self.note_use(cell, &entry, search.local());
        Ok(value)
    }

    /// Counts a miss if the slot is empty, and gets ready to fill it.
    #[inline]
    pub(crate) fn count_miss_if_empty(&self, slot: Slot<'_>) -> bool {
        let (probe, search) = self.begin(slot);
        search.prefetch_home(probe.hash);
        self.prefetch_ghosts(probe.hash);
        if search.find(&probe).is_some() {
            return false;
        }
        search.local().counts.of(slot.function).misses.add(1);
        true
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
        let has_hash = |entry: &Entry| self.table.seeds.hash_of(entry) == hash;
        if let Some((cell, entry)) = search.find_by(hash, has_hash) {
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
