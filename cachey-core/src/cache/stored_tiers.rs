//! A cache's stores, with their counts and what has been said about them.

use std::collections::{HashMap, HashSet};

use cachey_store::{Error, Stores, Tier};
use once_cell::sync::OnceCell;

use super::function::Function;
use super::settings;
use crate::codec::Unstorable;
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
}

type Creator = Box<dyn Fn() -> Result<(), Error> + Send + Sync>;

#[derive(Default)]
pub(super) struct StoredTiers {
    pub(super) stores: Stores,
    /// Whether a server tells it of other machines' invalidations.
    pub(super) listens: bool,
    /// Makes `GLOBAL`'s folder, which waits until a `persist` function needs it.
    create: Option<Creator>,
    /// There is no disk store to report its own faults.
    pub(super) lacks_folder: bool,
    created: OnceCell<Result<(), Error>>,
    counts: Mutex<HashMap<(FunctionId, Tier), TierStats>>,
    warned: Mutex<HashSet<Warning>>,
}

impl StoredTiers {
    pub(super) fn given(stores: Stores, listens: bool) -> Self {
        Self {
            stores,
            listens,
            ..Self::default()
        }
    }

    /// None, on purpose.
    pub(super) fn silent() -> Self {
        Self {
            warned: Mutex::new([Warning::NoStoredTier].into()),
            ..Self::default()
        }
    }

    /// Reads the variables, and touches no file.
    pub(super) fn from_environment() -> Self {
        #[allow(unused_mut, reason = "each store is a feature")]
        let mut tiers = Self::default();
        #[cfg(feature = "disk")]
        if !crate::clock::IS_WEB {
            // Made absolute now, since the working directory may change before the folder is needed.
            let dir = cachey_store::default_dir().and_then(|dir| std::path::absolute(dir).ok());
            tiers.lacks_folder = dir.is_none();
            let budget = settings::disk_budget();
            let disk = dir.map(|dir| crate::Disk::at(&dir, budget));
            disk.clone()
                .into_iter()
                .for_each(|disk| tiers.stores.set_disk(disk));
            let no_folder = || Err(Error::new("this user has no cache folder: set CACHEY_DIR"));
            tiers.create = Some(Box::new(move || {
                disk.as_ref().map_or_else(no_folder, crate::Disk::create)
            }));
        }
        #[cfg(feature = "redis")]
        if let Some(redis) = settings::redis() {
            tiers.stores.set_redis(redis);
            tiers.listens = true;
        }
        #[cfg(not(feature = "redis"))]
        settings::warn_of_unusable_redis();
        tiers
    }

    /// Makes the folder if that has not been tried.
    pub(super) fn open(&self) -> &Result<(), Error> {
        let report = |error: &Error| {
            if std::env::var_os("CACHEY_DIR").is_some_and(|dir| !dir.is_empty()) {
                settings::print(format_args!("cannot use CACHEY_DIR: {error}"));
            }
        };
        self.created.get_or_init(|| {
            self.create
                .as_ref()
                .map_or(Ok(()), |create| create().inspect_err(report))
        })
    }

    pub(super) fn is_open(&self) -> bool {
        self.create.is_none() || self.created.get().is_some()
    }

    pub(super) fn count(&self, function: &Function, tier: Tier, add: impl FnOnce(&mut TierStats)) {
        if tier != Tier::Memory {
            add(self.counts.lock().entry((function.id, tier)).or_default());
        }
    }

    pub(super) fn counts(&self) -> HashMap<(FunctionId, Tier), TierStats> {
        self.counts.lock().clone()
    }

    /// A type that can never be stored makes `persist` useless, so that is said even with no logger.
    pub(super) fn explain_refusal(&self, function: &Function, why: &Unstorable) -> String {
        let Some(advice) = why.advice() else {
            return why.to_string();
        };
        let reason = format!(
            "{}. {advice}",
            why.to_string().replace(char::is_control, " ")
        );
        let is_heard = *settings::LOG || log::log_enabled!(target: "cachey", log::Level::Warn);
        if !is_heard && self.is_first(Warning::Advice(function.id)) {
            settings::print(format_args!(
                "a result of `{}` was not stored: {reason}",
                function.name()
            ));
        }
        reason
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
