//! Caches that hold a chosen number of entries, with `u64` keys and values.

use std::convert::Infallible;
use std::hint::black_box;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use cached::macros::{cached, concurrent_cached};
use cached::prelude::*;
use cachey::Cache;

use super::functions::{CACHED_LRU, CONCURRENT_CACHED_LRU, MOKA, OURS, QUICK_CACHE};
use super::workload::{compute, expect_runs, number, on_two_threads};
use crate::measure::nanos_per;

/// The usual number of entries, and the one that the attributes below spell out.
pub const RESIDENT: usize = 100_000;

/// A cache behind a memoized function.
pub trait Store: Sync {
    fn call(&self, key: u64) -> u64;
    fn entries(&self) -> usize;
    /// Ours is bounded in bytes, and may turn a newcomer away instead of evicting.
    fn as_ours(&self) -> Option<&Cache> {
        None
    }
}

/// The libraries whose capacity can be chosen at run time.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Library {
    Cachey,
    QuickCache,
    Moka,
}

impl Library {
    pub const ALL: [Self; 3] = [Self::Cachey, Self::QuickCache, Self::Moka];

    pub fn name(self) -> &'static str {
        match self {
            Self::Cachey => OURS,
            Self::QuickCache => QUICK_CACHE,
            Self::Moka => MOKA,
        }
    }

    /// An empty cache with room for at least about `entries`.
    pub fn empty(self, entries: usize) -> Subject {
        let store: Box<dyn Store> = match self {
            Self::Cachey => Box::new(Cache::new(1 << 30)),
            Self::QuickCache => Box::new(quick_cache::sync::Cache::new(entries)),
            Self::Moka => Box::new(moka::sync::Cache::new(entries as u64)),
        };
        Subject::new(self.name(), store)
    }

    /// A cache that holds the first `entries` keys and has evicted nothing.
    pub fn holding(self, entries: usize) -> Subject {
        // Keys do not fall evenly on a peer's shards.
        let mut subject = self.empty(entries + entries / 10);
        subject.miss(entries);
        subject
    }

    pub fn full(self, entries: usize) -> Result<Subject> {
        self.empty(entries).fill(entries)
    }
}

/// Both macros of `cached`, full at [`RESIDENT`] entries. Their caches are statics: call it once.
pub fn full_cached_macros() -> Result<[Subject; 2]> {
    Ok([
        Subject::new(CACHED_LRU, Box::new(CachedLru)).fill(RESIDENT)?,
        Subject::new(CONCURRENT_CACHED_LRU, Box::new(ShardedLru)).fill(RESIDENT)?,
    ])
}

/// Ours, full at [`RESIDENT`] entries that each claim to have taken a millisecond.
pub fn full_of_costly() -> Result<Subject> {
    Subject::new(OURS, Box::new(Costly(Cache::new(1 << 30)))).fill(RESIDENT)
}

/// A cache, and a supply of keys that it has never seen.
pub struct Subject {
    pub name: &'static str,
    pub store: Box<dyn Store>,
    keys_used: usize,
}

impl Subject {
    fn new(name: &'static str, store: Box<dyn Store>) -> Self {
        Self {
            name,
            store,
            keys_used: 0,
        }
    }

    /// Makes `calls` calls with new keys.
    pub fn miss(&mut self, calls: usize) {
        let store = black_box(&*self.store);
        for index in self.keys_used..self.keys_used + calls {
            black_box(store.call(number(index)));
        }
        self.keys_used += calls;
    }

    /// Shares `calls` calls with new keys between two threads. Returns the nanoseconds for each
    /// call, until the slower thread has finished.
    pub fn time_shared_misses(&mut self, calls: usize) -> f64 {
        let (store, keys) = (
            black_box(&*self.store),
            self.keys_used..self.keys_used + calls,
        );
        let miss = |index| _ = black_box(store.call(number(index)));
        let half = |thread| keys.clone().skip(thread).step_by(2).for_each(miss);
        let [first, second] = on_two_threads(|_| (), |thread| nanos_per(calls, || half(thread)));
        self.keys_used += calls;
        first.max(second)
    }

