//! Making room, and remembering the keys that left.

use super::Writer;
use crate::key::FunctionId;
use crate::memory::entry::Handle;
use crate::memory::raw::{At, Locked};
use crate::memory::victims::{Chooser, Victim, Victims, lowest_neighbour};
use crate::policy::{Departure, Ghosts, Stamp};

/// After so many victims, the ghosts may be too many for the entries that are left.
const VICTIMS_BEFORE_TRIMMING: usize = 64;

impl<'a> Writer<'a, '_> {
    /// No page may be locked.
    #[inline(never)]
    pub(super) fn with_chooser<R>(&mut self, choose: impl FnOnce(&mut Chooser<'_>) -> R) -> R {
        choose(&mut Chooser {
            memory: self.memory,
            visitor: self.visitor,
            sampler: &mut self.visitor.local.sampler.lock(),
            residents: self.memory.residents(),
        })
    }

    /// Removes expired entries, then those that score at most `limit`, until `bytes` have left. If
    /// too few do, it evicts nothing and returns false.
    pub(super) fn make_room(&mut self, bytes: u64, limit: f64, spared: Handle) -> bool {
        let bytes = self.remove_expired(0, bytes);
        let mut victims = Victims::new();
        let has_room = self.with_chooser(|it| it.choose(bytes, limit, Some(spared), &mut victims));
        self.evict(&victims);
        has_room
    }

    /// For a function that has as many results as it may. Whatever the newcomer scores, it enters.
    pub(super) fn evict_one_of(&mut self, function: FunctionId) -> bool {
        // Its own vacancy may be one of several too many.
        self.return_credit();
        let victim = self.with_chooser(|chooser| chooser.lowest_of(function));
        if victim.is_none() {
            // Other writers are about to fill the places that are counted.
            crate::sync::thread::yield_now();
        }
        self.evict(victim.as_slice());
        true
    }

    /// The quick way to a victim, for a newcomer with this hash that scores `limit`.
    #[inline]
    pub(super) fn neighbour(
        &self,
        page: &Locked<'_>,
        hash: u64,
        bytes: u64,
        limit: f64,
    ) -> Option<At> {
        if !self.visitor.local.pace.is_hurried() || self.is_any_due() {
            return None;
        }
        let (at, score) = lowest_neighbour(self.memory, page, hash, self.now())?;
        (score <= limit && page.entry(at).bytes() >= bytes).then_some(at)
    }

    pub(super) fn evict(&mut self, victims: &[Victim]) {
        let tables = &self.memory.tables;
        for (victim, _) in victims {
            let handle = Handle(victim.hash());
            let Some(mut page) = self.lock(handle) else {
                continue;
            };
            // Another thread may have chosen it too.
            let found = (page.chain(handle.0)).find(|it| tables.seeds.is_result_of(handle, it.1));
            if let Some((at, _)) = found {
                self.evict_at(&mut page, at, handle.function());
                tables.shrink(self.visitor, page, handle);
            }
        }
        if victims.len() >= VICTIMS_BEFORE_TRIMMING {
            self.trim_all_ghosts();
        }
    }

    #[inline]
    pub(super) fn evict_at(&mut self, page: &mut Locked<'_>, at: At, function: FunctionId) {
        let entry = page.entry(at);
        let handle = self.memory.tables.seeds.handle_of(function, entry.identity);
        let why = match self.remove_at(page, at, handle) {
            true => Departure::Evicted,
            false => Departure::Expired,
        };
        if why == Departure::Evicted {
            self.visitor.local.counts.of(function).evictions.add(1);
            self.released.note_departure(function, why, entry.bytes());
        }
        self.remember(handle.0, entry.stamp, why);
    }

    #[inline]
    pub(super) fn remember(&self, hash: u64, stamp: Stamp, why: Departure) {
        let (history, residents) = (self.memory.policy.shorten(stamp), self.memory.residents());
        let remember = |ghosts: &Ghosts| {
            (ghosts.suits(residents)).then(|| ghosts.remember(hash, history, why))
        };
        if (self.memory.with_ghosts(self.visitor, hash, remember)).is_none() {
            self.resize_ghosts(hash, |ghosts| ghosts.remember(hash, history, why));
        }
    }

    #[cold]
    fn resize_ghosts(&self, hash: u64, change: impl FnOnce(&Ghosts)) {
        let (memory, residents) = (self.memory, self.memory.residents());
        let copy = |old: &Ghosts| Some((Ghosts::new(residents, Some(old)), old.bytes()));
        let (new, bytes) = (memory.with_ghosts(self.visitor, hash, copy))
            .unwrap_or_else(|| (Ghosts::new(residents, None), 0));
        change(&new);
        memory.ghosts[Ghosts::part_of(hash)].replace(Some(new), &memory.tables.visitors, bytes);
    }

    /// Gives back the memory that the remaining entries do not pay for.
    pub(super) fn trim_ghosts(&self, hash: u64) {
        let is_too_large = |it: &Ghosts| Some(it.is_too_large_for(self.memory.residents()));
        if self.memory.with_ghosts(self.visitor, hash, is_too_large) == Some(true) {
            self.resize_ghosts(hash, |_| ());
        }
    }

    pub(super) fn trim_all_ghosts(&self) {
        Ghosts::every_part().for_each(|hash| self.trim_ghosts(hash));
    }
}
