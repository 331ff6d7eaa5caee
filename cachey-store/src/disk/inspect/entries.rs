//! Lists and reads stored results.

use std::{io, path::PathBuf};

use super::{CodeVersion, Inspector, StoredFunction, Verdict, names, unreadable};
use crate::{
    Error, Header,
    disk::{
        BLOCK,
        entry::EntryFile,
        folder::{EntryId, FunctionId},
        listing::Listed,
        prune,
        removals::{self, Removal},
        versions,
    },
    envelope::Checksum,
    store::Fetched,
};

impl EntryId {
    /// The version of the code that computed it.
    pub fn version(self) -> CodeVersion {
        CodeVersion(self.name.version)
    }
}

impl Inspector {
    /// The function's entries, in no order. Opens none of them.
    pub fn entries(&self, function: &StoredFunction) -> Result<Vec<EntryId>, Error> {
        self.entries_of(function.id)
    }

    pub(super) fn entries_of(&self, function: FunctionId) -> Result<Vec<EntryId>, Error> {
        let names = names(&self.folder.results_of(function))?.into_iter();
        Ok(names.map(|name| EntryId { function, name }).collect())
    }

    /// Where the entry is.
    pub fn entry_path(&self, entry: EntryId) -> PathBuf {
        self.folder.entry(entry)
    }

    /// Reads the entry's header. `None` when it has gone, or is no file.
    pub fn inspect(&self, entry: EntryId) -> Option<Listed> {
        Listed::read(&self.folder, &self.ageing, entry)
    }

    /// All that the entry says about itself, unverified. `None` when it has gone or cannot be read.
    pub fn header(&self, entry: EntryId) -> Option<Header> {
        EntryFile::open(&self.entry_path(entry)).ok()??.header()
    }

    /// What became of an earlier result of the entry's call, if that is remembered.
    pub fn earlier_removal(&self, entry: EntryId) -> Option<&'static str> {
        removals::recall(&self.folder, entry).map(Removal::reason)
    }

    /// Those of `entries` that eviction would give up, for the rest and their records to fit.
    pub fn choose_victims(&self, entries: Vec<Listed>, max_size: u64) -> Vec<Listed> {
        let record_bytes = |function| versions::blocks_of(&self.folder, function) * BLOCK;
        prune::select(entries, max_size, record_bytes, |_| 0, f64::INFINITY).victims
    }

    /// Reads the whole entry. `None` when it has gone, or is no file.
    pub fn verify_entry(&self, entry: EntryId) -> Option<Verdict> {
        let EntryId { function, name } = entry;
        match self.envelope(entry) {
            Ok(fetched) => Some(Verdict::of(self.verified_name(
                fetched?,
                function,
                name.version,
            ))),
            Err(cause) => {
                let path = self.entry_path(entry);
                (!path.is_dir()).then(|| Verdict::Unreadable(unreadable(&path, &cause)))
            }
        }
    }

    pub(super) fn name_of(&self, entry: EntryId) -> Option<String> {
        let EntryId { function, name } = entry;
        let fetched = self.envelope(entry).ok()??;
        self.verified_name(fetched, function, name.version).ok()
    }

    fn envelope(&self, entry: EntryId) -> io::Result<Option<Fetched>> {
        let file = EntryFile::open(&self.entry_path(entry))?;
        file.map(|file| file.fetch(Checksum::Verify)).transpose()
    }
}
