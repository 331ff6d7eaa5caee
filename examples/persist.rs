//! A result that outlives the process. Run it twice, then edit `steps` and run it again.
//!
//! `CACHEY_LOG=1 cargo run --example persist`

use std::time::Instant;

use cachey::{CacheSize, GLOBAL, memoize};
use serde::{Deserialize, Serialize};

#[derive(CacheSize, Clone, Deserialize, Serialize)]
struct Longest {
    start: u64,
    steps: u32,
}

/// The longest Collatz sequence that starts below `limit`.
#[memoize(persist)]
fn longest(limit: u64) -> Option<Longest> {
    (1..limit)
        .map(|start| Longest {
            start,
            steps: steps(start),
        })
        .max_by_key(|sequence| sequence.steps)
}

/// It has no attribute, yet changing its code changes what `longest` is stored under.
fn steps(mut n: u64) -> u32 {
    let mut steps = 0;
    while n != 1 {
        n = if n.is_multiple_of(2) {
            n / 2
        } else {
            3 * n + 1
        };
        steps += 1;
    }
    steps
}

fn main() {
    let began = Instant::now();
    let found = longest(1_000_000);
    let took = began.elapsed();
    if let Some(Longest { start, steps }) = found {
        println!("{start} takes {steps} steps to reach 1");
    }

    let stats = GLOBAL.stats();
    if stats.misses == 0 {
        println!("warm: read in {took:.2?}, saving {:.2?}", stats.time_saved);
    } else {
        println!("cold: computed in {took:.2?}. Run it again.");
    }
}
