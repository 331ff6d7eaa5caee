//! The policies that are compared, and what each paid in one case.

use std::collections::BTreeMap;

use super::trace::Trace;
use super::{caches, classic};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Policy {
    Ours,
    OursOnFourThreads,
    OursWithNoise,
    Lru,
    QuickCache,
    Moka,
    Gdsf,
    HalfLife,
    /// The fixed formula with no sampling, and a history of every key. It is only ever recorded.
    ExactHalfLife,
}

/// Replays a trace at a budget and returns the total cost of the misses.
type Replay = fn(&Trace, u64) -> f64;

impl Policy {
    pub const REPLAYS: [(Self, Replay); 8] = [
        (Self::Ours, caches::learned),
        (Self::OursOnFourThreads, caches::four_threads),
        (Self::OursWithNoise, caches::noisy),
        (Self::Lru, classic::lru),
        (Self::QuickCache, caches::quick_cache),
        (Self::Moka, caches::moka),
        (Self::Gdsf, classic::gdsf),
        (Self::HalfLife, caches::half_life),
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Ours => "cachey",
            Self::OursOnFourThreads => "cachey, four threads",
            Self::OursWithNoise => "cachey, noisy costs",
            Self::Lru => "LRU",
            Self::QuickCache => "`quick_cache`",
            Self::Moka => "`moka`",
            Self::Gdsf => "GDSF",
            Self::HalfLife => "`half_life(1000)`",
            Self::ExactHalfLife => "`half_life_1000`, simulated",
        }
    }
}

/// Each policy's total cost of misses, in nanoseconds.
pub type Totals = BTreeMap<Policy, f64>;

/// One trace at one budget.
pub struct Case<'a> {
    pub trace: &'a Trace,
    /// The budget, as a share of the trace's unique bytes.
    pub percent: u64,
    pub totals: Totals,
    /// What an earlier simulation recorded for this case, if anything.
    pub recorded: Totals,
}

impl Case<'_> {
    /// The avoidable cost of one policy over another's, if both were measured.
    pub fn ratio(&self, policy: Policy, against: Policy) -> Option<f64> {
        let avoidable = |policy| Some(self.trace.avoidable(*self.totals.get(&policy)?));
        Some(avoidable(policy)? / avoidable(against)?)
    }
}

/// The geometric mean of [`Case::ratio`], if every case has one.
pub fn mean_ratio(cases: &[Case<'_>], policy: Policy, against: Policy) -> Option<f64> {
    let logs: Option<f64> = cases
        .iter()
        .map(|case| Some(case.ratio(policy, against)?.ln()))
        .sum();
    Some((logs? / cases.len() as f64).exp())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mean_is_geometric_and_leaves_out_compulsory_cost() {
        let trace = Trace::new("test", [Ok((0, 1, 100))]).unwrap();
        let case = |ours, lru| Case {
            trace: &trace,
            percent: 1,
            totals: [(Policy::Ours, ours), (Policy::Lru, lru)].into(),
            recorded: Totals::new(),
        };
        // Avoidable costs of 1 against 8, and 20 against 10.
        let cases = [case(100.0, 107.0), case(119.0, 109.0)];
        assert!((mean_ratio(&cases, Policy::Ours, Policy::Lru).unwrap() - 0.5).abs() < 1e-12);
        assert_eq!(mean_ratio(&cases, Policy::Ours, Policy::Moka), None);
    }
}
