//! The `pipeline` command: what `Task` and `lazy` cost.

mod graphs;

use std::hint::black_box;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use cachey::{Cache, Task, memoize};

use crate::measure::{Contender, interleave, nanos_per};
use crate::table::Comparisons;
use graphs::{Dask, Graph};

const HITS: usize = 100_000;
/// Of a loop that the compiler cannot shorten: about a tenth of a second.
const SPINS: u64 = 40_000_000;

static CACHE: Cache = Cache::new(1 << 20);

#[derive(clap::Args)]
pub struct Options {
    /// What to measure; all of it by default
    parts: Vec<Part>,
    /// Turns that each contender gets
    #[arg(long, default_value = "11")]
    rounds: NonZeroUsize,
    /// A Python that has dask and Dask's own cachey
    #[arg(long, default_value = "python3")]
    python: PathBuf,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    /// A hit after a source of 1 GB, and after one of 1 KB
    Hit,
    /// Two independent stages together, and one after the other
    Parallel,
    /// Chains of 100,000 and 10,000 stages
    Length,
    /// Time for each stage, beside Dask's
    Overhead,
}

pub fn run(options: &Options) -> Result<()> {
    type Measure = fn(&Options, &mut Comparisons) -> Result<()>;
    let parts: [(Part, Measure); 4] = [
        (Part::Hit, hit),
        (Part::Parallel, parallel),
        (Part::Length, length),
        (Part::Overhead, overhead),
    ];
    let mut table = Comparisons::new();
    for (part, measure) in parts {
        if options.parts.is_empty() || options.parts.contains(&part) {
            measure(options, &mut table)?;
        }
    }
    println!("{table}");
    Ok(())
}

#[memoize(lazy, cache = CACHE)]
fn total(bytes: Task<Vec<u8>>) -> u64 {
    bytes.get().iter().copied().map(u64::from).sum()
}

fn hit(options: &Options, table: &mut Comparisons) -> Result<()> {
    let after = |name, bytes| {
        let source = Task::value(vec![1; bytes]);
        total(source.clone()).get();
        Contender::new(name, move || {
            let (misses, mut sum) = (CACHE.stats().misses, 0);
            let nanos = nanos_per(HITS, || {
                (0..HITS).for_each(|_| sum += *total(black_box(&source).clone()).get());
            });
            ensure!(CACHE.stats().misses == misses, "a hit missed");
            ensure!(sum == (bytes * HITS) as u64, "the result is wrong");
            Ok(nanos)
        })
    };
    let contenders = vec![
        after("cachey", 1_000_000_000),
        after("cachey, after 1 KB", 1000),
    ];
    let series = interleave(options.rounds, contenders)?;
    let work = "Call and `get` that hit, after a 1 GB source";
    table.row(work, &series[0], &series[1], Some(1.5));
    Ok(())
}

#[memoize(lazy, cache = CACHE)]
fn spin(seed: u64) -> u64 {
    let mix = |state: u64, _| (state ^ (state >> 29)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (0..SPINS).fold(seed, mix)
}

#[memoize(lazy, cache = CACHE)]
fn both(one: Task<u64>, other: Task<u64>) -> u64 {
    *one.get() ^ *other.get()
}

fn parallel(options: &Options, table: &mut Comparisons) -> Result<()> {
    let timed = |name, work: fn() -> u64| {
        Contender::new(name, move || {
            CACHE.clear();
            let nanos = nanos_per(1, work);
            ensure!(CACHE.stats().entries >= 2, "a stage did not run");
            Ok(nanos)
        })
    };
    let contenders = vec![
        timed("cachey", || *both(spin(1), spin(2)).get()),
        timed("cachey, one after the other", || {
            *spin(1).get() ^ *spin(2).get()
        }),
    ];
    let series = interleave(options.rounds, contenders)?;
    table.row("Two CPU-bound stages", &series[0], &series[1], Some(0.6));
    Ok(())
}

fn length(options: &Options, table: &mut Comparisons) -> Result<()> {
    let (long, short) = (Graph::chain(100_000), Graph::chain(10_000));
    let contenders = vec![
        Contender::new("cachey", || Ok(long.run()?.whole)),
        Contender::new("cachey, a chain of 10,000", || Ok(short.run()?.whole)),
    ];
    let series = interleave(options.rounds, contenders)?;
    table.row(
        "Each stage of a chain of 100,000",
        &series[0],
        &series[1],
        None,
    );
    Ok(())
}

fn overhead(options: &Options, table: &mut Comparisons) -> Result<()> {
    let mut dask = Dask::start(&options.python)?;
    for (shape, graph) in [
        ("a chain", Graph::chain(2000)),
        ("a tree", Graph::tree(1024)),
        ("stacked diamonds", Graph::diamonds(666)),
    ] {
        graph.run()?;
        let contenders = vec![
            Contender::new("cachey", || Ok(graph.run()?.get)),
            Contender::new("cachey", || Ok(graph.run()?.whole)),
            Contender::new(dask.name.clone(), || dask.run(&graph)),
        ];
        let series = interleave(options.rounds, contenders)?;
        let work = format!("Each of {} stages in {shape}", graph.stages());
        table.row(&work, &series[0], &series[2], Some(0.02));
        let work = "The same, also counting our building and dropping but not Dask's";
        table.row(work, &series[1], &series[2], Some(0.02));
    }
    Ok(())
}
