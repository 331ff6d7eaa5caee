//! The choice of victims, and the sampling that the policy learns from. It removes nothing.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use hashbrown::HashTable;
use smallvec::SmallVec;

use super::entry::{Entry, Handle};
use super::pace::{COSTLY_NANOS, MOST_SAMPLES, NEIGHBOURS};
use super::raw::{At, Locked};
use super::state::{Memory, Sampler, Visitor};
use crate::key::FunctionId;
use crate::policy::{Candidate, Ghosts, Now, SURVEY, SizeClasses};

/// With no more entries than this, every one is looked at.
const FEW_ENTRIES: usize = 32;
/// How many samples at a time come from one page or size class.
const RUN: usize = 4;
const RUNS: u64 = (SURVEY / 2 / RUN) as u64;
/// In a smaller cache, a newcomer has too few neighbours to choose from.
const FEWEST_FOR_NEIGHBOURS: usize = 1024;
/// However hurried, one newcomer in so many surveys the whole cache, where a far better victim may be.
const NEWCOMERS_PER_SURVEY: u64 = 32;
/// 2⁶⁴ over the golden ratio. Steps of this size visit the table evenly, and seldom return to a
/// place before they have seen most of the others.
const GOLDEN_STEP: u64 = 0x9e37_79b9_7f4a_7c15;

/// An entry and its charge.
pub(super) type Victim = (Candidate, u64);
pub(super) type Victims = SmallVec<[Victim; 2]>;

/// One thread's view of the residents.
pub(super) struct Chooser<'a> {
    pub(super) memory: &'a Memory,
    pub(super) visitor: &'a Visitor,
    pub(super) sampler: &'a mut Sampler,
    pub(super) residents: usize,
}

