//! Which entries leave when there is not room for all. The library and the program both use it.

use std::collections::HashSet;

use super::{folder::FunctionId, listing::Listed};

/// Entries, divided.
#[derive(Default)]
pub(super) struct Selection {
    pub(super) victims: Vec<Listed>,
    pub(super) kept: Vec<Listed>,
    /// With the version records of their functions.
    pub(super) kept_bytes: u64,
}

/// Keeps the best entries that fit in `room` bytes. Working down from the best, rather than up from
/// the worst, spares small entries that would have made way for a large one that then leaves anyway.
///
/// A function's first entry also needs its `record_bytes`, and each leaves its `headroom` free.
pub(super) fn select(
    mut entries: Vec<Listed>,
    room: u64,
    record_bytes: impl Fn(FunctionId) -> u64,
    headroom: impl Fn(&Listed) -> u64,
) -> Selection {
    let score = |entry: &Listed| entry.score().unwrap_or(f64::NEG_INFINITY);
    entries.sort_unstable_by(|a, b| score(b).total_cmp(&score(a)));
    let (mut selection, mut functions, mut free) = (Selection::default(), HashSet::new(), room);
    for entry in entries {
        let mut bytes = entry.bytes;
        if bytes <= free && !functions.contains(&entry.id.function) {
            bytes += record_bytes(entry.id.function);
        }
        if bytes > free {
            selection.victims.push(entry);
            continue;
        }
        functions.insert(entry.id.function);
        free = free.saturating_sub(bytes + headroom(&entry));
        selection.kept_bytes += bytes;
        selection.kept.push(entry);
    }
    selection
}
