//! Which of a function's code versions are current, and which are old.

use std::time::SystemTime;

use cachey_store::inspect::{Change, CodeRecord, CodeVersion, Inspector};

use crate::holdings::Holding;

/// Both lists start with the version that ran last.
pub struct History {
    /// The latest version, and its twin if it has one.
    pub current: Vec<Version>,
    pub old: Vec<Version>,
}

pub struct Version {
    pub id: CodeVersion,
    pub last_run: SystemTime,
    pub record: Option<CodeRecord>,
}

impl History {
    pub fn read(inspector: &Inspector, holding: &Holding<'_>) -> Self {
        let versions = holding.versions().into_iter().map(|(last_run, id)| {
            let file = holding.function.records.iter().find(|it| it.version == id);
            let record = file.and_then(|file| inspector.read_record(file));
            Version {
                id,
                last_run,
                record,
            }
        });
        let mut current: Vec<_> = versions.collect();
        let mut old = current.split_off(current.len().min(1));
        if let Some(twin) = old.iter().position(|it| it.is_twin_of(&current[0])) {
            current.push(old.remove(twin));
        }
        Self { current, old }
    }
}

impl Version {
    /// One build of a generic function has two versions: one for standard types, and a widened
    /// one for others. They agree on every item that both reach, whereas an edit changes one.
    fn is_twin_of(&self, other: &Self) -> bool {
        let (Some(one), Some(other)) = (&self.record, &other.record) else {
            return false;
        };
        let mut changes = one.changes_since(other).into_iter();
        !are_as_wide(one, other) && changes.all(|(change, _)| change != Change::Changed)
    }
}

pub fn are_as_wide(one: &CodeRecord, other: &CodeRecord) -> bool {
    (one.widened(), one.needs_executable()) == (other.widened(), other.needs_executable())
}
