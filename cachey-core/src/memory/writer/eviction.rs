//! Making room, and remembering the keys that left.

use super::Writer;
use crate::key::FunctionId;
use crate::memory::entry::Handle;
use crate::memory::pace::{COSTLY_NANOS, NEIGHBOURS};
use crate::memory::raw::{At, Locked};
use crate::memory::victims::{Chooser, Victim};
use crate::policy::{Candidate, Departure, Ghosts, Stamp, Usage};

/// After so many victims, the ghosts may be too many for the entries that are left.
const VICTIMS_BEFORE_TRIMMING: usize = 64;
/// In a smaller cache, a newcomer has too few neighbours to choose from.
const FEWEST_FOR_NEIGHBOURS: usize = 1024;
/// However hurried, one newcomer in so many surveys the whole cache, where a far better victim may be.
const NEWCOMERS_PER_SURVEY: u8 = 32;

impl<'a> Writer<'a> {
    /// No page may be locked.
    pub(super) fn chooser(&self) -> Chooser<'a> {
        Chooser::new(self.memory, self.visitor)
    }

    /// Removes expired entries, then those that score no more than the newcomer, until `bytes` have
    /// left. If too few do, it evicts nothing and returns false.
    #[inline(never)]
    pub(super) fn make_room(&mut self, bytes: u64, place: Handle, usage: &Usage) -> bool {
        let newcomer = Candidate::new(self.memory.policy.score(usage, self.now()), place.0);
        let bytes = self.remove_expired(0, bytes);
        let victims = self.chooser().choose_for(newcomer, bytes);
        victims.inspect(|victims| self.evict(victims)).is_some()
    }

    /// For a function that has as many results as it may. Whatever the newcomer scores, it enters.
    #[inline(never)]
    pub(super) fn evict_one_of(&mut self, function: FunctionId) -> bool {
        // Its own vacancy may be one of several too many.
        self.return_credit();
        let victim = self.chooser().lowest_of(function);
        if victim.is_none() {
            // Other writers are about to fill the places that are counted.
            crate::sync::thread::yield_now();
        }
        self.evict(victim.as_slice());
        true
    }

    /// The quick way to `bytes` of room: the lowest of a few results in a hurried newcomer's page,
    /// unless it is too costly to choose in a hurry.
    #[inline(never)]
    pub(super) fn evict_neighbour(
        &mut self,
        page: &mut Locked<'_>,
        place: Handle,
        bytes: u64,
        newcomer: &Usage,
    ) -> bool {
        let is_hurried = self.visitor.local.pace.is_hurried()
            && self.memory.residents() >= FEWEST_FOR_NEIGHBOURS
            && !(place.lowest_hash_byte()).is_multiple_of(NEWCOMERS_PER_SURVEY);
        if !is_hurried || self.is_any_due() {
            return false;
        }
        let (policy, now) = (&self.memory.policy, self.now());
        let (mut lowest, mut victim) = (policy.score(newcomer, now), None);
        for (at, entry) in page.sample(place).take(NEIGHBOURS as usize) {
            let score = policy.score(&entry.usage(), now);
            (lowest, victim) = if score <= lowest {
                (score, Some(at))
            } else {
                (lowest, victim)
            };
        }
        let is_fit = |it: Usage| it.bytes >= bytes && it.nanos < COSTLY_NANOS;
        let victim = victim.filter(|at| is_fit(page.entry(*at).usage()));
        victim.map(|at| self.evict_at(page, at)).is_some()
    }

    pub(super) fn evict(&mut self, victims: &[Victim]) {
        let tables = &self.memory.tables;
        for place in victims.iter().map(|(victim, _)| Handle(victim.hash())) {
            let mut page = tables.lock(self.visitor, place);
            // Another thread may have chosen it too.
            let found =
                (page.chain(place)).find(|it| tables.seeds.is_result_at(place, it.1.identity));
            if let Some((at, _)) = found {
                self.evict_at(&mut page, at);
                tables.shrink(self.visitor, page);
            }
        }
        if victims.len() >= VICTIMS_BEFORE_TRIMMING {
            self.trim_all_ghosts();
        }
    }

    pub(super) fn evict_at(&mut self, page: &mut Locked<'_>, at: At) {
        let (entry, function) = (page.entry(at), page.function());
        let mut why = Departure::Expired;
        if self.remove_at(page, at) {
            why = Departure::Evicted;
            self.count_departure(function, why, entry.usage().bytes);
        }
        let place = self.memory.tables.seeds.handle_of(function, entry.identity);
        self.remember(place, entry.stamp, why);
    }

    pub(super) fn remember(&self, place: Handle, stamp: Stamp, why: Departure) {
        let (history, residents) = (self.memory.policy.shorten(stamp), self.memory.residents());
        let remember = |ghosts: &Ghosts| ghosts.remember(place.0, history, why);
        let if_suited = |ghosts: &Ghosts| ghosts.suits(residents).then(|| remember(ghosts));
        if (self.memory.with_ghosts(self.visitor, place, if_suited)).is_none() {
            self.resize_ghosts(place, &remember);
        }
    }

    #[cold]
    fn resize_ghosts(&self, place: Handle, change: &dyn Fn(&Ghosts)) {
        let (memory, residents) = (self.memory, self.memory.residents());
        let copy = |old: &Ghosts| Some((Ghosts::new(residents, Some(old)), old.bytes()));
        let (new, bytes) = (memory.with_ghosts(self.visitor, place, copy))
            .unwrap_or_else(|| (Ghosts::new(residents, None), 0));
        change(&new);
        memory.ghosts[Ghosts::part_of(place.0)].replace(Some(new), &memory.tables.visitors, bytes);
    }

    /// Gives back the memory that the remaining entries do not pay for.
    pub(super) fn trim_ghosts(&self, place: Handle) {
        let is_too_large = |it: &Ghosts| Some(it.is_too_large_for(self.memory.residents()));
        if self.memory.with_ghosts(self.visitor, place, is_too_large) == Some(true) {
            self.resize_ghosts(place, &|_| ());
        }
    }

    pub(super) fn trim_all_ghosts(&self) {
        Ghosts::every_part().for_each(|hash| self.trim_ghosts(Handle(hash)));
    }
}
