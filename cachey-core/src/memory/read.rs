//! Looking for a key's result.

use std::any::TypeId;
use std::sync::Arc;

use super::entry::{Entry, Handle, HashedSlot, Identity};
use super::kept::Kept;
use super::raw::Unfound::{self, Unsure};
use super::raw::{At, Found, Locked, pause};
use super::state::{Memory, Visitor};
use super::word::Kind;
use crate::key::Slot;
use crate::policy::Departure;
use crate::record::Record;

/// How often a lookup goes without the lock before it takes that.
const TRIES: u32 = if crate::sync::IS_MODEL { 1 } else { 16 };

impl HashedSlot<'_> {
    /// The cells of its result and of its placeholder.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn cells(&self, page: &Locked<'_>) -> (Option<At>, Option<At>) {
        let (mut result, mut run) = (None, None);
        for (at, Entry { identity, .. }) in page.chain(self.place) {
            let is_own = match identity.key().is_box_at(self.place) {
                true => page.view(at).is_some_and(|it| it.has_key(self.arguments)),
                false => identity.key().is(self.identity),
            };
            match identity.is_result() {
                true if is_own => result = Some(at),
                false if is_own => run = Some(at),
                _ => {}
            }
        }
        (result, run)
    }
}

impl Memory {
    /// The whole of a hit: the value, and its cost in nanoseconds. It takes no lock, and is unsure of
    /// a result that it could not take.
    ///
    /// `accept` runs only for an entry with a record, before the clone. Like that, it may block.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn try_get<V: Clone + 'static>(
        &self,
        slot: Slot<'_>,
        accept: impl FnOnce(&Record) -> bool,
    ) -> Result<(V, u64), Unfound> {
        let visitor = self.known_visitor().ok_or(Unsure)?;
        let (key, kind) = (self.tables.seeds.hash(slot), Kind::of(TypeId::of::<V>()));
        let (number, place) = (key.identity.with_kind(kind), key.place);
        let is_number = move |found: Identity| kind != Kind::BOXED && number.is(found);
        let found = self.tables.find(visitor, place, is_number)?;
        let (entry, mut value) = (found.entry, None);
        if is_number(entry.identity) {
            self.raise(visitor, &found);
            drop(found);
            kind.unpack(entry.word, &mut value);
        } else {
            let held = (self.tables.hazards.hold(visitor.seat, &found)).ok_or(Unsure)?;
            // So that the visit ends before the hazard, which may drop the value.
            let found = found;
            let view = held.view(&found, slot.arguments).ok_or(Unsure)?;
            let (own, record) = (view.value::<V>().ok_or(Unsure)?, &view.header().record);
            if record.is_none() {
                self.raise(visitor, &found);
            }
            drop(found);
            if let Some(record) = record {
                accept(record).then_some(()).ok_or(Unsure)?;
                if self.policy.is_raised_by_hit(entry.stamp) {
                    self.note_use(visitor, place);
                }
            }
            value = Some(own.clone());
        }
        visitor.local.counts(slot.function).count_hit(entry.nanos);
        Ok((value.ok_or(Unsure)?, entry.nanos))
    }

    /// The key's result, whatever its record says. Not a use, and not counted.
    pub(crate) fn find(&self, slot: Slot<'_>) -> Option<Kept> {
        let (tables, visitor, key) = (&self.tables, self.visitor(), self.tables.seeds.hash(slot));
        let is_number = |it: Identity| it.is_result() && it.is_short() && it.key().is(key.identity);
        let look = || {
            let held;
            let found = tables.find(&visitor, key.place, is_number)?;
            held = tables.hazards.hold(visitor.seat, &found);
            let view = held.as_ref().and_then(|it| it.view(&found, key.arguments));
            let is_whole = view.is_some() || is_number(found.entry.identity);
            is_whole.then(|| Kept::of(&found.entry, view)).ok_or(Unsure)
        };
        // Readers that took the lock at once would make one another unsure.
        for turn in 0..TRIES {
            match look() {
                Err(Unsure) => _ = pause(turn),
                outcome => return outcome.ok(),
            }
        }
        let page = tables.lock(&visitor, key.place);
        (key.cells(&page).0).map(|at| Kept::of(&page.entry(at), page.view(at)))
    }

    /// Whether the key's result is the one with this record.
    pub(crate) fn has(&self, slot: Slot<'_>, record: &Arc<Record>) -> bool {
        (self.find(slot)).is_some_and(|it| it.record().is_some_and(|own| Arc::ptr_eq(own, record)))
    }

    /// Makes a hit of what [`find`](Self::find) gave.
    pub(crate) fn count_use(&self, slot: Slot<'_>, kept: &Kept) {
        self.note_use(&self.visitor(), self.tables.seeds.hash(slot).place);
        self.count_hit(slot.function, kept.nanos);
    }

    /// [`try_get`](Self::try_get), with a sure answer.
    pub(crate) fn get<V: Clone + 'static>(
        &self,
        slot: Slot<'_>,
        accept: impl FnOnce(&Arc<Record>) -> bool,
    ) -> Option<(V, u64)> {
        let kept = (self.find(slot)).filter(|kept| kept.record().is_none_or(accept))?;
        Some((kept.cloned()?, kept.nanos)).inspect(|_| self.count_use(slot, &kept))
    }

    /// Why a key has no usable result, as far as is remembered.
    pub(crate) fn absence(&self, slot: Slot<'_>) -> Option<Departure> {
        let expiry = self.find(slot).and_then(|kept| kept.record()?.expires());
        if expiry.is_some_and(|expiry| !self.clock.is_before(expiry)) {
            return Some(Departure::Expired);
        }
        let place = self.tables.seeds.hash(slot).place;
        self.with_ghosts(&self.visitor(), place, |ghosts| ghosts.departure(place.0))
    }

    /// Notes a use in its cell.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn raise(&self, visitor: &Visitor, found: &Found<'_>) {
        if self.policy.is_raised_by_hit(found.entry.stamp) {
            found.set_stamp((self.policy).after_hit(found.entry.stamp, &visitor.local.uses));
        }
    }

    #[cold]
    fn note_use(&self, visitor: &Visitor, place: Handle) {
        let is_wanted = |found| self.tables.seeds.is_result_at(place, found);
        _ = (self.tables.find(visitor, place, is_wanted)).map(|it| self.raise(visitor, &it));
    }
}
