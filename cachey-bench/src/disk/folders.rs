//! How the times grow with the number of entries in the folder.

use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use cachey::Cache;
use tempfile::TempDir;

use super::contenders::{open_ours, stored};
use super::values;
use crate::measure::{Contender, Ratio, Series, interleave, nanos_per, quantile};
use crate::table::{Table, figure, spread, time, verdict};

const SIZES: [u64; 2] = [10_000, 100_000];
/// Into the full folder, in each round.
const STORES: usize = 5000;
const SLOWEST_TARGET: Duration = Duration::from_millis(50);
const OPENINGS: usize = 500;

/// A folder whose budget holds a given number of small entries, and is used up.
struct Full {
    dir: TempDir,
    budget: u64,
    cache: Cache,
    value: Vec<u8>,
    next_key: u64,
    /// Nanoseconds for each store since the folder became full.
    times: Vec<f64>,
}

impl Full {
    fn new(entries: u64) -> Result<Self> {
        let dir = TempDir::new()?;
        // One block each, and the share that cachey keeps for directories and tables.
        let budget = entries * 4096 * 32 / 31;
        let mut full = Self {
            cache: open_ours(dir.path(), budget)?,
            dir,
            budget,
            value: values::bytes(100),
            next_key: 0,
            times: Vec::new(),
        };
        while full.cache.stats().disk.evictions == 0 {
            full.store()?;
        }
        Ok(full)
    }

    fn store(&mut self) -> Result<f64> {
        let start = Instant::now();
        stored(&self.cache, self.next_key, &|| self.value.clone());
        let took = start.elapsed();
        self.next_key += 1;
        ensure!(
            self.cache.stats().disk.stores == self.next_key,
            "a store failed"
        );
        Ok(took.as_nanos() as f64)
    }

    fn mean_store(&mut self) -> Result<f64> {
        let times = (0..STORES)
            .map(|_| self.store())
            .collect::<Result<Vec<_>>>()?;
        self.times.extend(&times);
        Ok(times.iter().sum::<f64>() / STORES as f64)
    }

    fn open_and_get(&self) -> Result<f64> {
        let get = || {
            let cache = open_ours(self.dir.path(), self.budget)?;
            stored(&cache, u64::MAX, &|| self.value.clone());
            anyhow::Ok(cache)
        };
        get()?;
        let mut caches = Ok(Vec::new());
        let nanos = nanos_per(OPENINGS, || caches = (0..OPENINGS).map(|_| get()).collect());
        ensure!(
            caches?.iter().all(|cache| cache.stats().disk.hits == 1),
            "a get missed"
        );
        Ok(nanos)
    }
}

impl Drop for Full {
    /// Far quicker than deleting the folder, where each deletion waits for the device.
    fn drop(&mut self) {
        for function in self.cache.stats().functions {
            let _ = self.cache.invalidate_function(&function.name);
        }
    }
}

pub fn table(rounds: NonZeroUsize) -> Result<Table> {
    let mut folders = SIZES
        .into_iter()
        .map(Full::new)
        .collect::<Result<Vec<_>>>()?;
    let stores = folders
        .iter_mut()
        .map(|folder| Contender::new("stores", || folder.mean_store()));
    let stores = interleave(rounds, stores.collect())?;
    let gets = folders
        .iter()
        .map(|folder| Contender::new("gets", || folder.open_and_get()));
    let gets = interleave(rounds, gets.collect())?;
    let at = |fraction| -> Vec<_> {
        let series = |folder: &Full| Series::new("store", vec![quantile(&folder.times, fraction)]);
        folders.iter().map(series).collect()
    };

    let mut table = Table::new([
        "Work",
        "10,000 entries",
        "100,000 entries",
        "Growth",
        "Spread",
        "Target",
    ]);
    for (work, series, target) in [
        ("Open the folder and get one", gets, None),
        ("Mean store into a full folder", stores, Some(2.0)),
        ("Store, 99th percentile", at(0.99), None),
        ("Slowest store", at(1.0), None),
    ] {
        let growth = Ratio::of(&series[1].ratios_to(&series[0]));
        table.row([
            work.to_owned(),
            time(series[0].median()),
            time(series[1].median()),
            figure(growth.median),
            spread(growth),
            target.map_or_else(String::new, |target| verdict(growth.median, target)),
        ]);
    }
    let share = |slowest: &Series| slowest.median() / SLOWEST_TARGET.as_nanos() as f64;
    let slowest = at(1.0);
    table.row([
        format!("Slowest store, as a share of {SLOWEST_TARGET:?}"),
        figure(share(&slowest[0])),
        figure(share(&slowest[1])),
        String::new(),
        String::new(),
        verdict(share(&slowest[1]), 1.0),
    ]);
    Ok(table)
}
