//! The figures that `ls` shows for a function, in a folder, on a server or in a bucket.

use std::{
    collections::{BTreeMap, HashSet},
    time::{Duration, SystemTime},
};

use cachey_store::{Redis, RedisEntry, inspect::CodeVersion, list_redis};

use crate::{failure::Failure, holdings::Holding, terminal};

#[derive(Default)]
pub struct Usage {
    pub function: String,
    /// Only in a folder, and not for the default one.
    pub namespace: Option<String>,
    /// With the expired and the damaged, which take room too, but not those of a later format.
    pub entries: u64,
    pub bytes: u64,
    /// What it would take to compute the usable entries again.
    pub compute: Duration,
    /// Only a folder keeps a count of uses.
    pub saved: Option<Duration>,
    pub last_use: Option<SystemTime>,
    /// Those that have entries.
    pub versions: Vec<CodeVersion>,
    pub expired: u64,
    pub damaged: u64,
    pub later_format: u64,
}

impl Usage {
    pub fn in_folder(holding: &Holding<'_>) -> Self {
        let mut usage = Self {
            function: holding.function.name.clone(),
            namespace: holding.function.namespace.clone(),
            bytes: holding.record_bytes(),
            later_format: holding.later_format,
            ..Self::default()
        };
        let (mut saved, mut held) = (Duration::ZERO, HashSet::new());
        for entry in &holding.entries {
            let stats = entry.stats();
            usage.count(
                entry.bytes,
                stats.map(|stats| (stats.cost, stats.has_expired)),
            );
            if let Some(stats) = stats {
                let hits = stats.hits.try_into().unwrap_or(u32::MAX);
                saved = saved.saturating_add(stats.cost.saturating_mul(hits));
                usage.last_use = usage.last_use.max(Some(stats.last_use));
                held.insert(entry.id.version());
            }
        }
        usage.saved = Some(saved);
        let versions = holding.versions().into_iter().map(|(_, version)| version);
        usage.versions = versions.filter(|version| held.contains(version)).collect();
        usage
    }

    /// In order of name.
    pub fn on_server(redis: &Redis) -> Result<Vec<Self>, Failure> {
        let _spinner = terminal::spinner("Reading");
        let mut functions = BTreeMap::new();
        list_redis(redis, |entry| {
            let named = |function: &String| Self {
                function: function.clone(),
                ..Self::default()
            };
            let usage = functions.entry(entry.function.clone());
            usage.or_insert_with_key(named).count_shared(&entry);
        })?;
        let mut functions: Vec<_> = functions.into_values().collect();
        for usage in &mut functions {
            usage.versions.sort_unstable();
            usage.versions.dedup();
        }
        Ok(functions)
    }

    fn count_shared(&mut self, entry: &RedisEntry) {
        if entry.is_of_later_format {
            self.later_format += 1;
            return;
        }
        let header = entry.header.as_ref();
        self.count(entry.bytes, header.map(|it| (it.cost, it.has_expired)));
        self.versions
            .extend(header.map(|it| CodeVersion::from(it.version)));
    }

    /// `header` is the entry's cost and whether it has expired, unless it is damaged.
    pub fn count(&mut self, bytes: u64, header: Option<(Duration, bool)>) {
        self.entries += 1;
        self.bytes += bytes;
        match header {
            Some((_, true)) => self.expired += 1,
            Some((cost, _)) => self.compute = self.compute.saturating_add(cost),
            None => self.damaged += 1,
        }
    }

    pub fn total(functions: &[Self]) -> Self {
        let sum = |field: fn(&Self) -> u64| functions.iter().map(field).sum();
        let compute = functions.iter().map(|it| it.compute);
        let saved = functions.iter().filter_map(|it| it.saved);
        Self {
            function: "total".to_owned(),
            namespace: None,
            entries: sum(|it| it.entries),
            bytes: sum(|it| it.bytes),
            compute: compute.fold(Duration::ZERO, Duration::saturating_add),
            saved: saved.reduce(Duration::saturating_add),
            last_use: functions.iter().filter_map(|it| it.last_use).max(),
            versions: functions
                .iter()
                .flat_map(|it| it.versions.clone())
                .collect(),
            expired: sum(|it| it.expired),
            damaged: sum(|it| it.damaged),
            later_format: sum(|it| it.later_format),
        }
    }
}
