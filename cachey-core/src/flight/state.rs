//! One key's run with all who have a part in it. Its page's lock covers it.

use std::any::Any;
use std::ops::ControlFlow::{self, Break, Continue};
use std::task::Waker;
use std::time::Duration;

use smallvec::SmallVec;

use super::queue::{Ending, Patience, Queue, Waiter};
use super::runner::Runner;

/// Finds a run's placeholder, and no earlier or later one of the same key.
#[derive(Clone, Copy)]
pub(crate) struct Ticket {
    pub(crate) place: u64,
    pub(crate) serial: u64,
}

/// The duty to end a run, by `Memory::store` or `Memory::give_up`.
#[must_use]
pub(crate) struct Leader {
    pub(crate) ticket: Ticket,
    pub(crate) runner: Runner,
    round: u32,
    pub(crate) overlap: Overlap,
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

/// What a leader's value is good for.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Standing {
    /// It ends the flight.
    Final,
    /// The run goes on for a later refresh. Meanwhile this value is better than the old one.
    Interim,
    /// The run was called off, or a later refresh's value is stored already.
    Outdated,
}

/// Dropping it wakes its waiters, so hold no lock then.
pub(crate) struct Flight {
    /// The latest refresh that leads it.
    pub(crate) refresh: Option<u64>,
    /// Counts the refreshes that have joined an earlier one.
    round: u32,
    /// A leader of an earlier round than this would replace a newer value.
    stored_round: u32,
    /// Empty between a leader's failure and a waiter's taking over.
    pub(crate) runners: SmallVec<[Runner; 1]>,
    /// Made by the first waiter.
    pub(crate) queue: Option<Box<Queue>>,
}

impl Leader {
    #[inline]
    pub(crate) fn first(ticket: Ticket, runner: Runner) -> Self {
        Self {
            ticket,
            runner,
            round: 0,
            overlap: Overlap::Nobody,
        }
    }
}

impl Flight {
    pub(crate) fn new(runner: Runner, refresh: Option<u64>) -> Self {
        Self {
            refresh,
            round: 0,
            stored_round: 0,
            runners: SmallVec::from_buf([runner]),
            queue: None,
        }
    }

    /// Has a later caller lead too, if it must. A refresh starts beside another refresh's run, and a
    /// caller with no `patience` has a stale value, and would sooner use that.
    pub(crate) fn admit(
        &mut self,
        ticket: Ticket,
        runner: &Runner,
        refresh: Option<u64>,
        patience: Option<Patience>,
    ) -> Option<Leader> {
        if refresh.is_some() && refresh != self.refresh {
            (self.refresh, self.round) = (refresh, self.round + 1);
            let overlap = Overlap::Refresher;
            return Some(Leader {
                overlap,
                ..self.add_runner(ticket, runner)
            });
        }
        // A call that waited for its own run would wait for ever.
        let cannot_wait =
            |it| it == Patience::Exactly(Duration::ZERO) || self.is_beneath_this_call();
        (self.runners.is_empty() || patience.is_some_and(cannot_wait))
            .then(|| self.add_runner(ticket, runner))
    }

    /// Has a waiter lead, or else says when it should look again if it is not woken first. `waker`
    /// trades places with its earlier one.
    pub(crate) fn check(
        &mut self,
        ticket: Ticket,
        waiter: &Waiter,
        waker: &mut Option<Waker>,
    ) -> ControlFlow<Leader, Duration> {
        let left = (self.queue.as_mut()).and_then(|it| it.wait_left(waiter, waker, &self.runners));
        // A future may have joined from another thread, where its own run could not be seen.
        (left.filter(|_| !self.is_beneath_this_call()))
            .map_or_else(|| Break(self.add_runner(ticket, &waiter.runner)), Continue)
    }

    fn is_beneath_this_call(&self) -> bool {
        self.runners.iter().any(Runner::is_beneath_this_call)
    }

    fn add_runner(&mut self, ticket: Ticket, runner: &Runner) -> Leader {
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
            ..Leader::first(ticket, runner.clone())
        }
    }

    /// Tells the waiters that the run is not stalled.
    pub(crate) fn reassure(&mut self) {
        self.queue.iter_mut().for_each(|it| it.restart_clock());
    }

    pub(crate) fn standing(&self, leader: &Leader) -> Standing {
        match leader.round {
            round if round == self.round => Standing::Final,
            round if round >= self.stored_round => Standing::Interim,
            _ => Standing::Outdated,
        }
    }

    /// Notes that a leader's result is stored. The waiters get a final one, before they see the flight gone.
    pub(crate) fn conclude(
        &mut self,
        leader: &Leader,
        result: Option<&(impl Any + Clone + Send + Sync)>,
    ) {
        self.stored_round = leader.round;
        if let (Some(queue), Some(result), true) = (&self.queue, result, leader.round == self.round)
        {
            queue.result.get_or_init(|| Box::new(result.clone()));
        }
    }

    /// A leader leaves with no value. Gives the waiters that have now sat through too many failures.
    pub(crate) fn remove_runner(&mut self, leader: &Leader, ending: Ending) -> Vec<Waker> {
        if let Some(at) = self.runners.iter().position(|it| *it == leader.runner) {
            self.runners.swap_remove(at);
        }
        (self.queue.as_mut()).map_or_else(Vec::new, |queue| queue.note_ending(ending))
    }

    /// A leader leaves, and ends the flight unless a refresh is still at work in it. Gives the waiters,
    /// who then start over.
    pub(crate) fn dismiss(&mut self, leader: &Leader) -> Option<Box<Queue>> {
        self.remove_runner(leader, Ending::Left);
        (self.refresh.is_none() || self.runners.is_empty()).then_some(())?;
        self.runners.clear();
        self.queue.take()
    }

    /// The waiter to wake if nobody leads. One with no waker is already on its way to look.
    pub(crate) fn successor(&mut self) -> Option<Waker> {
        (self.queue.as_mut().filter(|_| self.runners.is_empty()))?.successor()
    }

    pub(crate) fn is_awaited(&self) -> bool {
        self.queue.iter().any(|queue| !queue.places.is_empty())
    }

    pub(crate) fn is_deserted(&self) -> bool {
        self.runners.is_empty() && !self.is_awaited()
    }
}
