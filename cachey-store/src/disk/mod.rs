//! The disk tier: one file per result, shared by many processes. `docs/format.md` has the layout.

mod books;
mod budget;
mod entry;
mod eviction;
mod expiring;
mod explain;
mod folder;
mod id;
pub mod inspect;
mod listing;
mod log;
mod mapped;
mod namespace;
mod owner;
mod parallel;
mod prune;
mod publication;
mod refusals;
mod removals;
mod running;
mod score;
mod standing;
mod store;
mod table;
#[cfg(test)]
pub(crate) mod tests;
mod trust;
mod versions;

use std::{
    env, fmt, io,
    path::{self, Path, PathBuf},
    sync::Arc,
};

use self::{budget::Budget, folder::Folder, namespace::NamespaceId, store::DiskStore};
use super::Stores;
use crate::Error;

/// The unit in which files are charged.
const BLOCK: u64 = 4096;

/// A folder that keeps the results of `persist` functions between runs.
///
/// Any number of processes can use one folder at once. Whoever can write to it decides what those
/// functions return. Give it to a cache with `Builder::disk`.
///
/// ```no_run
/// # use cachey_store as cachey;
/// let disk = cachey::Disk::open("results", 2 << 30)?;
/// # Ok::<(), cachey::Error>(())
/// ```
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
    /// When `dir` is not a folder and cannot be made one, or on Unix when the subfolder can be
    /// written by anyone or belongs to a stranger.
    pub fn open(dir: impl AsRef<Path>, budget: u64) -> Result<Disk, Error> {
        let dir = dir.as_ref();
        // The program may change its directory later.
        let disk = Self::at(
            &path::absolute(dir).map_err(|it| cannot_open(dir, &it))?,
            budget,
        );
        disk.create_named(dir).map(|()| disk)
    }

    /// The folder at an absolute path, which is not created. For the core alone.
    #[doc(hidden)]
    pub fn at(dir: &Path, budget: u64) -> Disk {
        Self(DiskStore::new(
            Folder::within(dir),
            Budget { bytes: budget },
        ))
    }

    /// The same folder and budget, sharing no result or invalidation with other namespaces. For the
    /// core alone.
    #[doc(hidden)]
    #[must_use]
    pub fn in_namespace(&self, name: &str) -> Disk {
        let folder = self.0.folder.in_namespace(NamespaceId::of(name), name);
        Self(DiskStore::with_log(
            folder,
            self.0.budget,
            self.0.log.capacity,
        ))
    }

    /// Keeps between `records` and twice as many in the log of invalidations. For tests.
    #[doc(hidden)]
    #[must_use]
    pub fn log_length(self, records: u64) -> Disk {
        Self(DiskStore::with_log(
            self.0.folder,
            self.0.budget,
            records.max(2),
        ))
    }

    /// Does the rest of what `open` does. For the core alone.
    #[doc(hidden)]
    pub fn create(&self) -> Result<(), Error> {
        self.create_named(self.dir())
    }

    fn create_named(&self, name: &Path) -> Result<(), Error> {
        match self.0.folder.create() {
            Err(cause) if !self.dir().is_dir() => Err(cannot_open(name, &cause)),
            _ => self.0.folder.check_trust(),
        }
    }

    #[cfg(feature = "bucket")]
    pub(crate) fn root(&self) -> &Path {
        self.0.folder.root()
    }

    fn dir(&self) -> &Path {
        let root = self.0.folder.root();
        root.parent().unwrap_or(root)
    }
}

fn cannot_open(dir: &Path, cause: &io::Error) -> Error {
    Error::io(format_args!("cannot open the cache folder {dir:?}"), cause)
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
    let Some(chosen) = chosen.map(PathBuf::from) else {
        return Some(dirs::cache_dir()?.join("cachey"));
    };
    // No shell has expanded it if it was quoted, or came from a `.env` file or a service's settings.
    match chosen.strip_prefix("~") {
        Ok(rest) => Some(dirs::home_dir()?.join(rest)),
        Err(_) => Some(chosen),
    }
}

fn blocks(bytes: u64) -> u64 {
    bytes.div_ceil(BLOCK)
}
