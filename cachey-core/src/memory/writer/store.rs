//! Replacing or removing one key's result.

use super::Writer;
use crate::flight::{Ending, Leader, Standing};
use crate::key::Slot;
use crate::memory::claims::flight_at;
use crate::memory::entry::{Entry, Handle, HashedSlot, Identity};
use crate::memory::raw::{Content, Locked};
use crate::memory::{Kept, Memory, Released};
use crate::policy::{Departure, Ghosts, Stamp, Usage};

/// Each new entry clears away more than one expired one, so that they do not pile up.
const EXPIRED_PER_INSERT: usize = 2;

/// The bytes and the cost of an offer that has no value.
const NOTHING: (u64, u64) = (u64::MAX, u64::MAX);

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
    Bytes(u64, Usage),
    /// Its function has as many results as it may.
    Vacancy,
}

impl Memory {
    /// Drop the offer afterwards, with no lock held.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn store(&self, slot: Slot<'_>, offer: &mut Offer<'_>) -> (Finished, Released) {
        let known = |it: &Leader| HashedSlot::new(slot.arguments, Handle(it.ticket.place));
        let key = (offer.leader).map_or_else(|| self.tables.seeds.hash(slot), known);
        let (bytes, nanos) = (offer.kept.as_ref()).map_or(NOTHING, |it| (it.bytes, it.nanos));
        let ((finished, standing), released) = self.write(|writer| {
            if (writer.visitor.local.pace).note_miss(&self.policy, nanos, self.residents()) {
                writer.chooser().tick();
            }
            writer.remove_expired(EXPIRED_PER_INSERT, 0);
            let (mut is_wanted, mut history) = (bytes <= self.budget() && bytes < u64::MAX, None);
            loop {
                is_wanted = match writer.try_store(&key, offer, is_wanted, &mut history) {
                    Ok(outcome) => return outcome,
                    Err(Need::Bytes(bytes, usage)) => writer.make_room(bytes, key.place, &usage),
                    Err(Need::Vacancy) => {
                        offer.most_entries > Some(0) && writer.evict_one_of(slot.function)
                    }
                };
            }
        });
        if let Some(leader) = offer.leader.filter(|_| standing != Standing::Final) {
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

impl Writer<'_> {
    /// All that happens under the key's lock. `history` is the key's, once that has been looked up.
    #[inline(never)]
    fn try_store(
        &mut self,
        key: &HashedSlot<'_>,
        offer: &mut Offer<'_>,
        is_wanted: bool,
        history: &mut Option<Stamp>,
    ) -> Result<(Finished, Standing), Need> {
        let (tables, place) = (&self.memory.tables, key.place);
        let mut page = tables.open(self.visitor, place);
        let (result, run) = key.cells(&page);
        let mut led = None;
        if let Some(leader) = offer.leader {
            let Some(at) = run.filter(|at| page.entry(*at).nanos == leader.ticket.serial) else {
                return Ok((Finished::Late, Standing::Final));
            };
            led = flight_at(&page, at).map(|flight| (at, leader, flight.standing(leader)));
        }
        let standing = led.map_or(Standing::Final, |(.., standing)| standing);
        if standing == Standing::Outdated {
            return Ok((Finished::Late, standing));
        }
        let old = result.map(|at| page.entry(at).usage());
        let ended = run.filter(|_| standing == Standing::Final);
        let stamp = *history.get_or_insert_with(|| self.stamp_after_miss(place, old));
        let is_wanted = is_wanted && (result.or(ended).is_some() || !page.is_full());
        if let Some(kept) = offer.kept.as_ref().filter(|_| is_wanted) {
            self.make_way(&mut page, place, kept.usage(stamp), old, offer.most_entries)?;
        }
        offer.on_storing.inspect(|on_storing| on_storing());
        if let Some((mut flight, leader)) = led.and_then(|it| Some((flight_at(&page, it.0)?, it.1)))
        {
            flight.conclude(leader, offer.kept.as_ref().filter(|_| offer.is_shared));
        }
        ended.inspect(|at| self.released.add(page.remove(*at), false));
        result.inspect(|at| _ = self.remove_at(&mut page, *at));
        let Some(kept) = offer.kept.take_if(|_| is_wanted) else {
            tables.shrink(self.visitor, page);
            self.count_departure(place.function(), Departure::Rejected, 0);
            self.remember(place, stamp, Departure::Rejected);
            return Ok((Finished::Rejected, standing));
        };
        let identity = match kept.content {
            Content::Number(..) => key.identity,
            Content::Boxed(_) => Identity::hashed(place, kept.bytes),
        };
        self.charge(place, &kept);
        page.push(place, Entry::new(identity, kept.nanos, stamp), kept.content);
        Ok((Finished::Admitted, standing))
    }

    /// Reserves what a newcomer needs beyond the room of the `old` result, which readers find until
    /// the new one takes its place.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn make_way(
        &mut self,
        page: &mut Locked<'_>,
        place: Handle,
        usage: Usage,
        old: Option<Usage>,
        most: Option<u64>,
    ) -> Result<(), Need> {
        // A function at its limit gives up one of its own before any other's, and that makes room too.
        if old.is_none() && most.is_some() && !self.reserve_vacancy(place.function(), most) {
            return Err(Need::Vacancy);
        }
        let needed = usage.bytes.saturating_sub(old.map_or(0, |old| old.bytes));
        while let Err(shortfall) = self.reserve(needed) {
            if old.is_some() || !self.evict_neighbour(page, place, shortfall, &usage) {
                return Err(Need::Bytes(shortfall, usage));
            }
        }
        let has_place = old.is_some() || self.reserve_vacancy(place.function(), most);
        has_place.then_some(()).ok_or(Need::Vacancy)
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
