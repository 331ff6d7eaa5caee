//! Changing one key's result. The caller locks the key's page and has the writer `prepare`. If that
//! needs something, the caller unlocks, has it met, and starts over. Otherwise it can `apply`.

use std::ops::ControlFlow::{self, Break, Continue};

use super::Writer;
use crate::flight::Ticket;
use crate::memory::claims::Ended;
use crate::memory::entry::{Entry, HashedSlot, Identity};
use crate::memory::offer::Offer;
use crate::memory::raw::{At, Locked};
use crate::memory::word::Kind;
use crate::policy::{Candidate, Departure, Ghosts, Stamp, Usage};

/// Each new entry clears away more than one expired one, so that they do not pile up.
const EXPIRED_PER_INSERT: usize = 2;

/// A change on its way. Dropping it may drop a value, so hold no lock then.
pub(in crate::memory) struct Change {
    ended: Ended,
    /// The key's result, as of the last `prepare`.
    old: Option<At>,
    /// The key's history, this use included, once that has been looked up.
    stamp: Option<Stamp>,
    /// Its score, if victims were chosen for it.
    score: Option<f64>,
}

/// What cannot be done under a page's lock.
pub(in crate::memory) enum Need {
    Cell,
    Bytes(u64),
    /// Its function has as many results as it may.
    Vacancy,
}

impl Change {
    pub(in crate::memory) fn is_offer(&self) -> bool {
        matches!(self.ended, Ended::Offering(_))
    }
}

#[inline]
pub(in crate::memory) fn result_of(page: &Locked<'_>, key: &HashedSlot<'_>) -> Option<At> {
    let is_own = |&(at, found): &(At, Identity)| match found.is_box_of(key.hash) {
        true => (page.view(at)).is_some_and(|view| view.has_key(key.slot.arguments)),
        false => found.kind().is_result() && has_short_key(found, key),
    };
    page.chain(key.hash).find(is_own).map(|(at, _)| at)
}

#[inline]
pub(in crate::memory) fn placeholder_of(page: &Locked<'_>, key: &HashedSlot<'_>) -> Option<At> {
    let has_long_key =
        |at| (page.flight(at)).is_some_and(|it| *it.arguments == *key.slot.arguments);
    let is_own = |&(at, found): &(At, Identity)| {
        !found.kind().is_result()
            && match key.short {
                Some(_) => has_short_key(found, key),
                None => found.0[0] == key.hash && has_long_key(at),
            }
    };
    page.chain(key.hash).find(is_own).map(|(at, _)| at)
}

#[inline]
fn has_short_key(found: Identity, key: &HashedSlot<'_>) -> bool {
    (key.short).is_some_and(|short| short.with_kind(found.kind()).is(found))
}

