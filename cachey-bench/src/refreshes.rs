//! The `refreshes` command: what another process's refreshes cost a miss, by the entries in memory.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::{self, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use anyhow::{Result, ensure};
use cachey::{Cache, Disk, memoize};

use crate::measure::{Contender, interleave, nanos_per};
use crate::table::Comparisons;

const BUDGET: u64 = 1 << 30;
/// Between refreshes, and between misses, so that each miss hears of one.
const PERIOD: Duration = Duration::from_millis(10);
const MISSES: u32 = 50;

#[derive(clap::Args)]
pub struct Options {
    /// How many times to measure each figure
    #[arg(long, default_value = "15")]
    rounds: NonZeroUsize,
    /// Be the second process, on this folder
    #[arg(long, hide = true)]
    refresh_in: Option<PathBuf>,
}

/// It fills memory, and its first key is the one that is refreshed.
#[memoize(cache = cache, skip(cache))]
fn held(cache: &Cache, key: u64) -> u64 {
    key
}

/// Each call looks in the folder, and so reads its news.
#[memoize(persist, cache = cache, skip(cache), cache_if = |_| false)]
fn absent(cache: &Cache) {}

#[memoize(persist, cache = cache, skip(cache))]
fn making_the_folder(cache: &Cache) {}

fn open(folder: &Path) -> Result<Cache> {
    let disk = Disk::open(folder, BUDGET)?;
    Ok(Cache::builder(BUDGET).disk(disk).build())
}

/// It ends with the first process, which holds its standard input.
fn refresh_for_ever(cache: &Cache) -> ! {
    thread::spawn(|| {
        _ = io::stdin().read_line(&mut String::new());
        process::exit(0);
    });
    let mut next = Instant::now();
    loop {
        cachey::refresh(|| held(cache, 0));
        next += PERIOD;
        thread::sleep(next.saturating_duration_since(Instant::now()));
    }
}

/// Whether a refresh arrives within a period.
fn hears(cache: &Cache) -> bool {
    held(cache, 0);
    thread::sleep(PERIOD);
    absent(cache);
    !cachey::with_status(|| held(cache, 0)).1.is_hit()
}

fn beside_refreshes(name: &str, folder: &Path, entries: u64) -> Result<Contender<'static>> {
    let cache = open(folder)?;
    // The first refresh of a function drops all of its results, so it comes before they are made.
    ensure!((0..500).any(|_| hears(&cache)), "no refresh arrives");
    (0..entries).for_each(|key| _ = held(&cache, key));
    Ok(Contender::new(name, move || {
        ensure!((0..500).any(|_| hears(&cache)), "no refresh arrives");
        let miss = |_| {
            thread::sleep(PERIOD);
            nanos_per(1, || absent(&cache))
        };
        let nanos: f64 = (0..MISSES).map(miss).sum();
        ensure!(cache.stats().entries + 1 >= entries, "entries were lost");
        Ok(nanos / f64::from(MISSES))
    }))
}

pub fn run(options: &Options) -> Result<()> {
    if let Some(folder) = &options.refresh_in {
        refresh_for_ever(&open(folder)?);
    }
    let folder = tempfile::tempdir()?;
    making_the_folder(&open(folder.path())?);
    let mut other = Command::new(env::current_exe()?)
        .args(["refreshes", "--refresh-in"])
        .arg(folder.path())
        .stdin(Stdio::piped())
        .spawn()?;
    let contenders = vec![
        beside_refreshes("cachey", folder.path(), 1_000_000)?,
        beside_refreshes("at 10,000", folder.path(), 10_000)?,
    ];
    let series = interleave(options.rounds, contenders)?;
    // This closes its input first.
    other.wait()?;

    let mut table = Comparisons::new();
    let work = "Miss beside 100 refreshes a second, at a million entries";
    table.row(work, &series[0], &series[1], Some(2.0));
    println!("{table}");
    Ok(())
}
