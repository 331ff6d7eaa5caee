//! The concurrent table and its byte budget.
//!
//! # Hits
//!
//! A hit takes no lock and performs one atomic read-modify-write, on a cache line that is normally
//! its thread's alone: see [`raw`]. Its counts go to a [counts](counts::Counts) beside that line. It
//! notes its use in the entry itself, and skips even that for an entry that is already as hot as can
//! be recorded, so threads that share hot keys only read them.
//!
//! # Changes
//!
//! One lock covers every change, because there is one budget and a victim may be any entry. A node
//! is allocated before the lock is taken. What leaves the cache is handed to the caller as
//! [`Released`], so no `Clone` or `Drop` of a value runs under any lock.
//!
//! # Lock order
//!
//! A caller's flight lock, then one of: the writer's lock, the list of orphans, a set of counts's carry
//! lock. None of those three is held while another is taken. A writer may also wait for a reader to
//! finish a search, during which the reader takes no lock but the carry lock and runs no user code.

mod counts;
mod facts;
mod growing;
mod raw;
mod store;
#[cfg(all(test, not(cachey_shuttle)))]
mod tests;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use self::counts::Counts;
pub(crate) use self::counts::Tally;
use self::facts::{Metadata, NEVER};
use self::raw::{Boxed, Few, Table};
use self::store::{Change, Contents};
use crate::clock::{Clock, Time, nanos};
use crate::key::{FunctionId, Slot};
use crate::policy::{Departure, GhostAddresses, Policy, Ranking, Ticks, Usage};
use crate::record::Record;

/// What the policy needs to know of a value.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Weight {
    /// The value's `cache_size()`.
    pub(crate) bytes: u64,
    pub(crate) cost: Duration,
}

/// What a value cost, in nanoseconds. Few hits need it as a `Duration`, which takes a division.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cost(u64);

impl From<Cost> for Duration {
    #[inline]
    fn from(Cost(nanos): Cost) -> Self {
        Self::from_nanos(nanos)
    }
}

/// Why a slot is empty, as far as is remembered.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Absence {
    New,
    Expired,
    Evicted,
    Rejected,
}

/// What left the cache. Dropping it drops the values, so hold no lock then. A destructor may use the
/// cache, and a panic in one goes no further.
#[derive(Default)]
#[must_use = "drop it once no lock is held"]
pub(crate) struct Released {
    nodes: Few<Boxed>,
    evicted: Few<(FunctionId, u64)>,
}

impl Released {
    /// The function and charge of each entry that left for want of room.
    pub(crate) fn evicted(&self) -> impl Iterator<Item = (FunctionId, u64)> {
        self.evicted.iter().copied()
    }
}

/// The memory tier.
pub(crate) struct Memory {
    table: Table<Contents, Counts>,
    clock: Ticks,
    ghost_addresses: Arc<GhostAddresses>,
    /// Changed only under the writer's lock.
    budget: AtomicU64,
    time: Clock,
}

impl Memory {
    pub(crate) fn new(budget: u64, ranking: Ranking, time: Clock) -> Self {
        let clock = Ticks::new(ranking);
        let policy = Policy::new(&clock);
        Self {
            ghost_addresses: policy.ghost_addresses(),
            table: Table::new(Contents::new(policy)),
            clock,
            budget: AtomicU64::new(budget),
            time,
        }
    }