impl<'a> Writer<'a, '_> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::memory) fn begin(&mut self, ended: Ended) -> Change {
        if let Ended::Offering(offer) = &ended {
            let (memory, pace) = (self.memory, &self.visitor.local.pace);
            if pace.note_miss(&memory.policy, offer.nanos, memory.residents()) {
                self.with_chooser(|chooser| chooser.tick());
            }
            self.remove_expired(EXPIRED_PER_INSERT, 0);
        }
        Change {
            ended,
            old: None,
            stamp: None,
            score: None,
        }
    }

    /// What a change usually comes to, in one step: an offer takes the cell of a placeholder that
    /// nobody else has met, and needs no victim but a neighbour. The key must have had no result.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::memory) fn fill(&mut self, ticket: Ticket, change: &mut Change) -> bool {
        let (Ended::Offering(offer), handle) = (&mut change.ended, ticket.handle()) else {
            return false;
        };
        if offer.most_entries != u64::MAX || self.is_too_large(offer) {
            return false;
        }
        let Some(mut page) = self.lock(handle) else {
            return false;
        };
        let is_own = |&(at, found): &(At, Identity)| {
            found.kind() == Kind::RUNNING && page.serial(at) == ticket.serial
        };
        let Some((mut at, short)) = page.chain(ticket.hash).find(is_own) else {
            return false;
        };
        let stamp = *change
            .stamp
            .insert(self.stamp_after_miss(ticket.hash, None));
        while let Err(shortfall) = self.reserve(offer.bytes) {
            let Some(victim) =
                self.neighbour(&page, ticket.hash, shortfall, self.score(offer, stamp))
            else {
                return false;
            };
            self.evict_at(&mut page, victim, ticket.function);
            at = page.follow(at, victim);
        }
        let Some(content) = offer.content.take() else {
            return false;
        };
        self.count_in(ticket.function, u64::MAX);
        self.charge(handle, offer.bytes, &content);
        page.overwrite(
            at,
            offer.entry(&content, Some(short), ticket.hash, stamp),
            content,
        );
        true
    }

    /// Takes what an offer needs. `placeholder` follows its cell if that moves, and `is_ending` says
    /// that the offer may have that cell.
    #[inline]
    pub(in crate::memory) fn prepare(
        &mut self,
        page: &mut Locked<'a>,
        key: &HashedSlot<'_>,
        change: &mut Change,
        placeholder: &mut Option<At>,
        is_ending: bool,
    ) -> ControlFlow<Need> {
        change.old = result_of(page, key);
        let Ended::Offering(offer) = &mut change.ended else {
            return Continue(());
        };
        let old = change.old.map(|old| page.entry(old));
        let stamp =
            *(change.stamp).get_or_insert_with(|| self.stamp_after_miss(key.hash, old.as_ref()));
        if self.is_too_large(offer) {
            self.refuse(offer);
        }
        if offer.content.is_none() {
            return Continue(());
        }
        if old.is_none() && placeholder.filter(|_| is_ending).is_none() && page.is_full() {
            return Break(Need::Cell);
        }
        if old.is_none() && !self.has_vacancy(key.slot.function, offer.most_entries) {
            return Break(Need::Vacancy);
        }
        // Readers find the old value until the new one takes its place.
        let needed = (offer.bytes).saturating_sub(old.map_or(0, |old| old.bytes()));
        while let Err(shortfall) = self.reserve(needed) {
            let limit = self.score(offer, stamp);
            let victim =
                (self.neighbour(page, key.hash, shortfall, limit)).filter(|_| old.is_none());
            let Some(victim) = victim else {
                return Break(Need::Bytes(shortfall));
            };
            self.evict_at(page, victim, key.slot.function);
            *placeholder = placeholder.map(|at| page.follow(at, victim));
        }
        match old.is_some() || self.count_in(key.slot.function, offer.most_entries) {
            true => Continue(()),
            false => Break(Need::Vacancy),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn stamp_after_miss(&self, hash: u64, old: Option<&Entry>) -> Stamp {
        let (policy, now) = (&self.memory.policy, self.now());
        let recall = |ghosts: &Ghosts| Some(policy.restore(ghosts.recall(hash)?, now));
        let before = match old {
            Some(old) => Some(old.stamp),
            None => self.memory.with_ghosts(self.visitor, hash, recall),
        };
        policy.after_miss(before, now, &self.visitor.local.uses)
    }

    #[inline]
    fn score(&self, offer: &Offer, stamp: Stamp) -> f64 {
        let usage = Usage {
            bytes: offer.bytes,
            nanos: offer.nanos,
            stamp,
        };
        self.memory.policy.score(&usage, self.now())
    }

    #[inline]
    fn is_too_large(&self, offer: &Offer) -> bool {
        offer.bytes > self.memory.budget() || offer.bytes == u64::MAX
    }

    #[cold]
    fn refuse(&mut self, offer: &mut Offer) {
        (offer.content.take().into_iter()).for_each(|content| self.released.add(content));
    }

    /// Or else refuses the offer. No page may be locked.
    #[inline(never)]
    pub(in crate::memory) fn meet(
        &mut self,
        need: Need,
        key: &HashedSlot<'_>,
        change: &mut Change,
    ) {
        let (Ended::Offering(offer), Some(stamp)) = (&mut change.ended, change.stamp) else {
            return;
        };
        let is_met = match need {
            Need::Cell => self.memory.tables.split(self.visitor, key.handle()),
            Need::Vacancy => offer.most_entries > 0 && self.evict_one_of(key.slot.function),
            Need::Bytes(bytes) => {
                let limit = *change.score.insert(self.score(offer, stamp));
                self.make_room(bytes, limit, key.handle())
            }
        };
        if !is_met {
            self.refuse(offer);
        }
    }

    /// Makes the change, and removes `placeholder`. Says whether an offer was admitted, or a live
    /// result removed.
    #[inline]
    pub(in crate::memory) fn apply(
        &mut self,
        mut page: Locked<'a>,
        key: &HashedSlot<'_>,
        change: &mut Change,
        placeholder: Option<At>,
    ) -> bool {
        let (Ended::Offering(offer), Some(stamp)) = (&mut change.ended, change.stamp) else {
            let old = change
                .old
                .filter(|_| matches!(change.ended, Ended::Removing));
            return self.remove_cells(page, key, old, placeholder);
        };
        let Some(content) = offer.content.take() else {
            self.remove_cells(page, key, change.old, placeholder);
            (self.visitor.local.counts.of(key.slot.function).rejections).add(1);
            self.remember(key.hash, stamp, Departure::Rejected);
            return false;
        };
        let entry = offer.entry(&content, key.short, key.hash, stamp);
        if let Some(old) = change.old {
            self.discharge(&page, old, key.handle());
        }
        self.charge(key.handle(), offer.bytes, &content);
        match change.old.or(placeholder) {
            Some(at) => self.released.add(page.replace(at, entry, content)),
            None => page.push(key.hash, entry, content),
        }
        if let Some(at) = placeholder.filter(|_| change.old.is_some()) {
            self.released.add(page.remove(at));
        }
        drop(page);
        if let Some(score) = change.score {
            let newcomer = Candidate::new(score, key.handle().0);
            self.visitor.local.sampler.lock().shortlist.offer(newcomer);
        }
        true
    }

    /// Says whether `result` was live.
    #[inline(never)]
    fn remove_cells(
        &mut self,
        mut page: Locked<'a>,
        key: &HashedSlot<'_>,
        result: Option<At>,
        mut placeholder: Option<At>,
    ) -> bool {
        let was_live = result.is_some_and(|result| {
            let was_live = self.remove_at(&mut page, result, key.handle());
            placeholder = placeholder.map(|at| page.follow(at, result));
            was_live
        });
        if let Some(at) = placeholder {
            self.released.add(page.remove(at));
        }
        self.memory.tables.shrink(self.visitor, page, key.handle());
        self.trim_ghosts(key.hash);
        was_live
    }
}
