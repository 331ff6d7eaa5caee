//! Everything that changes which entries are resident. It drops no value.

mod accounts;
mod deadlines;
mod eviction;

use std::mem;

pub(super) use self::deadlines::expiry;
use super::entry::{Entry, Probe};
use super::raw::{SHARDS, Value, shard_of};
use super::released::Released;
use super::state::{Guard, Local, Memory};
use super::victims::Victims;
use crate::key::FunctionId;
use crate::policy::{Candidate, Departure, Now, Usage};
use crate::sync::atomic::Ordering::Relaxed;

/// Each new entry clears away more than one expired one, so that they do not pile up.
const EXPIRED_PER_INSERT: usize = 2;

/// One change to the cache. It locks one shard at a time.
pub(super) struct Writer<'a, 'b> {
    memory: &'a Memory,
    guard: Guard<'a>,
    local: &'a Local,
    released: &'b mut Released<'a>,
    /// Room that this writer has made. It stays in the total, so that no other writer takes it.
    credit: u64,
    /// Entries that shards have reported to it, and that the total does not show yet.
    entries: isize,
}

impl Drop for Writer<'_, '_> {
    #[inline]
    fn drop(&mut self) {
        self.publish_totals();
    }
}

impl<'a, 'b> Writer<'a, 'b> {
    #[inline]
    pub(super) fn new(memory: &'a Memory, released: &'b mut Released<'a>) -> Self {
        let guard = memory.table.guard();
        Self {
            memory,
            local: guard.local(),
            guard,
            released,
            credit: 0,
            entries: 0,
        }
    }

    /// Returns whether `value` was admitted. Either way, the slot's old value is gone.
    ///
    /// It is not offered if there is none, or it is charged more than any budget.
    pub(super) fn insert(
        &mut self,
        probe: &Probe<'_>,
        mut entry: Entry,
        value: Option<Value>,
    ) -> bool {
        let (memory, bytes) = (self.memory, entry.bytes());
        if (self.local.pace).note_miss(&memory.policy, entry.nanos, self.residents()) {
            self.with_chooser(|chooser| chooser.tick());
        }
        self.remove_expired(EXPIRED_PER_INSERT, 0);

        let mut shard = memory.table.lock(shard_of(probe.hash));
        let mut old = shard.find(probe);
        let now = self.now();
        let before = match &old {
            Some(old) => Some(old.entry().stamp),
            None => (shard.state().ghosts.recall(probe.hash))
                .map(|ghost| memory.policy.restore(ghost, now)),
        };
        entry.stamp = memory.policy.after_miss(before, now, &self.local.uses);

        let mut score = None;
        if let Some(value) = value {
            while bytes <= memory.budget() && bytes < u64::MAX {
                // Readers find the old value until the new one takes its place.
                let needed =
                    bytes.saturating_sub(old.as_ref().map_or(0, |old| old.entry().bytes()));
                let Err(shortfall) = self.reserve(needed) else {
                    self.put(&mut shard, probe.hash, entry, value, old.as_ref());
                    drop(shard);
                    if let Some(score) = score {
                        let newcomer = Candidate::new(score, probe.hash);
                        self.local.sampler.lock().shortlist.offer(newcomer);
                    }
                    return true;
                };
                let limit = memory.policy.score(&entry.usage(), now);
                if old.is_none() && self.evict_neighbour(&mut shard, shortfall, limit, probe.hash) {
                    continue;
                }
                drop(shard);
                score = Some(limit);
                let has_room = self.make_room(shortfall, limit, probe.hash);
                shard = memory.table.lock(shard_of(probe.hash));
                old = shard.find(probe);
                if !has_room {
                    break;
                }
            }
            self.released.garbage.add(value);
        }
        if let Some(old) = old {
            self.remove_found(&mut shard, &old);
        }
        self.local.counts.of(probe.slot.function).rejections.add(1);
        self.remember(&mut shard, probe.hash, entry.stamp, Departure::Rejected);
        false
    }

