//! Removing entries, for `prune` and `clear`.
//!
//! A plan is made first and a dry run only prints it, so the two cannot disagree.

use cachey_store::inspect::{Inspector, Listed, RecordRef, Removal, Verdict};

use crate::{failure::Failure, holdings::Holding, terminal, text};

/// What is to go of one function.
pub struct Plan<'a> {
    holding: &'a Holding<'a>,
    entries: Vec<Listed>,
    records: Vec<&'a RecordRef>,
}

/// What went of one function, or would.
pub struct Removed {
    pub function: String,
    pub entries: u64,
    pub bytes: u64,
}

impl<'a> Plan<'a> {
    /// The function's records go with its last entry.
    pub fn new(inspector: &Inspector, holding: &'a Holding<'a>, entries: Vec<Listed>) -> Self {
        let is_emptied = entries.len() == holding.entries.len() && holding.later_format == 0;
        let goes = |record: &&RecordRef| {
            is_emptied && !matches!(inspector.verify_record(record), Some(Verdict::LaterFormat))
        };
        Self {
            holding,
            entries,
            records: holding.function.records.iter().filter(goes).collect(),
        }
    }

    pub fn prediction(&self) -> Removed {
        let entries = self.entries.iter().map(|entry| entry.bytes);
        let records = self.records.iter().map(|record| record.bytes);
        Removed {
            function: self.holding.label(),
            entries: self.entries.len() as u64,
            bytes: entries.chain(records).sum(),
        }
    }
}

/// Files that others removed first do not count.
pub fn carry_out(
    inspector: &Inspector,
    plans: &[Plan<'_>],
    why: Removal,
) -> Result<Vec<Removed>, Failure> {
    let bar = terminal::progress("Removing", plans.iter().map(|it| it.entries.len()).sum());
    let mut removed = Vec::new();
    for plan in plans {
        let gone = inspector.remove_entries(&plan.entries, why, || bar.inc(1))?;
        let mut bytes = gone.iter().map(|entry| entry.bytes).sum();
        for record in &plan.records {
            if inspector.remove_record(record)? {
                bytes += record.bytes;
            }
        }
        inspector.remove_empty_folders(plan.holding.function);
        removed.push(Removed {
            function: plan.holding.label(),
            entries: gone.len() as u64,
            bytes,
        });
    }
    inspector.sweep()?;
    Ok(removed)
}

/// Such as "3 entries (16.0 KiB)".
pub fn amount(removed: &[Removed]) -> String {
    let entries = text::entries(removed.iter().map(|it| it.entries).sum());
    let size = text::size(removed.iter().map(|it| it.bytes).sum());
    format!("{entries} ({size})")
}

pub fn describe(mut removed: Vec<Removed>, dry_run: bool) -> String {
    removed.retain(|it| it.entries > 0 || it.bytes > 0);
    if removed.is_empty() {
        return "Nothing to remove.\n".to_owned();
    }
    let total = format!("{} {}.\n", verb(dry_run), amount(&removed));
    let rows = removed
        .into_iter()
        .map(|it| [it.function, it.entries.to_string(), text::size(it.bytes)]);
    text::table(["function", "entries", "size"], rows) + &total
}

pub fn verb(dry_run: bool) -> &'static str {
    if dry_run { "Would remove" } else { "Removed" }
}
