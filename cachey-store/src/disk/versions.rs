//! The record of each function's recent code versions, kept to say what changed between them.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    io,
    sync::Arc,
    time::SystemTime,
};

use super::{
    blocks,
    folder::{self, EntryId, Folder, FunctionId, VersionId},
    owner::Owner,
    running::{Target, TempFile},
};
use crate::{
    Address, Code, Encoded, Header,
    envelope::{self, Envelope},
};

/// Records kept for each function. Entries of older versions stay valid without theirs.
const KEPT: usize = 8;

/// One version of one function's code.
#[derive(Clone, Debug)]
pub(super) struct VersionRecord {
    /// As in [`Code::items`].
    pub(super) items: String,
    pub(super) widened: Option<String>,
    pub(super) needs_executable: bool,
}

/// How an item differs between two versions.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Change {
    /// Both reach it, and it was edited.
    Changed,
    /// Only the later one reaches it.
    Added,
    /// Only the earlier one reaches it.
    Removed,
}

impl From<Code> for VersionRecord {
    fn from(code: Code) -> Self {
        Self {
            items: code.items.to_owned(),
            widened: code.widened.map(str::to_owned),
            needs_executable: code.needs_executable,
        }
    }
}

impl VersionRecord {
    /// `None` when it is missing or damaged. Its envelope also holds the function's name.
    pub(super) fn read(folder: &Folder, function: FunctionId, version: VersionId) -> Option<Self> {
        let bytes = fs::read(folder.version(function, version)).ok()?;
        let (_, payload) = envelope::open(bytes).ok()?;
        let bytes = payload.bytes(0..payload.len).ok()?;
        let (items, widened, needs_executable) = rmp_serde::from_slice(&bytes).ok()?;
        Some(Self {
            items,
            widened,
            needs_executable,
        })
    }

    /// The items that differ, changed ones first, each group in order of name.
    pub(super) fn changes_since<'a>(&'a self, earlier: &'a Self) -> Vec<(Change, &'a str)> {
        let (before, after) = (earlier.hashes(), self.hashes());
        let removed = before.keys().filter(|name| !after.contains_key(*name));
        let mut changes: Vec<_> = after
            .iter()
            .filter_map(|(&name, hashes)| match before.get(name) {
                None => Some((Change::Added, name)),
                Some(before) => (before != hashes).then_some((Change::Changed, name)),
            })
            .chain(removed.map(|&name| (Change::Removed, name)))
            .collect();
        changes.sort_unstable();
        changes
    }

    /// Several items can have one name.
    fn hashes(&self) -> BTreeMap<&str, BTreeSet<&str>> {
        let mut hashes = BTreeMap::<_, BTreeSet<_>>::new();
        for (hash, name) in self.items.lines().filter_map(|line| line.split_once(' ')) {
            hashes.entry(name).or_default().insert(hash);
        }
        hashes
    }
}

/// A function's recorded versions, with when a process last began using each. Latest first.
pub(super) fn list(folder: &Folder, function: FunctionId) -> Vec<(SystemTime, VersionId)> {
    let versions = folder::list(&folder.versions_of(function)).unwrap_or_default();
    let mut versions: Vec<_> = versions
        .into_iter()
        .filter_map(|version| {
            let file = fs::metadata(folder.version(function, version)).ok()?;
            Some((file.modified().ok()?, version))
        })
        .collect();
    versions.sort_unstable_by(|a, b| b.cmp(a));
    versions
}

/// Makes an entry's version the latest of its function.
pub(super) fn touch(folder: &Folder, id: EntryId) -> io::Result<()> {
    let path = folder.version(id.function, id.name.version);
    folder.options().open(path)?.set_modified(SystemTime::now())
}

/// Writes the record of `address`'s version, and gives the blocks that it takes.
pub(super) fn write(folder: &Folder, owner: &Arc<Owner>, address: &Address) -> io::Result<u64> {
    let EntryId { function, name } = folder.id_of(address);
    let code = address.code;
    let bytes = rmp_serde::to_vec(&(code.items, code.widened, code.needs_executable));
    let value = &Encoded::from_bytes(0, bytes.map_err(io::Error::other)?);
    let header = &Header {
        key: address.version,
        version: address.version,
        name: address.function.to_owned(),
        ..Header::default()
    };
    let sealed = Envelope { header, value };
    let mut len = 0;
    let fill = |file: &mut File| {
        (len, _) = sealed.write_to(file)?;
        file.set_modified(SystemTime::now())
    };
    let target = folder.version(function, name.version);
    TempFile::begin(folder, owner, Target::Upkeep)?.publish(folder, &target, fill)?;
    let others = list(folder, function).into_iter();
    for (_, old) in others.filter(|&(_, it)| it != name.version).skip(KEPT - 1) {
        folder::remove(&folder.version(function, old))?;
    }
    Ok(blocks(len))
}

pub(super) fn blocks_of(folder: &Folder, function: FunctionId) -> u64 {
    list(folder, function)
        .into_iter()
        .filter_map(|(_, version)| fs::metadata(folder.version(function, version)).ok())
        .map(|file| blocks(file.len()))
        .sum()
}

/// Removes a function's records, as far as it can.
pub(super) fn forget(folder: &Folder, function: FunctionId) {
    for (_, version) in list(folder, function) {
        let _ = folder::remove(&folder.version(function, version));
    }
    let _ = fs::remove_dir(folder.versions_of(function));
}