    /// Evicts what inserting an entry of this charge and cost would, if it would be admitted.
    pub(super) fn make_room_for(&mut self, probe: &Probe<'_>, bytes: u64, nanos: u64) {
        let (memory, now) = (self.memory, self.now());
        let mut shard = memory.table.lock(shard_of(probe.hash));
        let old = shard.find(probe).map(|old| *old.entry());
        let ghost =
            (shard.state().ghosts.get(probe.hash)).map(|ghost| memory.policy.restore(ghost.0, now));
        drop(shard);
        let stamp = memory
            .policy
            .foresee(old.map(|old| old.stamp).or(ghost), now);
        let Some(room) = memory.budget().checked_sub(bytes) else {
            return;
        };
        let shortfall = memory.bytes().saturating_sub(room).min(bytes);
        let shortfall = shortfall.saturating_sub(old.map_or(0, |old| old.bytes()));
        let limit = memory.policy.score(
            &Usage {
                bytes,
                nanos,
                stamp,
            },
            now,
        );
        self.make_room(shortfall, limit, probe.hash);
        if self.entries < -(SHARDS as isize) {
            self.trim();
        }
    }

    /// Whether a live entry was there.
    pub(super) fn remove(&mut self, probe: &Probe<'_>) -> bool {
        let mut shard = self.memory.table.lock(shard_of(probe.hash));
        let was_live =
            (shard.find(probe)).is_some_and(|found| self.remove_found(&mut shard, &found));
        shard.state().ghosts.trim(self.ghost_room());
        was_live
    }

    /// Returns how many live entries were removed.
    pub(super) fn remove_functions(&mut self, functions: &[FunctionId]) -> u64 {
        let table = &self.memory.table;
        let locked = self.memory.lock_all();
        let of_thread = |local: &Local| {
            let entries = functions
                .iter()
                .map(|&function| local.counts.of(function).entries.get());
            entries.fold(0, u64::wrapping_add)
        };
        if table.locals().map(of_thread).fold(0, u64::wrapping_add) == 0 {
            return 0;
        }
        drop(locked);
        let is_unwanted = |entry: &Entry| functions.contains(&entry.function());
        let mut live = 0;
        for index in 0..SHARDS {
            let mut shard = table.lock(index);
            let unwanted = shard.entries().filter(is_unwanted);
            for hash in Vec::from_iter(unwanted.map(|entry| table.seeds.hash_of(&entry))) {
                if let Some(found) = shard.find_hash(hash, is_unwanted) {
                    live += u64::from(self.remove_found(&mut shard, &found));
                }
            }
        }
        self.trim();
        live
    }

    /// Its time does not grow with the entries. They are freed when `Released` is dropped.
    pub(super) fn clear(&mut self) {
        let mut shards = self.memory.lock_all();
        for (function, tally) in (0..).map(FunctionId).zip(self.memory.sum_counts(&shards)) {
            if tally.entries > 0 {
                let counts = self.local.counts.of(function);
                counts.entries.subtract(tally.entries);
                counts.bytes.subtract(tally.bytes);
            }
        }
        for shard in &mut shards {
            shard.clear(&mut self.released.garbage);
            let state = mem::take(shard.state());
            self.entries -= state.reported as isize;
            self.credit += state.bytes;
        }
        (self.memory)
            .change_indexes(|indexes| self.released.indexes = Some(Box::new(mem::take(indexes))));
        self.publish_totals();
    }

    pub(super) fn resize(&mut self, budget: u64) {
        let memory = self.memory;
        let locked = memory.lock_all();
        memory.totals.budget.store(budget, Relaxed);
        drop(locked);
        let excess = || memory.bytes().saturating_sub(memory.budget());
        self.remove_expired(EXPIRED_PER_INSERT, excess());
        self.publish_totals();
        while excess() > 0 {
            let mut victims = Victims::new();
            self.with_chooser(|chooser| {
                if !chooser.choose(excess(), f64::INFINITY, 0, &mut victims) {
                    // The rest is room that another writer is about to use or give back.
                    chooser.choose_among_all(excess(), f64::INFINITY, None, &mut victims);
                    crate::sync::thread::yield_now();
                }
            });
            self.evict(&victims);
            self.publish_totals();
        }
        self.trim();
    }

    #[inline]
    fn now(&self) -> Now {
        self.local.pace.now(&self.memory.policy)
    }

    /// Gives back the memory that the remaining entries do not pay for.
    fn trim(&mut self) {
        for index in 0..SHARDS {
            let mut shard = self.memory.table.lock(index);
            shard.state().ghosts.trim(self.ghost_room());
            if shard.len() == 0 {
                shard.clear(&mut self.released.garbage);
            }
        }
    }
}
