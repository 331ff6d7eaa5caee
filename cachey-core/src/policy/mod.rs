//! Scores and the choice of victims. It takes no lock, reads no clock and does no I/O.
//!
//! Two [rankings](scorer) share one way to evict: sample the [residents], keep a [shortlist] of the
//! lowest, and let a newcomer in only if it scores at least as much as all that it displaces.

mod ghosts;
mod learned;
mod recency;
mod residents;
mod scorer;
mod shortlist;
#[cfg(test)]
mod tests;
mod usage;

use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use self::ghosts::Ghosts;
pub(crate) use self::ghosts::{Departure, GhostAddresses};
use self::learned::Learned;
pub(crate) use self::recency::Stamp;
pub(crate) use self::residents::Resident;
use self::residents::{Place, Residents};
use self::scorer::Scorer;
use self::shortlist::{Candidate, SURVEY, Shortlist};
pub(crate) use self::usage::{Ranking, Ticks, Usage, Uses};

/// With no more entries than this, every one is looked at.
const FEW_ENTRIES: usize = 32;
/// How many of them come from one size class.
const RUN: usize = 4;
/// A victim is worth a sample for each this many nanoseconds that a typical miss costs. Choosing
/// well among results that are cheaper than the choice would lose time.
const NANOS_PER_SAMPLE: u64 = 256;
const FEWEST_SAMPLES: u64 = 2;
const MOST_SAMPLES: u64 = 16;
/// How many resident keys, and how many remembered ones, each tick looks at.
const EXPOSURE_SAMPLES: usize = 2;

pub(crate) struct Policy<T> {
    scorer: Scorer,
    residents: Residents<T>,
    shortlist: Shortlist,
    /// The next survey's samples, once they have been picked.
    planned: Option<[Place; SURVEY]>,
    choices_until_survey: u64,
    /// A moving average of what newcomers cost, each capped at twice what earns the most samples.
    typical_nanos: u64,
    ghosts: Ghosts,
    random: fastrand::Rng,
}

impl<T: Resident> Policy<T> {
    pub(crate) fn new(clock: &Ticks) -> Self {
        Self {
            scorer: match clock.half_life {
                None => Scorer::Learned(Box::new(Learned::new())),
                Some(half_life) => Scorer::HalfLife(half_life, 0.0),
            },
            residents: Residents::new(),
            shortlist: Shortlist::default(),
            planned: None,
            choices_until_survey: 0,
            typical_nanos: MOST_SAMPLES * NANOS_PER_SAMPLE,
            ghosts: Ghosts::default(),
            random: fastrand::Rng::with_seed(0),
        }
    }

    /// What the residents are charged.
    #[inline]
    pub(crate) fn bytes(&self) -> u64 {
        self.residents.bytes()
    }

    #[inline]
    pub(crate) fn score(&self, usage: &Usage) -> f64 {
        self.scorer.score(usage)
    }

