//! Everything that changes which entries are resident. It runs under the writer's lock.

use std::collections::BTreeSet;
use std::mem;
use std::sync::atomic::Ordering::Relaxed;

use super::Memory;
use super::counts::{Counts, Tally, tally_of};
use super::facts::NEVER;
use super::raw::{Boxed, Editor, Few, Linked, View, prefetch};
use crate::key::{FunctionId, Slot};
use crate::policy::{Departure, Policy, Stamp};

/// Each new entry clears away more than one expired one, so that they do not pile up.
const EXPIRED_PER_INSERT: usize = 2;

pub(super) struct Contents {
    pub(super) policy: Policy<Linked>,
    /// By function. Hits, misses and time saved are in the all_counts instead.
    pub(super) tallies: Vec<Tally>,
    /// The deadline and hash of each entry that has a deadline.
    deadlines: BTreeSet<(u64, u64)>,
    /// Empty between changes, and kept for its allocation.
    victims: Vec<Linked>,
}

impl Contents {
    pub(super) fn new(policy: Policy<Linked>) -> Self {
        Self {
            policy,
            tallies: Vec::new(),
            deadlines: BTreeSet::new(),
            victims: Vec::new(),
        }
    }
}

/// One change to the cache. It drops no value.
pub(super) struct Change<'a, 'table> {
    pub(super) memory: &'a Memory,
    pub(super) editor: &'a mut Editor<'table, Contents, Counts>,
    pub(super) store: &'a mut Contents,
    pub(super) evicted: &'a mut Few<(FunctionId, u64)>,
}

impl Change<'_, '_> {
    /// Gives the node back if it is rejected.
    pub(super) fn insert(&mut self, hash: u64, node: Boxed) -> Result<(), Boxed> {
        let facts = node.view().facts();
        let (function, deadline, bytes) =
            (node.view().function(), facts.deadline(), facts.usage.bytes);
        let old = self.withdraw(hash, |old| old.is_in(node.view().slot()));
        let stamp = self.note_miss(hash, old.as_ref());
        facts.usage.set_stamp(stamp);

        let admitted = bytes <= self.memory.budget() && {
            self.remove_expired(bytes);
            let score = self.store.policy.score(&facts.usage);
            self.make_room(bytes, score)
        };
        if !admitted {
            self.turn_away(hash, function, stamp, old);
            return Err(node);
        }
        let node = match old {
            Some(old) => self.editor.replace(old, node),
            None => self.editor.link(node),
        };
        self.store.policy.add(node);
        let tally = tally_of(&mut self.store.tallies, function);
        tally.entries += 1;
        tally.bytes += bytes;
        if deadline != NEVER {
            self.store.deadlines.insert((deadline, hash));
        }
        if self.shortfall(bytes) > 0 {
            self.prefetch_victims();
        }
        Ok(())
    }

    pub(super) fn reject(&mut self, hash: u64, slot: Slot<'_>) {
        let old = self.withdraw(hash, |old| old.is_in(slot));
        let stamp = self.note_miss(hash, old.as_ref());
        self.turn_away(hash, slot.function, stamp, old);
    }

    /// Whether a live entry was there.
    pub(super) fn remove(&mut self, hash: u64, slot: Slot<'_>) -> bool {
        let Some(node) = self.withdraw(hash, |node| node.is_in(slot)) else {
            return false;
        };
        let live = self.memory.is_live(node.view().facts());
        self.editor.unlink(node);
        self.store.policy.trim();
        live
    }

    /// Returns how many live entries were removed.
    pub(super) fn remove_where(&mut self, unwanted: impl Fn(FunctionId) -> bool) -> u64 {
        let mut live = 0;
        for node in (self.store.policy).take_where(|node| unwanted(node.view().function())) {
            live += u64::from(self.memory.is_live(node.view().facts()));
            self.discharge(node);
        }
        self.store.policy.trim();
        live
    }

    pub(super) fn resize(&mut self, budget: u64) {
        self.memory.budget.store(budget, Relaxed);
        self.remove_expired(0);
        self.make_room(0, f64::INFINITY);
        self.store.policy.trim();
    }

