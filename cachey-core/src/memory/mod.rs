//! The concurrent table and its byte budget.
//!
//! # Hits
//!
//! A hit takes no lock and performs one atomic read-modify-write, on a cache line that is normally
//! its thread's alone: see [`raw`]. Its [counts] lie beside that line. A number under a short key
//! lives in the table itself, and any other result in a box. A hit notes its use in the table, and
//! skips even that for an entry that is already as hot as can be recorded, so threads that share hot
//! keys only read them.
//!
//! # Changes
//!
//! Each shard has a lock, and a [writer] holds one at a time. There is still one budget, and a victim
//! may be any entry: a writer chooses its [victims] with no lock held, evicts each under its own
//! shard's, and keeps the room that it made as credit until its entry is in. While results are
//! [cheap](pace), it first tries the newcomer's neighbours, under the lock that it already holds.
//! What leaves the cache is handed to the caller as [`Released`], so no `Clone` or `Drop` of a value
//! runs under any lock.
//!
//! # Lock order
//!
//! A caller's flight lock, the writer's own sampler, the learner, one shard or all of them in order,
//! then one of: the indexes, a carry lock of the counts. Dropping [`Released`] may wait for a reader to
//! finish a search, during which the reader takes no lock but its carry lock and runs no user code.

mod counts;
mod entry;
mod growing;
mod pace;
mod raw;
mod read;
mod released;
mod state;
#[cfg(all(test, not(any(cachey_shuttle, cachey_loom))))]
mod tests;
mod victims;
mod word;
mod writer;

use std::any::{Any, TypeId};
use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::counts::Tally;
use self::entry::{ENTRY_BYTES, Entry, Probe};
pub(crate) use self::raw::Unfound;
use self::raw::{Boxed, Value, shard_of};
pub(crate) use self::read::Cost;
pub(crate) use self::released::Released;
pub(crate) use self::state::Memory;
use self::word::Kind;
use self::writer::{Writer, expiry};
use crate::clock::nanos;
use crate::key::{FunctionId, Slot};
use crate::policy::{Departure, Stamp};
use crate::record::Record;

/// An entry's share of the index of deadlines, whose tree nodes are about half full.
const DEADLINE_BYTES: u64 = 40;
/// A smaller value has too few victims to keep others waiting.
const LEAST_BYTES_TO_PREPARE: u64 = 1 << 16;

/// What the policy needs to know of a value.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Weight {
    /// The value's own bytes and those that it owns.
    pub(crate) bytes: u64,
    pub(crate) cost: Duration,
}

/// Why a slot is empty, as far as is remembered.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Absence {
    New,
    Expired,
    Evicted,
    Rejected,
}

/// What a boxed entry takes from the budget. It saturates at a charge that no budget admits.
fn charge(key_len: usize, bytes: u64, record: Option<&Record>) -> u64 {
    let record = record.map_or(0, |record| {
        record.bytes() + record.expires().map_or(0, |_| DEADLINE_BYTES)
    });
    let overhead = ENTRY_BYTES + Boxed::overhead(key_len) as u64 + record;
    bytes.saturating_add(overhead)
}

impl Memory {
    /// Returns whether the value was admitted. Either way, the slot's old value is gone. Having no
    /// value counts as a rejection.
    #[inline]
    pub(crate) fn offer<'a, V: Send + Sync + 'static>(
        &'a self,
        slot: Slot<'_>,
        value: Option<V>,
        weight: Weight,
        record: Option<&Arc<Record>>,
        released: &mut Released<'a>,
    ) -> bool {
        let probe = self.table.seeds.probe(slot);
        let Some(value) = value else {
            let identity = Entry::boxed_identity(&probe, u64::MAX);
            return self.admit(&probe, identity, Duration::MAX, None, released);
        };
        let packed = pack(&probe, &value, TypeId::of::<V>(), weight).filter(|_| record.is_none());
        let (identity, value) = packed.unwrap_or_else(|| {
            let bytes = weight.bytes.max(size_of::<V>() as u64);
            let bytes = charge(slot.arguments.len(), bytes, record.map(Arc::as_ref));
            let boxed = Boxed::new(slot.arguments, value, record.cloned());
            (Entry::boxed_identity(&probe, bytes), Value::Boxed(boxed))
        });
        self.admit(&probe, identity, weight.cost, Some(value), released)
    }

