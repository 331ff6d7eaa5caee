//! Times a batch of embeddings beside the same cache written by hand on `redb`.

mod by_hand;
mod service;

use std::cell::RefCell;
use std::ffi::OsStr;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cachey::{Cache, Disk, memoize};
use clap::ValueEnum;
use tempfile::TempDir;

use crate::measure::{Contender, interleave, nanos_per};
use crate::process::in_child;
use crate::table::{Comparisons, Table};
use service::{MODEL, MOST_ITEMS, Service};

const CHANGED: usize = 20;
const MEMORY_ROUNDS: NonZeroUsize = NonZeroUsize::new(15).unwrap();

#[derive(clap::Args)]
pub struct Options {
    /// Texts, each with a vector of 1.5 KB
    #[arg(long, default_value = "100000")]
    items: NonZeroUsize,
    /// Turns that each contender gets
    #[arg(long, default_value = "3")]
    rounds: NonZeroUsize,
}

#[derive(clap::Args)]
pub struct JobOptions {
    way: Way,
    folder: PathBuf,
    items: usize,
    changed: usize,
    /// The requests that it must make
    requests: usize,
}

#[derive(Clone, Copy, ValueEnum)]
enum Way {
    Cachey,
    Redb,
}

#[memoize(persist, cache = cache, skip(cache, service), batch(texts, max = MOST_ITEMS))]
fn stored(cache: &Cache, service: &Service, model: &str, texts: &[&str]) -> Vec<Vec<f32>> {
    service.embed(texts)
}

#[memoize(cache = cache, skip(cache), batch(texts))]
fn vectors(cache: &Cache, model: &str, texts: &[&str]) -> Vec<Vec<f32>> {
    texts.iter().map(|text| service::vector(text)).collect()
}

#[memoize(cache = cache, skip(cache))]
fn vector(cache: &Cache, model: &str, text: &str) -> Vec<f32> {
    service::vector(text)
}

#[memoize(cache = cache, skip(cache), batch(numbers))]
fn halves(cache: &Cache, numbers: &[u64]) -> Vec<u64> {
    numbers.iter().map(|number| number / 2).collect()
}

#[memoize(cache = cache, skip(cache))]
fn half(cache: &Cache, number: u64) -> u64 {
    number / 2
}

pub fn run(options: &Options) -> Result<()> {
    let (items, ways) = (options.items.get(), [Way::Cachey, Way::Redb]);
    let (changed, mut table) = (CHANGED.min(items), Comparisons::new());
    let least = [items, changed, 0].map(|missing| missing.div_ceil(MOST_ITEMS));
    // Deleting a folder would keep the device busy during the next turn.
    let folders = ways.map(|_| RefCell::new(Vec::<TempDir>::new()));
    let turns = |rounds, changed, requests, is_cold| {
        let contender = |way: Way| {
            let folders = &folders[way as usize];
            Contender::new(way.name(), move || {
                if is_cold {
                    folders.borrow_mut().push(TempDir::new()?);
                }
                let folders = folders.borrow();
                way.job(
                    folders.last().context("no folder")?.path(),
                    [items, changed, requests],
                )
            })
        };
        interleave(rounds, ways.map(contender).into())
    };
    let cold = turns(options.rounds, 0, least[0], true)?;
    table.rows("Store an item", &cold, &[("redb", 2.0)]);
    let warm = turns(options.rounds, 0, least[2], false)?;
    table.rows("Read an item in a new process", &warm, &[("redb", 2.0)]);
    turns(NonZeroUsize::MIN, changed, least[1], false)?;

    let texts = service::texts(items, 0);
    let texts: Vec<_> = texts.iter().map(String::as_str).collect();
    let in_turn = |cache: &Cache| texts.iter().map(|it| vector(cache, MODEL, it)).collect();
    in_memory(
        &mut table,
        "A vector in memory",
        |it| vectors(it, MODEL, &texts),
        in_turn,
    )?;
    let numbers: Vec<_> = (0..items as u64).collect();
    let in_turn = |cache: &Cache| numbers.iter().map(|&it| half(cache, it)).collect();
    in_memory(
        &mut table,
        "A number in memory",
        |it| halves(it, &numbers),
        in_turn,
    )?;

    let mut requests = Table::new(["Run", "Requests by either, which are the fewest possible"]);
    let runs = [
        "Cold".to_owned(),
        format!("{changed} items changed"),
        "Warm".to_owned(),
    ];
    (runs.into_iter().zip(least)).for_each(|(run, count)| requests.row([run, count.to_string()]));
    println!("{table}\n{requests}");
    Ok(())
}

fn in_memory<V: PartialEq>(
    table: &mut Comparisons,
    work: &str,
    batched: impl Fn(&Cache) -> Vec<V>,
    in_turn: impl Fn(&Cache) -> Vec<V>,
) -> Result<()> {
    let cache = Cache::new(4 << 30);
    let expected = in_turn(&cache);
    ensure!(batched(&cache) == expected, "the batch gave other values");
    let misses = cache.stats().misses;
    let time = |all: &dyn Fn(&Cache) -> Vec<V>| {
        let mut values = Vec::new();
        Ok(nanos_per(expected.len(), || values = all(&cache)))
    };
    let contenders = vec![
        Contender::new("batch", || time(&batched)),
        Contender::new("single calls", || time(&in_turn)),
    ];
    table.rows(
        work,
        &interleave(MEMORY_ROUNDS, contenders)?,
        &[("single calls", 1.2)],
    );
    ensure!(cache.stats().misses == misses, "a hit missed");
    Ok(())
}

impl Way {
    fn name(self) -> &'static str {
        match self {
            Self::Cachey => "cachey",
            Self::Redb => "redb",
        }
    }

    /// Runs [`job`] in a process of its own.
    fn job(self, folder: &Path, numbers: [usize; 3]) -> Result<f64> {
        let numbers = numbers.map(|it| it.to_string());
        let start = [
            "batch-job".as_ref(),
            self.name().as_ref(),
            folder.as_os_str(),
        ];
        in_child(start.into_iter().chain(numbers.iter().map(OsStr::new)))
    }
}

/// Opens the folder and embeds every text. Prints the nanoseconds for each, once all is checked.
pub fn job(options: &JobOptions) -> Result<()> {
    let texts = service::texts(options.items, options.changed);
    let texts: Vec<_> = texts.iter().map(String::as_str).collect();
    let (service, folder, mut cache) = (Service::default(), &options.folder, None);
    let mut embed = || match options.way {
        Way::Redb => by_hand::embed(folder, &service, MODEL, &texts),
        Way::Cachey => {
            let disk = Disk::open(folder, 8 << 30)?;
            let cache = cache.insert(Cache::builder(1 << 30).disk(disk).build());
            Ok(stored(cache, &service, MODEL, &texts))
        }
    };
    let mut vectors = Ok(Vec::new());
    let nanos = nanos_per(texts.len(), || vectors = embed());
    let expected = texts.iter().map(|text| service::vector(text));
    ensure!(vectors?.into_iter().eq(expected), "a vector is wrong");
    let requests = service.requests.get();
    ensure!(
        requests == options.requests,
        "it made {requests} requests, not {}",
        options.requests
    );
    println!("{nanos}");
    Ok(())
}
