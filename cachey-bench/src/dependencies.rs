//! The `dependencies` command: what it costs that a result rests on tags, calls and files.

use std::fs;
use std::hint::black_box;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use cachey::{Cache, InputFile, memoize};

use crate::measure::{Contender, interleave, nanos_per};
use crate::table::Comparisons;

const KEYS: u64 = 100;
const CALLS: u64 = 1_000_000;
const FILES: u64 = 100;
const BUDGET: u64 = 1 << 30;

static CACHE: Cache = Cache::new(BUDGET);

#[derive(clap::Args)]
pub struct Options {
    /// How many times to measure each figure
    #[arg(long, default_value = "15")]
    rounds: NonZeroUsize,
}

#[memoize(cache = CACHE, entry = leaf_entry)]
fn leaf(key: u64) -> u64 {
    key
}

#[memoize(cache = CACHE)]
fn resting(key: u64, tags: u16, calls: u16) -> u64 {
    (0..tags).for_each(|tag| cachey::tag(&tag));
    (0..calls.into()).map(leaf).sum::<u64>() + key
}

#[memoize(cache = CACHE, skip(paths))]
fn reading(paths: &[PathBuf]) -> usize {
    let read = |path| fs::read(InputFile::new(path)).map_or(0, |bytes| bytes.len());
    paths.iter().map(read).sum()
}

#[memoize(cache = cache, skip(cache))]
fn tagged(cache: &Cache, key: u64) -> u64 {
    cachey::tag(&key);
    key
}

/// Times `calls` calls, all of which must hit.
fn hits<T>(calls: u64, call: impl Fn(u64) -> T) -> Result<f64> {
    (0..KEYS).for_each(|key| _ = call(key));
    let misses = CACHE.stats().misses;
    let nanos = nanos_per(calls as usize, || {
        (0..calls).for_each(|n| _ = black_box(call(black_box(n % KEYS))));
    });
    ensure!(CACHE.stats().misses == misses, "a call missed");
    Ok(nanos)
}

pub fn run(options: &Options) -> Result<()> {
    let mut table = Comparisons::new();
    let mut compare = |work: &str, ours, peer, target| -> Result<()> {
        let series = interleave(options.rounds, vec![ours, peer])?;
        table.row(work, &series[0], &series[1], target);
        Ok(())
    };

    let hit = |name, tags, calls| {
        let call = move |key| resting(key, black_box(tags), black_box(calls));
        Contender::new(name, move || hits(CALLS, call))
    };
    for (work, tags, calls) in [
        ("1 tag", 1, 0),
        ("4,000 tags", 4000, 0),
        ("250 calls", 0, 250),
    ] {
        let (ours, plain) = (hit("cachey", tags, calls), hit("a plain hit", 0, 0));
        compare(&format!("Hit that rests on {work}"), ours, plain, Some(2.0))?;
    }

    let folder = tempfile::tempdir()?;
    let paths: Vec<_> = (0..FILES)
        .map(|n| folder.path().join(n.to_string()))
        .collect();
    paths.iter().try_for_each(|path| fs::write(path, "text"))?;
    // A file that was written just now is read again.
    std::thread::sleep(Duration::from_secs(3));
    let stat_all = |_| {
        paths
            .iter()
            .filter(|path| fs::metadata(path).is_ok())
            .count()
    };
    compare(
        &format!("Hit that rests on {FILES} files"),
        Contender::new("cachey", || hits(200, |_| reading(&paths))),
        Contender::new("a `stat` of each", || hits(200, stat_all)),
        None,
    )?;

    let invalidating = |name, entries| {
        let cache = Cache::new(BUDGET);
        (0..entries).for_each(|key| _ = tagged(&cache, key));
        Contender::new(name, move || {
            ensure!(cache.stats().entries == entries, "an entry is missing");
            let all = || (0..10_000_u64).try_for_each(|tag| cache.invalidate_tag(&tag));
            Ok(nanos_per(10_000, all))
        })
    };
    let (large, small) = (
        invalidating("cachey", 1_000_000),
        invalidating("at 10,000", 10_000),
    );
    compare("`invalidate_tag` at a million entries", large, small, None)?;
    println!("{table}");
    Ok(())
}