    fn admit<'a>(
        &'a self,
        probe: &Probe<'_>,
        identity: [u64; 3],
        cost: Duration,
        value: Option<Value>,
        released: &mut Released<'a>,
    ) -> bool {
        assert!(
            probe.slot.function.0 < 1 << 24,
            "a program has under 2^24 memoized functions"
        );
        let entry = Entry {
            identity,
            word: 0,
            nanos: nanos(cost),
            stamp: Stamp(0),
        };
        Writer::new(self, released).insert(probe, entry, value)
    }

    /// [`offer`](Self::offer) as a change by itself.
    #[cfg(all(test, not(cachey_loom)))]
    pub(crate) fn insert<V: Send + Sync + 'static>(
        &self,
        slot: Slot<'_>,
        value: V,
        weight: Weight,
        record: Option<Arc<Record>>,
    ) -> (bool, Released<'_>) {
        let mut released = Released::new(self);
        (
            self.offer(slot, Some(value), weight, record.as_ref(), &mut released),
            released,
        )
    }

    /// Evicts for a large value ahead of `offer`, whose caller holds a lock that others want.
    #[inline]
    pub(crate) fn prepare(
        &self,
        slot: Slot<'_>,
        weight: Weight,
        record: Option<&Record>,
    ) -> Option<Released<'_>> {
        let make_room = |writer: &mut Writer<'_, '_>| {
            let bytes = charge(slot.arguments.len(), weight.bytes, record);
            writer.make_room_for(&self.table.seeds.probe(slot), bytes, nanos(weight.cost));
        };
        (weight.bytes >= LEAST_BYTES_TO_PREPARE).then(|| self.write(make_room).1)
    }

    /// Returns whether a live entry was there.
    pub(crate) fn remove(&self, slot: Slot<'_>) -> (bool, Released<'_>) {
        self.write(|writer| writer.remove(&self.table.seeds.probe(slot)))
    }

    /// Returns how many live entries those functions had.
    pub(crate) fn remove_functions(&self, functions: &[FunctionId]) -> (u64, Released<'_>) {
        self.write(|writer| writer.remove_functions(functions))
    }

    pub(crate) fn clear(&self) -> Released<'_> {
        self.write(|writer| writer.clear()).1
    }

    pub(crate) fn resize(&self, budget: u64) -> Released<'_> {
        self.write(|writer| writer.resize(budget)).1
    }

    #[inline]
    fn write<'a, R>(&'a self, change: impl FnOnce(&mut Writer<'a, '_>) -> R) -> (R, Released<'a>) {
        let mut released = Released::new(self);
        let result = change(&mut Writer::new(self, &mut released));
        (result, released)
    }

    #[inline]
    pub(crate) fn count_miss(&self, function: FunctionId) {
        self.table.guard().local().counts.of(function).misses.add(1);
    }

    /// For a call that was answered from elsewhere.
    pub(crate) fn count_hit(&self, function: FunctionId, saved: Duration) {
        self.table
            .guard()
            .local()
            .counts
            .count_hit(function, nanos(saved));
    }

    pub(crate) fn absence(&self, slot: Slot<'_>) -> Absence {
        let probe = self.table.seeds.probe(slot);
        let mut shard = self.table.lock(shard_of(probe.hash));
        let expiry = shard
            .find(&probe)
            .and_then(|found| expiry(shard.view(&found)));
        if expiry.is_some_and(|expiry| !self.clock.is_before(expiry)) {
            return Absence::Expired;
        }
        match shard.state().ghosts.get(probe.hash) {
            None => Absence::New,
            Some((_, Departure::Expired)) => Absence::Expired,
            Some((_, Departure::Evicted)) => Absence::Evicted,
            Some((_, Departure::Rejected)) => Absence::Rejected,
        }
    }

    /// The counts of each function that has any. Entries and bytes are those of one instant.
    pub(crate) fn tallies(&self) -> Vec<(FunctionId, Tally)> {
        let tallies = (0..).map(FunctionId).zip(self.sum_counts(&self.lock_all()));
        (tallies.filter(|(_, tally)| *tally != Tally::default())).collect()
    }
}

/// The identity and word of a value that can live in the table.
#[cfg_attr(not(debug_assertions), inline(always))]
fn pack(
    probe: &Probe<'_>,
    value: &dyn Any,
    type_id: TypeId,
    weight: Weight,
) -> Option<([u64; 3], Value)> {
    let key = (probe.short).filter(|_| weight.bytes <= size_of::<u64>() as u64)?;
    let kind = Kind::of(type_id);
    Some((
        Entry::inline_identity(key, kind),
        Value::Word(kind.pack(value)?),
    ))
}

impl Drop for Memory {
    fn drop(&mut self) {
        drop(self.clear());
    }
}
