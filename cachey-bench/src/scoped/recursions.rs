//! Each recursion three times: scoped, on a hand-written table, and under `#[cached]`.
//!
//! One function holds a recursion's step, so that the three differ only in their tables. Each run
//! starts with no table and ends by freeing it.

use cached::macros::cached;
use cached::prelude::*;
use cachey::memoize;
use hashbrown::HashMap;

/// Scoped, by hand and under `#[cached]`. Each gives the same answer.
pub type Ways = [fn() -> u64; 3];

/// What people write by hand: look, or else compute and insert.
macro_rules! by_hand {
    ($table:ident, $key:expr, $step:expr) => {{
        let key = $key;
        if let Some(known) = $table.get(&key) {
            return *known;
        }
        let value = $step;
        $table.insert(key, value);
        value
    }};
}

/// Empties a `#[cached]` function's table once `answer` is known.
macro_rules! resetting {
    ($table:ident, $answer:expr) => {{
        let answer = $answer;
        $table.write().cache_reset();
        answer
    }};
}

/// The ways to write 1,000 as a sum.
pub mod partitions {
    use super::*;

    const NUMBER: u64 = 1000;

    pub const WAYS: Ways = [
        || scoped(NUMBER, NUMBER),
        || hand(NUMBER, NUMBER, &mut HashMap::new()),
        || resetting!(THEIRS, theirs(NUMBER, NUMBER)),
    ];

    fn step(total: u64, largest: u64, mut recurse: impl FnMut(u64, u64) -> u64) -> u64 {
        if total == 0 || largest == 0 {
            return u64::from(total == 0);
        }
        let rest = total - largest;
        recurse(total, largest - 1).wrapping_add(recurse(rest, largest.min(rest)))
    }

    #[memoize(scoped)]
    fn scoped(total: u64, largest: u64) -> u64 {
        step(total, largest, scoped)
    }

    fn hand(total: u64, largest: u64, table: &mut HashMap<(u64, u64), u64>) -> u64 {
        by_hand!(
            table,
            (total, largest),
            step(total, largest, |total, largest| hand(total, largest, table))
        )
    }

    #[cached]
    fn theirs(total: u64, largest: u64) -> u64 {
        step(total, largest, theirs)
    }
}

/// How many stones there are after 75 blinks, each of which changes or splits every stone.
pub mod stones {
    use super::*;

    const STONE: u64 = 6_563_348;
    const BLINKS: u32 = 75;

    pub const WAYS: Ways = [
        || scoped(STONE, BLINKS),
        || hand(STONE, BLINKS, &mut HashMap::new()),
        || resetting!(THEIRS, theirs(STONE, BLINKS)),
    ];

    fn step(stone: u64, blinks: u32, mut recurse: impl FnMut(u64, u32) -> u64) -> u64 {
        let Some(blinks) = blinks.checked_sub(1) else {
            return 1;
        };
        match stone.checked_ilog10().map(|log| log + 1) {
            None => recurse(1, blinks),
            Some(digits) if digits % 2 == 1 => recurse(stone * 2024, blinks),
            Some(digits) => {
                let half = 10_u64.pow(digits / 2);
                recurse(stone / half, blinks) + recurse(stone % half, blinks)
            }
        }
    }

    #[memoize(scoped)]
    fn scoped(stone: u64, blinks: u32) -> u64 {
        step(stone, blinks, scoped)
    }

    fn hand(stone: u64, blinks: u32, table: &mut HashMap<(u64, u32), u64>) -> u64 {
        by_hand!(
            table,
            (stone, blinks),
            step(stone, blinks, |stone, blinks| hand(stone, blinks, table))
        )
    }

    #[cached]
    fn theirs(stone: u64, blinks: u32) -> u64 {
        step(stone, blinks, theirs)
    }
}

/// The edit distance of two texts of 500 letters.
pub mod distance {
    use super::*;

    pub const WAYS: Ways = [
        || scoped(&text(1), &text(2)),
        || hand(&text(1), &text(2), &mut HashMap::new()),
        || resetting!(THEIRS, theirs(&text(1), &text(2))),
    ];

    fn text(seed: u64) -> Vec<u8> {
        let mut random = fastrand::Rng::with_seed(seed);
        (0..500).map(|_| random.u8(b'a'..=b'z')).collect()
    }

    fn step(one: &[u8], other: &[u8], mut recurse: impl FnMut(&[u8], &[u8]) -> u64) -> u64 {
        let ([first, rest @ ..], [other_first, other_rest @ ..]) = (one, other) else {
            return (one.len() + other.len()) as u64;
        };
        let replace = recurse(rest, other_rest) + u64::from(first != other_first);
        replace.min(1 + recurse(rest, other).min(recurse(one, other_rest)))
    }

    #[memoize(scoped)]
    fn scoped(one: &[u8], other: &[u8]) -> u64 {
        step(one, other, scoped)
    }

