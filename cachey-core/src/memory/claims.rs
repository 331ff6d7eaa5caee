//! The placeholders of running keys.
//!
//! A placeholder is a cell of its own, beside any old result of its key. It holds the run's ticket,
//! and the number of the thread that runs it or else a boxed [`Flight`].

use std::any::TypeId;
use std::task::Waker;

use super::entry::{Entry, Handle};
use super::raw::{At, Boxed, Content, Locked, prefetch};
use super::state::Memory;
use super::word::Kind;
use crate::flight::{Ending, Flight, Leader, Runner, Thread, Ticket};
use crate::key::Slot;
use crate::policy::Stamp;
use crate::sync::{Mutex, MutexGuard};

/// A ticket's serial is its thread's count of claims, above that thread's seat.
const SEAT_BITS: u32 = 24;

/// What came of asking to run a key.
pub(crate) enum Claimed {
    Led {
        leader: Leader,
        has_result: bool,
    },
    /// By the run with this ticket.
    Taken(Ticket),
}

impl Memory {
    /// A caller under `refresh` calls an ordinary run off.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn claim(&self, slot: Slot<'_>, runner: Runner, refresh: Option<u64>) -> Claimed {
        let (visitor, key) = (self.visitor(), self.tables.seeds.hash(slot));
        visitor.local.claims.add(1);
        let place = key.place.0;
        let serial = visitor.local.claims.get() << SEAT_BITS | visitor.seat as u64;
        // Declared before the page, so that its waiters are woken with no lock held.
        let _called_off;
        let mut page = self.tables.open(&visitor, key.place);
        // Storing into a full cache will want these, which can be on their way meanwhile.
        self.with_ghosts(&visitor, key.place, |ghosts| {
            prefetch(ghosts.set_of(place));
            page.prefetch_sample(key.place);
            Some(())
        });
        let (result, run) = key.cells(&page);
        if let Some(at) = run {
            if refresh.is_none() || flight_at(&page, at).is_some_and(|it| it.refresh.is_some()) {
                let serial = page.entry(at).nanos;
                return Claimed::Taken(Ticket { place, serial });
            }
            _called_off = page.remove(at);
        }
        // With no placeholder it runs as one that was called off.
        if !page.is_full() {
            let content = match (key.identity.is_short(), &runner, refresh) {
                (true, Runner::Thread(it), None) => {
                    Content::Number(Kind::of(TypeId::of::<u64>()), it.0)
                }
                _ => boxed_flight(slot.arguments, runner.clone(), refresh),
            };
            let entry = Entry::new(key.identity.running(), serial, Stamp(0));
            page.push(key.place, entry, content);
        }
        Claimed::Led {
            leader: Leader::first(Ticket { place, serial }, runner),
            has_result: result.is_some(),
        }
    }

    /// Shows a run's flight under its lock, unless it has ended. Afterwards, if nobody leads it, wakes
    /// a waiter to take over, or else ends it.
    pub(crate) fn with_flight<R>(
        &self,
        ticket: Ticket,
        change: impl FnOnce(&mut Flight) -> R,
    ) -> Option<R> {
        let (page, at) = self.lock_flight(ticket)?;
        let outcome = change(&mut *flight_at(&page, at)?);
        self.unlock_flight(page, at);
        Some(outcome)
    }

    fn lock_flight(&self, ticket: Ticket) -> Option<(Locked<'_>, At)> {
        let (mut page, at) = self.lock_run(ticket)?;
        let entry = page.entry(at);
        if !entry.is_boxed() {
            page.remove(at);
            let flight = boxed_flight(&[], Runner::Thread(Thread(entry.word)), None);
            page.push(Handle(ticket.place), entry, flight);
        }
        placeholder_of(&page, ticket).map(|at| (page, at))
    }

    fn unlock_flight(&self, mut page: Locked<'_>, at: At) {
        let successor = flight_at(&page, at).and_then(|mut it| it.successor());
        let is_deserted = flight_at(&page, at).is_some_and(|it| it.is_deserted());
        let _ended = is_deserted.then(|| page.remove(at));
        self.tables.shrink(&self.visitor(), page);
        successor.into_iter().for_each(Waker::wake);
    }

    fn lock_run(&self, ticket: Ticket) -> Option<(Locked<'_>, At)> {
        let page = self.tables.lock(&self.visitor(), Handle(ticket.place));
        placeholder_of(&page, ticket).map(|at| (page, at))
    }

    /// Ends a run that has no value to share. One waiter takes over, and so does every one that has
    /// now sat through too many failures.
    pub(crate) fn give_up(&self, leader: &Leader, ending: Ending) {
        let released = self.with_flight(leader.ticket, |it| it.remove_runner(leader, ending));
        released.into_iter().flatten().for_each(Waker::wake);
    }

    /// False once the run was called off or ended.
    pub(crate) fn is_current(&self, leader: &Leader) -> bool {
        self.lock_run(leader.ticket).is_some()
    }

    pub(crate) fn is_awaited(&self, leader: &Leader) -> bool {
        (self.lock_run(leader.ticket))
            .is_some_and(|(page, at)| flight_at(&page, at).is_some_and(|it| it.is_awaited()))
    }

    pub(crate) fn is_running(&self, slot: Slot<'_>) -> bool {
        let key = self.tables.seeds.hash(slot);
        let (_, run) = key.cells(&self.tables.lock(&self.visitor(), key.place));
        run.is_some()
    }
}

fn placeholder_of(page: &Locked<'_>, ticket: Ticket) -> Option<At> {
    let is_own = |entry: &Entry| !entry.identity.is_result() && entry.nanos == ticket.serial;
    (page.chain(Handle(ticket.place))).find_map(|(at, entry)| is_own(&entry).then_some(at))
}

fn boxed_flight(key: &[u8], runner: Runner, refresh: Option<u64>) -> Content {
    let flight = Mutex::new(Flight::new(runner, refresh));
    Content::Boxed(Boxed::new(key, flight, None))
}

/// A placeholder's flight, if it has grown one. Only the page's holder asks for its lock.
pub(super) fn flight_at<'a>(page: &'a Locked<'_>, at: At) -> Option<MutexGuard<'a, Flight>> {
    page.view(at)?.value().map(Mutex::lock)
}
