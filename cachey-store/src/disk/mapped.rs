//! Large entries that are read in place, and so cannot be hashed on every hit.
//!
//! One is verified once and forced to the device, so that no power cut can change it afterwards.
//! A table then vouches for it while the file's stamp stays the same. Its uses are tallied in that
//! table, since writing them to the file would change the stamp.

use std::{
    fs::{File, Metadata},
    io,
    path::PathBuf,
    time::{Duration, SystemTime},
};

use super::{
    BLOCK,
    entry::{EntryFile, USES_LEN, Uses},
    folder::Folder,
    table::{Table, VERIFIED},
};
use crate::{
    envelope::{self, Checksum},
    store::Fetched,
};

/// Over the coarsest file system's tick. Any write to a file this old changes its time.
const SETTLED: Duration = Duration::from_secs(3);

/// Dates a new entry's file so that its stamp can be trusted at once.
pub(super) fn backdate(file: &File) {
    // Otherwise it is verified again until it is old enough.
    let _ = file.set_modified(SystemTime::now() - SETTLED);
}

/// The uses of an entry that has been verified as it is now.
pub(super) fn uses(folder: &Folder, file: &EntryFile) -> Option<Uses> {
    let mut table = Table::<USES_LEN>::open(&path(folder)).ok()?;
    Uses::parse(&table.get(&stamp(file)?).ok()??).ok()
}

/// Opens the envelope, and hashes it only if it must.
pub(super) fn fetch(
    folder: &Folder,
    budget: u64,
    file: EntryFile,
    is_use: bool,
) -> io::Result<Fetched> {
    let stamp = stamp(&file);
    let (fetched, uses) = match uses(folder, &file) {
        Some(uses) => (file.fetch(Checksum::Trust)?, Some(uses)),
        None => {
            let (handle, summary) = (file.handle()?, file.summary());
            let fetched = file.fetch(Checksum::Verify)?;
            let is_durable = stamp.is_some() && fetched.0.is_ok() && handle.sync_data().is_ok();
            (
                fetched,
                summary.ok().filter(|_| is_durable).map(|it| it.uses),
            )
        }
    };
    if let Some((stamp, uses)) = stamp.zip(uses) {
        let uses = if is_use { uses.after_hit() } else { uses };
        let len = (budget / 4096).clamp(BLOCK, 4 << 20);
        // A folder that cannot be written still gives hits.
        let _ = Table::open_to_write(folder, &path(folder), len)
            .and_then(|mut table| table.put(&stamp, &uses.to_bytes()));
    }
    Ok(fetched)
}

/// Names the file's present content. `None` while a write might not show.
fn stamp(file: &EntryFile) -> Option<Vec<u8>> {
    let modified = file.metadata.modified().ok()?;
    modified.elapsed().ok().filter(|&age| age >= SETTLED)?;
    let mut stamp = file.summary().ok()?.header.checksum.to_vec();
    let numbers = [file.len, envelope::timestamp(modified)].into_iter();
    stamp.extend(
        numbers
            .chain(inode(&file.metadata))
            .flat_map(u64::to_le_bytes),
    );
    Some(stamp)
}

#[cfg(unix)]
fn inode(file: &Metadata) -> [u64; 4] {
    use std::os::unix::fs::MetadataExt;
    [
        file.dev(),
        file.ino(),
        file.ctime() as u64,
        file.ctime_nsec() as u64,
    ]
}

/// A copy keeps the time of modification, but not that of creation.
#[cfg(not(unix))]
fn inode(file: &Metadata) -> [u64; 4] {
    [file.created().map_or(0, envelope::timestamp), 0, 0, 0]
}

fn path(folder: &Folder) -> PathBuf {
    folder.root().join(VERIFIED)
}
