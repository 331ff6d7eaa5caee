//! The choice of victims, and the sampling that the policy learns from. It removes nothing.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use hashbrown::HashSet;
use smallvec::SmallVec;

use super::entry::{Entry, Handle};
use super::pace::MOST_SAMPLES;
use super::state::{Memory, Sampler, Visitor};
use crate::key::FunctionId;
use crate::policy::{Candidate, Ghosts, Now, SURVEY, SizeClasses};
use crate::sync::MutexGuard;

/// With no more entries than this, every one is looked at.
const FEW_ENTRIES: usize = 32;
/// How many samples at a time come from one page or size class.
const RUN: usize = 4;
const RUNS: u64 = (SURVEY / 2 / RUN) as u64;
/// 2⁶⁴ over the golden ratio. Steps of this size visit the table evenly, and seldom return to a
/// place before they have seen most of the others.
const GOLDEN_STEP: u64 = 0x9e37_79b9_7f4a_7c15;

/// An entry and its charge.
pub(super) type Victim = (Candidate, u64);
pub(super) type Victims = SmallVec<[Victim; 2]>;

fn bytes_of(victims: &[Victim]) -> u64 {
    (victims.iter()).fold(0, |sum, victim| sum.saturating_add(victim.1))
}

/// One thread's view of the residents.
pub(super) struct Chooser<'a> {
    memory: &'a Memory,
    visitor: &'a Visitor,
    sampler: MutexGuard<'a, Sampler>,
    residents: usize,
    now: Now,
}

impl<'a> Chooser<'a> {
    pub(super) fn new(memory: &'a Memory, visitor: &'a Visitor) -> Self {
        Self {
            memory,
            visitor,
            sampler: visitor.local.sampler.lock(),
            residents: memory.residents(),
            now: visitor.local.pace.now(&memory.policy),
        }
    }

    fn random(&mut self) -> u64 {
        self.sampler.draws += 1;
        FixedState::default().hash_one((self.sampler.draws, self.visitor.seat))
    }