impl Chooser<'_> {
    #[inline]
    fn now(&self) -> Now {
        self.visitor.local.pace.now(&self.memory.policy)
    }

    #[inline]
    fn random(&mut self) -> u64 {
        self.sampler.draws += 1;
        FixedState::default().hash_one((self.sampler.draws, self.visitor.seat))
    }

    /// A function, with the chance of its share of the entries.
    fn draw_function(&mut self) -> Option<FunctionId> {
        let random = self.random();
        let (census, draws_left) = &mut self.sampler.census;
        if *draws_left == 0 || census.is_empty() {
            let mut total = 0;
            census.clear();
            census.extend(self.memory.holders().map(|(function, entries)| {
                total += entries;
                (total, function)
            }));
            *draws_left = SURVEY + census.len();
        }
        *draws_left -= 1;
        let point = ((u128::from(random) * u128::from(census.last()?.0)) >> 64) as u64;
        Some(census[census.partition_point(|(end, _)| *end <= point)].1)
    }

    /// Shows a few results from about this place in a function's table.
    #[inline]
    fn sample(&self, function: FunctionId, place: u64, mut see: impl FnMut(&Entry)) {
        let place = Handle::new(function, place);
        self.memory
            .tables
            .sample(self.visitor, place, RUN, |entry| {
                if entry.is_result() {
                    see(&entry);
                }
            });
    }

    /// Tells the learned ranking what states keys are in, and lets it catch up when that is due.
    pub(super) fn tick(&mut self) {
        let Memory { policy, tables, .. } = self.memory;
        let mut stamps = SmallVec::<[_; RUN]>::new();
        if let Some(function) = self.draw_function() {
            let place = self.random();
            self.sample(function, place, |entry| stamps.push(entry.stamp));
        }
        let place = self.random();
        let mut learner = self.memory.learner.lock();
        policy.tick(&mut learner, self.visitor.local.pace.tick(), self.residents);
        for &stamp in &stamps {
            learner.expose(stamp, self.residents as f32 / stamps.len() as f32);
        }
        self.memory.with_ghosts(self.visitor, place, |ghosts| {
            let (histories, sets) = ghosts.sample(place);
            for history in histories {
                let stamp = policy.restore(history, policy.now(0));
                learner.expose(stamp, (Ghosts::PARTS * sets) as f32);
            }
            Some(())
        });
        if learner.is_due() {
            let keys = (self.residents, Ghosts::wanted(self.residents));
            let uses = tables.visitors.iter().map(|visitor| &visitor.local.uses);
            learner.rebuild(policy.rates(), keys, uses);
            drop(learner);
            let mut shortlist = std::mem::take(&mut self.sampler.shortlist);
            shortlist.rescore(|hash| Some(self.look(hash)?.0));
            self.sampler.shortlist = shortlist;
        }
    }

    /// Fills `victims` with residents of at least `bytes` together that each score at most `limit`,
    /// and are not `spared`. Returns false if it finds too few.
    #[inline]
    pub(super) fn choose(
        &mut self,
        bytes: u64,
        limit: f64,
        spared: Option<Handle>,
        victims: &mut Victims,
    ) -> bool {
        let mut chosen = HashTable::new();
        let (mut found, mut second_looks) = (0_u64, 0);
        while found < bytes {
            // Past this share of the residents, it is quicker to look at them all.
            let is_many = victims.len() >= FEW_ENTRIES + self.residents / 16;
            let is_taken = |hash: u64| {
                let is_chosen = chosen.find(hash.rotate_left(32), |other| *other == hash);
                Some(Handle(hash)) == spared || is_chosen.is_some()
            };
            let lowest = match is_many || self.residents <= FEW_ENTRIES {
                true => None,
                false => self.lowest(is_taken),
            };
            match lowest {
                None => {
                    found = self.choose_among_all(bytes, limit, spared, victims);
                    break;
                }
                Some(victim @ (lowest, its_bytes)) if lowest.score() <= limit => {
                    self.sampler.shortlist.pop();
                    victims.push(victim);
                    found = found.saturating_add(its_bytes);
                    if found < bytes {
                        let rehash = |hash: &u64| hash.rotate_left(32);
                        chosen.insert_unique(rehash(&lowest.hash()), lowest.hash(), rehash);
                    }
                }
                // A large newcomer is not turned away by one unlucky sample among its many.
                Some(_) if second_looks < victims.len() / 4 => {
                    second_looks += 1;
                    self.sampler.choices_until_survey = 0;
                }
                Some(_) => break,
            }
        }
        if found < bytes {
            (victims.drain(..)).for_each(|(spared, _)| self.sampler.shortlist.offer(spared));
            return false;
        }
        // A large victim may have made smaller ones needless. The later ones score higher.
        for index in (0..victims.len().saturating_sub(1)).rev() {
            let without = found - victims[index].1;
            if without >= bytes {
                found = without;
                self.sampler.shortlist.offer(victims.swap_remove(index).0);
            }
        }
        true
    }

    /// The lowest of all residents, up to `bytes` of them. Returns their bytes.
    #[cold]
    pub(super) fn choose_among_all(
        &self,
        bytes: u64,
        limit: f64,
        spared: Option<Handle>,
        victims: &mut Victims,
    ) -> u64 {
        let mut all = SmallVec::<[Victim; FEW_ENTRIES]>::new();
        for (function, _) in self.memory.holders() {
            self.for_each_of(function, |victim @ (candidate, _)| {
                if candidate.score() <= limit && Some(Handle(candidate.hash())) != spared {
                    all.push(victim);
                }
            });
        }
        all.sort_unstable_by_key(|victim| victim.0);
        let (mut found, mut count) = (0_u64, 0);
        while found < bytes && count < all.len() {
            found = found.saturating_add(all[count].1);
            count += 1;
        }
        all.truncate(count);
        *victims = match all.spilled() {
            true => all.into_vec().into(),
            false => Victims::from_slice(&all),
        };
        found
    }

    fn for_each_of(&self, function: FunctionId, mut see: impl FnMut(Victim)) {
        let (memory, now) = (self.memory, self.now());
        (memory.tables).for_each_page(self.visitor, function, |page, _| {
            let entries = page.places().map(|at| page.entry(at));
            (entries.filter(Entry::is_result))
                .for_each(|it| see(victim(memory, function, &it, now)));
        });
    }

    /// The lowest of one function's results that a survey finds.
    pub(super) fn lowest_of(&mut self, function: FunctionId) -> Option<Victim> {
        let (memory, now) = (self.memory, self.now());
        let mut seen = SmallVec::<[Victim; SURVEY]>::new();
        if memory.holding(function).tally().entries > FEW_ENTRIES as u64 {
            for _ in 0..MOST_SAMPLES as usize / RUN {
                let place = self.move_hand();
                self.sample(function, place, |it| {
                    seen.push(victim(memory, function, it, now))
                });
            }
        }
        if seen.is_empty() {
            self.for_each_of(function, |victim| seen.push(victim));
        }
        seen.into_iter().min()
    }

    /// The lowest resident that a little sampling finds, with its present score. It stays listed.
    #[inline]
    fn lowest(&mut self, is_taken: impl Fn(u64) -> bool) -> Option<Victim> {
        let mut surveys = 0;
        loop {
            if self.sampler.choices_until_survey == 0 || self.sampler.shortlist.get(0).is_none() {
                surveys += 1;
                if surveys > SURVEY {
                    return None;
                }
                self.survey(&is_taken);
            }
            self.sampler.choices_until_survey -= 1;
            let Some(listed) = self.sampler.shortlist.get(0) else {
                continue;
            };
            let present = self
                .look(listed.hash())
                .filter(|_| !is_taken(listed.hash()));
            if present.is_some_and(|(present, _)| present <= listed) {
                return present;
            }
            self.sampler.shortlist.pop();
            if let Some((present, _)) = present {
                self.sampler.shortlist.offer(present);
            }
        }
    }

    #[inline]
    fn look(&self, hash: u64) -> Option<Victim> {
        let (tables, handle) = (&self.memory.tables, Handle(hash));
        let visit = self.visitor.visit(hash);
        let is_wanted = |found| tables.seeds.is_result_of(handle, found);
        let found = tables.find(&visit, handle.function(), hash, is_wanted);
        let usage = found.ok()?.entry().usage();
        let score = self.memory.policy.score(&usage, self.now());
        Some((Candidate::new(score, hash), usage.bytes))
    }

    #[inline]
    fn move_hand(&mut self) -> u64 {
        if self.sampler.hand == 0 {
            // Threads that sampled in step would find the same victims.
            self.sampler.hand = self.random();
        }
        self.sampler.hand = self.sampler.hand.wrapping_add(GOLDEN_STEP);
        self.sampler.hand
    }

    /// Up to half of the samples go by bytes, or a few large entries would hide among many small ones.
    fn survey(&mut self, is_taken: &dyn Fn(u64) -> bool) {
        let (memory, now) = (self.memory, self.now());
        let mut large = SmallVec::<[u64; SURVEY / 2]>::new();
        let bytes = memory.bytes();
        if bytes >= SizeClasses::LEAST_BYTES {
            let mut indexes = memory.indexes.lock();
            // Evenly spaced, so that no class with a quarter of the bytes is missed.
            let step = bytes / RUNS;
            let first = self.random() % step;
            for run in 0..RUNS {
                indexes.sizes.sample(first + run * step, RUN, &mut large);
            }
        }
        let mut candidates = SmallVec::<[Candidate; 2 * SURVEY]>::new();
        candidates.extend(
            large
                .into_iter()
                .filter_map(|hash| Some(self.look(hash)?.0)),
        );
        for _ in 0..2 * SURVEY {
            if candidates.len() > SURVEY - RUN {
                break;
            }
            let Some(function) = self.draw_function() else {
                break;
            };
            let place = self.move_hand();
            self.sample(function, place, |entry| {
                candidates.push(victim(memory, function, entry, now).0);
            });
        }
        candidates.retain(|candidate| !is_taken(candidate.hash()));
        self.sampler.shortlist.merge(&candidates);
        self.sampler.choices_until_survey =
            SURVEY as u64 / self.visitor.local.pace.samples_per_victim();
    }
}

/// The lowest of a few results in a hurried newcomer's page, with its score, unless it is too costly
/// to choose in a hurry. They are under the newcomer's own lock.
#[inline]
pub(super) fn lowest_neighbour(
    memory: &Memory,
    page: &Locked<'_>,
    hash: u64,
    now: Now,
) -> Option<(At, f64)> {
    if memory.residents() < FEWEST_FOR_NEIGHBOURS || hash.is_multiple_of(NEWCOMERS_PER_SURVEY) {
        return None;
    }
    let mut lowest = None;
    for (at, entry) in page.sample(hash, NEIGHBOURS as usize) {
        let score = memory.policy.score(&entry.usage(), now);
        if entry.is_result() && lowest.is_none_or(|(_, lowest)| score < lowest) {
            lowest = Some((at, score));
        }
    }
    lowest.filter(|(at, _)| page.entry(*at).nanos < COSTLY_NANOS)
}

#[inline]
fn victim(memory: &Memory, function: FunctionId, entry: &Entry, now: Now) -> Victim {
    let score = memory.policy.score(&entry.usage(), now);
    let handle = memory.tables.seeds.handle_of(function, entry.identity);
    (Candidate::new(score, handle.0), entry.bytes())
}
