//! The placeholders of running keys: claiming a key, ending its run and calling that off.
//!
//! A placeholder is a cell of its own, beside any old result of its key. It holds the run's ticket,
//! and the thread that runs it or else a [`Flight`].

use std::ops::ControlFlow::{Break, Continue};
use std::sync::Arc;
use std::task::Waker;

use super::entry::{Entry, Handle, HashedSlot, Identity};
use super::offer::Offer;
use super::raw::{At, Content, Locked};
use super::released::Released;
use super::state::{Memory, Visitor};
use super::word::Kind;
use super::writer::{Change, Writer, placeholder_of, result_of};
use crate::flight::{
    Caller, Ending, Flight, Flights, Leader, Role, Runner, SharedResult, Standing, Thread, Ticket,
};
use crate::key::Slot;
use crate::policy::Stamp;

/// A ticket's serial is its thread's count of claims, above that thread's seat.
const SEAT_BITS: u32 = 24;

/// What the end of a run does to its key's result.
pub(crate) enum Ended {
    Offering(Offer),
    Removing,
    Leaving,
}

/// What came of ending a run.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Finished {
    Admitted,
    /// Its offer was refused, or it made none.
    Unkept,
    /// It had been called off, or another leader had ended it. Nothing changed.
    Late,
}

impl Finished {
    pub(crate) fn of(is_admitted: bool) -> Self {
        match is_admitted {
            true => Self::Admitted,
            false => Self::Unkept,
        }
    }
}

impl Ticket {
    #[inline]
    pub(super) fn handle(self) -> Handle {
        Handle::new(self.function, self.hash)
    }

    #[inline]
    fn entry(self, identity: Identity) -> Entry {
        Entry {
            identity,
            word: 0,
            nanos: self.serial,
            stamp: Stamp(0),
        }
    }

    #[inline]
    fn find(self, page: &Locked<'_>) -> Option<At> {
        let is_own = |&(at, identity): &(At, Identity)| {
            !identity.kind().is_result() && page.serial(at) == self.serial
        };
        page.chain(self.hash).find(is_own).map(|(at, _)| at)
    }
}

