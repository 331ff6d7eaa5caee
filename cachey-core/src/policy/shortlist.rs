//! The lowest-scoring entries seen lately, carried from one eviction to the next.

use super::residents::Place;

const CAPACITY: usize = 16;

/// From the highest score to the lowest. A score is as it was when the entry was last looked at.
#[derive(Default)]
pub(super) struct Shortlist {
    candidates: Vec<(f64, Place)>,
}

impl Shortlist {
    #[inline]
    pub(super) fn offer(&mut self, score: f64, place: Place) {
        let full = self.candidates.len() == CAPACITY;
        if !full || score < self.candidates[0].0 {
            self.insert(score, place);
        }
    }

    fn insert(&mut self, score: f64, place: Place) {
        self.candidates.retain(|candidate| candidate.1 != place);
        if self.candidates.len() == CAPACITY {
            self.candidates.remove(0);
        }
        let at = self.candidates.partition_point(|other| other.0 > score);
        self.candidates.insert(at, (score, place));
    }

    #[inline]
    pub(super) fn lowest(&self) -> Option<(f64, Place)> {
        self.candidates.last().copied()
    }

    #[inline]
    pub(super) fn pop(&mut self) {
        self.candidates.pop();
    }

    /// The entry at `gone` left, and the one at `moved` took its place.
    #[inline]
    pub(super) fn follow(&mut self, gone: Place, moved: Place) {
        self.candidates.retain(|candidate| candidate.1 != gone);
        for (_, place) in &mut self.candidates {
            if *place == moved {
                *place = gone;
            }
        }
    }

    pub(super) fn rescore(&mut self, score: impl Fn(Place) -> f64) {
        for candidate in &mut self.candidates {
            candidate.0 = score(candidate.1);
        }
        self.candidates.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
    }

    pub(super) fn clear(&mut self) {
        self.candidates.clear();
    }
}
