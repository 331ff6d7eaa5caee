//! The flights of one cache: joining, ending and calling them off.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;
use std::task::Waker;

use super::queue::{Ending, SharedResult};
use super::runner::Runner;
use super::shard::{Caller, Flight, Leader, Overlap, Role, RunId, Shard};
use crate::key::{FunctionId, Slot};
use crate::sync::{Mutex, MutexGuard};

const SHARDS: usize = 16;

/// Keeps neighbouring locks off one cache line.
#[repr(align(128))]
struct Padded(Mutex<Shard>);

/// The runs in progress in one cache.
pub(crate) struct Flights {
    shards: [Padded; SHARDS],
    hasher: foldhash::fast::RandomState,
}

impl Flights {
    pub(crate) fn new() -> Self {
        Self {
            shards: std::array::from_fn(|_| Padded(Mutex::new(Shard::default()))),
            hasher: foldhash::fast::RandomState::default(),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    #[expect(clippy::manual_hash_one, reason = "that is not inlined")]
    fn hash(&self, slot: Slot<'_>) -> u64 {
        let mut hasher = self.hasher.build_hasher();
        slot.hash(&mut hasher);
        hasher.finish()
    }

    #[inline]
    pub(super) fn lock(&self, hash: u64) -> MutexGuard<'_, Shard> {
        // The table itself uses the lowest and highest bits.
        self.shards[(hash >> 32) as usize % SHARDS].0.lock()
    }

    pub(crate) fn join(&self, slot: Slot<'_>, caller: Caller) -> Role {
        let hash = self.hash(slot);
        let mut shard = self.lock(hash);
        let superseded = match shard.by_slot(hash, slot) {
            None => None,
            Some(flight) if caller.refresh.is_none_or(|id| flight.refresh == Some(id)) => {
                return flight.admit(caller);
            }
            Some(flight) if flight.refresh.is_some() => {
                flight.refresh = caller.refresh;
                flight.round += 1;
                return Role::Lead(flight.add_runner(caller.runner));
            }
            Some(flight) => {
                let run = flight.run;
                shard.remove(run)
            }
        };
        let run = shard.begin(hash, slot, &caller);
        drop(shard);
        superseded.into_iter().for_each(Flight::wake_all);
        Role::Lead(Leader {
            run,
            round: 0,
            runner: caller.runner,
            overlap: Overlap::Nobody,
        })
    }

    /// [`join`](Self::join) for a caller under no refresh, if nobody else has joined.
    #[inline]
    pub(crate) fn lead_if_idle(&self, slot: Slot<'_>) -> Option<Leader> {
        let hash = self.hash(slot);
        let caller = Caller {
            runner: Runner::this_thread(),
            refresh: None,
            patience: None,
        };
        let mut shard = self.lock(hash);
        if shard.by_slot(hash, slot).is_some() {
            return None;
        }
        Some(Leader {
            run: shard.begin(hash, slot, &caller),
            round: 0,
            runner: caller.runner,
            overlap: Overlap::Nobody,
        })
    }

    pub(crate) fn is_running(&self, slot: Slot<'_>) -> bool {
        let hash = self.hash(slot);
        self.lock(hash).by_slot(hash, slot).is_some()
    }

    /// Calls off the run of `slot`, if any, and makes `change` before another can start.
    pub(crate) fn call_off<T>(&self, slot: Slot<'_>, change: impl FnOnce() -> T) -> T {
        let hash = self.hash(slot);
        let mut shard = self.lock(hash);
        let run: Option<RunId> = shard.by_slot(hash, slot).map(|flight| flight.run);
        let flight = run.and_then(|run| shard.remove(run));
        let changed = change();
        drop(shard);
        flight.into_iter().for_each(Flight::wake_all);
        changed
    }

    /// Calls off every run of the chosen functions, and makes `change` before any run can start:
    /// one that started in between could build its result from entries that are about to go.
    pub(crate) fn call_off_functions<T>(
        &self,
        chosen: impl Fn(FunctionId) -> bool,
        change: impl FnOnce() -> T,
    ) -> T {
        let mut shards = self.shards.each_ref().map(|shard| shard.0.lock());
        let flights: Vec<Flight> = shards
            .iter_mut()
            .flat_map(|shard| shard.remove_functions(&chosen))
            .collect();
        let changed = change();
        drop(shards);
        flights.into_iter().for_each(Flight::wake_all);
        changed
    }

    #[cfg(all(test, cachey_shuttle))]
    pub(crate) fn is_empty(&self) -> bool {
        self.shards.iter().all(|shard| shard.0.lock().is_empty())
    }
}

/// What a leader does.
impl Flights {
    /// Ends a run that succeeded: calls `store` under the lock, and hands waiters what `share` makes.
    ///
    /// Gives `None`, without calling `store`, if the run was called off or another leader ended it.
    #[inline]
    pub(crate) fn finish<T>(
        &self,
        leader: Leader,
        share: impl FnOnce() -> Option<SharedResult>,
        store: impl FnOnce() -> T,
    ) -> Option<T> {
        let mut shard = self.lock(leader.run.hash);
        if shard.end_if_alone(&leader) {
            return Some(store());
        }
        self.finish_shared(shard, leader, share, store)
    }