impl Memory {
    /// What [`join`](Self::join) usually comes to: this thread leads a short key that has no cell.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn lead_if_vacant(&self, slot: Slot<'_>) -> Option<Leader> {
        let (visitor, short) = (self.known_visitor()?, Identity::short(slot.arguments)?);
        let (key, thread) = (self.tables.seeds.hash(slot), Thread::current());
        let ticket = self.new_ticket(visitor, &key);
        let mut page = self.tables.lock(visitor, key.handle())?;
        let may_be_own =
            |found: Identity| found.is_box_of(key.hash) || short.with_kind(found.kind()).is(found);
        if page.is_full() || page.chain(key.hash).any(|(_, found)| may_be_own(found)) {
            return None;
        }
        page.push(key.hash, ticket.entry(short), Content::Running(thread));
        Some(Leader::first(ticket, Runner::Thread(thread), false))
    }

    pub(crate) fn join(&self, slot: Slot<'_>, caller: Caller) -> Role {
        let (visitor, key) = (self.visitor(), self.tables.seeds.hash(slot));
        let ticket = self.new_ticket(&visitor, &key);
        loop {
            let mut page = self.tables.open(&visitor, key.handle());
            if let Some(at) = placeholder_of(&page, &key) {
                return self.join_run(page, at, &key, ticket, caller);
            }
            let has_result = result_of(&page, &key).is_some();
            if !page.is_full() {
                let (entry, content) = placeholder(&key, ticket, &caller);
                page.push(key.hash, entry, content);
                return Role::Lead(Leader::first(ticket, caller.runner, has_result));
            }
            drop(page);
            if !self.tables.split(&visitor, key.handle()) {
                // With no placeholder it runs as one that was called off.
                return Role::Lead(Leader::first(ticket, caller.runner, true));
            }
        }
    }

    #[inline]
    fn new_ticket(&self, visitor: &Visitor, key: &HashedSlot<'_>) -> Ticket {
        visitor.local.claims.add(1);
        Ticket {
            hash: key.hash,
            function: key.slot.function,
            serial: visitor.local.claims.get() << SEAT_BITS | visitor.seat as u64,
        }
    }

    #[cold]
    fn join_run(
        &self,
        mut page: Locked<'_>,
        at: At,
        key: &HashedSlot<'_>,
        unused: Ticket,
        caller: Caller,
    ) -> Role {
        let serial = page.serial(at);
        let admitted = flight_at(&mut page, at).admit(Ticket { serial, ..unused }, caller);
        admitted.unwrap_or_else(|caller| {
            let (entry, content) = placeholder(key, unused, &caller);
            let called_off = page.replace(at, entry, content);
            drop(page);
            drop(called_off);
            Role::Lead(Leader::first(unused, caller.runner, true))
        })
    }

    /// Ends a run that succeeded. Waiters get what `share` makes, and `on_ending` runs under the
    /// lock.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn finish<'a>(
        &'a self,
        leader: &Leader,
        slot: Slot<'_>,
        ended: Ended,
        share: &mut dyn FnMut() -> Option<SharedResult>,
        on_ending: &mut dyn FnMut(),
        released: &mut Released<'a>,
    ) -> Finished {
        let visitor = self.visitor();
        let mut writer = Writer::new(self, &visitor, released);
        let mut change = writer.begin(ended);
        if !leader.may_have_result && writer.fill(leader.ticket, &mut change) {
            return Finished::Admitted;
        }
        self.end_run(&mut writer, leader, slot, change, share, on_ending)
    }

    #[inline(never)]
    fn end_run<'a>(
        &'a self,
        writer: &mut Writer<'a, '_>,
        leader: &Leader,
        slot: Slot<'_>,
        mut change: Change,
        share: &mut dyn FnMut() -> Option<SharedResult>,
        on_ending: &mut dyn FnMut(),
    ) -> Finished {
        let ticket = leader.ticket;
        let key = HashedSlot {
            slot,
            short: Identity::short(slot.arguments),
            hash: ticket.hash,
        };
        // Made, once, only if someone waits.
        let (mut share, mut shared) = (Some(share), None);
        let (outcome, is_over) = loop {
            let Some(mut page) = writer.lock(key.handle()) else {
                break (Finished::Late, true);
            };
            let Some(at) = ticket.find(&page) else {
                break (Finished::Late, true);
            };
            let flight = page.flight(at);
            let is_final = match flight.map(|flight| flight.standing(leader)) {
                Some(Standing::Final { is_awaited: true }) if share.is_some() => {
                    drop(page);
                    writer.return_credit();
                    shared = share.take().and_then(|share| share()).map(Arc::new);
                    continue;
                }
                None | Some(Standing::Final { .. }) => true,
                Some(Standing::Interim) => false,
                Some(Standing::Outdated) => break (Finished::Late, false),
            };
            let mut at = Some(at);
            if let Break(need) = writer.prepare(&mut page, &key, &mut change, &mut at, is_final) {
                drop(page);
                writer.meet(need, &key, &mut change);
                continue;
            }
            match (at.and_then(|at| page.flight_mut(at)), &shared) {
                (Some(flight), _) if !is_final => flight.note_interim(leader),
                (Some(flight), Some(result)) => flight.deliver(result),
                _ => {}
            }
            on_ending();
            let outcome = writer.apply(page, &key, &mut change, at.filter(|_| is_final));
            break (Finished::of(outcome), is_final);
        };
        // An offer that was not taken is dropped next.
        writer.return_credit();
        if !is_over {
            self.give_up(leader, Ending::Left);
        }
        outcome
    }

    /// Calls off the key's run, and says whether the offer was admitted. Either way, the key's old
    /// value is gone.
    pub(crate) fn put(&self, slot: Slot<'_>, offer: Offer) -> (bool, Released<'_>) {
        self.overrule(slot, Ended::Offering(offer), true)
    }

    /// Calls off the key's run, and says whether a live result was there.
    pub(crate) fn remove(&self, slot: Slot<'_>) -> (bool, Released<'_>) {
        self.overrule(slot, Ended::Removing, true)
    }

    /// [`remove`](Self::remove), but a run of the key goes on.
    pub(crate) fn remove_result(&self, slot: Slot<'_>) -> (bool, Released<'_>) {
        self.overrule(slot, Ended::Removing, false)
    }

    fn overrule(&self, slot: Slot<'_>, ended: Ended, calls_off: bool) -> (bool, Released<'_>) {
        let key = self.tables.seeds.hash(slot);
        self.write(|writer| {
            let mut change = writer.begin(ended);
            loop {
                let mut page = match writer.lock(key.handle()) {
                    Some(page) => page,
                    None if !change.is_offer() => return false,
                    None => self.tables.open(writer.visitor(), key.handle()),
                };
                let mut at = placeholder_of(&page, &key).filter(|_| calls_off);
                match writer.prepare(&mut page, &key, &mut change, &mut at, true) {
                    Continue(()) => return writer.apply(page, &key, &mut change, at),
                    Break(need) => {
                        drop(page);
                        writer.meet(need, &key, &mut change);
                    }
                }
            }
        })
    }

    /// Ends a run that has no value to share. One waiter takes over, and so does every one that has
    /// now sat through too many failures.
    pub(crate) fn give_up(&self, leader: &Leader, ending: Ending) {
        let mut released = Vec::new();
        self.with_placeholder(leader.ticket, |page, at| match page.flight_mut(at) {
            Some(flight) => {
                released = flight.remove_runner(&leader.runner, ending);
                flight.is_deserted()
            }
            None => true,
        });
        released.into_iter().for_each(Waker::wake);
    }

    /// The run goes on as `runner`, on another thread.
    pub(crate) fn hand_over(&self, leader: &mut Leader, runner: Runner) {
        let earlier = std::mem::replace(&mut leader.runner, runner);
        self.with_flight(leader.ticket, &mut |flight| {
            flight.hand_over(&earlier, leader.runner.clone());
        });
    }

    /// Tells the waiters that the leader is not stalled: it is itself waiting, for another process.
    pub(crate) fn reassure(&self, leader: &Leader) {
        self.with_flight(leader.ticket, &mut Flight::reassure);
    }

    /// False once the run was called off or ended.
    pub(crate) fn is_current(&self, leader: &Leader) -> bool {
        let page = self.tables.lock(&self.visitor(), leader.ticket.handle());
        page.is_some_and(|page| leader.ticket.find(&page).is_some())
    }

    pub(crate) fn is_running(&self, slot: Slot<'_>) -> bool {
        let key = self.tables.seeds.hash(slot);
        let page = self.tables.lock(&self.visitor(), key.handle());
        page.is_some_and(|page| placeholder_of(&page, &key).is_some())
    }

    /// `change` says whether the placeholder is to go. If not, a flight with no leader gets one.
    fn with_placeholder(&self, ticket: Ticket, change: impl FnOnce(&mut Locked<'_>, At) -> bool) {
        let visitor = self.visitor();
        let Some(mut page) = self.tables.lock(&visitor, ticket.handle()) else {
            return;
        };
        let Some(at) = ticket.find(&page) else {
            return;
        };
        if change(&mut page, at) {
            let _ended = page.remove(at);
            self.tables.shrink(&visitor, page, ticket.handle());
        } else {
            let successor = page.flight_mut(at).and_then(Flight::successor);
            drop(page);
            successor.into_iter().for_each(Waker::wake);
        }
    }

    #[cfg(all(test, not(cachey_loom)))]
    pub(crate) fn has_placeholders(&self) -> bool {
        let mut has_any = false;
        for (function, _) in self.tallies() {
            self.tables
                .for_each_page(&self.visitor(), function, |page, _| {
                    has_any |= page.places().any(|at| !page.entry(at).is_result());
                });
        }
        has_any
    }
}