    /// Without this, an evicting miss spends much of its time waiting for the victim's cache lines.
    #[inline]
    fn prefetch_victims(&self) {
        let policy = &self.store.policy;
        if let Some(later) = policy.coming_victim(1) {
            later.view().prefetch();
        }
        if let Some(next) = policy.coming_victim(0) {
            let hash = self.editor.table().hash(next.view().slot());
            prefetch(self.memory.ghost_addresses.address(hash));
            self.editor.prefetch(hash);
        }
    }

    /// Takes an entry out of the policy and the accounts. Readers can still find it.
    #[inline]
    fn withdraw(&mut self, hash: u64, wanted: impl Fn(View<'_>) -> bool) -> Option<Linked> {
        let found = self.editor.find(hash, wanted)?;
        let node = self.store.policy.take(&found.facts().usage, found.row());
        self.store.credit(found, hash);
        Some(node)
    }

    /// Removes an entry that the policy has given up, and returns its hash.
    #[inline]
    fn discharge(&mut self, node: Linked) -> u64 {
        let (hash, node) = self.editor.unlink(node);
        self.store.credit(node, hash);
        hash
    }

    #[inline]
    fn note_miss(&mut self, hash: u64, old: Option<&Linked>) -> Stamp {
        let old = old.map(|old| old.view().facts().usage.stamp());
        let uses = self.editor.table().all_counts().map(|counts| &counts.uses);
        (self.store.policy).note_miss(&self.memory.clock, hash, old, uses)
    }

    fn turn_away(&mut self, hash: u64, function: FunctionId, stamp: Stamp, old: Option<Linked>) {
        if let Some(old) = old {
            self.editor.unlink(old);
        }
        tally_of(&mut self.store.tallies, function).rejections += 1;
        self.store.policy.remember(hash, stamp, Departure::Rejected);
    }

    /// How far over its budget the cache would be with `bytes` more, which is within the budget.
    #[inline]
    fn shortfall(&self, bytes: u64) -> u64 {
        (self.store.policy.bytes()).saturating_sub(self.memory.budget() - bytes)
    }

    /// Removes a few expired entries, and as many more as `bytes` need.
    #[inline]
    fn remove_expired(&mut self, bytes: u64) {
        if self.store.deadlines.is_empty() {
            return;
        }
        let now = self.memory.now();
        let mut removed = 0;
        while let Some(&(deadline, hash)) = self.store.deadlines.first()
            && deadline <= now
            && (removed < EXPIRED_PER_INSERT || self.shortfall(bytes) > 0)
        {
            self.store.deadlines.pop_first();
            let table = self.editor.table();
            let due = |node: View<'_>| {
                node.facts().deadline() == deadline && table.hash(node.slot()) == hash
            };
            if let Some(node) = self.withdraw(hash, due) {
                let stamp = node.view().facts().usage.stamp();
                self.editor.unlink(node);
                self.store.policy.remember(hash, stamp, Departure::Expired);
            }
            removed += 1;
        }
    }

    /// Evicts entries that score at most `limit` until `bytes` fit, or evicts nothing.
    #[inline]
    fn make_room(&mut self, bytes: u64, limit: f64) -> bool {
        let shortfall = self.shortfall(bytes);
        if shortfall == 0 {
            return true;
        }
        let mut victims = mem::take(&mut self.store.victims);
        let found = (self.store.policy).take_victims(shortfall, limit, &mut victims);
        while let Some(victim) = victims.pop() {
            let facts = victim.view().facts();
            let (function, stamp) = (victim.view().function(), facts.usage.stamp());
            self.evicted.push((function, facts.usage.bytes));
            self.store.tallies[function.0 as usize].evictions += 1;
            let hash = self.discharge(victim);
            self.store.policy.remember(hash, stamp, Departure::Evicted);
        }
        victims.shrink_to(16);
        self.store.victims = victims;
        found
    }
}

impl Contents {
    /// Takes an entry off its function's account and out of the index of deadlines.
    #[inline]
    fn credit(&mut self, node: View<'_>, hash: u64) {
        let facts = node.facts();
        let tally = &mut self.tallies[node.function().0 as usize];
        tally.entries -= 1;
        tally.bytes -= facts.usage.bytes;
        if facts.deadline() != NEVER {
            self.deadlines.remove(&(facts.deadline(), hash));
        }
    }
}
