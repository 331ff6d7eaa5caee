//! Why recently removed entries are gone. Only the miss log reads it, so failures are ignored.

use std::path::PathBuf;

use super::{
    BLOCK,
    folder::{EntryId, Folder},
    table::{REMOVALS, Table},
};

/// Why an entry was removed.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Removal {
    /// To make room.
    Evicted = 1,
    /// Its `ttl` ran out.
    Expired = 2,
    /// On request.
    Invalidated = 3,
}

impl Removal {
    pub(super) fn reason(self) -> &'static str {
        match self {
            Self::Evicted => "the stored result was evicted",
            Self::Expired => "the stored result expired",
            Self::Invalidated => "the stored result was invalidated",
        }
    }
}

/// Remembers as many as a table in proportion to `budget` holds.
pub(super) fn note(
    folder: &Folder,
    budget: u64,
    removals: impl IntoIterator<Item = (EntryId, Removal)>,
) {
    let mut removals = removals.into_iter().peekable();
    let len = (budget / 512).clamp(BLOCK, 1 << 20);
    if removals.peek().is_some()
        && let Ok(mut table) = Table::open_to_write(folder, &path(folder), len)
    {
        let _ =
            removals.try_for_each(|(id, why)| table.put(id.to_string().as_bytes(), &[why as u8]));
    }
}

pub(super) fn recall(folder: &Folder, id: EntryId) -> Option<Removal> {
    let mut table = Table::open(&path(folder)).ok()?;
    let [code] = table.get(id.to_string().as_bytes()).ok()??;
    [Removal::Evicted, Removal::Expired, Removal::Invalidated]
        .into_iter()
        .find(|&removal| removal as u8 == code)
}

fn path(folder: &Folder) -> PathBuf {
    folder.root().join(REMOVALS)
}
