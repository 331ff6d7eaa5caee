//! One flight, the parts that callers play in it, and a shard's table of them.

use std::sync::Arc;
use std::task::Waker;

use hashbrown::HashTable;
use smallvec::SmallVec;

use super::queue::{Patience, Queue, ResultCell};
use super::runner::Runner;
use crate::key::{FunctionId, Slot};

/// A shard's table shrinks back once a burst of more runs than this has ended.
const IDLE_CAPACITY: usize = 64;

/// A caller that wants a key's value.
pub(crate) struct Caller {
    pub(crate) runner: Runner,
    /// A caller under `refresh` shares only a run of the same refresh. It calls an ordinary run off,
    /// and starts beside another refresh's.
    pub(crate) refresh: Option<u64>,
    /// `None` for a caller that has a stale value, and would sooner use that than wait.
    pub(crate) patience: Option<Patience>,
}

/// A caller's part in a flight. It goes back to `Flights` exactly once.
pub(crate) enum Role {
    Lead(Leader),
    Wait(Waiter),
    /// Another caller leads, and this one would not wait.
    Declined,
}

/// The duty to end a run, by `Flights::finish` or `Flights::give_up`.
#[must_use]
pub(crate) struct Leader {
    pub(super) run: RunId,
    pub(super) round: u32,
    pub(super) runner: Runner,
    pub(crate) overlap: Overlap,
}

/// Who else was running the key when a leader began. They may hold it in a stored tier.
#[derive(Clone, Copy)]
pub(crate) enum Overlap {
    Nobody,
    Leader,
    /// What the tiers hold is being replaced, and must not end this run.
    Refresher,
}

/// A place in a flight's queue. Waiting gives it up, also when cancelled.
#[must_use]
pub(crate) struct Waiter {
    pub(super) run: RunId,
    pub(super) place: u64,
    pub(super) runner: Runner,
    pub(super) result: ResultCell,
}

/// Tells a run from earlier and later runs of the same key.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) struct RunId {
    pub(super) hash: u64,
    serial: u64,
}

pub(super) struct Flight {
    pub(super) run: RunId,
    function: FunctionId,
    arguments: SmallVec<[u8; 24]>,
    pub(super) refresh: Option<u64>,
    /// Counts the refreshes that have joined an earlier one.
    pub(super) round: u32,
    /// A leader of an earlier round than this would replace a newer value.
    pub(super) stored_round: u32,
    /// Empty between a leader's failure and a waiter's taking over.
    pub(super) runners: SmallVec<[Runner; 1]>,
    /// Made by the first waiter, so that a run nobody waits for allocates nothing.
    pub(super) queue: Option<Box<Queue>>,
}

impl Flight {
    pub(super) fn admit(&mut self, caller: Caller) -> Role {
        let patience = match caller.patience {
            None if !self.runners.is_empty() => return Role::Declined,
            // A thread that meets its own run would wait for ever.
            Some(patience)
                if !self.runners.is_empty() && !self.runners.contains(&caller.runner) =>
            {
                patience
            }
            _ => return Role::Lead(self.add_runner(caller.runner)),
        };
        let queue = self
            .queue
            .get_or_insert_with(|| Box::new(Queue::new(patience)));
        Role::Wait(Waiter {
            run: self.run,
            place: queue.enter(),
            runner: caller.runner,
            result: Arc::clone(&queue.result),
        })
    }

    pub(super) fn add_runner(&mut self, runner: Runner) -> Leader {
        let overlap = match self.refresh {
            _ if self.runners.is_empty() => Overlap::Nobody,
            Some(_) => Overlap::Refresher,
            None => Overlap::Leader,
        };
        self.runners.push(runner.clone());
        if let Some(queue) = &mut self.queue {
            queue.restart_clock();
        }
        Leader {
            run: self.run,
            round: self.round,
            runner,
            overlap,
        }
    }

    pub(super) fn has_waiters(&self) -> bool {
        self.queue
            .as_ref()
            .is_some_and(|queue| !queue.places.is_empty())
    }

