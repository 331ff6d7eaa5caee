//! The lookup. It takes no lock.

use std::any::TypeId;
use std::sync::Arc;

use super::entry::{Entry, Handle, HashedSlot, Identity};
use super::raw::{Held, Unfound, View, pause};
use super::state::{Memory, Visitor};
use super::word::Kind;
use crate::key::Slot;
use crate::policy::Departure;
use crate::record::Record;

/// Why a slot is empty, as far as is remembered.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Absence {
    New,
    Expired,
    Evicted,
    Rejected,
}

/// A key's entry, with its box if it has one.
type Sighting<'a> = (Entry, Option<View<'a>>);

impl Memory {
    /// The value and its cost in nanoseconds. This is a use, and counts a hit but never a miss.
    ///
    /// `accept` runs only for an entry with a record, before the clone. Like that, it may block.
    #[inline(never)]
    pub(crate) fn get<V: Clone + 'static>(
        &self,
        slot: Slot<'_>,
        accept: impl FnOnce(&Arc<Record>) -> bool,
    ) -> Option<(V, u64)> {
        let (visitor, key) = (self.visitor(), self.tables.seeds.hash(slot));
        self.sight_surely(&visitor, &key, true, |sighting| {
            self.take(&visitor, &key, sighting, true, accept)
        })
    }

    /// One try at [`get`](Self::get), where a `V` usually lies. It is unsure where that would wait or
    /// allocate, and of an entry that it did not take.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn try_get<V: Clone + 'static>(
        &self,
        slot: Slot<'_>,
        accept: impl FnOnce(&Arc<Record>) -> bool,
    ) -> Result<(V, u64), Unfound> {
        let visitor = self.known_visitor().ok_or(Unfound::Unsure)?;
        let (key, kind) = (self.tables.seeds.hash(slot), Kind::of(TypeId::of::<V>()));
        // A hazard that is never moved stays in registers.
        let mut held = None;
        let sighting = match key.short.filter(|_| kind != Kind::BOXED) {
            Some(short) => (
                self.sight_number(visitor, &key, short.with_kind(kind))?,
                None,
            ),
            None => self.sight(visitor, &key, true, |_| false, &mut held)?,
        };
        (self.take(visitor, &key, sighting, true, accept)).ok_or(Unfound::Unsure)
    }

    /// Not a use, and not counted.
    pub(crate) fn peek<V: Clone + 'static>(
        &self,
        slot: Slot<'_>,
        accept: impl FnOnce(&Arc<Record>) -> bool,
    ) -> Option<(V, u64)> {
        let (visitor, key) = (self.visitor(), self.tables.seeds.hash(slot));
        self.sight_surely(&visitor, &key, false, |sighting| {
            self.take(&visitor, &key, sighting, false, accept)
        })
    }

    /// Whether there is a result, and `accept` takes its record if it has one. Not a use.
    pub(crate) fn contains(
        &self,
        slot: Slot<'_>,
        accept: impl FnOnce(&Arc<Record>) -> bool,
    ) -> bool {
        let key = self.tables.seeds.hash(slot);
        let is_taken = |(_, view): Sighting<'_>| {
            Some(view.is_none_or(|view| {
                view.has_key(slot.arguments) && view.header().record.as_ref().is_none_or(accept)
            }))
        };
        self.sight_surely(&self.visitor(), &key, false, is_taken) == Some(true)
    }

    pub(crate) fn record(&self, slot: Slot<'_>) -> Option<Arc<Record>> {
        let mut found = None;
        self.contains(slot, |record| found.replace(Arc::clone(record)).is_none());
        found
    }

    pub(crate) fn absence(&self, slot: Slot<'_>) -> Absence {
        let expiry = self.record(slot).and_then(|it| it.expires());
        if expiry.is_some_and(|expiry| !self.clock.is_before(expiry)) {
            return Absence::Expired;
        }
        let hash = self.tables.seeds.hash(slot).hash;
        match self.with_ghosts(&self.visitor(), hash, |ghosts| ghosts.departure(hash)) {
            None => Absence::New,
            Some(Departure::Expired) => Absence::Expired,
            Some(Departure::Evicted) => Absence::Evicted,
            Some(Departure::Rejected) => Absence::Rejected,
        }
    }

    /// Shows `take` the entry of any kind, however busy its page is.
    fn sight_surely<R>(
        &self,
        visitor: &Visitor,
        key: &HashedSlot<'_>,
        is_use: bool,
        take: impl FnOnce(Sighting<'_>) -> Option<R>,
    ) -> Option<R> {
        let is_number = |found: Identity| {
            let kind = found.kind();
            kind.is_result() && (key.short).is_some_and(|short| short.with_kind(kind).is(found))
        };
        let mut turns = 0;
        loop {
            let mut held = None;
            match self.sight(visitor, key, is_use, is_number, &mut held) {
                Ok(sighting) => return take(sighting),
                Err(Unfound::Absent) => return None,
                Err(Unfound::Unsure) => pause(&mut turns),
            }
        }
    }

    /// A use of the cell with this identity. A number that has a record is in a box instead.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn sight_number(
        &self,
        visitor: &Visitor,
        key: &HashedSlot<'_>,
        identity: Identity,
    ) -> Result<Entry, Unfound> {
        let (visit, mut has_box) = (visitor.visit(key.hash), false);
        let is_wanted = |found: Identity| {
            found.is(identity) || {
                has_box |= found.is_box_of(key.hash);
                false
            }
        };
        let found = (self.tables).find(&visit, key.slot.function, key.hash, is_wanted);
        let found = found.map_err(|why| if has_box { Unfound::Unsure } else { why })?;
        let entry = *found.entry();
        if self.policy.is_raised_by_hit(entry.stamp) {
            found.set_stamp(self.policy.after_hit(entry.stamp, &visitor.local.uses));
        }
        Ok(Entry { identity, ..entry })
    }

    /// An entry with a record is not used until that is accepted. `held` must be empty, and keeps a box.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn sight<'a, 'h>(
        &'a self,
        visitor: &Visitor,
        key: &HashedSlot<'_>,
        is_use: bool,
        is_number: impl Fn(Identity) -> bool,
        held: &'h mut Option<Held<'a>>,
    ) -> Result<Sighting<'h>, Unfound> {
        let visit = visitor.visit(key.hash);
        let is_wanted = |found: Identity| is_number(found) || found.is_box_of(key.hash);
        let found = (self.tables).find(&visit, key.slot.function, key.hash, is_wanted)?;
        let entry = *found.entry();
        let view = match is_number(entry.identity) {
            true => None,
            false => {
                let held = held.insert(self.tables.hazards.hold(visitor.seat, &found));
                Some(held.view(&found).ok_or(Unfound::Unsure)?)
            }
        };
        if is_use
            && self.policy.is_raised_by_hit(entry.stamp)
            && view.is_none_or(|view| view.header().record.is_none())
        {
            found.set_stamp(self.policy.after_hit(entry.stamp, &visitor.local.uses));
        }
        Ok((entry, view))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn take<V: Clone + 'static>(
        &self,
        visitor: &Visitor,
        key: &HashedSlot<'_>,
        (entry, view): Sighting<'_>,
        is_use: bool,
        accept: impl FnOnce(&Arc<Record>) -> bool,
    ) -> Option<(V, u64)> {
        let value = match view {
            None => {
                let mut value = None;
                entry.identity.kind().unpack(entry.word, &mut value);
                value?
            }
            Some(view) => {
                view.has_key(key.slot.arguments).then_some(())?;
                let value: &V = view.value()?;
                if let Some(record) = &view.header().record {
                    accept(record).then_some(())?;
                    if is_use && self.policy.is_raised_by_hit(entry.stamp) {
                        self.note_use(visitor, key.handle());
                    }
                }
                value.clone()
            }
        };
        if is_use {
            (visitor.local.counts).count_hit(key.slot.function, entry.nanos);
        }
        Some((value, entry.nanos))
    }

    #[cold]
    fn note_use(&self, visitor: &Visitor, handle: Handle) {
        let (visit, function) = (visitor.visit(handle.0), handle.function());
        let is_wanted = |found| self.tables.seeds.is_result_of(handle, found);
        if let Ok(found) = self.tables.find(&visit, function, handle.0, is_wanted) {
            found.set_stamp((self.policy).after_hit(found.entry().stamp, &visitor.local.uses));
        }
    }
}
