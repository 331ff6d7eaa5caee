//! Which entries leave when there is not room for all. The library and the program both use it.

use std::collections::HashSet;

use super::{folder::FunctionId, listing::Listed};

/// Entries, divided.
#[derive(Default)]
pub(super) struct Selection {
    pub(super) victims: Vec<Listed>,
    pub(super) kept: Vec<Listed>,
}

/// Keeps the best entries that fit in `room` bytes. Working down from the best, rather than up from
/// the worst, spares small entries that would have made way for a large one that then leaves anyway.
///
/// A function's first entry also needs its `record_bytes`, and each leaves its `headroom` free,
/// which only those that rank above `protected` may use.
pub(super) fn select(
    mut entries: Vec<Listed>,
    room: u64,
    record_bytes: impl Fn(FunctionId) -> u64,
    headroom: impl Fn(&Listed) -> u64,
    protected: f64,
) -> Selection {
    entries.sort_unstable_by(|a, b| b.rank().total_cmp(&a.rank()));
    let (mut selection, mut functions, mut free) = (Selection::default(), HashSet::new(), room);
    let mut reserved = 0;
    for entry in entries {
        let available = if entry.rank() > protected {
            free
        } else {
            free.saturating_sub(reserved)
        };
        let mut bytes = entry.bytes;
        if bytes <= available && !functions.contains(&entry.id.function) {
            bytes += record_bytes(entry.id.function);
        }
        if bytes > available {
            selection.victims.push(entry);
            continue;
        }
        functions.insert(entry.id.function);
        free -= bytes;
        reserved += headroom(&entry);
        selection.kept.push(entry);
    }
    selection
}