    /// Moves time on, and returns the history of the key that missed, this use included. `replaced`
    /// is that of the entry that it had, if any.
    #[inline]
    pub(crate) fn note_miss<'a>(
        &mut self,
        clock: &Ticks,
        hash: u64,
        replaced: Option<Stamp>,
        readers: impl Iterator<Item = &'a Uses>,
    ) -> Stamp {
        match &mut self.scorer {
            Scorer::HalfLife(half_life, level) => *level = clock.count_access(*half_life),
            Scorer::Learned(learned) => {
                if learned.count_miss(self.residents.len()) {
                    self.tick(clock, readers);
                }
            }
        }
        let before = replaced.or_else(|| Some(self.scorer.restore(self.ghosts.recall(hash)?)));
        match &mut self.scorer {
            Scorer::Learned(learned) => learned.used(before.map(Into::into)).into(),
            &mut Scorer::HalfLife(_, level) => {
                before.map_or(Stamp::from_level(level), |before| before.raised(level))
            }
        }
    }

    /// Tells the learned ranking what states keys are in, and lets it catch up when that is due.
    fn tick<'a>(&mut self, clock: &Ticks, readers: impl Iterator<Item = &'a Uses>) {
        let Scorer::Learned(learned) = &mut self.scorer else {
            return;
        };
        clock.publish_tick(learned.now(), learned.fading);
        let share = |keys: usize| keys as f32 / EXPOSURE_SAMPLES as f32;
        for _ in 0..EXPOSURE_SAMPLES {
            if self.residents.len() > 0 {
                let stamp = self.residents.any(self.random.u64(..)).usage().stamp();
                learned.expose(stamp.into(), share(self.residents.len()));
            }
            if let Some((history, keys)) = self.ghosts.sample(self.random.u64(..)) {
                learned.expose(scorer::restore_recency(learned.now(), history), share(keys));
            }
        }
        if learned.is_due() {
            learned.rebuild(self.residents.len(), self.ghosts.capacity(), readers);
            let mut shortlist = std::mem::take(&mut self.shortlist);
            shortlist.rescore(|place| self.look(place));
            self.shortlist = shortlist;
        }
    }

    #[inline]
    pub(crate) fn add(&mut self, entry: T) {
        let nanos = (entry.usage().nanos).min(2 * MOST_SAMPLES * NANOS_PER_SAMPLE);
        self.typical_nanos = (self.typical_nanos * 63 + nanos) / 64;
        self.list(entry);
    }

    #[inline]
    fn list(&mut self, entry: T) {
        let score = self.score(entry.usage());
        let place = self.residents.add(entry);
        self.shortlist.offer(Candidate::new(score, place));
    }

    /// Gives up the resident that has this usage and row.
    pub(crate) fn take(&mut self, usage: &Usage, row: &AtomicU32) -> T {
        self.residents.take(Place::of(usage, row))
    }

    pub(crate) fn take_where(&mut self, unwanted: impl Fn(&T) -> bool) -> Vec<T> {
        self.shortlist.clear();
        self.planned = None;
        self.residents.take_where(unwanted)
    }

    /// Moves into `victims`, which is empty, residents of at least `bytes` together that each score
    /// at most `limit`. If it finds too few it takes none, and returns false.
    #[inline]
    pub(crate) fn take_victims(&mut self, bytes: u64, limit: f64, victims: &mut Vec<T>) -> bool {
        let mut found = 0;
        // A large newcomer is not turned away by one unlucky sample among its many.
        let mut second_looks = 0;
        while found < bytes {
            match self.lowest() {
                Some(lowest) if lowest.score() <= limit => {
                    self.shortlist.pop();
                    let victim = self.residents.take(lowest.place());
                    found += victim.usage().bytes;
                    victims.push(victim);
                }
                Some(_) if second_looks < victims.len() / 4 => {
                    second_looks += 1;
                    self.choices_until_survey = 0;
                }
                _ => {
                    victims.drain(..).for_each(|spared| self.list(spared));
                    return false;
                }
            }
        }
        // A large victim may have made smaller ones needless. The later ones score higher.
        for index in (0..victims.len().saturating_sub(1)).rev() {
            let without = found - victims[index].usage().bytes;
            if without >= bytes {
                found = without;
                self.list(victims.swap_remove(index));
            }
        }
        true
    }

    /// The lowest resident that a little sampling finds, with its present score.
    #[inline]
    fn lowest(&mut self) -> Option<Candidate> {
        if self.residents.len() <= FEW_ENTRIES {
            return (self.residents.places())
                .filter_map(|place| self.look(place))
                .min();
        }
        loop {
            if self.choices_until_survey == 0 || self.shortlist.get(0).is_none() {
                self.survey();
            }
            self.choices_until_survey -= 1;
            if self.choices_until_survey == 0 {
                self.plan_survey();
            }
            let Some(listed) = self.shortlist.get(0) else {
                continue;
            };
            let present = self.look(listed.place());
            if present.is_some_and(|present| present <= listed) {
                return present;
            }
            self.shortlist.pop();
            if let Some(present) = present {
                self.shortlist.offer(present);
            }
        }
    }

    #[inline(always)]
    fn look(&self, place: Place) -> Option<Candidate> {
        let score = self.score(self.residents.get(place)?.usage());
        Some(Candidate::new(score, place))
    }

    /// Half of the samples go by bytes, or a few large entries would hide among many small ones.
    fn sample(&mut self) -> [Place; SURVEY] {
        let mut places = [Place::default(); SURVEY];
        for (run, places) in places.chunks_exact_mut(RUN).enumerate() {
            self.residents
                .sample(self.random.u64(..), run % 2 == 0, places);
        }
        places
    }

    /// Picks the samples one choice early, so that they arrive from memory in the meantime.
    fn plan_survey(&mut self) {
        let places = self.sample();
        let entries = places.iter().filter_map(|&place| self.residents.get(place));
        entries.for_each(T::prefetch);
        self.planned = Some(places);
    }

    fn survey(&mut self) {
        let places = self.planned.take().unwrap_or_else(|| self.sample());
        let mut candidates = [Candidate::default(); SURVEY];
        let mut found = 0;
        for candidate in places.into_iter().filter_map(|place| self.look(place)) {
            candidates[found] = candidate;
            found += 1;
        }
        self.shortlist.merge(&candidates[..found]);
        let samples = (self.typical_nanos / NANOS_PER_SAMPLE).clamp(FEWEST_SAMPLES, MOST_SAMPLES);
        self.choices_until_survey = SURVEY as u64 / samples;
    }

    /// The likeliest victim after `rank` others.
    #[inline]
    pub(crate) fn coming_victim(&self, rank: usize) -> Option<&T> {
        self.residents.get(self.shortlist.get(rank)?.place())
    }

    pub(crate) fn ghost_addresses(&self) -> Arc<GhostAddresses> {
        Arc::clone(&self.ghosts.ghost_addresses)
    }

    /// Keeps the history of a key that is not resident, for a while.
    #[inline]
    pub(crate) fn remember(&mut self, hash: u64, stamp: Stamp, why: Departure) {
        let history = self.scorer.shorten(stamp);
        (self.ghosts).remember(hash, history, why, self.residents.len());
    }

    pub(crate) fn departure(&self, hash: u64) -> Option<Departure> {
        self.ghosts.departure(hash)
    }

    /// Shrinks the memory of departed keys, after residents were removed and not remembered.
    pub(crate) fn trim(&mut self) {
        self.ghosts.trim(self.residents.len());
    }

    pub(crate) fn forget_ghosts(&mut self) {
        self.ghosts.clear();
    }
}
