//! What a cache has counted of its stores, and the warnings that it has given.

use std::collections::{HashMap, HashSet};

use crate::terms::Tier;

use super::function::Function;
use super::settings;
use crate::key::FunctionId;
use crate::sync::Mutex;

/// What this process has done with one stored tier. [`Stats`](crate::Stats) has an example.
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
    pub(super) fn add(&mut self, other: Self) {
        self.hits += other.hits;
        self.stores += other.stores;
        self.rejections += other.rejections;
        self.evictions += other.evictions;
        self.faults += other.faults;
    }
}

/// Each is logged once for a cache.
#[derive(Eq, Hash, PartialEq)]
pub(super) enum Warning {
    NoStoredTier,
    NoSpawner,
    Fault(Tier),
    NotStored(FunctionId, Tier),
    Panic(FunctionId),
    Advice(FunctionId),
    Unrepeatable(FunctionId),
    Untracked(FunctionId),
    Undelivered(FunctionId),
}

#[derive(Default)]
pub(super) struct Reports {
    counts: Mutex<HashMap<(FunctionId, Tier), TierStats>>,
    warned: Mutex<HashSet<Warning>>,
}

impl Reports {
    pub(super) fn count(&self, function: &Function, tier: Tier, add: impl FnOnce(&mut TierStats)) {
        if tier != Tier::Memory {
            add(self.counts.lock().entry((function.id, tier)).or_default());
        }
    }

    pub(super) fn counts(&self) -> HashMap<(FunctionId, Tier), TierStats> {
        self.counts.lock().clone()
    }

    pub(super) fn is_first(&self, warning: Warning) -> bool {
        self.warned.lock().insert(warning)
    }

    pub(super) fn warn_once(&self, warning: Warning, message: std::fmt::Arguments<'_>) {
        if self.is_first(warning) {
            settings::warn(message);
        }
    }
}