    fn hand(one: &[u8], other: &[u8], table: &mut HashMap<(usize, usize), u64>) -> u64 {
        by_hand!(
            table,
            (one.len(), other.len()),
            step(one, other, |one, other| hand(one, other, table))
        )
    }

    #[cached(key = "(Vec<u8>, Vec<u8>)", convert = { (one.to_vec(), other.to_vec()) })]
    fn theirs(one: &[u8], other: &[u8]) -> u64 {
        step(one, other, theirs)
    }
}

/// The ways to fill in a record's `?` so that its runs of `#` have the given lengths.
pub mod springs {
    use super::*;

    /// A thousand records of about a hundred springs, each with a table of its own.
    pub const MANY: Ways = ways::<1000, 100>();
    /// One record, whose table is large enough to show in a process's memory.
    pub const LONG: Ways = ways::<1, 2000>();

    const fn ways<const RECORDS: usize, const LENGTH: usize>() -> Ways {
        [
            || total(RECORDS, LENGTH, scoped),
            || {
                total(RECORDS, LENGTH, |springs, runs| {
                    hand(springs, runs, &mut HashMap::new())
                })
            },
            || {
                total(RECORDS, LENGTH, |springs, runs| {
                    resetting!(THEIRS, theirs(springs, runs))
                })
            },
        ]
    }

    fn total(records: usize, length: usize, count: impl Fn(&[u8], &[usize]) -> u64) -> u64 {
        let mut random = fastrand::Rng::with_seed(12);
        let mut record = || {
            let (mut springs, mut runs) = (Vec::with_capacity(length + 8), Vec::new());
            while springs.len() < length {
                runs.push(random.usize(1..4));
                springs.resize(springs.len() + runs[runs.len() - 1], b'#');
                springs.resize(springs.len() + random.usize(1..4), b'.');
            }
            let unknown = springs.iter_mut().filter(|_| random.u8(..4) > 0);
            unknown.for_each(|spring| *spring = b'?');
            count(&springs, &runs)
        };
        (0..records).fold(0, |total, _| total.wrapping_add(record()))
    }

    fn step(
        springs: &[u8],
        runs: &[usize],
        mut recurse: impl FnMut(&[u8], &[usize]) -> u64,
    ) -> u64 {
        let ([first, rest @ ..], [run, later @ ..]) = (springs, runs) else {
            return u64::from(runs.is_empty() && !springs.contains(&b'#'));
        };
        let mut ways = if *first == b'#' {
            0
        } else {
            recurse(rest, runs)
        };
        if let Some((taken, after)) = springs.split_at_checked(*run)
            && !taken.contains(&b'.')
            && after.first() != Some(&b'#')
        {
            ways = ways.wrapping_add(recurse(after.get(1..).unwrap_or_default(), later));
        }
        ways
    }

    #[memoize(scoped)]
    fn scoped(springs: &[u8], runs: &[usize]) -> u64 {
        step(springs, runs, scoped)
    }

    fn hand(springs: &[u8], runs: &[usize], table: &mut HashMap<(usize, usize), u64>) -> u64 {
        by_hand!(
            table,
            (springs.len(), runs.len()),
            step(springs, runs, |springs, runs| hand(springs, runs, table))
        )
    }

    #[cached(key = "(Vec<u8>, Vec<usize>)", convert = { (springs.to_vec(), runs.to_vec()) })]
    fn theirs(springs: &[u8], runs: &[usize]) -> u64 {
        step(springs, runs, theirs)
    }
}

/// The Grundy number of a game in which a move takes one to three counters from one heap.
pub mod game {
    use super::*;

    const HEAPS: [u8; 6] = [4, 5, 6, 6, 7, 7];

    pub const WAYS: Ways = [
        || scoped(HEAPS.to_vec()),
        || hand(HEAPS.to_vec(), &mut HashMap::new()),
        || resetting!(THEIRS, theirs(HEAPS.to_vec())),
    ];

    fn step(heaps: &[u8], mut recurse: impl FnMut(Vec<u8>) -> u64) -> u64 {
        let mut reached = 0_u64;
        for (at, heap) in heaps.iter().enumerate() {
            for left in heap.saturating_sub(3)..*heap {
                let mut next = heaps.to_vec();
                next[at] = left;
                reached |= 1 << recurse(next);
            }
        }
        reached.trailing_ones().into()
    }

    #[memoize(scoped)]
    fn scoped(heaps: Vec<u8>) -> u64 {
        step(&heaps, scoped)
    }

    fn hand(heaps: Vec<u8>, table: &mut HashMap<Vec<u8>, u64>) -> u64 {
        if let Some(known) = table.get(&heaps) {
            return *known;
        }
        let value = step(&heaps, |next| hand(next, table));
        table.insert(heaps, value);
        value
    }

    #[cached]
    fn theirs(heaps: Vec<u8>) -> u64 {
        step(&heaps, theirs)
    }
}
