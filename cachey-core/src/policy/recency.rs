//! A key's history of use, in one word.

use std::f64::consts::LN_2;

/// Use counts above 1, 2, 4, 8 and 16 each start a class.
pub(super) const CLASSES: usize = 6;
/// Ages are counted in misses, and grouped in steps of √2.
pub(super) const BUCKETS: usize = 62;
/// Where a use count stops, so that hits on a hot entry need not write to it.
const MOST_USES: f32 = 20.0;

/// A key's history of use: a [`Recency`] under the learned ranking, and under a half-life the
/// logarithm of the sum of its uses' weights, which cannot overflow as the sum itself would.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Stamp(pub(crate) u64);

impl Stamp {
    pub(super) fn from_level(level: f64) -> Self {
        Self(level.to_bits())
    }

    pub(super) fn level(self) -> f64 {
        f64::from_bits(self.0)
    }

    /// Adds a use whose weight has the logarithm `level`.
    pub(super) fn raised(self, level: f64) -> Self {
        let (high, low) = (self.level().max(level), self.level().min(level));
        Self::from_level(high + (low - high).exp2().ln_1p() / LN_2)
    }
}

/// When a key was last used, and how often.
#[derive(Clone, Copy, Debug)]
pub(super) struct Recency {
    pub(super) last: u32,
    /// At least 1. Earlier uses count for less.
    pub(super) uses: f32,
}

impl From<Stamp> for Recency {
    #[inline]
    fn from(Stamp(bits): Stamp) -> Self {
        Self {
            last: bits as u32,
            uses: f32::from_bits((bits >> 32) as u32),
        }
    }
}

impl From<Recency> for Stamp {
    #[inline]
    fn from(recency: Recency) -> Self {
        Self(u64::from(recency.uses.to_bits()) << 32 | u64::from(recency.last))
    }
}

impl Recency {
    pub(super) fn hottest(now: u32) -> Self {
        Self {
            last: now,
            uses: MOST_USES,
        }
    }

    /// Zero if `now` is as of the last tick, and the use came after that.
    #[inline]
    pub(super) fn age(self, now: u32) -> u32 {
        let age = now.wrapping_sub(self.last);
        if age > u32::MAX - (1 << 24) { 0 } else { age }
    }

    #[inline]
    pub(super) fn class(self) -> usize {
        // The exponent of the float just below, which is 126 for a count of 1.
        let exponent = self.uses.to_bits().wrapping_sub(1) >> 23;
        (exponent.wrapping_sub(126) as usize).min(CLASSES - 1)
    }

    #[inline]
    pub(super) fn used(self, now: u32, fading: f32) -> Self {
        let left = match self.age(now) {
            0 => 1.0,
            age => (age as f32 * -fading).exp2(),
        };
        Self {
            last: now,
            uses: (self.uses * left + 1.0).min(MOST_USES),
        }
    }
}

#[inline]
pub(super) fn bucket(age: u32) -> usize {
    let age = u64::from(age.min(1 << 31)) + 1;
    ((age * age).ilog2() as usize).min(BUCKETS - 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn classes_and_buckets_have_the_stated_bounds() {
        let class = |uses| Recency { last: 0, uses }.class();
        let uses = [1.0, 1.01, 2.0, 2.01, 4.0, 8.0, 16.0, 16.01, 20.0];
        assert_eq!(uses.map(class), [0, 1, 1, 2, 2, 3, 4, 5, 5]);
        assert_eq!(
            [0, 1, 2, 3, 1023, u32::MAX].map(bucket),
            [0, 2, 3, 4, 20, BUCKETS - 1]
        );
    }
}