    fn move_hand(&mut self) -> u64 {
        if self.sampler.hand == 0 {
            // Threads that sampled in step would find the same victims.
            self.sampler.hand = self.random();
        }
        self.sampler.hand = self.sampler.hand.wrapping_add(GOLDEN_STEP);
        self.sampler.hand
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

    /// Shows a few results from about this place. They may be torn.
    fn sample(&self, place: Handle, mut see: impl FnMut(&Entry)) {
        if let Some(page) = self.memory.tables.page(&self.visitor.visit(place), place) {
            page.sample(place).take(RUN).for_each(|(_, it)| see(&it));
        }
    }

    fn victim(&self, function: FunctionId, entry: &Entry) -> Victim {
        let (Memory { policy, tables, .. }, usage) = (self.memory, entry.usage());
        let place = tables.seeds.handle_of(function, entry.identity);
        let score = policy.score(&usage, self.now);
        (Candidate::new(score, place.0), usage.bytes)
    }

    fn look(&self, hash: u64) -> Option<Victim> {
        let (tables, place) = (&self.memory.tables, Handle(hash));
        let found = tables.find(self.visitor, place, |it| {
            tables.seeds.is_result_at(place, it)
        });
        Some(self.victim(place.function(), &found.ok()?.entry))
    }

    /// Tells the learned ranking what states keys are in, and lets it catch up when that is due.
    #[inline(never)]
    pub(super) fn tick(mut self) {
        let Memory { policy, tables, .. } = self.memory;
        let mut stamps = SmallVec::<[_; RUN]>::new();
        if let Some(function) = self.draw_function() {
            let place = Handle::new(function, self.random());
            self.sample(place, |entry| stamps.push(entry.stamp));
        }
        let place = Handle(self.random());
        let mut learner = self.memory.learner.lock();
        policy.tick(&mut learner, self.visitor.local.pace.tick(), self.residents);
        self.now = policy.now(0);
        for &stamp in &stamps {
            learner.expose(stamp, self.residents as f32 / stamps.len() as f32);
        }
        self.memory.with_ghosts(self.visitor, place, |ghosts| {
            let (histories, sets) = ghosts.sample(place.0);
            let keys = (Ghosts::PARTS * sets) as f32;
            histories.for_each(|it| learner.expose(policy.restore(it, self.now), keys));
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

    /// Other residents of at least `bytes` together that each score no more than the newcomer.
    pub(super) fn choose_for(mut self, newcomer: Candidate, bytes: u64) -> Option<Victims> {
        let victims = self.choose(newcomer, bytes);
        if bytes_of(&victims) < bytes {
            (victims.iter()).for_each(|(spared, _)| self.sampler.shortlist.offer(*spared));
            return None;
        }
        self.sampler.shortlist.offer(newcomer);
        Some(victims)
    }

    /// The lowest residents of about `bytes`, or all that there are.
    pub(super) fn choose_any(mut self, bytes: u64) -> Victims {
        let victims = self.choose(Candidate::new(f64::INFINITY, 0), bytes);
        if bytes_of(&victims) < bytes {
            // The rest is room that another writer is about to use or give back.
            crate::sync::thread::yield_now();
        }
        victims
    }

    fn choose(&mut self, newcomer: Candidate, bytes: u64) -> Victims {
        let (mut victims, mut chosen) =
            (Victims::new(), HashSet::with_hasher(FixedState::default()));
        let (mut found, mut second_looks) = (0_u64, 0);
        while found < bytes {
            // Past this share of the residents, it is quicker to look at them all.
            let is_many = victims.len() >= FEW_ENTRIES + self.residents / 16;
            let is_taken = |hash: u64| hash == newcomer.hash() || chosen.contains(&hash);
            let is_sampled = !is_many && self.residents > FEW_ENTRIES;
            match is_sampled.then(|| self.lowest(&is_taken)).flatten() {
                None => {
                    victims = self.choose_among_all(newcomer, bytes);
                    found = bytes_of(&victims);
                    break;
                }
                Some(victim @ (lowest, its_bytes)) if lowest.score() <= newcomer.score() => {
                    self.sampler.shortlist.pop();
                    victims.push(victim);
                    found = found.saturating_add(its_bytes);
                    chosen.extend((found < bytes).then(|| lowest.hash()));
                }
                // A large newcomer is not turned away by one unlucky sample among its many.
                Some(_) if second_looks < victims.len() / 4 => {
                    second_looks += 1;
                    self.sampler.choices_until_survey = 0;
                }
                Some(_) => break,
            }
        }
        // A large victim may have made smaller ones needless. The later ones score higher.
        for index in (0..victims.len().saturating_sub(1)).rev() {
            if found - victims[index].1 >= bytes {
                found -= victims[index].1;
                self.sampler.shortlist.offer(victims.swap_remove(index).0);
            }
        }
        victims
    }

    #[cold]
    fn choose_among_all(&self, newcomer: Candidate, bytes: u64) -> Victims {
        let mut all = Vec::new();
        (self.memory.holders()).for_each(|(function, _)| self.list(function, &mut all));
        all.retain(|(it, _)| it.score() <= newcomer.score() && it.hash() != newcomer.hash());
        all.sort_unstable_by_key(|victim| victim.0);
        let mut found = 0_u64;
        all.retain(|victim| {
            let is_needed = found < bytes;
            found = found.saturating_add(victim.1);
            is_needed
        });
        all.into()
    }

    fn list(&self, function: FunctionId, all: &mut Vec<Victim>) {
        (self.memory.tables).for_each_page(self.visitor, function, |page| {
            all.extend((page.sample(Handle(0))).map(|(_, entry)| self.victim(function, &entry)));
        });
    }

    /// The lowest of one function's results that a survey finds.
    pub(super) fn lowest_of(mut self, function: FunctionId) -> Option<Victim> {
        let mut seen = Vec::with_capacity(FEW_ENTRIES);
        if self.memory.holding(function).tally().entries > FEW_ENTRIES as u64 {
            for _ in 0..MOST_SAMPLES as usize / RUN {
                let place = Handle::new(function, self.move_hand());
                self.sample(place, |entry| seen.push(self.victim(function, entry)));
            }
        }
        if seen.is_empty() {
            self.list(function, &mut seen);
        }
        seen.into_iter().min()
    }

    /// The lowest resident that a little sampling finds, with its present score. It stays listed.
    fn lowest(&mut self, is_taken: &dyn Fn(u64) -> bool) -> Option<Victim> {
        let mut surveys = 0..SURVEY;
        loop {
            if self.sampler.choices_until_survey == 0 || self.sampler.shortlist.lowest().is_none() {
                surveys.next()?;
                self.survey(is_taken);
            }
            self.sampler.choices_until_survey -= 1;
            let Some(listed) = self.sampler.shortlist.lowest() else {
                continue;
            };
            let present = (self.look(listed.hash())).filter(|_| !is_taken(listed.hash()));
            if present.is_some_and(|(present, _)| present <= listed) {
                return present;
            }
            self.sampler.shortlist.pop();
            present.inspect(|(present, _)| self.sampler.shortlist.offer(*present));
        }
    }

    /// Up to half of the samples go by bytes, or a few large entries would hide among many small ones.
    fn survey(&mut self, is_taken: &dyn Fn(u64) -> bool) {
        let (mut large, bytes) = (SmallVec::<[u64; SURVEY / 2]>::new(), self.memory.bytes());
        if bytes >= SizeClasses::LEAST_BYTES {
            // Evenly spaced, so that no class with a quarter of the bytes is missed.
            let step = bytes / RUNS;
            let (first, sizes) = (self.random() % step, &mut self.memory.indexes.lock().sizes);
            (0..RUNS).for_each(|run| sizes.sample(first + run * step, RUN, &mut large));
        }
        let large = large.iter().filter_map(|hash| Some(self.look(*hash)?.0));
        let mut candidates = SmallVec::<[Candidate; 2 * SURVEY]>::from_iter(large);
        for _ in 0..2 * SURVEY {
            let is_short = candidates.len() <= SURVEY - RUN;
            let Some(function) = is_short.then(|| self.draw_function()).flatten() else {
                break;
            };
            let place = Handle::new(function, self.move_hand());
            self.sample(place, |it| candidates.push(self.victim(function, it).0));
        }
        candidates.retain(|candidate| !is_taken(candidate.hash()));
        self.sampler.shortlist.merge(&candidates);
        self.sampler.choices_until_survey =
            SURVEY as u64 / self.visitor.local.pace.samples_per_victim();
    }
}