    /// Call with the lock released.
    pub(super) fn wake_all(self) {
        if let Some(queue) = self.queue {
            queue
                .places
                .into_values()
                .filter_map(|place| place.waker)
                .for_each(Waker::wake);
        }
    }
}

#[derive(Default)]
pub(super) struct Shard {
    /// Side by side, so that a recursion reuses the memory that it has just left.
    flights: Vec<Flight>,
    /// Indexes into `flights`, by their hashes.
    places: HashTable<usize>,
    serial: u64,
}

impl Shard {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn begin(&mut self, hash: u64, slot: Slot<'_>, caller: &Caller) -> RunId {
        self.serial += 1;
        let run = RunId {
            hash,
            serial: self.serial,
        };
        let flight = Flight {
            run,
            function: slot.function,
            arguments: SmallVec::from_slice(slot.arguments),
            refresh: caller.refresh,
            round: 0,
            stored_round: 0,
            runners: SmallVec::from_buf([caller.runner.clone()]),
            queue: None,
        };
        self.flights.push(flight);
        self.index(self.flights.len() - 1);
        run
    }

    #[inline]
    fn index(&mut self, place: usize) {
        let hash_of = |&place: &usize| self.flights[place].run.hash;
        self.places.insert_unique(hash_of(&place), place, hash_of);
    }

    #[inline]
    fn find(&mut self, hash: u64, wanted: impl Fn(&Flight) -> bool) -> Option<&mut Flight> {
        let place = *self
            .places
            .find(hash, |&place| wanted(&self.flights[place]))?;
        self.flights.get_mut(place)
    }

    #[inline]
    pub(super) fn by_slot(&mut self, hash: u64, slot: Slot<'_>) -> Option<&mut Flight> {
        self.find(hash, |flight| {
            flight.function == slot.function && *flight.arguments == *slot.arguments
        })
    }

    pub(super) fn by_run(&mut self, run: RunId) -> Option<&mut Flight> {
        self.find(run.hash, |flight| flight.run == run)
    }

    pub(super) fn remove(&mut self, run: RunId) -> Option<Flight> {
        self.remove_if(run, |_| true)
    }

    /// Removes a leader's flight, if nobody else has a part in it.
    #[inline]
    pub(super) fn end_if_alone(&mut self, leader: &Leader) -> bool {
        let is_alone = |flight: &Flight| {
            flight.round == leader.round && flight.queue.is_none() && flight.runners.len() == 1
        };
        self.remove_if(leader.run, is_alone).is_some()
    }

    #[inline]
    fn remove_if(&mut self, run: RunId, wanted: impl Fn(&Flight) -> bool) -> Option<Flight> {
        let is_it = |&place: &usize| self.flights[place].run == run && wanted(&self.flights[place]);
        let (place, _) = self.places.find_entry(run.hash, is_it).ok()?.remove();
        let last = self.flights.len() - 1;
        if let Some(moved) = self
            .places
            .find_mut(self.flights[last].run.hash, |other| *other == last)
        {
            *moved = place;
        }
        let flight = self.flights.swap_remove(place);
        if self.flights.is_empty() && self.flights.capacity() > IDLE_CAPACITY {
            (self.flights, self.places) = Default::default();
        }
        Some(flight)
    }

    pub(super) fn remove_functions(&mut self, chosen: impl Fn(FunctionId) -> bool) -> Vec<Flight> {
        let removed = self
            .flights
            .extract_if(.., |flight| chosen(flight.function));
        let removed = removed.collect();
        self.places.clear();
        (0..self.flights.len()).for_each(|place| self.index(place));
        removed
    }

    /// After someone left `run`: if nobody leads it, gives the waiter to wake, or else ends it.
    pub(super) fn find_successor(&mut self, run: RunId) -> Option<Waker> {
        let flight = self
            .by_run(run)
            .filter(|flight| flight.runners.is_empty())?;
        match flight.queue.as_mut().and_then(|queue| queue.successor()) {
            // A waiter with no waker is already on its way to look.
            Some(place) => place.waker.take(),
            None => {
                self.remove(run);
                None
            }
        }
    }

    #[cfg(all(test, cachey_shuttle))]
    pub(super) fn is_empty(&self) -> bool {
        self.flights.is_empty()
    }
}
