//! A snapshot of a cache's counts.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{Function, Shared};
use cachey_store::Tier;

/// What a cache has done and holds. `Display` prints it as a table.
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
    /// The same for each function, sorted by name.
    pub functions: Vec<FunctionStats>,
}

/// One function's share of [`Stats`], over all its instantiations.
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
}

/// What this process has done with one stored tier.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
#[non_exhaustive]
pub struct TierStats {
    /// Calls that the tier answered.
    pub hits: u64,
    /// Results written to it.
    pub stores: u64,
    /// Results that it declined, or that could not be encoded without loss.
    pub rejections: u64,
    /// Entries, of any function, removed to make room for those written.
    pub evictions: u64,
    /// Operations that failed.
    pub faults: u64,
}

impl TierStats {
    fn add(&mut self, other: Self) {
        self.hits += other.hits;
        self.stores += other.stores;
        self.rejections += other.rejections;
        self.evictions += other.evictions;
        self.faults += other.faults;
    }
}

impl Stats {
    pub(super) fn of(shared: &Shared) -> Self {
        let mut by_name: BTreeMap<&str, FunctionStats> = BTreeMap::new();
        for (id, tally) in shared.memory.tallies() {
            let row = by_name.entry(Function::by_id(id).name()).or_default();
            row.hits += tally.hits;
            row.misses += tally.misses;
            row.evictions += tally.evictions;
            row.rejections += tally.rejections;
            row.entries += tally.entries;
            row.bytes += tally.bytes;
            row.time_saved = row.time_saved.saturating_add(tally.time_saved);
        }
        for ((id, tier), counts) in shared.stored.counts() {
            let row = by_name.entry(Function::by_id(id).name()).or_default();
            match tier {
                Tier::Disk => row.disk.add(counts),
                Tier::Redis => row.redis.add(counts),
                _ => {}
            }
        }
        let mut stats = Self {
            bytes: shared.memory.bytes(),
            budget: shared.memory.budget(),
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
        self.entries += row.entries;
        self.time_saved = self.time_saved.saturating_add(row.time_saved);
        self.disk.add(row.disk);
        self.redis.add(row.redis);
        self.functions.push(row);
    }
}
