//! One key's run with all who have a part in it. Its page's lock covers it.

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use smallvec::SmallVec;

use super::queue::{Ending, Patience, Queue, ResultCell, SharedResult};
use super::runner::Runner;

/// A caller that wants a key's value.
pub(crate) struct Caller {
    pub(crate) runner: Runner,
    /// A caller under `refresh` shares only a run of the same refresh. It calls an ordinary run off,
    /// and starts beside another refresh's.
    pub(crate) refresh: Option<u64>,
    /// `None` for a caller that has a stale value, and would sooner use that than wait.
    pub(crate) patience: Option<Patience>,
}

/// A caller's part in a run. It goes back to memory exactly once.
pub(crate) enum Role {
    Lead(Leader),
    Wait(Waiter),
    /// Another caller leads, and this one would not wait.
    Declined,
}

/// Finds a run's placeholder, and no earlier or later one of the same key.
#[derive(Clone, Copy)]
pub(crate) struct Ticket {
    pub(crate) hash: u64,
    pub(crate) function: crate::key::FunctionId,
    pub(crate) serial: u64,
}

/// The duty to end a run, by `Memory::finish` or `Memory::give_up`.
#[must_use]
pub(crate) struct Leader {
    pub(crate) ticket: Ticket,
    pub(crate) runner: Runner,
    round: u32,
    pub(crate) overlap: Overlap,
    /// False if the key surely had no result when the lead was taken.
    pub(crate) may_have_result: bool,
}

/// Who else was running the key when a leader began. They may hold it in a store.
#[derive(Clone, Copy)]
pub(crate) enum Overlap {
    Nobody,
    Leader,
    /// A run that lies beneath this caller on its stack.
    Itself,
    /// What the stores hold is being replaced, and must not end this run.
    Refresher,
}

/// A place in a flight's queue. Waiting gives it up, also when cancelled.
#[must_use]
pub(crate) struct Waiter {
    pub(super) ticket: Ticket,
    pub(super) place: u64,
    pub(super) runner: Runner,
    pub(super) result: ResultCell,
}

/// What a leader's value is good for.
pub(crate) enum Standing {
    /// It ends the flight.
    Final { is_awaited: bool },
    /// The run goes on for a later refresh. Meanwhile this value is better than the old one.
    Interim,
    /// A later refresh's is stored already.
    Outdated,
}

/// Dropping it wakes its waiters, so hold no lock then.
pub(crate) struct Flight {
    /// Empty if the key fits its cell.
    pub(crate) arguments: Box<[u8]>,
    refresh: Option<u64>,
    /// Counts the refreshes that have joined an earlier one.
    round: u32,
    /// A leader of an earlier round than this would replace a newer value.
    stored_round: u32,
    /// Empty between a leader's failure and a waiter's taking over.
    pub(super) runners: SmallVec<[Runner; 1]>,
    /// Made by the first waiter.
    pub(super) queue: Option<Box<Queue>>,
}

impl Leader {
    #[inline]
    pub(crate) fn first(ticket: Ticket, runner: Runner, may_have_result: bool) -> Self {
        Self {
            ticket,
            runner,
            round: 0,
            overlap: Overlap::Nobody,
            may_have_result,
        }
    }
}

impl Flight {
    pub(crate) fn new(arguments: &[u8], runner: Runner, refresh: Option<u64>) -> Box<Self> {
        Box::new(Self {
            arguments: arguments.into(),
            refresh,
            round: 0,
            stored_round: 0,
            runners: SmallVec::from_buf([runner]),
            queue: None,
        })
    }

