//! The lookup. It takes no lock, unless it meets a writer.

use std::any::TypeId;
use std::sync::Arc;

use super::entry::{Entry, Handle, HashedSlot, Identity};
use super::kept::Kept;
use super::raw::{At, Locked, Unfound, View};
use super::state::{Memory, Visitor};
use super::word::Kind;
use crate::key::Slot;
use crate::policy::Departure;
use crate::record::Record;

impl HashedSlot<'_> {
    /// The cells of its result and of its placeholder.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn cells(&self, page: &Locked<'_>) -> (Option<At>, Option<At>) {
        let (mut result, mut run) = (None, None);
        for (at, Entry { identity, .. }) in page.chain(self.place) {
            if self.short.is_some_and(|short| short.is(identity.key()))
                || (identity.key().is_box_at(self.place)
                    && page.view(at).is_some_and(|it| it.has_key(self.arguments)))
            {
                *if identity.is_result() {
                    &mut result
                } else {
                    &mut run
                } = Some(at);
            }
        }
        (result, run)
    }
}

impl Memory {
    /// The whole of a hit: the value, and its cost in nanoseconds. It neither waits nor allocates.
    ///
    /// `accept` runs only for an entry with a record, before the clone. Like that, it may block.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn try_get<V: Clone + 'static>(
        &self,
        slot: Slot<'_>,
        accept: impl FnOnce(&Record) -> bool,
    ) -> Result<(V, u64), Unfound> {
        let visitor = self.known_visitor().ok_or(Unfound::Unsure)?;
        let (key, kind) = (self.tables.seeds.hash(slot), Kind::of(TypeId::of::<V>()));
        let number = key.short.filter(|_| kind != Kind::BOXED);
        let is_number = |found: Identity| number.is_some_and(|it| it.with_kind(kind).is(found));
        self.sight(visitor, &key, true, is_number, |entry, view| {
            let mut value = None;
            if let Some(view) = view {
                let own: &V = view.value()?;
                if let Some(record) = &view.header().record {
                    accept(record).then_some(())?;
                    if self.policy.is_raised_by_hit(entry.stamp) {
                        self.note_use(visitor, key.place);
                    }
                }
                value = Some(own.clone());
            } else {
                kind.unpack(entry.word, &mut value);
            }
            visitor.local.counts.count_hit(slot.function, entry.nanos);
            Some((value?, entry.nanos))
        })
    }

    /// The key's result, whatever its record says. Not a use, and not counted.
    pub(crate) fn find(&self, slot: Slot<'_>) -> Option<Kept> {
        let (visitor, key) = (self.visitor(), self.tables.seeds.hash(slot));
        let is_number = |it: Identity| it.is_result() && key.short.is_some_and(|k| k.is(it.key()));
        let take = |entry: &Entry, view: Option<View<'_>>| Some(Kept::of(entry, view));
        match self.sight(&visitor, &key, false, is_number, take) {
            Ok(kept) => Some(kept),
            Err(Unfound::Absent) => None,
            Err(Unfound::Unsure) => {
                let page = self.tables.lock(&visitor, key.place);
                let at = key.cells(&page).0?;
                take(&page.entry(at), page.view(at))
            }
        }
    }

    /// Whether the key's result is the one with this record.
    pub(crate) fn has(&self, slot: Slot<'_>, record: &Record) -> bool {
        (self.find(slot))
            .is_some_and(|it| it.record().is_some_and(|own| std::ptr::eq(&**own, record)))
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

    /// Shows `take` the key's result, with its box if it has one. An entry with a record is not used
    /// until that is accepted.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn sight<R>(
        &self,
        visitor: &Visitor,
        key: &HashedSlot<'_>,
        is_use: bool,
        is_number: impl Fn(Identity) -> bool,
        take: impl FnOnce(&Entry, Option<View<'_>>) -> Option<R>,
    ) -> Result<R, Unfound> {
        // Declared before the visit, so that it outlasts it.
        let held;
        let visit = visitor.visit(key.place);
        let is_wanted = |found: Identity| is_number(found) || found.is_box_at(key.place);
        let found = self.tables.find(&visit, key.place, is_wanted)?;
        let (entry, mut view) = (*found.entry(), None);
        if !is_number(entry.identity) {
            held = (self.tables.hazards.hold(visitor.seat, &found)).ok_or(Unfound::Unsure)?;
            let own = held.view(&found).filter(|it| it.has_key(key.arguments));
            view = Some(own.ok_or(Unfound::Unsure)?);
        }
        if is_use
            && self.policy.is_raised_by_hit(entry.stamp)
            && view.is_none_or(|view| view.header().record.is_none())
        {
            found.set_stamp(self.policy.after_hit(entry.stamp, &visitor.local.uses));
        }
        drop(visit);
        take(&entry, view).ok_or(Unfound::Unsure)
    }

    #[cold]
    fn note_use(&self, visitor: &Visitor, place: Handle) {
        let is_wanted = |found| self.tables.seeds.is_result_at(place, found);
        if let Ok(found) = self.tables.find(&visitor.visit(place), place, is_wanted)
            && self.policy.is_raised_by_hit(found.entry().stamp)
        {
            found.set_stamp((self.policy).after_hit(found.entry().stamp, &visitor.local.uses));
        }
    }
}
