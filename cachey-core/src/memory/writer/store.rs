//! Replacing or removing one key's result.

use super::Writer;
use crate::flight::{Ending, Leader, Standing};
use crate::key::Slot;
use crate::memory::claims::flight_at;
use crate::memory::entry::{Entry, Handle, HashedSlot, Identity};
use crate::memory::kept::Kept;
use crate::memory::raw::{At, Content, Locked};
use crate::memory::released::Released;
use crate::memory::state::Memory;
use crate::policy::{Departure, Ghosts, Stamp, Usage};

/// Each new entry clears away more than one expired one, so that they do not pile up.
const EXPIRED_PER_INSERT: usize = 2;

/// A key's new result. Its old one goes, whether or not this is admitted.
#[derive(Default)]
pub(crate) struct Offer<'a> {
    /// `None` counts as a rejection.
    pub(crate) kept: Option<Kept>,
    /// The run that it ends. With none, it calls off the key's run.
    pub(crate) leader: Option<&'a Leader>,
    /// Whether that run's waiters get it, admitted or not. Otherwise they look again.
    pub(crate) is_shared: bool,
    /// How many results its function may have.
    pub(crate) most_entries: Option<u64>,
    /// Runs under the lock, unless it comes too late.
    pub(crate) on_storing: Option<&'a dyn Fn()>,
}

/// What came of an offer.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Finished {
    Admitted,
    Rejected,
    /// Its run had been called off, or another leader had ended it. Nothing changed.
    Late,
}

/// What cannot be had under a page's lock.
enum Need {
    Bytes(u64),
    /// Its function has as many results as it may.
    Vacancy,
}

impl Memory {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn store(&self, slot: Slot<'_>, offer: Offer<'_>) -> (Finished, Released) {
        let (key, leader) = (self.tables.seeds.hash(slot), offer.leader);
        let ((finished, standing), released) = self.write(|writer| writer.store(&key, offer));
        if let Some(leader) = leader.filter(|_| standing != Standing::Final) {
            self.give_up(leader, Ending::Left);
        }
        (finished, released)
    }

    /// Says whether a live result was there. The key's run goes on, unless this `calls_off`.
    pub(crate) fn remove(&self, slot: Slot<'_>, calls_off: bool) -> (bool, Released) {
        let key = self.tables.seeds.hash(slot);
        self.write(|writer| {
            let mut page = self.tables.lock(writer.visitor, key.place);
            let (result, run) = key.cells(&page);
            let cells = run.filter(|_| calls_off).into_iter().chain(result);
            let was_live = cells.fold(false, |_, at| writer.remove_at(&mut page, at));
            self.tables.shrink(writer.visitor, page);
            writer.trim_ghosts(key.place);
            was_live
        })
    }
}

#[inline]
fn standing_of(leader: &Leader, page: &Locked<'_>, run: Option<At>) -> Standing {
    match run.filter(|at| page.entry(*at).nanos == leader.ticket.serial) {
        Some(at) => flight_at(page, at).map_or(Standing::Final, |it| it.standing(leader)),
        None => Standing::Outdated,
    }
}

