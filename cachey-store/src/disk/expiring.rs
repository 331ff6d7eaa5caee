//! Removes expired entries a few at a time, however far the folder is from full.
//!
//! Each file in `expiring/` lists entries, and is named after a time by which they all expire.
//! Stores append to files that are not yet due and shorten those that are, so neither takes a lock.
//! Whatever is lost here is left to eviction.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
    path::PathBuf,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::SystemTime,
};

use super::{
    BLOCK,
    budget::Budget,
    entry::EntryFile,
    folder::{self, EntryId, Folder, present},
    removals::{self, Removal},
};
use crate::envelope;

const ID_LEN: u64 = 32;
/// The entries that one store looks at. It lists at most one, so a backlog shrinks.
const PER_STORE: u64 = 8;
/// A process looks this often for lists that others have begun, in nanoseconds.
const LOOK_EVERY: u64 = 1_000_000_000;

/// One process's view of the lists.
#[derive(Debug, Default)]
pub(super) struct Expiring {
    /// No list is due before this time, as far as the process knows.
    next_look: AtomicU64,
}

impl Expiring {
    /// Lists an entry that was just stored.
    pub(super) fn add(
        &self,
        folder: &Folder,
        budget: Budget,
        id: EntryId,
        expires: SystemTime,
    ) -> io::Result<()> {
        let expires = envelope::timestamp(expires);
        // Rounding by up to an eighth of the time left keeps the lists few.
        let step = 1 << (expires.saturating_sub(now()) / 8).max(1).ilog2();
        let Some(due) = expires.checked_next_multiple_of(step) else {
            return Ok(());
        };
        let open = || (folder.options().append(true).create(true)).open(path(folder, due));
        let mut list = match present(open())? {
            Some(list) => list,
            None => folder.create_dir(&dir(folder)).and_then(|()| open())?,
        };
        self.next_look.fetch_min(due, Relaxed);
        // An entry that is replaced again and again is listed each time.
        if list.metadata()?.len() < BLOCK.max(budget.bytes / 1024) {
            list.write_all(&id.to_bytes())?;
        }
        Ok(())
    }

    /// Costs no system call while nothing is due.
    pub(super) fn remove_some(&self, folder: &Folder, budget: Budget) -> io::Result<()> {
        let now = now();
        // A look that is further off than any is ever set means that the clock went back.
        if (now + 1..=now + LOOK_EVERY).contains(&self.next_look.load(Relaxed)) {
            return Ok(());
        }
        self.next_look.store(now + LOOK_EVERY, Relaxed);
        let mut lists = folder::list::<u64>(&dir(folder))?;
        lists.sort_unstable();
        let mut ids = Vec::new();
        for due in lists {
            let wanted = PER_STORE - ids.len() as u64;
            if due > now || wanted == 0 || !take(folder, due, wanted, &mut ids)? {
                self.next_look.fetch_min(due, Relaxed);
                break;
            }
        }
        // It may have been replaced since it was listed.
        ids.retain(|&id| {
            let file = EntryFile::open(&folder.entry(id));
            file.is_ok_and(|file| file.is_some_and(|file| file.has_expired()))
                && folder.remove_entry(id).unwrap_or(false)
        });
        let removed = ids.into_iter().map(|id| (id, Removal::Expired));
        removals::note(folder, budget.bytes, removed);
        Ok(())
    }
}

/// Moves up to `count` entries from the end of a list to `ids`. True if none is left.
fn take(folder: &Folder, due: u64, count: u64, ids: &mut Vec<EntryId>) -> io::Result<bool> {
    let path = path(folder, due);
    let Some(mut list): Option<File> = present(folder.options().open(&path))? else {
        return Ok(true);
    };
    let left = (list.metadata()?.len() / ID_LEN).saturating_sub(count) * ID_LEN;
    let mut bytes = Vec::new();
    list.seek(SeekFrom::Start(left))?;
    (&list).take(count * ID_LEN).read_to_end(&mut bytes)?;
    ids.extend(bytes.as_chunks().0.iter().copied().map(EntryId::from_bytes));
    match left {
        0 => folder::remove(&path).map(|_| true),
        _ => list.set_len(left).map(|()| false),
    }
}

fn now() -> u64 {
    envelope::timestamp(SystemTime::now())
}

fn dir(folder: &Folder) -> PathBuf {
    folder.root().join("expiring")
}

fn path(folder: &Folder, due: u64) -> PathBuf {
    dir(folder).join(due.to_string())
}
