//! Keeps the folder within its budget, across processes and runs.
//!
//! The length of the file `usage` is the number of blocks in use. A store appends to it,
//! which needs no lock and survives any crash. Removals are not subtracted, so it errs on the high
//! side until it passes the budget. Then one process reads every header, evicts a batch, and sets
//! the true length. The batch grows with the number of entries, so the mean cost of a store is flat.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, Read},
    path::PathBuf,
    sync::Arc,
};

use super::{
    BLOCK,
    folder::{self, Folder, FunctionId},
    listing::{Condition, Listed},
    log,
    owner::Owner,
    parallel, prune,
    removals::{self, Removal},
    running::{self, Lock, Target},
    score::Ageing,
    versions,
};

/// An eviction frees an eighth of what each kept entry takes, up to this many bytes.
const MOST_HEADROOM: u64 = 16 * BLOCK;
/// How often one call evicts again because others kept storing meanwhile.
const ROUNDS: usize = 8;

#[derive(Clone, Copy, Debug)]
pub(super) struct Budget {
    pub(super) bytes: u64,
}

impl Budget {
    /// The blocks for entries and version records. The rest covers directories, tables and the log.
    pub(super) fn room(self) -> u64 {
        (self.bytes - self.bytes / 32) / BLOCK - 2 * log::segment_blocks(self.bytes)
    }

    /// Accounts for files just added, and gives the number of entries evicted to make room.
    pub(super) fn charge(self, folder: &Folder, owner: &Arc<Owner>, added: u64) -> io::Result<u64> {
        let path = usage_path(folder);
        let mut usage = folder.options().append(true).create(true).open(&path)?;
        // Nobody has counted the folder yet, or the count was deleted.
        let mut uncounted = usage.metadata()?.len() == 0;
        io::copy(&mut io::repeat(0).take(added), &mut usage)?;
        let mut evicted = 0;
        for _ in 0..ROUNDS {
            if !uncounted && usage.metadata()?.len() <= self.room() {
                break;
            }
            // Its holder looks again after letting go, so what was just added is not missed.
            let Some(_lock) = Lock::take(folder, owner, Target::Upkeep) else {
                break;
            };
            evicted += self.evict(folder, &folder.options().open(&path)?)?;
            uncounted = false;
        }
        Ok(evicted)
    }

    fn evict(self, folder: &Folder, usage: &File) -> io::Result<u64> {
        let usage_before = usage.metadata()?.len();
        let _ = running::sweep(folder);
        let ageing = Ageing::load(folder);
        let (usable, mut victims): (Vec<_>, Vec<_>) =
            (scan(folder, &ageing)?.into_iter()).partition(|entry| entry.score().is_some());
        let selection = prune::select(
            usable,
            self.room() * BLOCK,
            |function| versions::blocks_of(folder, function) * BLOCK,
            |entry| (entry.bytes / 8).min(MOST_HEADROOM),
        );
        victims.extend(selection.victims);

        let (mut removed, mut evicted, mut evicted_blocks) = (Vec::new(), 0, 0);
        let mut outcome = Ok(());
        let mut used = selection.kept_bytes / BLOCK;
        let remove = |&victim: &Listed| (folder::remove(&folder.entry(victim.id)), victim);
        for (removal, victim) in parallel::map(&victims, remove) {
            match removal {
                Ok(true) if victim.score().is_some() => {
                    removed.push((victim.id, Removal::Evicted));
                    evicted += 1;
                    evicted_blocks += victim.bytes / BLOCK;
                }
                Ok(true) if victim.stats().is_some() => removed.push((victim.id, Removal::Expired)),
                Ok(_) => {}
                Err(error) => {
                    used += victim.bytes / BLOCK;
                    outcome = Err(error);
                }
            }
        }
        removals::note(folder, self.bytes, removed);
        let kept_functions = selection.kept.iter().map(|entry| entry.id.function);
        forget_functions(folder, &kept_functions.collect());
        if evicted > 0 {
            let _ = ageing.advance(folder, evicted_blocks as f64 / self.room().max(1) as f64);
        }
        let added_meanwhile = usage.metadata()?.len().saturating_sub(usage_before);
        usage.set_len(used + added_meanwhile)?;
        outcome.map(|()| evicted)
    }
}

/// Reads the header of every entry. Those of a later format are left out.
fn scan(folder: &Folder, ageing: &Ageing) -> io::Result<Vec<Listed>> {
    let mut ids = Vec::new();
    for function in folder::list(&folder.results())? {
        ids.extend(folder.entries_of(function)?);
    }
    let entries = parallel::map(&ids, |&id| Listed::read(folder, ageing, id));
    let is_ours = |entry: &Listed| !matches!(entry.condition, Condition::LaterFormat);
    Ok(entries.into_iter().flatten().filter(is_ours).collect())
}

/// Removes the records and the empty folders of functions that have no entry left.
fn forget_functions(folder: &Folder, kept: &HashSet<FunctionId>) {
    let functions = [folder.results(), folder.versions()]
        .into_iter()
        .flat_map(|dir| folder::list::<FunctionId>(&dir).unwrap_or_default());
    for function in functions.filter(|function| !kept.contains(function)) {
        // This fails, as it should, if a new entry or somebody's file is in there.
        if folder::present(fs::remove_dir(folder.results_of(function))).is_ok() {
            versions::forget(folder, function);
        }
    }
}

fn usage_path(folder: &Folder) -> PathBuf {
    folder.root().join("usage")
}