    /// Gives a refresh back, if this is an ordinary run for it to call off.
    pub(crate) fn admit(&mut self, ticket: Ticket, caller: Caller) -> Result<Role, Caller> {
        if caller.refresh.is_some() && caller.refresh != self.refresh {
            if self.refresh.is_none() {
                return Err(caller);
            }
            (self.refresh, self.round) = (caller.refresh, self.round + 1);
            let mut leader = self.add_runner(ticket, caller.runner);
            leader.overlap = Overlap::Refresher;
            return Ok(Role::Lead(leader));
        }
        let patience = match caller.patience {
            _ if self.runners.is_empty() => None,
            None => return Ok(Role::Declined),
            // A call that met its own run would wait for ever.
            Some(_) if self.is_beneath_this_call() => None,
            Some(Patience::Exactly(Duration::ZERO)) => None,
            patience => patience,
        };
        let Some(patience) = patience else {
            return Ok(Role::Lead(self.add_runner(ticket, caller.runner)));
        };
        let queue = (self.queue).get_or_insert_with(|| Box::new(Queue::new(patience)));
        Ok(Role::Wait(Waiter {
            ticket,
            place: queue.enter(),
            runner: caller.runner,
            result: Arc::clone(&queue.result),
        }))
    }

    pub(super) fn is_beneath_this_call(&self) -> bool {
        self.runners.iter().any(Runner::is_beneath_this_call)
    }

    pub(crate) fn is_of_refresh(&self, refresh: u64) -> bool {
        self.refresh == Some(refresh)
    }

    pub(super) fn add_runner(&mut self, ticket: Ticket, runner: Runner) -> Leader {
        let overlap = match self.refresh {
            _ if self.runners.is_empty() => Overlap::Nobody,
            _ if self.is_beneath_this_call() => Overlap::Itself,
            Some(_) => Overlap::Refresher,
            None => Overlap::Leader,
        };
        self.runners.push(runner.clone());
        self.reassure();
        Leader {
            round: self.round,
            overlap,
            ..Leader::first(ticket, runner, true)
        }
    }

    /// Tells the waiters that the run is not stalled.
    pub(crate) fn reassure(&mut self) {
        self.queue.iter_mut().for_each(|it| it.restart_clock());
    }

    pub(crate) fn hand_over(&mut self, from: &Runner, to: Runner) {
        if let Some(own) = self.runners.iter_mut().find(|other| *other == from) {
            *own = to;
        }
    }

    pub(crate) fn standing(&self, leader: &Leader) -> Standing {
        match leader.round {
            round if round == self.round => Standing::Final {
                is_awaited: (self.queue.iter()).any(|queue| !queue.places.is_empty()),
            },
            round if round >= self.stored_round => Standing::Interim,
            _ => Standing::Outdated,
        }
    }

    pub(crate) fn note_interim(&mut self, leader: &Leader) {
        self.stored_round = leader.round;
    }

    /// Before the flight is seen to be gone.
    pub(crate) fn deliver(&self, result: &Arc<SharedResult>) {
        (self.queue.iter()).for_each(|queue| _ = queue.result.get_or_init(|| Arc::clone(result)));
    }

    /// A leader leaves with no value. Gives the waiters that have now sat through too many failures.
    pub(crate) fn remove_runner(&mut self, runner: &Runner, ending: Ending) -> Vec<Waker> {
        if let Some(at) = self.runners.iter().position(|other| other == runner) {
            self.runners.swap_remove(at);
        }
        (self.queue.as_mut()).map_or_else(Vec::new, |queue| queue.note_ending(ending))
    }

    /// The waiter to wake if nobody leads. One with no waker is already on its way to look.
    pub(crate) fn successor(&mut self) -> Option<Waker> {
        let queue = self.queue.as_mut().filter(|_| self.runners.is_empty())?;
        queue.successor()?.waker.take()
    }

    pub(crate) fn is_deserted(&self) -> bool {
        self.runners.is_empty() && (self.queue.iter()).all(|queue| queue.places.is_empty())
    }
}

impl Drop for Flight {
    fn drop(&mut self) {
        let places = (self.queue.iter_mut()).flat_map(|queue| queue.places.values_mut());
        (places.filter_map(|place| place.waker.take())).for_each(Waker::wake);
    }
}