impl Flights for Memory {
    fn with_flight(&self, ticket: Ticket, change: &mut dyn FnMut(&mut Flight)) {
        self.with_placeholder(ticket, |page, at| {
            let flight = flight_at(page, at);
            change(flight);
            flight.is_deserted()
        });
    }
}

#[inline]
fn placeholder(key: &HashedSlot<'_>, ticket: Ticket, caller: &Caller) -> (Entry, Content) {
    let content = match (key.short, &caller.runner, caller.refresh) {
        (Some(_), Runner::Thread(thread), None) => Content::Running(*thread),
        (short, runner, refresh) => {
            let arguments = short.map_or(key.slot.arguments, |_| &[]);
            Content::Flight(Flight::new(arguments, runner.clone(), refresh))
        }
    };
    let identity = key.short.unwrap_or(Identity::hashed(key.hash, 0));
    (ticket.entry(identity), content)
}

/// A placeholder's flight, which is made if it has none.
fn flight_at<'a>(page: &'a mut Locked<'_>, at: At) -> &'a mut Flight {
    let entry = page.entry(at);
    if entry.identity.kind() == Kind::RUNNING {
        let flight = Flight::new(&[], Runner::Thread(Thread(entry.word)), None);
        page.replace(at, entry, Content::Flight(flight));
    }
    page.flight_mut(at).expect("it is a placeholder")
}
