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
    BLOCK, blocks,
    entry::EntryFile,
    folder::{self, EntryId, Folder, FunctionId},
    owner::Owner,
    parallel,
    removals::{self, Removal},
    running::{self, Lock, Target},
    score::Ageing,
    versions,
};

/// An eviction frees an eighth of what each kept entry takes, up to this many blocks.
const MOST_HEADROOM: f64 = 16.0;
/// How often one call evicts again because others kept storing meanwhile.
const ROUNDS: usize = 8;

#[derive(Clone, Copy, Debug)]
pub(super) struct Budget {
    pub(super) bytes: u64,
}

/// An entry, as eviction sees it.
#[derive(Clone, Copy)]
struct Candidate {
    id: EntryId,
    blocks: u64,
    standing: Standing,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Standing {
    Scored(f64),
    Expired,
    Damaged,
}

impl Budget {
    /// The blocks for entries and version records. The rest covers directories and tables.
    pub(super) fn room(self) -> u64 {
        (self.bytes - self.bytes / 32) / BLOCK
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
        let Selection {
            victims,
            kept_blocks,
            kept_functions,
        } = select(folder, survey(folder, &ageing)?, self.room());

        let (mut removed, mut evicted, mut evicted_blocks) = (Vec::new(), 0, 0);
        let mut outcome = Ok(());
        let mut used = kept_blocks;
        let remove = |&victim: &Candidate| (folder::remove(&folder.entry(victim.id)), victim);
        for (removal, victim) in parallel::map(&victims, remove) {
            match (removal, victim.standing) {
                (Ok(true), Standing::Scored(_)) => {
                    removed.push((victim.id, Removal::Evicted));
                    evicted += 1;
                    evicted_blocks += victim.blocks;
                }
                (Ok(true), Standing::Expired) => removed.push((victim.id, Removal::Expired)),
                (Ok(_), _) => {}
                (Err(error), _) => {
                    used += victim.blocks;
                    outcome = Err(error);
                }
            }
        }
        removals::note(folder, self.bytes, removed);
        forget_functions(folder, &kept_functions);
        if evicted > 0 {
            let _ = ageing.advance(folder, evicted_blocks as f64 / self.room().max(1) as f64);
        }
        let added_meanwhile = usage.metadata()?.len().saturating_sub(usage_before);
        usage.set_len(used + added_meanwhile)?;
        outcome.map(|()| evicted)
    }
}

/// Reads the header of every entry. Those of a later format are left out.
fn survey(folder: &Folder, ageing: &Ageing) -> io::Result<Vec<Candidate>> {
    let mut ids = Vec::new();
    for function in folder::list(&folder.results())? {
        ids.extend(folder.entries_of(function)?);
    }
    let candidates = parallel::map(&ids, |&id| assess(folder, id, ageing));
    Ok(candidates.into_iter().flatten().collect())
}

fn assess(folder: &Folder, id: EntryId, ageing: &Ageing) -> Option<Candidate> {
    let path = folder.entry(id);
    let (len, standing) = match EntryFile::open(&path) {
        Ok(file) => {
            let mut file = file?;
            let standing = match file.summary() {
                Ok(_) if file.has_expired() => Standing::Expired,
                Ok(summary) => Standing::Scored(ageing.score(&summary, blocks(file.len))),
                Err(_) if file.is_of_later_format().unwrap_or(true) => return None,
                Err(_) => Standing::Damaged,
            };
            (file.len, standing)
        }
        // Perhaps only for now, so it goes first but only if something must.
        Err(_) => {
            let file = fs::metadata(&path).ok().filter(fs::Metadata::is_file)?;
            (file.len(), Standing::Scored(f64::MIN))
        }
    };
    Some(Candidate {
        id,
        blocks: blocks(len),
        standing,
    })
}

struct Selection {
    victims: Vec<Candidate>,
    kept_blocks: u64,
    kept_functions: HashSet<FunctionId>,
}

/// Keeps the best entries that fit. Working down from the best, rather than up from the worst,
/// spares small entries that would have made way for a large one that then leaves anyway.
fn select(folder: &Folder, mut candidates: Vec<Candidate>, room: u64) -> Selection {
    let score = |candidate: &Candidate| match candidate.standing {
        Standing::Scored(score) => score,
        Standing::Expired | Standing::Damaged => f64::NEG_INFINITY,
    };
    candidates.sort_unstable_by(|a, b| score(b).total_cmp(&score(a)));
    let (mut kept_blocks, mut headroom) = (0, 0.0);
    let mut kept_functions = HashSet::new();
    candidates.retain(|candidate| {
        let function = candidate.id.function;
        let fits = |blocks| kept_blocks + headroom as u64 + blocks <= room;
        let mut blocks = candidate.blocks;
        if !matches!(candidate.standing, Standing::Scored(_)) || !fits(blocks) {
            return true;
        }
        if !kept_functions.contains(&function) {
            blocks += versions::blocks_of(folder, function);
            if !fits(blocks) {
                return true;
            }
            kept_functions.insert(function);
        }
        kept_blocks += blocks;
        headroom += (candidate.blocks as f64 / 8.0).min(MOST_HEADROOM);
        false
    });
    Selection {
        victims: candidates,
        kept_blocks,
        kept_functions,
    }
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
