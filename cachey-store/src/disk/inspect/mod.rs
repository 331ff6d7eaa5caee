//! What the `cachey` program needs of a folder. `docs/command.md` describes the program.
//!
//! It takes no lock, so any file may come or go between two calls. Only `remove.rs` writes.

mod entries;
mod records;
mod remove;

use std::{
    collections::BTreeSet,
    fmt, fs,
    io::{self, ErrorKind},
    path::Path,
    str::FromStr,
};

pub use self::records::{CodeRecord, RecordRef};
use super::{
    folder::{self, Folder, FunctionId, Id, VersionId},
    namespace::NamespaceId,
    score::Ageing,
};
pub use super::{
    id::EntryId,
    listing::{Condition, EntryStats, Listed},
    removals::Removal,
    versions::Change,
};
use crate::{Digest, Error, envelope::Flaw, store::Fetched};

/// A cache folder, seen from outside.
pub struct Inspector {
    folder: Folder,
    ageing: Ageing,
}

/// A function that has files in the folder.
#[derive(Clone, Debug)]
pub struct StoredFunction {
    id: FunctionId,
    /// As in `Stats`, or `unnamed-` and a digest when no sound file holds it. Arbitrary text.
    pub name: String,
    /// `None` for the default one. Arbitrary text.
    pub namespace: Option<String>,
    namespace_id: NamespaceId,
    /// Latest first.
    pub records: Vec<RecordRef>,
}

impl StoredFunction {
    pub(super) fn namespace_id(&self) -> NamespaceId {
        self.namespace_id
    }
}

/// A version of a function's code, shown as in file names.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct CodeVersion(VersionId);

impl From<Digest> for CodeVersion {
    fn from(version: Digest) -> Self {
        Self(Id::of(version))
    }
}

impl fmt::Display for CodeVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// What reading the whole of a file showed.
#[derive(Clone, Debug)]
pub enum Verdict {
    /// Its checksum holds, and it is where its header says it belongs.
    Sound,
    /// No program will use it.
    Damaged,
    /// A later release wrote it, and its checksum holds.
    LaterFormat,
    /// The system refused, so it may be any of the others.
    Unreadable(Error),
}

impl Inspector {
    /// Creates nothing.
    pub fn open(dir: &Path) -> Result<Self, Error> {
        let no_cache = |why| Error::new(format_args!("{} is no cache: {why}", dir.display()));
        match folder::present(fs::metadata(dir)).map_err(|cause| unreadable(dir, &cause))? {
            None => return Err(no_cache("there is no such folder")),
            Some(file) if !file.is_dir() => return Err(no_cache("it is not a folder")),
            Some(_) => {}
        }
        let folder = Folder::within(dir);
        if folder.exists() {
            return Ok(Self::of(folder));
        }
        names::<FunctionId>(folder.root())?;
        Err(if dir.file_name() == folder.root().file_name() {
            no_cache("name the folder above it")
        } else {
            no_cache("no program has stored results in it")
        })
    }

    pub(super) fn of(folder: Folder) -> Self {
        let ageing = Ageing::load(&folder);
        Self { folder, ageing }
    }

    /// Every function of every namespace, in order of name.
    pub fn functions(&self) -> Result<Vec<StoredFunction>, Error> {
        let mut ids = BTreeSet::from_iter(names::<FunctionId>(&self.folder.results())?);
        ids.extend(names::<FunctionId>(&self.folder.versions())?);
        let mut functions = Vec::new();
        for id in ids {
            let records = self.records(id);
            let mut name = records.iter().find_map(|record| self.name_in(record));
            if name.is_none() {
                let entries = self.entries_of(id)?;
                if entries.is_empty() && records.is_empty() {
                    continue;
                }
                name = entries.iter().find_map(|&entry| self.name_of(entry));
            }
            let namespace_id =
                (name.as_ref()).map_or(NamespaceId::DEFAULT, |name| NamespaceId::holding(id, name));
            functions.push(StoredFunction {
                id,
                name: name.unwrap_or_else(|| format!("unnamed-{id}")),
                namespace: self.folder.namespace_name(namespace_id),
                namespace_id,
                records,
            });
        }
        functions.sort_by(|a, b| (&a.name, &a.namespace).cmp(&(&b.name, &b.namespace)));
        Ok(functions)
    }

    /// The function's name, from an envelope that is sound and belongs where it was found.
    fn verified_name(
        &self,
        fetched: Fetched,
        function: FunctionId,
        version: VersionId,
    ) -> Result<String, Flaw> {
        let (header, _) = fetched.0?;
        let namespace = NamespaceId::holding(function, &header.name);
        let is_known = namespace == NamespaceId::DEFAULT || self.folder.dir_of(namespace).is_dir();
        let belongs = is_known && Id::of(header.version) == version;
        belongs.then_some(header.name).ok_or(Flaw::Damaged)
    }
}

impl Verdict {
    fn of(name: Result<String, Flaw>) -> Self {
        match name {
            Ok(_) => Self::Sound,
            Err(Flaw::LaterFormat(_)) => Self::LaterFormat,
            Err(Flaw::Damaged | Flaw::Foreign) => Self::Damaged,
        }
    }
}

/// A user's file that happens to have the name of one of our folders holds nothing of ours.
fn names<T: FromStr>(dir: &Path) -> Result<Vec<T>, Error> {
    match folder::list(dir) {
        Err(cause) if cause.kind() == ErrorKind::NotADirectory => Ok(Vec::new()),
        names => names.map_err(|cause| unreadable(dir, &cause)),
    }
}

fn unreadable(path: &Path, cause: &io::Error) -> Error {
    Error::io(format_args!("cannot read {}", path.display()), cause)
}
