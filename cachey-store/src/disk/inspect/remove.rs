//! Removes files in ways that running programs already expect of one another.

use std::{fs, io, path::Path};

use super::{EntryRef, Inspector, RecordRef, StoredFunction};
use crate::{
    Error,
    disk::{
        folder, parallel,
        removals::{self, Removal},
        running,
        store::DIGESTS,
    },
};

impl Inspector {
    /// Keeps the runs now under way of `function`, or of all, from storing their results.
    ///
    /// To invalidate, call this before listing the entries to remove.
    ///
    /// # Errors
    ///
    /// When the folder cannot be changed.
    pub fn revoke_runs(&self, function: Option<&StoredFunction>) -> Result<(), Error> {
        running::revoke(&self.folder, |entry| {
            function.is_none_or(|function| entry.function == function.id)
        })
        .map_err(|cause| failure(&self.folder.running(), &cause))
    }

    /// Whether it was still there.
    ///
    /// # Errors
    ///
    /// When the folder cannot be changed.
    pub fn remove_entry(&self, entry: EntryRef) -> Result<bool, Error> {
        remove(&self.entry_path(entry))
    }

    /// Removes the entry of each item, many at once, and gives the items whose entry was still there.
    ///
    /// # Errors
    ///
    /// When the folder cannot be changed.
    pub fn remove_entries<T: Copy + Send + Sync>(
        &self,
        items: &[T],
        entry: impl Fn(T) -> EntryRef + Sync,
    ) -> Result<Vec<T>, Error> {
        let remove = |&item: &T| Ok(self.remove_entry(entry(item))?.then_some(item));
        parallel::map(items, remove)
            .into_iter()
            .filter_map(Result::transpose)
            .collect()
    }

    /// Whether it was still there.
    ///
    /// # Errors
    ///
    /// When the folder cannot be changed.
    pub fn remove_record(&self, record: &RecordRef) -> Result<bool, Error> {
        remove(&record.path)
    }

    /// Lets the miss log say that these entries were evicted.
    pub fn note_evicted(&self, entries: &[EntryRef]) {
        self.note(entries, Removal::Evicted);
    }

    /// Lets the miss log say that these entries were invalidated.
    pub fn note_invalidated(&self, entries: &[EntryRef]) {
        self.note(entries, Removal::Invalidated);
    }

    fn note(&self, entries: &[EntryRef], why: Removal) {
        // The programs' budget is not known here. With none, the table keeps the size it has.
        removals::note(&self.folder, 0, entries.iter().map(|entry| (entry.0, why)));
    }

    /// Removes the function's folders.
    pub fn remove_empty_folders(&self, function: &StoredFunction) {
        // These fail, as they should, if a new entry or somebody's file is in there.
        let _ = fs::remove_dir(self.folder.results_of(function.id));
        let _ = fs::remove_dir(self.folder.versions_of(function.id));
    }

    /// Removes the remembered digests of input files.
    ///
    /// # Errors
    ///
    /// When the folder cannot be changed.
    pub fn forget_digests(&self) -> Result<(), Error> {
        remove(&self.folder.root().join(DIGESTS)).map(drop)
    }

    /// Removes the half-written files and the locks of processes that died.
    ///
    /// # Errors
    ///
    /// When the folder cannot be changed.
    pub fn sweep(&self) -> Result<(), Error> {
        running::sweep(&self.folder).map_err(|cause| failure(&self.folder.running(), &cause))
    }
}

fn remove(path: &Path) -> Result<bool, Error> {
    folder::remove(path)
        .map_err(|cause| Error::io(format_args!("cannot remove {}", path.display()), &cause))
}

fn failure(dir: &Path, cause: &io::Error) -> Error {
    Error::io(
        format_args!("cannot remove files from {}", dir.display()),
        cause,
    )
}
