//! Lists and reads stored results.

use std::{
    fs, io,
    path::PathBuf,
    time::{Duration, SystemTime},
};

use super::{CodeVersion, Inspector, StoredFunction, Verdict, names, unreadable, verified_name};
use crate::{
    Error,
    disk::{
        BLOCK, blocks,
        entry::EntryFile,
        folder::{EntryId, FunctionId},
    },
};

/// Names the file of one result.
#[derive(Clone, Copy, Debug)]
pub struct EntryRef(pub(super) EntryId);

impl EntryRef {
    /// The version of the code that computed it.
    pub fn version(self) -> CodeVersion {
        CodeVersion(self.0.name.version)
    }
}

/// What the start of an entry's file showed.
#[derive(Clone, Debug)]
pub struct Inspected {
    /// Its file.
    pub entry: EntryRef,
    /// In whole blocks, as the budget counts.
    pub bytes: u64,
    /// What its header says.
    pub condition: Condition,
}

/// How far an entry's header can be read. The value's checksum has not been verified.
#[derive(Clone, Debug)]
pub enum Condition {
    /// It is of our format.
    Readable(EntryFacts),
    /// It is damaged, or the system refused.
    Unusable,
    /// A later release wrote it.
    LaterFormat,
}

/// What an entry says about itself.
#[derive(Clone, Debug)]
pub struct EntryFacts {
    /// How long the result took to compute.
    pub cost: Duration,
    /// How often it has been read back.
    pub hits: u64,
    /// The last hit, or else the store.
    pub last_use: SystemTime,
    /// When its `ttl` runs out.
    pub expires: Option<SystemTime>,
    /// Its rank for eviction, where the lowest goes first.
    pub score: f64,
}

impl Inspector {
    /// The function's entries, in no order. Opens none of them.
    ///
    /// # Errors
    ///
    /// When its folder cannot be listed.
    pub fn entries(&self, function: &StoredFunction) -> Result<Vec<EntryRef>, Error> {
        self.entries_of(function.id)
    }

    pub(super) fn entries_of(&self, function: FunctionId) -> Result<Vec<EntryRef>, Error> {
        let names = names(&self.folder.results_of(function))?.into_iter();
        Ok(names
            .map(|name| EntryRef(EntryId { function, name }))
            .collect())
    }

    /// Where the entry is.
    pub fn entry_path(&self, entry: EntryRef) -> PathBuf {
        self.folder.entry(entry.0)
    }

    /// Reads the entry's header. `None` when it has gone, or is no file.
    pub fn inspect(&self, entry: EntryRef) -> Option<Inspected> {
        let path = self.entry_path(entry);
        let (len, condition) = match EntryFile::open(&path) {
            Ok(file) => {
                let mut file = file?;
                (file.len, self.condition(&mut file))
            }
            Err(_) => {
                let file = fs::metadata(&path).ok().filter(fs::Metadata::is_file)?;
                (file.len(), Condition::Unusable)
            }
        };
        Some(Inspected {
            entry,
            bytes: blocks(len) * BLOCK,
            condition,
        })
    }

    fn condition(&self, file: &mut EntryFile) -> Condition {
        match file.summary() {
            Ok(summary) => Condition::Readable(EntryFacts {
                cost: summary.header.cost,
                hits: summary.uses.hits,
                last_use: summary.uses.last,
                expires: summary.header.expires,
                score: self.ageing.score(&summary, blocks(file.len)),
            }),
            Err(_) if file.is_of_later_format().unwrap_or(true) => Condition::LaterFormat,
            Err(_) => Condition::Unusable,
        }
    }

    /// Reads the whole entry. `None` when it has gone, or is no file.
    pub fn verify_entry(&self, entry: EntryRef) -> Option<Verdict> {
        let EntryId { function, name } = entry.0;
        match self.envelope(entry) {
            Ok(bytes) => Some(Verdict::of(verified_name(bytes?, function, name.version))),
            Err(cause) => {
                let path = self.entry_path(entry);
                (!path.is_dir()).then(|| Verdict::Unreadable(unreadable(&path, &cause)))
            }
        }
    }

    pub(super) fn name_of(&self, entry: EntryRef) -> Option<String> {
        let EntryId { function, name } = entry.0;
        let bytes = self.envelope(entry).ok()??;
        verified_name(bytes, function, name.version).ok()
    }

    fn envelope(&self, entry: EntryRef) -> io::Result<Option<Vec<u8>>> {
        let file = EntryFile::open(&self.entry_path(entry))?;
        file.map(|mut file| file.envelope()).transpose()
    }
}