    /// Runs `work`, which makes `calls` misses, and fails unless they ran the body and evicted.
    pub fn evicting<T>(&mut self, calls: usize, work: impl FnOnce(&mut Self) -> T) -> Result<T> {
        let evictions = |subject: &Self| Some(subject.store.as_ours()?.stats().evictions);
        let (entries, before) = (self.store.entries(), evictions(self));
        let output = expect_runs(calls, || work(self))?;
        let growth = self.store.entries().saturating_sub(entries);
        ensure!(
            growth <= calls / 10,
            "{growth} of {calls} misses found room without evicting"
        );
        if let (Some(before), Some(after)) = (before, evictions(self)) {
            let evicted = (after - before) as usize;
            ensure!(
                evicted >= calls - calls / 10,
                "only {evicted} of {calls} misses evicted"
            );
        }
        Ok(output)
    }

    /// Misses until the cache holds `entries` and its memory of evicted keys has filled too.
    fn fill(mut self, entries: usize) -> Result<Self> {
        self.miss(entries);
        if let Some(cache) = self.store.as_ours() {
            cache.resize(cache.stats().bytes);
        }
        self.miss(2 * entries);
        for _ in 0..10 {
            let share = self.store.entries() as f64 / entries as f64;
            if (0.98..=1.02).contains(&share) {
                return Ok(self);
            }
            if let Some(cache) = self.store.as_ours() {
                cache.resize((cache.stats().budget as f64 / share) as u64);
            }
            self.miss(2 * entries);
        }
        bail!(
            "{} holds {} entries instead of {entries}",
            self.name,
            self.store.entries()
        )
    }
}

impl Store for Cache {
    #[cachey::memoize(cache = self, skip(self))]
    fn call(&self, key: u64) -> u64 {
        compute(key)
    }

    fn entries(&self) -> usize {
        self.stats().entries as usize
    }

    fn as_ours(&self) -> Option<&Cache> {
        Some(self)
    }
}

impl Store for quick_cache::sync::Cache<u64, u64> {
    fn call(&self, key: u64) -> u64 {
        let Ok(value) = self.get_or_insert_with(&key, || Ok::<_, Infallible>(compute(key)));
        value
    }

    fn entries(&self) -> usize {
        self.len()
    }
}

impl Store for moka::sync::Cache<u64, u64> {
    fn call(&self, key: u64) -> u64 {
        self.get_with(key, || compute(key))
    }

    fn entries(&self) -> usize {
        self.run_pending_tasks();
        self.entry_count() as usize
    }
}

struct CachedLru;

#[cached(max_size = 100_000)]
fn cached_bounded(key: u64) -> u64 {
    compute(key)
}

impl Store for CachedLru {
    fn call(&self, key: u64) -> u64 {
        cached_bounded(key)
    }

    fn entries(&self) -> usize {
        CACHED_BOUNDED.read().cache_size()
    }
}

/// Victims are chosen with more samples when results cost more than these bodies do.
struct Costly(Cache);

impl Store for Costly {
    fn call(&self, key: u64) -> u64 {
        self.0.get(&key).unwrap_or_else(|| {
            let value = compute(key);
            self.0.put(&key, value, Duration::from_millis(1));
            value
        })
    }

    fn entries(&self) -> usize {
        self.0.entries()
    }

    fn as_ours(&self) -> Option<&Cache> {
        Some(&self.0)
    }
}

struct ShardedLru;

#[concurrent_cached(max_size = 100_000)]
fn sharded_lru(key: u64) -> u64 {
    compute(key)
}

impl Store for ShardedLru {
    fn call(&self, key: u64) -> u64 {
        sharded_lru(key)
    }

    fn entries(&self) -> usize {
        SHARDED_LRU.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn misses_that_find_room_do_not_pass_for_evicting_ones() {
        for library in Library::ALL {
            let error = library
                .empty(1_000)
                .evicting(100, |subject| subject.miss(100));
            assert_eq!(
                error.unwrap_err().to_string(),
                "100 of 100 misses found room without evicting"
            );
        }
    }
}