    /// The value and its cost. This is a use, and counts a hit but never a miss.
    #[inline(always)]
    pub(crate) fn get<V: Clone + 'static>(
        &self,
        slot: Slot<'_>,
        accept: impl FnOnce(&Arc<Record>) -> bool,
    ) -> Option<(V, Cost)> {
        self.table.read(
            slot,
            |facts| facts.record.as_ref().is_none_or(accept),
            #[inline(always)]
            |value: &V, facts, counts| {
                let (value, nanos) = (value.clone(), facts.usage.nanos);
                counts.count_hit(slot.function, nanos);
                self.clock.note_hit(&facts.usage, &counts.uses);
                (value, Cost(nanos))
            },
        )
    }

    /// Not a use, and not counted.
    pub(crate) fn peek<V: Clone + 'static>(
        &self,
        slot: Slot<'_>,
        accept: impl FnOnce(&Arc<Record>) -> bool,
    ) -> Option<(V, Cost)> {
        (self.table).read(
            slot,
            |facts| facts.record.as_ref().is_none_or(accept),
            |value: &V, facts, _| (value.clone(), Cost(facts.usage.nanos)),
        )
    }

    /// Not a use, and not counted. It runs no user code.
    pub(crate) fn record(&self, slot: Slot<'_>) -> Option<Option<Arc<Record>>> {
        self.table.glance(slot, |facts| facts.record.clone())
    }

    /// Starts to fetch what `insert` will need for this slot, while its value is being computed.
    #[inline]
    pub(crate) fn expect(&self, slot: Slot<'_>) {
        raw::prefetch(self.ghost_addresses.address(self.table.hash(slot)));
    }

    /// Returns whether the value was admitted. Either way, the slot's old value is gone.
    #[inline]
    pub(crate) fn insert<V>(
        &self,
        slot: Slot<'_>,
        value: V,
        weight: Weight,
        record: Option<Arc<Record>>,
    ) -> (bool, Released)
    where
        V: Send + Sync + 'static,
    {
        let charge = facts::charge::<V>(slot.arguments.len(), weight.bytes, record.as_deref());
        let facts = Metadata {
            usage: Usage::new(charge.unwrap_or(u64::MAX), nanos(weight.cost)),
            record,
        };
        let node = Boxed::new(facts, slot, value);
        self.insert_node(slot, node, charge.is_some())
    }

    fn insert_node(&self, slot: Slot<'_>, node: Boxed, chargeable: bool) -> (bool, Released) {
        let hash = self.table.hash(slot);
        let (outcome, mut released) = self.change(|change| {
            if chargeable {
                return change.insert(hash, node);
            }
            change.reject(hash, slot);
            Err(node)
        });
        let admitted = outcome.map_err(|node| released.nodes.push(node)).is_ok();
        (admitted, released)
    }

    /// For a value that was not offered: counts a rejection and removes the slot's old value.
    pub(crate) fn reject(&self, slot: Slot<'_>) -> Released {
        let hash = self.table.hash(slot);
        self.change(|change| change.reject(hash, slot)).1
    }

    /// Returns whether a live entry was there.
    pub(crate) fn remove(&self, slot: Slot<'_>) -> (bool, Released) {
        let hash = self.table.hash(slot);
        self.change(|change| change.remove(hash, slot))
    }

    /// Returns how many live entries those functions had.
    pub(crate) fn remove_functions(&self, functions: &[FunctionId]) -> (u64, Released) {
        self.change(|change| change.remove_where(|function| functions.contains(&function)))
    }

    pub(crate) fn clear(&self) -> Released {
        let clear = |change: &mut Change<'_, '_>| {
            change.store.policy.forget_ghosts();
            change.remove_where(|_| true)
        };
        self.change(clear).1
    }

    pub(crate) fn resize(&self, budget: u64) -> Released {
        self.change(|change| change.resize(budget)).1
    }

    #[inline]
    pub(crate) fn budget(&self) -> u64 {
        self.budget.load(Relaxed)
    }

    /// What the resident entries are charged.
    pub(crate) fn bytes(&self) -> u64 {
        self.table.inspect(|store| store.policy.bytes())
    }

    #[inline]
    pub(crate) fn count_miss(&self, function: FunctionId) {
        self.table.with_counts(|counts| counts.count_miss(function));
    }

    /// For a call that was answered from elsewhere.
    pub(crate) fn count_hit(&self, function: FunctionId, saved: Duration) {
        (self.table).with_counts(|counts| counts.count_hit(function, nanos(saved)));
    }

    pub(crate) fn absence(&self, slot: Slot<'_>) -> Absence {
        let deadline = self.table.glance(slot, |facts| facts.deadline());
        if deadline.is_some_and(|deadline| !self.is_ahead(deadline)) {
            return Absence::Expired;
        }
        let hash = self.table.hash(slot);
        match self.table.inspect(|store| store.policy.departure(hash)) {
            None => Absence::New,
            Some(Departure::Expired) => Absence::Expired,
            Some(Departure::Evicted) => Absence::Evicted,
            Some(Departure::Rejected) => Absence::Rejected,
        }
    }

    /// The counts of each function that has any. Entries and bytes are those of one instant.
    pub(crate) fn tallies(&self) -> Vec<(FunctionId, Tally)> {
        let mut tallies = self.table.inspect(|store| store.tallies.clone());
        for counts in self.table.all_counts() {
            counts.add_to(&mut tallies);
        }
        let tallies = (0..).map(FunctionId).zip(tallies);
        (tallies.filter(|(_, tally)| *tally != Tally::default())).collect()
    }

    #[inline]
    fn change<R>(&self, change: impl FnOnce(&mut Change<'_, '_>) -> R) -> (R, Released) {
        let mut released = Released::default();
        let result = self.table.edit(&mut released.nodes, |editor, store| {
            change(&mut Change {
                memory: self,
                editor,
                store,
                evicted: &mut released.evicted,
            })
        });
        (result, released)
    }

    #[inline]
    fn is_live(&self, facts: &Metadata) -> bool {
        self.is_ahead(facts.deadline())
    }

    #[inline]
    fn is_ahead(&self, deadline: u64) -> bool {
        deadline == NEVER || self.time.is_before(Time(deadline))
    }

    #[cold]
    fn now(&self) -> u64 {
        self.time.now().0
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        drop(self.clear());
    }
}
