//! Times contenders in turns, so that a slow spell of the machine falls on all of them alike.

use std::hint::black_box;
use std::num::NonZeroUsize;
use std::time::Instant;

use anyhow::{Context, Result};

/// One way of doing the work that is being compared.
pub struct Contender<'a> {
    name: String,
    round: Box<dyn FnMut() -> Result<f64> + 'a>,
}

impl<'a> Contender<'a> {
    /// `round` does the work once and returns its figure in nanoseconds. It does its own
    /// timing, so it can prepare beforehand and check afterwards.
    pub fn new(name: impl Into<String>, round: impl FnMut() -> Result<f64> + 'a) -> Self {
        Self {
            name: name.into(),
            round: Box::new(round),
        }
    }
}

/// Runs `work`, which does `operations` operations, and returns the nanoseconds for each.
pub fn nanos_per<T>(operations: usize, work: impl FnOnce() -> T) -> f64 {
    let start = Instant::now();
    black_box(work());
    start.elapsed().as_nanos() as f64 / operations as f64
}

/// Runs every contender once a round, each round starting one contender later, and returns their
/// figures in the contenders' order. Nothing is discarded: warm up beforehand.
pub fn interleave(rounds: NonZeroUsize, mut contenders: Vec<Contender<'_>>) -> Result<Vec<Series>> {
    let mut series: Vec<_> = contenders
        .iter()
        .map(|contender| Series::new(&contender.name, Vec::new()))
        .collect();
    for round in 0..rounds.get() {
        for turn in 0..contenders.len() {
            let index = (round + turn) % contenders.len();
            let Contender { name, round } = &mut contenders[index];
            series[index]
                .nanos
                .push(round().with_context(|| format!("measuring {name}"))?);
        }
    }
    Ok(series)
}

/// A contender's figure in each round.
#[derive(Clone, Debug)]
pub struct Series {
    pub name: String,
    pub nanos: Vec<f64>,
}

impl Series {
    pub fn new(name: impl Into<String>, nanos: Vec<f64>) -> Self {
        Self {
            name: name.into(),
            nanos,
        }
    }

    pub fn median(&self) -> f64 {
        quantile(&self.nanos, 0.5)
    }

    /// This contender's figure over the peer's, round by round.
    pub fn ratios_to(&self, peer: &Series) -> Vec<f64> {
        self.nanos
            .iter()
            .zip(&peer.nanos)
            .map(|(ours, theirs)| ours / theirs)
            .collect()
    }
}

/// The median of some ratios, and the range that holds their middle half.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ratio {
    pub median: f64,
    pub low: f64,
    pub high: f64,
}

impl Ratio {
    pub fn of(ratios: &[f64]) -> Self {
        Self {
            median: quantile(ratios, 0.5),
            low: quantile(ratios, 0.25),
            high: quantile(ratios, 0.75),
        }
    }
}

/// The value that `fraction` of `values` lie below, interpolated. `values` is not empty.
pub fn quantile(values: &[f64], fraction: f64) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    let position = fraction * (sorted.len() - 1) as f64;
    let (below, above) = (
        sorted[position.floor() as usize],
        sorted[position.ceil() as usize],
    );
    below + (above - below) * position.fract()
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    #[test]
    fn quantiles_interpolate_between_neighbours() {
        let values = [40.0, 10.0, 30.0, 20.0];
        assert_eq!(quantile(&values, 0.0), 10.0);
        assert_eq!(quantile(&values, 0.5), 25.0);
        assert_eq!(quantile(&values, 1.0), 40.0);
        assert_eq!(quantile(&[7.0], 0.999), 7.0);
    }

    #[test]
    fn a_slow_round_cancels_out_of_the_ratio() {
        let ours = Series::new("ours", vec![1.0, 100.0, 2.0]);
        let peer = Series::new("peer", vec![2.0, 200.0, 4.0]);
        let ratio = Ratio::of(&ours.ratios_to(&peer));
        assert_eq!(
            ratio,
            Ratio {
                median: 0.5,
                low: 0.5,
                high: 0.5
            }
        );
    }

    #[test]
    fn contenders_take_turns_at_going_first() {
        let order = RefCell::new(String::new());
        let contender = |name: &'static str, figure| {
            let order = &order;
            Contender::new(name, move || {
                order.borrow_mut().push_str(name);
                Ok(figure)
            })
        };
        let contenders = vec![
            contender("a", 1.0),
            contender("b", 2.0),
            contender("c", 3.0),
        ];
        let series = interleave(NonZeroUsize::new(3).unwrap(), contenders).unwrap();
        assert_eq!(*order.borrow(), "abcbcacab");
        assert_eq!((&*series[1].name, &*series[1].nanos), ("b", &[2.0; 3][..]));
    }

    #[test]
    fn a_failed_check_names_its_contender() {
        let contenders = vec![Contender::new("peer", || anyhow::bail!("a hit missed"))];
        let error = interleave(NonZeroUsize::MIN, contenders).unwrap_err();
        assert_eq!(format!("{error:#}"), "measuring peer: a hit missed");
    }
}
