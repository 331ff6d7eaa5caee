//! What is known about one run, and the table of them.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::task::Waker;
use std::time::{Duration, Instant};

use hashbrown::HashTable;
use smallvec::{SmallVec, smallvec};

use super::{Caller, Leader, Overlap, Role, Waiter};
use crate::guarded::discard;
use crate::key::{FunctionId, Slot};

/// A shard's table shrinks back once a burst of more runs than this has ended.
const IDLE_CAPACITY: usize = 64;

/// Who runs a body.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Runner {
    Thread(usize),
    /// A future, which may move between threads and share one with its waiters.
    Future,
}

impl Runner {
    pub(crate) fn this_thread() -> Self {
        crate::sync::thread_local! {
            static ANCHOR: u8 = const { 0 };
        }
        Self::Thread(ANCHOR.with(|anchor| std::ptr::from_ref(anchor).addr()))
    }
}

/// A finished run's value on its way to the waiters, whether or not the cache kept it.
pub(crate) struct SharedResult {
    value: Option<Box<dyn Any + Send + Sync>>,
    pub(crate) cost: Duration,
}

impl SharedResult {
    pub(crate) fn new(value: Box<dyn Any + Send + Sync>, cost: Duration) -> Self {
        Self {
            value: Some(value),
            cost,
        }
    }

    pub(crate) fn value(&self) -> Option<&(dyn Any + Send + Sync)> {
        self.value.as_deref()
    }
}

impl Drop for SharedResult {
    fn drop(&mut self) {
        discard(self.value.take());
    }
}

/// Filled, if at all, before the record is seen to be gone.
pub(super) type Mailbox = Arc<OnceLock<Arc<SharedResult>>>;

/// Tells a run from earlier and later runs of the same key.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) struct RunId {
    pub(super) hash: u64,
    serial: u64,
}

pub(super) struct Flight {
    pub(super) run: RunId,
    function: FunctionId,
    arguments: SmallVec<[u8; 32]>,
    pub(super) refresh: Option<u64>,
    /// Counts the refreshes that have joined an earlier one.
    pub(super) round: u64,
    /// A leader of an earlier round than this would replace a newer value.
    pub(super) stored_round: u64,
    /// Empty between a leader's failure and a waiter's taking over.
    pub(super) runners: SmallVec<[Runner; 1]>,
    /// Made by the first waiter, so that a run nobody waits for allocates nothing.
    pub(super) queue: Option<Box<Queue>>,
}

pub(super) struct Queue {
    /// By order of arrival.
    pub(super) wakers: BTreeMap<u64, Option<Waker>>,
    arrivals: u64,
    pub(super) patience: Duration,
    /// When one waiter starts its own run; `None` is never.
    pub(super) deadline: Option<Instant>,
    pub(super) mailbox: Mailbox,
}

impl Queue {
    pub(super) fn restart_clock(&mut self) {
        self.deadline = Instant::now().checked_add(self.patience);
    }
}

impl Flight {
    pub(super) fn admit(&mut self, caller: Caller) -> Role {
        let meets_itself = caller.runner != Runner::Future && self.runners.contains(&caller.runner);
        if meets_itself || self.runners.is_empty() {
            return Role::Lead(self.add_runner(caller.runner));
        }
        let queue = self.queue.get_or_insert_with(|| {
            Box::new(Queue {
                wakers: BTreeMap::new(),
                arrivals: 0,
                patience: caller.patience,
                deadline: Instant::now().checked_add(caller.patience),
                mailbox: Mailbox::default(),
            })
        });
        queue.arrivals += 1;
        queue.wakers.insert(queue.arrivals, None);
        Role::Wait(Waiter {
            run: self.run,
            place: queue.arrivals,
            runner: caller.runner,
            mailbox: Arc::clone(&queue.mailbox),
        })
    }

    pub(super) fn add_runner(&mut self, runner: Runner) -> Leader {
        let overlap = match self.refresh {
            _ if self.runners.is_empty() => Overlap::Nobody,
            Some(_) => Overlap::Refresher,
            None => Overlap::Leader,
        };
        self.runners.push(runner);
        if let Some(queue) = &mut self.queue {
            queue.restart_clock();
        }
        Leader::new(self.run, self.round, runner, overlap)
    }

    pub(super) fn has_waiters(&self) -> bool {
        self.queue
            .as_ref()
            .is_some_and(|queue| !queue.wakers.is_empty())
    }

    /// Call with the lock released.
    pub(super) fn wake_all(self) {
        if let Some(queue) = self.queue {
            queue.wakers.into_values().flatten().for_each(Waker::wake);
        }
    }
}

#[derive(Default)]
pub(super) struct Shard {
    flights: HashTable<Flight>,
    serial: u64,
}

impl Shard {
    pub(super) fn begin(&mut self, hash: u64, slot: Slot<'_>, caller: Caller) -> RunId {
        self.serial += 1;
        let run = RunId {
            hash,
            serial: self.serial,
        };
        let record = Flight {
            run,
            function: slot.function,
            arguments: SmallVec::from_slice(slot.arguments),
            refresh: caller.refresh,
            round: 0,
            stored_round: 0,
            runners: smallvec![caller.runner],
            queue: None,
        };
        self.flights
            .insert_unique(hash, record, |record| record.run.hash);
        run
    }

    pub(super) fn by_slot(&mut self, hash: u64, slot: Slot<'_>) -> Option<&mut Flight> {
        self.flights.find_mut(hash, |record| {
            record.function == slot.function && *record.arguments == *slot.arguments
        })
    }

    pub(super) fn by_run(&mut self, run: RunId) -> Option<&mut Flight> {
        self.flights.find_mut(run.hash, |record| record.run == run)
    }

    pub(super) fn remove(&mut self, run: RunId) -> Option<Flight> {
        let entry = self
            .flights
            .find_entry(run.hash, |record| record.run == run);
        let (record, _) = entry.ok()?.remove();
        if self.flights.is_empty() && self.flights.capacity() > IDLE_CAPACITY {
            self.flights = HashTable::new();
        }
        Some(record)
    }

    pub(super) fn remove_functions(&mut self, chosen: impl Fn(FunctionId) -> bool) -> Vec<Flight> {
        self.flights
            .extract_if(|record| chosen(record.function))
            .collect()
    }

    /// After someone left `run`: if nobody leads it, gives the waiter to wake, or else ends it.
    pub(super) fn find_successor(&mut self, run: RunId) -> Option<Waker> {
        let record = self
            .by_run(run)
            .filter(|record| record.runners.is_empty())?;
        match record
            .queue
            .as_mut()
            .and_then(|queue| queue.wakers.values_mut().next())
        {
            // A waiter with no waker is already on its way to look.
            Some(waker) => waker.take(),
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
