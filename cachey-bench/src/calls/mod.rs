//! The `calls` command: what one call costs, in time and in memory.

mod bounded;
pub mod footprint;
mod functions;
mod hits;
mod locked;
mod misses;
mod recursion;
mod workload;

use std::num::NonZeroUsize;

use anyhow::Result;
use clap::ValueEnum;

use crate::table::Comparisons;

#[derive(clap::Args)]
pub struct Options {
    /// What to measure [default: everything]
    work: Vec<Work>,
    /// How many turns each contender takes
    #[arg(long, default_value = "15")]
    rounds: NonZeroUsize,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Work {
    /// A hit with a u64 key, on one thread
    Hit,
    /// The same on two threads
    Threads,
    /// The same in an async function
    Async,
    /// A hit that returns a shared string
    Arc,
    /// A hit with a 40-byte string
    Str,
    /// Hits with 256-byte and 4 KiB strings
    LongStr,
    /// A hit with an 8 MiB slice
    Slice,
    /// A recursion over 250,000 small states
    Recursion,
    /// A miss that evicts
    Miss,
    /// The same misses, shared by two threads
    MissThreads,
    /// Hits and misses at a million entries, against 100,000
    Growth,
    /// The slowest misses
    Pause,
    /// Memory for each entry
    Bytes,
}

pub fn run(options: &Options) -> Result<()> {
    let wanted = |work| options.work.is_empty() || options.work.contains(&work);
    let rounds = options.rounds;

    type Rows = fn(&mut Comparisons, NonZeroUsize) -> Result<()>;
    let comparisons: [(Work, Rows); _] = [
        (Work::Hit, hits::one_thread),
        (Work::Threads, hits::two_threads),
        (Work::Async, hits::asynchronous),
        (Work::Arc, hits::shared_strings),
        (Work::Str, hits::short_strings),
        (Work::LongStr, hits::long_strings),
        (Work::Slice, hits::slice),
        (Work::Recursion, recursion::partitions),
        (Work::Miss, misses::evicting),
        (Work::MissThreads, misses::two_threads),
    ];
    let mut table = None;
    for (work, add_rows) in comparisons {
        if wanted(work) {
            add_rows(table.get_or_insert_with(Comparisons::new), rounds)?;
            // So that a row's figure does not depend on which rows came before it.
            cachey::GLOBAL.clear();
        }
    }
    if let Some(table) = table {
        println!("{table}");
    }
    if wanted(Work::Growth) {
        println!("{}", misses::growth(rounds)?);
    }
    if wanted(Work::Pause) {
        println!("{}", misses::pauses(rounds)?);
    }
    if wanted(Work::Bytes) {
        println!("{}", footprint::table()?);
    }
    Ok(())
}
