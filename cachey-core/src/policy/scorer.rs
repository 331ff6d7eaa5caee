//! The two rankings behind one interface.

use super::ghosts::HISTORY_BITS;
use super::learned::Learned;
use super::recency::{Recency, Stamp};
use super::usage::{HalfLife, Usage};

/// A remembered use count keeps this many bits: three of exponent and five of mantissa.
const USES_BITS: u32 = 8;
const USES_SHIFT: u32 = 18;
/// A remembered level is counted in these parts of a doubling.
const LEVEL_STEPS: f64 = 256.0;
/// No key has 2⁶⁴ uses, so no level is further than this above that of one use.
const LEVEL_HEADROOM: f64 = 64.0;

pub(super) enum Scorer {
    Learned(Box<Learned>),
    /// With the logarithm of the weight of the latest miss.
    HalfLife(HalfLife, f64),
}

impl Scorer {
    /// Finite, and not negative.
    #[inline(always)]
    pub(super) fn score(&self, entry: &Usage) -> f64 {
        match self {
            Self::Learned(learned) => {
                entry.density() * f64::from(learned.rate(entry.stamp().into()))
            }
            Self::HalfLife(..) => entry.density().log2() + 64.0 + entry.stamp().level(),
        }
    }

    /// A stamp for the memory of departed keys, which keeps only the low `HISTORY_BITS` bits.
    #[inline]
    pub(super) fn shorten(&self, stamp: Stamp) -> u64 {
        match self {
            Self::Learned(_) => {
                let Recency { last, uses } = stamp.into();
                // Rounded up, the count stays in its class.
                let uses = (uses.to_bits() - 1_f32.to_bits()).div_ceil(1 << USES_SHIFT);
                u64::from(last) << USES_BITS | u64::from(uses)
            }
            Self::HalfLife(..) => (stamp.level() * LEVEL_STEPS).round() as u64,
        }
    }

    /// The latest stamp that shortens to `history`.
    #[inline]
    pub(super) fn restore(&self, history: u64) -> Stamp {
        match self {
            Self::Learned(learned) => restore_recency(learned.now(), history).into(),
            Self::HalfLife(_, level) => {
                let highest = ((level + LEVEL_HEADROOM) * LEVEL_STEPS) as u64;
                let below = highest.wrapping_sub(history) % (1 << HISTORY_BITS);
                Stamp::from_level(highest.saturating_sub(below) as f64 / LEVEL_STEPS)
            }
        }
    }
}

#[inline]
pub(super) fn restore_recency(now: u32, history: u64) -> Recency {
    let age = now.wrapping_sub((history >> USES_BITS) as u32) % (1 << (HISTORY_BITS - USES_BITS));
    let uses = (history as u32 % (1 << USES_BITS)) << USES_SHIFT;
    Recency {
        last: now.wrapping_sub(age),
        uses: f32::from_bits(1_f32.to_bits() + uses),
    }
}
