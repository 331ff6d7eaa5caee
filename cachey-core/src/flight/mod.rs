//! One computation per key.
//!
//! The first caller of a key leads; later ones wait for its value. A record of the run exists only
//! while someone leads or waits. Removing the record is how a run is called off: a leader whose
//! record is gone stores nothing.
//!
//! A shard's lock is held around a change to the memory tier, so that storing a value and calling
//! its run off cannot interleave. It is never held while a user's code or a waker runs.

mod lead;
mod record;
mod waiter;

use std::hash::BuildHasher;
use std::time::Duration;

pub(crate) use lead::{Leader, Overlap};
pub(crate) use record::{Runner, SharedResult};
pub(crate) use waiter::{Waited, Waiter};

use crate::key::{FunctionId, Slot};
use crate::sync::{Mutex, MutexGuard};
use record::{Flight, RunId, Shard};

const SHARDS: usize = 16;

/// Keeps neighbouring locks off one cache line.
#[repr(align(128))]
struct Padded(Mutex<Shard>);

/// The runs in progress in one cache.
pub(crate) struct Flights {
    shards: [Padded; SHARDS],
    hasher: foldhash::fast::RandomState,
}

/// A caller's part in a run. It goes back to [`Flights`] exactly once.
pub(crate) enum Role {
    Lead(Leader),
    Wait(Waiter),
}

/// A caller that wants a key's value.
#[derive(Clone, Copy)]
pub(crate) struct Caller {
    pub(crate) runner: Runner,
    /// A caller under `refresh` shares only a run of the same refresh. It calls an ordinary run off,
    /// and starts beside another refresh's.
    pub(crate) refresh: Option<u64>,
    /// How long a run may keep the first waiter before one waiter starts its own.
    pub(crate) patience: Duration,
}

impl Flights {
    pub(crate) fn new() -> Self {
        Self {
            shards: std::array::from_fn(|_| Padded(Mutex::new(Shard::default()))),
            hasher: foldhash::fast::RandomState::default(),
        }
    }

    fn lock(&self, hash: u64) -> MutexGuard<'_, Shard> {
        // The table itself uses the lowest and highest bits.
        self.shards[(hash >> 32) as usize % SHARDS].0.lock()
    }

    pub(crate) fn join(&self, slot: Slot<'_>, caller: Caller) -> Role {
        let hash = self.hasher.hash_one(slot);
        let mut shard = self.lock(hash);
        let superseded = match shard.by_slot(hash, slot) {
            None => None,
            Some(record) if caller.refresh.is_none_or(|id| record.refresh == Some(id)) => {
                return record.admit(caller);
            }
            Some(record) if record.refresh.is_some() => {
                record.refresh = caller.refresh;
                record.round += 1;
                return Role::Lead(record.add_runner(caller.runner));
            }
            Some(record) => {
                let run = record.run;
                shard.remove(run)
            }
        };
        let run = shard.begin(hash, slot, caller);
        drop(shard);
        superseded.into_iter().for_each(Flight::wake_all);
        Role::Lead(Leader::new(run, 0, caller.runner, Overlap::Nobody))
    }

    pub(crate) fn is_running(&self, slot: Slot<'_>) -> bool {
        let hash = self.hasher.hash_one(slot);
        self.lock(hash).by_slot(hash, slot).is_some()
    }

    /// Calls off the run of `slot`, if any, and makes `change` before another can start.
    pub(crate) fn call_off<T>(&self, slot: Slot<'_>, change: impl FnOnce() -> T) -> T {
        let hash = self.hasher.hash_one(slot);
        let mut shard = self.lock(hash);
        let run: Option<RunId> = shard.by_slot(hash, slot).map(|record| record.run);
        let record = run.and_then(|run| shard.remove(run));
        let changed = change();
        drop(shard);
        record.into_iter().for_each(Flight::wake_all);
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