    #[cold]
    fn finish_shared<'a, T>(
        &'a self,
        locked: MutexGuard<'a, Shard>,
        leader: Leader,
        share: impl FnOnce() -> Option<SharedResult>,
        store: impl FnOnce() -> T,
    ) -> Option<T> {
        let mut result = None;
        let mut shard = locked;
        if shard
            .by_run(leader.run)
            .is_some_and(|flight| flight.has_waiters() && flight.round == leader.round)
        {
            drop(shard);
            result = share().map(Arc::new);
            shard = self.lock(leader.run.hash);
        }
        if let Some(flight) = shard.by_run(leader.run)
            && flight.round != leader.round
        {
            // The run goes on for a later refresh. Meanwhile this value is better than the old one.
            let is_newest = flight.stored_round <= leader.round;
            flight.stored_round = flight.stored_round.max(leader.round);
            let stored = if is_newest { Some(store()) } else { None };
            drop(shard);
            self.give_up(leader, Ending::Left);
            return stored;
        }
        let Some(flight) = shard.remove(leader.run) else {
            // Before the user's values in `result` and `store` drop.
            drop(shard);
            return None;
        };
        let stored = store();
        if let (Some(queue), Some(result)) = (&flight.queue, &result) {
            queue.result.get_or_init(|| Arc::clone(result));
        }
        drop(shard);
        flight.wake_all();
        Some(stored)
    }

    /// Ends a run that has no value to share. One waiter takes over, and so does every one that has
    /// now sat through too many failures.
    pub(crate) fn give_up(&self, leader: Leader, ending: Ending) {
        let mut shard = self.lock(leader.run.hash);
        let Some(flight) = shard.by_run(leader.run) else {
            return;
        };
        if let Some(at) = flight
            .runners
            .iter()
            .position(|runner| *runner == leader.runner)
        {
            flight.runners.swap_remove(at);
        }
        let released = flight.queue.as_mut().map(|queue| queue.note_ending(ending));
        let successor = shard.find_successor(leader.run);
        drop(shard);
        released
            .into_iter()
            .flatten()
            .chain(successor)
            .for_each(Waker::wake);
    }

    /// The run goes on as `runner`, on another thread.
    pub(crate) fn hand_over(&self, leader: &mut Leader, runner: Runner) {
        let earlier = std::mem::replace(&mut leader.runner, runner.clone());
        if let Some(flight) = self.lock(leader.run.hash).by_run(leader.run)
            && let Some(own) = flight.runners.iter_mut().find(|other| **other == earlier)
        {
            *own = runner;
        }
    }

    /// False once the run was called off or ended.
    pub(crate) fn is_current(&self, leader: &Leader) -> bool {
        self.lock(leader.run.hash).by_run(leader.run).is_some()
    }

    /// Tells the waiters that the leader is not stalled: it is itself waiting, for another process.
    pub(crate) fn reassure(&self, leader: &Leader) {
        if let Some(flight) = self.lock(leader.run.hash).by_run(leader.run)
            && let Some(queue) = &mut flight.queue
        {
            queue.restart_clock();
        }
    }
}
