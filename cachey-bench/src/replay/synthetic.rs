//! Seeded traces, for when no recorded ones are at hand.

use anyhow::Result;
use fastrand::Rng;

use super::trace::Trace;
use crate::zipf::Zipf;

const REQUESTS: u64 = 150_000;
const KEYS: u64 = 20_000;

/// Turns a request's position and a skewed rank into a key.
type Stream = fn(u64, u64) -> u64;
/// Draws a key's bytes and cost.
type Sizing = fn(&mut Rng) -> (u64, u64);

pub fn traces() -> Result<Vec<Trace>> {
    let kinds: [(&str, Stream, Sizing); _] = [
        ("skewed_equal", |_, rank| rank, |_| (1024, 1_000_000)),
        ("skewed_independent", |_, rank| rank, independent),
        (
            "drifting_correlated",
            |position, rank| position / 20 + rank,
            correlated,
        ),
        (
            "phases_independent",
            |position, rank| position / 30_000 * KEYS + rank,
            independent,
        ),
        ("scans_correlated", with_scans, correlated),
    ];
    let zipf = Zipf::new(KEYS as usize);
    let generate = |(seed, (name, stream, sizing)): (u64, (&str, Stream, Sizing))| {
        let mut rng = Rng::with_seed(seed);
        let requests = (0..REQUESTS).map(|position| {
            let key = stream(position, zipf.sample(&mut rng) as u64);
            let (bytes, cost_ns) = sizing(&mut Rng::with_seed(seed << 32 | key));
            Ok((key, bytes, cost_ns))
        });
        Trace::new(name, requests)
    };
    (1..).zip(kinds).map(generate).collect()
}

/// A fifth of the time goes to runs of keys that are never used again.
fn with_scans(position: u64, rank: u64) -> u64 {
    if position % 10_000 < 2_000 {
        KEYS + position
    } else {
        rank
    }
}

/// Sizes and costs that each span four orders of magnitude.
fn independent(rng: &mut Rng) -> (u64, u64) {
    (
        log_uniform(rng, 1e2, 1e6) as u64,
        log_uniform(rng, 1e4, 1e8) as u64,
    )
}

/// Cost follows size, within a factor of three.
fn correlated(rng: &mut Rng) -> (u64, u64) {
    let bytes = log_uniform(rng, 1e2, 1e6);
    (bytes as u64, (bytes * log_uniform(rng, 3.0, 30.0)) as u64)
}

pub fn log_uniform(rng: &mut Rng, low: f64, high: f64) -> f64 {
    low * (high / low).powf(rng.f64())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn traces_repeat_and_a_key_keeps_its_size_and_cost() {
        for (trace, again) in traces().unwrap().into_iter().zip(traces().unwrap()) {
            assert!(
                trace.requests == again.requests,
                "{} differs between runs",
                trace.name
            );
            let mut first = vec![None; trace.keys];
            for request in trace.requests {
                assert_eq!(*first[request.key].get_or_insert(request), request);
            }
        }
    }
}
