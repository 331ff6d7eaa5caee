//! Everything that changes which entries are resident. It drops no value.

use std::mem;

use super::entry::{Entry, Probe};
use super::raw::{Located, SHARDS, Value, View, shard_of};
use super::released::Released;
use super::state::{Editor, Guard, Local, Memory};
use super::victims::{Chooser, Victims, neighbour};
use crate::clock::Time;
use crate::key::FunctionId;
use crate::policy::{Candidate, Departure, Ghosts, Now, SizeClasses, Stamp, Usage};
use crate::sync::atomic::Ordering::Relaxed;

/// Each new entry clears away more than one expired one, so that they do not pile up.
const EXPIRED_PER_INSERT: usize = 2;

/// A shard reports its number of entries once that has changed by more than one in so many.
const ENTRIES_PER_REPORT: usize = 32;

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

/// When a box's record lets memory free it.
pub(super) fn expiry(view: Option<View<'_>>) -> Option<Time> {
    view?.header().record.as_ref()?.expires()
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
    fn publish_totals(&mut self) {
        let totals = &self.memory.totals;
        if self.credit != 0 {
            totals.bytes.fetch_sub(mem::take(&mut self.credit), Relaxed);
        }
        if self.entries != 0 {
            totals
                .entries
                .fetch_add(mem::take(&mut self.entries), Relaxed);
        }
    }

    #[inline]
    fn residents(&self) -> usize {
        (self.memory.totals.entries.load(Relaxed) + self.entries).max(0) as usize
    }

    #[inline]
    fn now(&self) -> Now {
        self.local.pace.now(&self.memory.policy)
    }

    /// No shard may be locked.
    #[inline(never)]
    fn with_chooser<R>(&mut self, choose: impl FnOnce(&mut Chooser<'a, '_>) -> R) -> R {
        choose(&mut Chooser {
            memory: self.memory,
            residents: self.residents(),
            guard: &mut self.guard,
            pace: &self.local.pace,
            sampler: &mut self.local.sampler.lock(),
        })
    }

    /// Raises the credit to `bytes` from the budget's free room, or says how much more must leave.
    /// A shard is locked, so the budget stands still.
    #[inline]
    fn reserve(&mut self, bytes: u64) -> Result<(), u64> {
        let lacking = bytes.saturating_sub(self.credit);
        if lacking > 0 {
            let budget = self.memory.budget();
            let take = |used: u64| used.checked_add(lacking).filter(|used| *used <= budget);
            (self
                .memory
                .totals
                .bytes
                .fetch_update(Relaxed, Relaxed, take))
            .map_err(|used| lacking - budget.saturating_sub(used))?;
            self.credit = bytes;
        }
        Ok(())
    }

    /// Removes expired entries, then those that score at most `limit`, until `bytes` have left. If
    /// too few do, it evicts nothing and returns false.
    #[inline(never)]
    fn make_room(&mut self, bytes: u64, limit: f64, spared: u64) -> bool {
        let bytes = self.remove_expired(0, bytes);
        let mut victims = Victims::new();
        let has_room = self.with_chooser(|it| it.choose(bytes, limit, spared, &mut victims));
        self.evict(&victims);
        has_room
    }

    /// The quick way to [`make_room`](Self::make_room), for a newcomer with this hash.
    #[inline]
    fn evict_neighbour(
        &mut self,
        shard: &mut Editor<'a>,
        bytes: u64,
        limit: f64,
        hash: u64,
    ) -> bool {
        if !self.local.pace.is_hurried() || self.is_any_due() {
            return false;
        }
        match &neighbour(self.memory, shard, self.residents(), hash, self.now()) {
            Some((found, score)) if *score <= limit && found.entry().bytes() >= bytes => {
                self.evict_found(shard, found);
                true
            }
            _ => false,
        }
    }

    fn evict(&mut self, victims: &Victims) {
        for (victim, _) in victims {
            let mut shard = self.memory.table.lock(shard_of(victim.hash()));
            // Another thread may have chosen it too.
            if let Some(found) = shard.find_hash(victim.hash(), |_| true) {
                self.evict_found(&mut shard, &found);
            }
        }
    }

    #[inline]
    fn evict_found(&mut self, shard: &mut Editor<'a>, found: &Located) {
        let entry = found.entry();
        let why = match self.remove_found(shard, found) {
            true => Departure::Evicted,
            false => Departure::Expired,
        };
        if why == Departure::Evicted {
            self.local.counts.of(entry.function()).evictions.add(1);
            (self.released.departed).push((entry.function(), why, entry.bytes()));
        }
        self.remember(shard, found.hash(), entry.stamp, why);
    }

    #[inline]
    fn is_any_due(&self) -> bool {
        let next = Time(self.memory.totals.next_deadline.load(Relaxed));
        !self.memory.clock.is_before(next)
    }

    /// Looks at `fewest` entries that are due, and at more until `bytes` have left. Returns how many
    /// of those bytes have not.
    #[inline]
    fn remove_expired(&mut self, mut fewest: usize, mut bytes: u64) -> u64 {
        while (fewest > 0 || bytes > 0) && self.is_any_due() {
            fewest = fewest.saturating_sub(1);
            bytes = bytes.saturating_sub(self.remove_first_due());
        }
        bytes
    }

    /// Returns the bytes that left.
    #[cold]
    fn remove_first_due(&mut self) -> u64 {
        let memory = self.memory;
        let Some(listing @ (_, hash)) = memory.indexes.lock().deadlines.first().copied() else {
            return 0;
        };
        let mut shard = memory.table.lock(shard_of(hash));
        memory.change_indexes(|indexes| _ = indexes.deadlines.remove(&listing));
        let Some(found) = shard.find_hash(hash, Entry::is_boxed) else {
            return 0;
        };
        if !self.has_expired(&shard, &found) {
            // Its expiry has moved, or it is not the entry that was listed.
            self.unlist_deadline(hash, shard.view(&found));
            self.list_deadline(hash, shard.view(&found));
            return 0;
        }
        self.remove_found(&mut shard, &found);
        self.remember(&mut shard, hash, found.entry().stamp, Departure::Expired);
        found.entry().bytes()
    }

    #[inline]
    fn has_expired(&self, shard: &Editor<'a>, found: &Located) -> bool {
        expiry(shard.view(found)).is_some_and(|expiry| !self.memory.clock.is_before(expiry))
    }

    /// The credit and the old entry together cover the charge.
    #[inline]
    fn put(
        &mut self,
        shard: &mut Editor<'a>,
        hash: u64,
        entry: Entry,
        value: Value,
        old: Option<&Located>,
    ) {
        if let Some(old) = old {
            self.discharge(shard, old);
        }
        let bytes = entry.bytes();
        if let Value::Boxed(boxed) = &value {
            self.list_deadline(hash, Some(boxed.view()));
        }
        if bytes >= SizeClasses::LEAST_BYTES {
            self.memory.indexes.lock().sizes.add(hash, bytes);
        }
        shard.put(hash, entry, value, old, &mut self.released.garbage);
        let counts = self.local.counts.of(entry.function());
        counts.entries.add(1);
        counts.bytes.add(bytes);
        shard.state().bytes += bytes;
        self.credit -= bytes;
        self.report_entries(shard);
    }

    /// Not each time, since the total takes a locked instruction.
    #[inline]
    fn report_entries(&mut self, shard: &mut Editor<'a>) {
        let (len, reported) = (shard.len(), &mut shard.state().reported);
        if len.abs_diff(*reported) > len / ENTRIES_PER_REPORT {
            self.entries += len as isize - mem::replace(reported, len) as isize;
        }
    }

    /// Returns whether it was live.
    #[inline]
    fn remove_found(&mut self, shard: &mut Editor<'a>, found: &Located) -> bool {
        let was_live = self.discharge(shard, found);
        shard.remove(found, &mut self.released.garbage);
        self.report_entries(shard);
        was_live
    }

    /// Takes an entry out of the accounts and the indexes. Returns whether it was live.
    #[inline]
    fn discharge(&mut self, shard: &mut Editor<'a>, found: &Located) -> bool {
        let (function, bytes) = (found.entry().function(), found.entry().bytes());
        let counts = self.local.counts.of(function);
        counts.entries.subtract(1);
        counts.bytes.subtract(bytes);
        shard.state().bytes -= bytes;
        self.credit += bytes;
        if !found.entry().is_boxed() {
            return true;
        }
        if bytes >= SizeClasses::LEAST_BYTES {
            self.memory.indexes.lock().sizes.remove(found.hash(), bytes);
        }
        self.unlist_deadline(found.hash(), shard.view(found));
        let has_expired = self.has_expired(shard, found);
        if has_expired {
            counts.expirations.add(1);
            self.released
                .departed
                .push((function, Departure::Expired, bytes));
        }
        !has_expired
    }

    fn list_deadline(&self, hash: u64, view: Option<View<'_>>) {
        if let (Some(view), Some(deadline)) = (view, expiry(view)) {
            view.header().deadline.store(deadline.0, Relaxed);
            self.memory
                .change_indexes(|indexes| _ = indexes.deadlines.insert((deadline, hash)));
        }
    }

    fn unlist_deadline(&self, hash: u64, view: Option<View<'_>>) {
        let deadline = view.map_or(Time::NEVER, |view| {
            Time(view.header().deadline.load(Relaxed))
        });
        if deadline != Time::NEVER {
            self.memory
                .change_indexes(|indexes| _ = indexes.deadlines.remove(&(deadline, hash)));
        }
    }

    #[inline]
    fn ghost_room(&self) -> usize {
        Ghosts::wanted(self.residents()).div_ceil(SHARDS)
    }

    #[inline]
    fn remember(&self, shard: &mut Editor<'a>, hash: u64, stamp: Stamp, why: Departure) {
        let history = self.memory.policy.shorten(stamp);
        let ghosts = &mut shard.state().ghosts;
        ghosts.remember(hash, history, why, self.ghost_room());
        self.memory.ghost_hints[shard_of(hash)].update(ghosts);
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
