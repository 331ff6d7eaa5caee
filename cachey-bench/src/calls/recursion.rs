//! Times a recursion from an empty cache: counting the partitions of a number.

use std::num::NonZeroUsize;

use anyhow::{Result, ensure};
use cached::macros::cached;
use cached::prelude::*;

use super::functions::{CACHED, OURS};
use super::workload::{compute, expect_runs};
use crate::measure::{Contender, interleave, nanos_per};
use crate::table::Comparisons;

const NUMBER: u64 = 1000;
const STATES: usize = 252_001;
/// The partitions of `NUMBER`, modulo 2⁶⁴.
const ANSWER: u64 = 24_061_467_864_032_622_473_692_149_727_991_u128 as u64;

/// The ways to write `total` as a sum of parts up to `largest`.
fn count(total: u64, largest: u64, recurse: impl Fn(u64, u64) -> u64) -> u64 {
    compute(total);
    if total == 0 || largest == 0 {
        return u64::from(total == 0);
    }
    let rest = total - largest;
    recurse(total, largest - 1).wrapping_add(recurse(rest, largest.min(rest)))
}

#[cachey::memoize]
fn ours(total: u64, largest: u64) -> u64 {
    count(total, largest, ours)
}

#[cached]
fn theirs(total: u64, largest: u64) -> u64 {
    count(total, largest, theirs)
}

pub fn partitions(table: &mut Comparisons, rounds: NonZeroUsize) -> Result<()> {
    let contender = |name, function: fn(u64, u64) -> u64, empty: fn()| {
        Contender::new(name, move || {
            empty();
            let mut answer = 0;
            let run = || nanos_per(STATES, || answer = function(NUMBER, NUMBER));
            let nanos = expect_runs(STATES, run)?;
            ensure!(answer == ANSWER, "the recursion returned a wrong result");
            Ok(nanos)
        })
    };
    let contenders = vec![
        contender(OURS, ours, || cachey::GLOBAL.clear()),
        contender(CACHED, theirs, || THEIRS.write().cache_reset()),
    ];
    let series = interleave(rounds, contenders)?;
    table.rows(
        "Each of 250,000 states of a recursion",
        &series,
        &[(CACHED, 2.5)],
    );
    Ok(())
}
