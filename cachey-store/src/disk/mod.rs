//! The disk tier: one file per result, shared by many processes. `docs/format.md` has the layout.

mod budget;
mod entry;
mod explain;
mod folder;
pub mod inspect;
mod listing;
mod mapped;
mod owner;
mod parallel;
mod prune;
mod removals;
mod running;
mod score;
mod store;
mod table;
#[cfg(test)]
mod tests;
mod versions;

use std::{
    env, fmt, fs,
    path::{self, Path, PathBuf},
    sync::Arc,
};

use self::{budget::Budget, folder::Folder, store::DiskStore};
use super::Stores;
use crate::Error;

/// The unit in which files are charged.
const BLOCK: u64 = 4096;

/// A folder that keeps the results of `persist` functions between runs.
///
/// Any number of processes can use one folder at once. Whoever can write to it decides what those
/// functions return. Give it to a cache with `Builder::disk`.
#[derive(Clone)]
pub struct Disk(DiskStore);

impl Disk {
    /// Opens `dir`, creating it if need be, to hold at most `budget` bytes.
    ///
    /// Everything goes into one subfolder, which is private to the user, and other files in `dir`
    /// are left alone. Opening reads no entry. A folder that is read-only still gives hits.
    ///
    /// # Errors
    ///
    /// When `dir` is not a folder and cannot be made one.
    pub fn open(dir: impl AsRef<Path>, budget: u64) -> Result<Disk, Error> {
        let dir = dir.as_ref();
        let fault = |cause| Error::io(format_args!("cannot open the cache folder {dir:?}"), &cause);
        // The program may change its directory later.
        let dir = path::absolute(dir).map_err(fault)?;
        let folder = Folder::within(&dir);
        if let Err(cause) = folder.create()
            && !fs::metadata(&dir).is_ok_and(|dir| dir.is_dir())
        {
            return Err(fault(cause));
        }
        Ok(Self(DiskStore::new(folder, Budget { bytes: budget })))
    }
}

impl fmt::Debug for Disk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Disk")
            .field("folder", &self.0.folder.root())
            .field("budget", &self.0.budget.bytes)
            .finish()
    }
}

impl Stores {
    /// Adds the folder, in place of any other.
    pub fn set_disk(&mut self, disk: Disk) {
        self.set(Arc::new(disk.0));
    }
}

/// `CACHEY_DIR`, or else `cachey` in the user's cache folder.
pub fn default_dir() -> Option<PathBuf> {
    let chosen = env::var_os("CACHEY_DIR").filter(|dir| !dir.is_empty());
    chosen
        .map(PathBuf::from)
        .or_else(|| Some(dirs::cache_dir()?.join("cachey")))
}

fn blocks(bytes: u64) -> u64 {
    bytes.div_ceil(BLOCK)
}
