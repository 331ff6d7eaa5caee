//! Puts the reason for a miss into words.

use super::{
    entry::EntryFile,
    folder::{EntryId, Folder},
    removals::{self, Removal},
    versions::{self, Change, VersionRecord},
};
use crate::{Address, Outline};

/// Changes beyond these are only counted.
const NAMED: usize = 4;

/// `None` if only the arguments are new.
pub(super) fn miss(folder: &Folder, address: &Address) -> Option<String> {
    let id = folder.id_of(address);
    let removal = match EntryFile::open(&folder.entry(id)) {
        Ok(None) => removals::recall(folder, id),
        Ok(Some(file)) if file.has_expired() => Some(Removal::Expired),
        Ok(Some(_)) | Err(_) => return Some("the stored result cannot be read".to_owned()),
    };
    match removal {
        Some(removal) => Some(removal.reason().to_owned()),
        None => never_stored(folder, id, &VersionRecord::from(address.code)),
    }
}

/// Those of the results that this version of the function has stored, oldest first.
pub(super) fn outlines(folder: &Folder, address: &Address) -> Vec<Outline> {
    /// It bounds the pause before the first line of the log.
    const MAX_READ: usize = 4_096;

    let id = folder.id_of(address);
    let entries = folder.entries_of(id.function).unwrap_or_default();
    let siblings = (entries.into_iter()).filter(|other| other.name.version == id.name.version);
    let read = |id| {
        let header = EntryFile::open(&folder.entry(id)).ok()??.header()?;
        Some((header.made, header.outline?))
    };
    let mut outlines: Vec<_> = siblings.take(MAX_READ).filter_map(read).collect();
    outlines.sort_by_key(|&(made, _)| made);
    outlines.into_iter().map(|(_, outline)| outline).collect()
}

fn never_stored(folder: &Folder, id: EntryId, current: &VersionRecord) -> Option<String> {
    let versions = versions::list(folder, id.function);
    let mut versions = versions.iter().map(|&(_, version)| version);
    let is_recorded = versions.clone().any(|version| version == id.name.version);
    let with_these_arguments = versions.clone().find(|&version| {
        let mut earlier = id;
        earlier.name.version = version;
        folder.entry(earlier).exists()
    });
    let earlier = match with_these_arguments {
        Some(version) => Some(version),
        None if is_recorded => return None,
        None => versions.next(),
    };
    let reason = match earlier.map(|version| VersionRecord::read(folder, id.function, version)) {
        Some(Some(earlier)) => difference(&earlier, current),
        Some(None) => "its code changed".to_owned(),
        None => "the arguments are new, and the disk has no other result of it".to_owned(),
    };
    Some(match &current.widened {
        Some(why) => format!("{reason} (the analysis widened: {why})"),
        None => reason,
    })
}

fn difference(earlier: &VersionRecord, current: &VersionRecord) -> String {
    let changes = current.changes_since(earlier);
    if changes.is_empty() && current.needs_executable {
        return "the program was rebuilt".to_owned();
    } else if changes.is_empty() {
        return "the compiler, a build setting or a dependency changed".to_owned();
    }
    let named = changes.iter().take(NAMED).map(|&(change, name)| {
        let verb = match change {
            Change::Changed => "changed",
            Change::Added => "is now reached",
            Change::Removed => "is no longer reached",
        };
        // The analysis describes in prose whatever is not an item, such as "the dependency serde".
        let quote = if name.starts_with("the ") { "" } else { "`" };
        format!("{quote}{name}{quote} {verb}")
    });
    let rest = (changes.len() > NAMED).then(|| format!("and {} more", changes.len() - NAMED));
    named.chain(rest).collect::<Vec<_>>().join(", ")
}
