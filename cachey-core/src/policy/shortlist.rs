//! The lowest-scoring entries seen lately, carried from one eviction to the next.
//!
//! It holds hints. An entry may have been used or removed since it was listed, so whoever
//! takes one looks at the entry again.

/// Entries are sampled this many at a time, so that their cache misses overlap.
pub(crate) const SURVEY: usize = 32;
const CAPACITY: usize = 24;
/// A power of two that holds the list at its longest, those waiting, and a survey.
const MOST_MERGED: usize = (3 * CAPACITY + SURVEY + 8).next_power_of_two();

/// A score and the hash of an entry, ordered by the score.
#[derive(Clone, Copy, Default, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) struct Candidate(u128);

impl Candidate {
    /// No score is negative, so its bits sort as it does.
    #[inline]
    pub(crate) fn new(score: f64, hash: u64) -> Self {
        Self(u128::from(score.to_bits()) << 64 | u128::from(hash))
    }

    #[inline]
    pub(crate) fn score(self) -> f64 {
        f64::from_bits((self.0 >> 64) as u64)
    }

    #[inline]
    pub(crate) fn hash(self) -> u64 {
        self.0 as u64
    }
}

#[derive(Default)]
pub(crate) struct Shortlist {
    /// From the highest score to the lowest.
    sorted: Vec<Candidate>,
    /// Offered since the last merge.
    waiting: Vec<Candidate>,
}

impl Shortlist {
    pub(crate) fn merge(&mut self, candidates: &[Candidate]) {
        // While the list is long, most candidates can be dismissed without sorting them.
        let bar = self
            .sorted
            .first()
            .filter(|_| self.sorted.len() >= CAPACITY * 2 / 3);
        match bar {
            Some(bar) => (self.waiting).extend(candidates.iter().filter(|other| *other < bar)),
            None => self.waiting.extend_from_slice(candidates),
        }
        self.waiting.append(&mut self.sorted);

        // Single words sort several times faster. The index takes the score's last bits.
        let mut order = [0; MOST_MERGED];
        let order = &mut order[..self.waiting.len()];
        for (index, (word, candidate)) in order.iter_mut().zip(&self.waiting).enumerate() {
            *word = candidate.score().to_bits() & !(MOST_MERGED as u64 - 1) | index as u64;
        }
        order.sort_unstable();
        let lowest = order[..order.len().min(CAPACITY)].iter().rev();
        (self.sorted).extend(lowest.map(|&word| self.waiting[word as usize % MOST_MERGED]));
        self.sorted.dedup_by_key(|candidate| candidate.hash());
        self.waiting.clear();
    }

    /// Lists a candidate at once if it is the lowest, and otherwise from the next merge.
    #[inline]
    pub(crate) fn offer(&mut self, candidate: Candidate) {
        let (Some(&highest), Some(&lowest)) = (self.sorted.first(), self.sorted.last()) else {
            return self.sorted.push(candidate);
        };
        if candidate < lowest && self.sorted.len() < 2 * CAPACITY {
            self.sorted.push(candidate);
        } else if candidate < highest && self.waiting.len() < CAPACITY {
            self.waiting.push(candidate);
        }
    }

    #[inline]
    pub(crate) fn lowest(&self) -> Option<Candidate> {
        self.sorted.last().copied()
    }

    #[inline]
    pub(crate) fn pop(&mut self) {
        self.sorted.pop();
    }

    pub(crate) fn rescore(&mut self, mut look: impl FnMut(u64) -> Option<Candidate>) {
        self.sorted.append(&mut self.waiting);
        (self.sorted).retain_mut(|listed| look(listed.hash()).map(|now| *listed = now).is_some());
        self.merge(&[]);
    }
}
