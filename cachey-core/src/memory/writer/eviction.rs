//! Making room, and remembering the keys that left.

use super::Writer;
use crate::memory::raw::{Located, SHARDS, shard_of};
use crate::memory::state::Editor;
use crate::memory::victims::{Chooser, Victims, neighbour};
use crate::policy::{Departure, Ghosts, Stamp};

impl<'a> Writer<'a, '_> {
    /// No shard may be locked.
    #[inline(never)]
    pub(super) fn with_chooser<R>(&mut self, choose: impl FnOnce(&mut Chooser<'a, '_>) -> R) -> R {
        choose(&mut Chooser {
            memory: self.memory,
            residents: self.residents(),
            guard: &mut self.guard,
            pace: &self.local.pace,
            sampler: &mut self.local.sampler.lock(),
        })
    }

    /// Removes expired entries, then those that score at most `limit`, until `bytes` have left. If
    /// too few do, it evicts nothing and returns false.
    #[inline(never)]
    pub(super) fn make_room(&mut self, bytes: u64, limit: f64, spared: u64) -> bool {
        let bytes = self.remove_expired(0, bytes);
        let mut victims = Victims::new();
        let has_room = self.with_chooser(|it| it.choose(bytes, limit, spared, &mut victims));
        self.evict(&victims);
        has_room
    }

    /// The quick way to [`make_room`](Self::make_room), for a newcomer with this hash.
    #[inline]
    pub(super) fn evict_neighbour(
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

    pub(super) fn evict(&mut self, victims: &Victims) {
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
    pub(super) fn ghost_room(&self) -> usize {
        Ghosts::wanted(self.residents()).div_ceil(SHARDS)
    }

    #[inline]
    pub(super) fn remember(&self, shard: &mut Editor<'a>, hash: u64, stamp: Stamp, why: Departure) {
        let history = self.memory.policy.shorten(stamp);
        let ghosts = &mut shard.state().ghosts;
        ghosts.remember(hash, history, why, self.ghost_room());
        self.memory.ghost_hints[shard_of(hash)].update(ghosts);
    }
}
