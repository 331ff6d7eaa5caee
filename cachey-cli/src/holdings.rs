//! What a folder holds for each function, from the headers alone.

use std::{cmp::Reverse, collections::HashMap, slice, time::SystemTime};

use cachey_store::inspect::{CodeVersion, Condition, EntryId, Inspector, Listed, StoredFunction};

use crate::{failure::Failure, terminal, text};

pub struct Holding<'a> {
    pub function: &'a StoredFunction,
    /// Without those of a later format, so that no command can remove one.
    pub entries: Vec<Listed>,
    pub later_format: u64,
}

pub fn scan<'a>(
    inspector: &Inspector,
    functions: &'a [StoredFunction],
) -> Result<Vec<Holding<'a>>, Failure> {
    let files = list(inspector, functions)?;
    let bar = terminal::progress("Reading", files.iter().map(Vec::len).sum());
    let holdings = functions.iter().zip(files).map(|(function, files)| {
        let files = files.into_iter().inspect(|_| bar.inc(1));
        Holding::new(function, files.filter_map(|file| inspector.inspect(file)))
    });
    Ok(holdings.collect())
}

pub fn scan_one<'a>(
    inspector: &Inspector,
    function: &'a StoredFunction,
) -> Result<Holding<'a>, Failure> {
    Ok(scan(inspector, slice::from_ref(function))?.remove(0))
}

/// Each function's files.
pub fn list(
    inspector: &Inspector,
    functions: &[StoredFunction],
) -> Result<Vec<Vec<EntryId>>, Failure> {
    let files = functions.iter().map(|function| inspector.entries(function));
    Ok(files.collect::<Result<_, _>>()?)
}

impl<'a> Holding<'a> {
    fn new(function: &'a StoredFunction, files: impl Iterator<Item = Listed>) -> Self {
        let (later, entries): (Vec<_>, _) =
            files.partition(|file| matches!(file.condition, Condition::LaterFormat));
        Self {
            function,
            entries,
            later_format: later.len() as u64,
        }
    }

    pub fn label(&self) -> String {
        text::qualified(&self.function.name, self.function.namespace.as_deref())
    }

    pub fn record_bytes(&self) -> u64 {
        self.function.records.iter().map(|it| it.bytes).sum()
    }

    /// Every version with a record or a readable entry, and when it last ran. Latest first.
    ///
    /// A record says when a process last began with its version, so a process of the old code that
    /// is still running does not make that the latest again. Old versions have only their entries.
    pub fn versions(&self) -> Vec<(SystemTime, CodeVersion)> {
        let mut last_runs = HashMap::new();
        for entry in &self.entries {
            if let Some(stats) = entry.stats() {
                let last_run = last_runs.entry(entry.id.version());
                let last_run = last_run.or_insert(stats.last_use);
                *last_run = stats.last_use.max(*last_run);
            }
        }
        let records = self.function.records.iter();
        last_runs.extend(records.map(|record| (record.version, record.last_run)));
        let mut versions: Vec<_> = last_runs.into_iter().map(|(id, at)| (at, id)).collect();
        versions.sort_unstable_by_key(|&version| Reverse(version));
        versions
    }
}
