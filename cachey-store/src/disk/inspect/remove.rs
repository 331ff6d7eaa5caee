//! Removes files in ways that running programs already expect of one another.

use std::{fs, io, path::Path};

use super::{EntryId, Inspector, Listed, RecordRef, StoredFunction};
use crate::{
    Error, Heard, NameHash, Subject,
    disk::{
        folder,
        log::{DiskLog, segment_capacity},
        parallel, refusals,
        removals::{self, Removal},
        running,
        table::DIGESTS,
    },
    invalidation::{Announcement, Log},
};

impl Inspector {
    /// Keeps the runs now under way of `function`, or of all, from storing their results.
    ///
    /// To invalidate, call this before listing the entries to remove.
    pub fn revoke_runs(&self, function: Option<&StoredFunction>) -> Result<(), Error> {
        running::revoke(&self.folder, |entry| {
            function.is_none_or(|function| entry.function == function.id)
        })
        .map_err(|cause| failure(&self.folder.running(), &cause))
    }

    /// Invalidates the stored results that are built on `function`, and tells running programs.
    ///
    /// # Errors
    ///
    /// When the folder cannot be changed.
    pub fn announce(&self, function: &StoredFunction) -> Result<(), Error> {
        let subject = Subject::Function(NameHash(function.namespace_id.mix(function.id.0)));
        // The programs' budget is not known here, so it is left to them to move the log on.
        DiskLog::new(
            self.folder.in_namespace(function.namespace_id, ""),
            segment_capacity(u64::MAX),
        )
        .append(&[Announcement::anonymous(Heard::Subject(subject))])
    }

    /// Whether it was still there.
    pub fn remove_entry(&self, entry: EntryId) -> Result<bool, Error> {
        (self.folder.remove_entry(entry))
            .map_err(|cause| cannot_remove(&self.entry_path(entry), &cause))
    }

    /// Removes many at once, and gives those that were still there. The miss log will say `why`.
    pub fn remove_entries(
        &self,
        entries: &[Listed],
        why: Removal,
        on_each: impl Fn() + Sync,
    ) -> Result<Vec<Listed>, Error> {
        let remove = |entry: &Listed| {
            on_each();
            Ok(self.remove_entry(entry.id)?.then_some(*entry))
        };
        let outcomes = parallel::map(entries, remove).into_iter();
        let gone: Vec<_> = outcomes
            .filter_map(Result::transpose)
            .collect::<Result<_, Error>>()?;
        refusals::forget_all(&self.folder);
        // The programs' budget is not known here. With none, the table keeps the size it has.
        removals::note(&self.folder, 0, gone.iter().map(|entry| (entry.id, why)));
        Ok(gone)
    }

    /// Whether it was still there.
    pub fn remove_record(&self, record: &RecordRef) -> Result<bool, Error> {
        remove(&record.path)
    }

    /// Removes the function's folders.
    pub fn remove_empty_folders(&self, function: &StoredFunction) {
        // These fail, as they should, if a new entry or somebody's file is in there.
        let _ = fs::remove_dir(self.folder.results_of(function.id));
        let _ = fs::remove_dir(self.folder.versions_of(function.id));
    }

    /// Removes the remembered digests of input files.
    pub fn forget_digests(&self) -> Result<(), Error> {
        remove(&self.folder.root().join(DIGESTS)).map(drop)
    }

    /// Removes the half-written files and the locks of processes that died.
    pub fn sweep(&self) -> Result<(), Error> {
        running::sweep(&self.folder).map_err(|cause| failure(&self.folder.running(), &cause))
    }
}

fn remove(path: &Path) -> Result<bool, Error> {
    folder::remove(path).map_err(|cause| cannot_remove(path, &cause))
}

fn cannot_remove(path: &Path, cause: &io::Error) -> Error {
    Error::io(format_args!("cannot remove {}", path.display()), cause)
}

fn failure(dir: &Path, cause: &io::Error) -> Error {
    Error::io(
        format_args!("cannot remove files from {}", dir.display()),
        cause,
    )
}