impl Writer<'_> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn store(&mut self, key: &HashedSlot<'_>, offer: Offer<'_>) -> (Finished, Standing) {
        let (memory, place, kept, leader) = (self.memory, key.place, offer.kept, offer.leader);
        let (bytes, nanos) =
            (kept.as_ref()).map_or((u64::MAX, u64::MAX), |it| (it.bytes, it.nanos));
        if (self.visitor.local.pace).note_miss(&memory.policy, nanos, memory.residents()) {
            self.chooser().tick();
        }
        self.remove_expired(EXPIRED_PER_INSERT, 0);
        let most = offer.most_entries.unwrap_or(u64::MAX);
        let (mut is_wanted, mut history) = (bytes <= memory.budget() && bytes < u64::MAX, None);
        let (mut page, (result, run), standing, stamp) = loop {
            let mut page = memory.tables.open(self.visitor, place);
            let (result, run) = key.cells(&page);
            let standing = leader.map_or(Standing::Final, |it| standing_of(it, &page, run));
            if standing == Standing::Outdated {
                (kept.into_iter()).for_each(|it| self.released.add(it.content, true));
                return (Finished::Late, standing);
            }
            let old = result.map(|at| page.entry(at).usage());
            let stamp = *history.get_or_insert_with(|| self.stamp_after_miss(place, old));
            let usage = Usage {
                bytes,
                nanos,
                stamp,
            };
            let own_cell = result.or(run.filter(|_| standing == Standing::Final));
            is_wanted &= own_cell.is_some() || !page.is_full();
            match is_wanted.then(|| self.make_way(&mut page, place, &usage, old, most)) {
                Some(Err(need)) => {
                    drop(page);
                    is_wanted = match need {
                        Need::Vacancy => most > 0 && self.evict_one_of(place.function()),
                        Need::Bytes(bytes) => self.make_room(bytes, place, &usage),
                    };
                }
                _ => break (page, (result, run), standing, stamp),
            }
        };
        offer.on_storing.inspect(|on_storing| on_storing());
        if let (Some(leader), Some(mut flight)) = (leader, run.and_then(|at| flight_at(&page, at)))
        {
            flight.conclude(leader, kept.as_ref().filter(|_| offer.is_shared));
        }
        if let Some(at) = run.filter(|_| standing == Standing::Final) {
            self.released.add(page.remove(at), false);
        }
        result.inspect(|at| _ = self.remove_at(&mut page, *at));
        match kept {
            Some(Kept { content, .. }) if is_wanted => {
                let short = key.short.filter(|_| matches!(content, Content::Number(..)));
                let identity = short.unwrap_or(Identity::hashed(place, bytes));
                self.charge(place, bytes, &content);
                page.push(place, Entry::new(identity, nanos, stamp), content);
                (Finished::Admitted, standing)
            }
            refused => {
                (refused.into_iter()).for_each(|it| self.released.add(it.content, true));
                memory.tables.shrink(self.visitor, page);
                self.count_departure(place.function(), Departure::Rejected, bytes);
                self.remember(place, stamp, Departure::Rejected);
                (Finished::Rejected, standing)
            }
        }
    }

    /// Reserves what a newcomer needs beyond the room of the `old` result, which readers find until
    /// the new one takes its place.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn make_way(
        &mut self,
        page: &mut Locked<'_>,
        place: Handle,
        usage: &Usage,
        old: Option<Usage>,
        most: u64,
    ) -> Result<(), Need> {
        let has_place = |it: &mut Self| old.is_some() || it.reserve_vacancy(place.function(), most);
        // A function at its limit gives up one of its own before any other's, and that makes room too.
        if most < u64::MAX && !has_place(self) {
            return Err(Need::Vacancy);
        }
        let needed = usage.bytes.saturating_sub(old.map_or(0, |old| old.bytes));
        while let Err(shortfall) = self.reserve(needed) {
            let victim = (self.neighbour(page, place, shortfall, usage)).filter(|_| old.is_none());
            self.evict_at(page, victim.ok_or(Need::Bytes(shortfall))?);
        }
        has_place(self).then_some(()).ok_or(Need::Vacancy)
    }

    /// The key's history, this use included.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn stamp_after_miss(&self, place: Handle, old: Option<Usage>) -> Stamp {
        let (policy, now) = (&self.memory.policy, self.now());
        let recall = |ghosts: &Ghosts| Some(policy.restore(ghosts.recall(place.0)?, now));
        let remembered = || self.memory.with_ghosts(self.visitor, place, recall);
        let before = old.map(|old| old.stamp).or_else(remembered);
        policy.after_miss(before, now, &self.visitor.local.uses)
    }
}
