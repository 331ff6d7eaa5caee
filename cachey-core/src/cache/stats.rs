//! A snapshot of a cache's counts.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::function::Function;
use super::reports::TierStats;
use super::shared::{Count, Shared};
use crate::terms::Tier;

/// What a cache has done and holds. `Display` prints it as a table.
///
/// ```
/// #[cachey::memoize]
/// fn square(n: u64) -> u64 {
///     n * n
/// }
///
/// assert_eq!(square(3), square(3));
/// let stats = cachey::GLOBAL.stats();
/// assert_eq!((stats.hits, stats.misses, stats.disk.hits), (1, 1, 0));
/// assert!(stats.functions[0].name.ends_with("square"));
/// println!("{stats}");
/// ```
#[derive(Clone, Debug, Default, Eq, PartialEq)]
#[non_exhaustive]
pub struct Stats {
    /// Calls answered by any tier, or by another caller's run.
    pub hits: u64,
    /// Calls that ran their body, and `get`s that found nothing.
    pub misses: u64,
    /// Entries that left memory to make room.
    pub evictions: u64,
    /// Results that memory declined.
    pub rejections: u64,
    /// Runs that returned an `Err`.
    pub errors: u64,
    /// Results that left memory, or were replaced, after they had expired.
    pub expirations: u64,
    /// Times that a call waited for another's run.
    pub waits: u64,
    /// Calls answered with a value past its `ttl`. One whose own run failed is a miss too, and any
    /// other is a hit.
    pub stale_hits: u64,
    /// Entries in memory now.
    pub entries: u64,
    /// Bytes charged to the budget now, bookkeeping included.
    pub bytes: u64,
    /// The memory budget in bytes.
    pub budget: u64,
    /// What all the hits would have cost to compute.
    pub time_saved: Duration,
    /// This process's use of the disk tier.
    pub disk: TierStats,
    /// This process's use of the Redis tier.
    pub redis: TierStats,
    /// This process's use of the bucket.
    pub bucket: TierStats,
    /// The same for each function, sorted by name.
    pub functions: Vec<FunctionStats>,
}

/// One function's share of [`Stats`], over all its instantiations. [`Stats`] has an example.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
#[non_exhaustive]
pub struct FunctionStats {
    /// Its path, such as `app::Table::mean`. Entries made through `Cache`'s own methods are
    /// under `(manual)`.
    pub name: String,
    /// Calls answered by any tier, or by another caller's run.
    pub hits: u64,
    /// Calls that ran the body.
    pub misses: u64,
    /// Its entries that left memory to make room.
    pub evictions: u64,
    /// Its results that memory declined.
    pub rejections: u64,
    /// Runs that returned an `Err`.
    pub errors: u64,
    /// Results that left memory, or were replaced, after they had expired.
    pub expirations: u64,
    /// Times that a call waited for another's run.
    pub waits: u64,
    /// Calls answered with a value past its `ttl`. One whose own run failed is a miss too, and any
    /// other is a hit.
    pub stale_hits: u64,
    /// Its entries in memory now.
    pub entries: u64,
    /// What those entries are charged.
    pub bytes: u64,
    /// What its hits would have cost to compute.
    pub time_saved: Duration,
    /// Its use of the disk tier.
    pub disk: TierStats,
    /// Its use of the Redis tier.
    pub redis: TierStats,
    /// Its use of the bucket.
    pub bucket: TierStats,
}

impl Stats {
    pub(super) fn of(caches: &[Arc<Shared>]) -> Self {
        let mut by_name: BTreeMap<&str, FunctionStats> = BTreeMap::new();
        for (id, tally) in caches.iter().flat_map(|shared| shared.memory.tallies()) {
            let row = by_name.entry(Function::by_id(id).name()).or_default();
            row.hits += tally.hits;
            row.misses += tally.misses;
            row.evictions += tally.evictions;
            row.rejections += tally.rejections;
            row.expirations += tally.expirations;
            row.entries += tally.entries;
            row.bytes += tally.bytes;
            row.time_saved = row.time_saved.saturating_add(tally.time_saved);
        }
        for ((id, tier), counts) in caches.iter().flat_map(|shared| shared.reports.counts()) {
            let row = by_name.entry(Function::by_id(id).name()).or_default();
            match tier {
                Tier::Disk => row.disk.add(counts),
                Tier::Redis => row.redis.add(counts),
                Tier::Bucket => row.bucket.add(counts),
                _ => {}
            }
        }
        for ((id, count), number) in caches
            .iter()
            .flat_map(|shared| shared.counts.lock().clone())
        {
            let row = by_name.entry(Function::by_id(id).name()).or_default();
            *match count {
                Count::Error => &mut row.errors,
                Count::Wait => &mut row.waits,
                Count::StaleHit => &mut row.stale_hits,
            } += number;
        }
        let mut stats = Self {
            bytes: caches.iter().map(|shared| shared.memory.bytes()).sum(),
            budget: caches
                .iter()
                .map(|shared| shared.memory.budget())
                .fold(0, u64::saturating_add),
            ..Self::default()
        };
        for (name, row) in by_name {
            if row != FunctionStats::default() {
                stats.include(FunctionStats {
                    name: name.to_owned(),
                    ..row
                });
            }
        }
        stats
    }

    fn include(&mut self, row: FunctionStats) {
        self.hits += row.hits;
        self.misses += row.misses;
        self.evictions += row.evictions;
        self.rejections += row.rejections;
        self.errors += row.errors;
        self.expirations += row.expirations;
        self.waits += row.waits;
        self.stale_hits += row.stale_hits;
        self.entries += row.entries;
        self.time_saved = self.time_saved.saturating_add(row.time_saved);
        self.disk.add(row.disk);
        self.redis.add(row.redis);
        self.bucket.add(row.bucket);
        self.functions.push(row);
    }
}
