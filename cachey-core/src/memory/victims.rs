//! The choice of victims, and the sampling that the policy learns from. It removes nothing.

use hashbrown::HashTable;
use smallvec::SmallVec;

use super::entry::Entry;
use super::pace::{COSTLY_NANOS, MOST_SAMPLES, Pace};
use super::raw::{Located, SHARDS, shard_of};
use super::state::{Editor, Guard, Memory, Sampler};
use crate::policy::{Candidate, Ghosts, Now, SURVEY, SizeClasses};

/// With no more entries than this, every one is looked at.
const FEW_ENTRIES: usize = 32;
/// How many samples at a time come from one size class.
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
pub(super) struct Chooser<'a, 'b> {
    pub(super) memory: &'a Memory,
    pub(super) guard: &'b mut Guard<'a>,
    pub(super) pace: &'b Pace,
    pub(super) sampler: &'b mut Sampler,
    pub(super) residents: usize,
}

impl Sampler {
    #[inline]
    fn random(&mut self) -> u64 {
        self.random
            .get_or_insert(fastrand::Rng::with_seed(0))
            .u64(..)
    }
}

impl Chooser<'_, '_> {
    #[inline]
    fn now(&self) -> Now {
        self.pace.now(&self.memory.policy)
    }

    /// Tells the learned ranking what states keys are in, and lets it catch up when that is due. No
    /// shard may be locked.
    pub(super) fn tick(&mut self) {
        let Memory { policy, table, .. } = self.memory;
        let mut stamps = SmallVec::<[_; 8]>::new();
        // A shard can look occupied and have no entry, for as long as its writer is held up.
        for _ in 0..MOST_SAMPLES {
            let place = self.sampler.random();
            let Some(place) = self.occupied_place(place) else {
                break;
            };
            self.guard.sample(place, |entry| stamps.push(entry.stamp));
            if !stamps.is_empty() {
                break;
            }
        }
        let mut learner = self.memory.learner.lock();
        policy.tick(&mut learner, self.pace.tick(), self.residents);
        for &stamp in &stamps {
            learner.expose(stamp, self.residents as f32 / stamps.len() as f32);
        }
        let place = self.sampler.random();
        let mut shard = table.lock(shard_of(place));
        let (ghosts, sets) = shard.state().ghosts.sample(place);
        for history in ghosts {
            learner.expose(
                policy.restore(history, policy.now(0)),
                (SHARDS * sets) as f32,
            );
        }
        drop(shard);
        if learner.is_due() {
            let keys = (self.residents, Ghosts::wanted(self.residents));
            learner.rebuild(
                policy.rates(),
                keys,
                table.recent_locals().map(|local| &local.uses),
            );
            drop(learner);
            let mut shortlist = std::mem::take(&mut self.sampler.shortlist);
            shortlist.rescore(|hash| Some(self.look(hash)?.0));
            self.sampler.shortlist = shortlist;
        }
    }

    /// `place`, or the same place in the next shard that has entries.
    #[inline]
    fn occupied_place(&self, place: u64) -> Option<u64> {
        let occupied = self.memory.table.occupied_shards();
        let skipped = occupied
            .rotate_right(shard_of(place) as u32)
            .trailing_zeros() as u64;
        (occupied != 0)
            .then(|| place.wrapping_add(skipped.wrapping_mul(u64::MAX / SHARDS as u64 + 1)))
    }

    /// Fills `victims` with residents of at least `bytes` together that each score at most `limit`,
    /// and are not `spared`. Returns false if it finds too few.
    #[inline]
    pub(super) fn choose(
        &mut self,
        bytes: u64,
        limit: f64,
        spared: u64,
        victims: &mut Victims,
    ) -> bool {
        let mut chosen = HashTable::new();
        let (mut found, mut second_looks) = (0_u64, 0);
        while found < bytes {
            // Past this share of the residents, it is quicker to look at them all.
            let is_many = victims.len() >= FEW_ENTRIES + self.residents / 16;
            let is_taken =
                |hash| hash == spared || chosen.find(hash, |other| *other == hash).is_some();
            let lowest = match is_many || self.residents <= FEW_ENTRIES {
                true => None,
                false => self.lowest(is_taken),
            };
            match lowest {
                None => {
                    found = self.choose_among_all(bytes, limit, Some(spared), victims);
                    break;
                }
                Some(victim @ (lowest, its_bytes)) if lowest.score() <= limit => {
                    self.sampler.shortlist.pop();
                    if let Some(next) = self.sampler.shortlist.get(0) {
                        self.memory.prefetch_ghosts(next.hash());
                    }
                    victims.push(victim);
                    found = found.saturating_add(its_bytes);
                    if found < bytes {
                        chosen.insert_unique(lowest.hash(), lowest.hash(), |hash| *hash);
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
        spared: Option<u64>,
        victims: &mut Victims,
    ) -> u64 {
        let (table, now) = (&self.memory.table, self.now());
        let occupied = table.occupied_shards();
        let mut all = SmallVec::<[Victim; FEW_ENTRIES]>::new();
        for shard in (0..SHARDS).filter(|shard| occupied >> shard & 1 == 1) {
            for entry in table.lock(shard).entries() {
                let candidate = candidate(self.memory, &entry, now);
                if candidate.score() <= limit && Some(candidate.hash()) != spared {
                    all.push((candidate, entry.bytes()));
                }
            }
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
    fn look(&mut self, hash: u64) -> Option<Victim> {
        let usage = self.guard.entry(hash)?.usage();
        let score = self.memory.policy.score(&usage, self.now());
        Some((Candidate::new(score, hash), usage.bytes))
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
            let first = self.sampler.random() % step;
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
            if self.sampler.hand == 0 {
                // Threads that sampled in step would find the same victims.
                self.sampler.hand =
                    (std::ptr::from_ref(self.sampler).addr() as u64).wrapping_mul(GOLDEN_STEP);
            }
            self.sampler.hand = self.sampler.hand.wrapping_add(GOLDEN_STEP);
            let Some(place) = self
                .occupied_place(self.sampler.hand)
                .filter(|_| candidates.len() < SURVEY - 2)
            else {
                break;
            };
            self.guard.sample(place, |entry| {
                candidates.push(candidate(memory, &entry, now))
            });
        }
        candidates.retain(|candidate| !is_taken(candidate.hash()));
        self.sampler.shortlist.merge(&candidates);
        self.sampler.choices_until_survey = SURVEY as u64 / self.pace.samples_per_victim();
    }
}

/// The lowest of a hurried newcomer's neighbours, with its score, unless it is too costly to choose
/// in a hurry. They are under the newcomer's own lock, and already on their way from memory.
#[inline]
pub(super) fn neighbour(
    memory: &Memory,
    shard: &Editor<'_>,
    residents: usize,
    hash: u64,
    now: Now,
) -> Option<(Located, f64)> {
    if residents < FEWEST_FOR_NEIGHBOURS || (hash >> 16).is_multiple_of(NEWCOMERS_PER_SURVEY) {
        return None;
    }
    let score = |entry: &Entry| memory.policy.score(&entry.usage(), now);
    // No score is negative, so its bits sort as it does.
    let lowest = shard.lowest_neighbour(hash, |entry| score(entry).to_bits())?;
    let score = score(lowest.entry());
    (lowest.entry().nanos < COSTLY_NANOS).then_some((lowest, score))
}

#[inline]
fn candidate(memory: &Memory, entry: &Entry, now: Now) -> Candidate {
    let score = memory.policy.score(&entry.usage(), now);
    Candidate::new(score, memory.table.seeds.hash_of(entry))
}
