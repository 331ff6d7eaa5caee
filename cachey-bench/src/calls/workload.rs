//! The function that every contender memoizes, the keys it is called with, and the checks that
//! a timed loop did what it is said to.

use std::cell::Cell;
use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use anyhow::{Result, ensure};
use fastrand::Rng;

use crate::measure::nanos_per;
use crate::zipf::Zipf;

/// How many different keys a hit workload has, unless it says otherwise.
pub const KEYS: usize = 10_000;

thread_local! {
    static RUNS: Cell<usize> = const { Cell::new(0) };
}

/// An argument whose result takes no time to compute, so that a call's time is all the cache's.
pub trait Argument: Copy + Sync {
    fn answer(self) -> u64;
}

impl Argument for u64 {
    fn answer(self) -> u64 {
        self.rotate_left(17)
    }
}

impl Argument for &str {
    fn answer(self) -> u64 {
        self.bytes()
            .take(8)
            .fold(0, |answer, byte| answer << 8 | u64::from(byte))
    }
}

impl Argument for &[f64] {
    fn answer(self) -> u64 {
        self.last().map_or(0, |last| last.to_bits())
    }
}

/// The body of every memoized function. It counts its runs on this thread.
pub fn compute(argument: impl Argument) -> u64 {
    RUNS.set(RUNS.get() + 1);
    argument.answer()
}

/// Runs `work`, and fails unless that ran the body `expected` times.
pub fn expect_runs<T>(expected: usize, work: impl FnOnce() -> T) -> Result<T> {
    let before = RUNS.get();
    let output = work();
    let runs = RUNS.get() - before;
    ensure!(
        runs == expected,
        "{runs} calls missed, where {expected} should have"
    );
    Ok(output)
}

/// Runs `prepare` and then `work` on each of two threads, which start the work together. Their
/// runs of the body count as this thread's.
pub fn on_two_threads<T: Send>(
    prepare: impl Fn(usize) + Sync,
    work: impl Fn(usize) -> T + Sync,
) -> [T; 2] {
    let ready = AtomicUsize::new(0);
    let run = &|index| {
        prepare(index);
        // A thread asleep at a barrier can wake late, and leave the other uncontended.
        ready.fetch_add(1, Ordering::SeqCst);
        while ready.load(Ordering::SeqCst) < 2 {
            thread::yield_now();
        }
        (work(index), RUNS.get())
    };
    thread::scope(|scope| {
        let threads = [0, 1].map(|index| scope.spawn(move || run(index)));
        threads.map(|thread| {
            let (output, runs) = thread.join().expect("a contender panicked");
            RUNS.set(RUNS.get() + runs);
            output
        })
    })
}

/// A different, scattered key for each index.
pub fn number(index: usize) -> u64 {
    let product = (index as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    product ^ product >> 32
}

pub fn numbers(count: usize) -> Vec<u64> {
    (0..count).map(number).collect()
}

pub fn strings(bytes: usize) -> Vec<String> {
    let mut rng = Rng::with_seed(1);
    (0..KEYS)
        .map(|_| (0..bytes).map(|_| rng.alphanumeric()).collect())
        .collect()
}

/// A run of calls that should all hit.
pub struct Hits<A> {
    keys: Vec<A>,
    calls: Vec<A>,
    sum: u64,
}

impl<A: Argument> Hits<A> {
    pub fn skewed(keys: Vec<A>, calls: usize, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        // Otherwise the popular keys would be stored first, and lie side by side in memory.
        let mut by_rank = keys.clone();
        Rng::with_seed(0).shuffle(&mut by_rank);
        let zipf = Zipf::new(keys.len());
        let calls: Vec<A> = (0..calls).map(|_| by_rank[zipf.sample(&mut rng)]).collect();
        let sum = calls
            .iter()
            .map(|key| key.answer())
            .fold(0, u64::wrapping_add);
        Self { keys, calls, sum }
    }

    pub fn keys(&self) -> &[A] {
        &self.keys
    }

    /// Calls `function` once with each key.
    pub fn warm(&self, function: impl Fn(A) -> u64) {
        for &key in &self.keys {
            black_box(function(key));
        }
    }

    /// Nanoseconds per call. Fails if a call missed or returned a wrong result.
    pub fn time(&self, function: impl Fn(A) -> u64) -> Result<f64> {
        self.time_loop(|calls| {
            calls
                .iter()
                .map(|&key| function(key))
                .fold(0, u64::wrapping_add)
        })
    }

    /// As [`Self::time`], for a loop that makes the calls and adds up their results.
    pub fn time_loop(&self, call_all: impl FnOnce(&[A]) -> u64) -> Result<f64> {
        let mut sum = 0;
        let nanos = expect_runs(0, || {
            nanos_per(self.calls.len(), || sum = call_all(&self.calls))
        })?;
        ensure!(sum == self.sum, "a call returned a wrong result");
        Ok(nanos)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_of_hits_fails_on_a_miss_or_a_wrong_result() {
        let hits = Hits::skewed(numbers(10), 100, 1);
        assert!(hits.time(Argument::answer).is_ok());
        let failure = |function: fn(u64) -> u64| hits.time(function).unwrap_err().to_string();
        assert_eq!(failure(compute), "100 calls missed, where 0 should have");
        assert_eq!(
            failure(|key| key.answer() + 1),
            "a call returned a wrong result"
        );
    }
}
