//! What the start of each entry's file shows, for eviction and for the `cachey` program.

use std::{
    fs,
    time::{Duration, SystemTime},
};

use super::{
    BLOCK, blocks,
    entry::EntryFile,
    folder::{EntryId, Folder, Id},
    mapped,
    score::Ageing,
};
use crate::Digest;

/// One entry. Its checksum has not been verified.
#[derive(Clone, Copy, Debug)]
pub struct Listed {
    /// Names its file.
    pub id: EntryId,
    /// In whole blocks, as the budget counts.
    pub bytes: u64,
    /// What its header says.
    pub condition: Condition,
}

/// How far an entry's header can be read.
#[derive(Clone, Copy, Debug)]
pub enum Condition {
    /// It is of a format that this release reads.
    Readable(EntryStats),
    /// No program will use it.
    Damaged,
    /// The system refused, perhaps only for now.
    Unreadable,
    /// A later release wrote it.
    LaterFormat,
}

/// What an entry says about itself.
#[derive(Clone, Copy, Debug)]
pub struct EntryStats {
    /// How long the result took to compute.
    pub cost: Duration,
    /// How often it has been read back.
    pub hits: u64,
    /// The last hit, or else the store.
    pub last_use: SystemTime,
    /// Whether its `ttl` has run out.
    pub has_expired: bool,
    /// Its rank for eviction, where the lowest goes first.
    pub score: f64,
    pub(super) checksum: u64,
}

impl Listed {
    /// `None` when it has gone, or is no file.
    pub(super) fn read(folder: &Folder, ageing: &Ageing, id: EntryId) -> Option<Self> {
        let path = folder.entry(id);
        let (len, condition) = match EntryFile::open(&path) {
            Ok(file) => {
                let file = file?;
                let len = file.len;
                let mut summary = file.summary();
                if let Ok(summary) = &mut summary
                    && file.is_mapped()
                {
                    summary.uses = mapped::uses(folder, &file).unwrap_or(summary.uses);
                }
                let condition = match summary {
                    Ok(summary) => Condition::Readable(EntryStats {
                        cost: summary.header.cost,
                        checksum: short_checksum(summary.header.checksum),
                        hits: summary.uses.hits,
                        last_use: summary.uses.last,
                        has_expired: file.has_expired(),
                        score: ageing.score(&summary, blocks(file.len)),
                    }),
                    Err(_) if file.confirm_later_format().unwrap_or(true) => Condition::LaterFormat,
                    Err(_) => Condition::Damaged,
                };
                (len, condition)
            }
            Err(_) => {
                let file = fs::metadata(&path).ok().filter(fs::Metadata::is_file)?;
                (file.len(), Condition::Unreadable)
            }
        };
        Some(Self {
            id,
            bytes: blocks(len) * BLOCK,
            condition,
        })
    }

    /// `None` when its header cannot be read.
    pub fn stats(&self) -> Option<&EntryStats> {
        match &self.condition {
            Condition::Readable(stats) => Some(stats),
            _ => None,
        }
    }

    /// Its score, or less than any for an entry that will never be of use again.
    pub(super) fn rank(&self) -> f64 {
        match self.condition {
            Condition::Readable(stats) if !stats.has_expired => stats.score,
            Condition::Readable(_) | Condition::Damaged => f64::NEG_INFINITY,
            Condition::Unreadable | Condition::LaterFormat => f64::MIN,
        }
    }

    pub(super) fn is_usable(&self) -> bool {
        self.rank() > f64::NEG_INFINITY
    }
}

/// Enough of a checksum to tell apart the entries that have had one name.
pub(super) fn short_checksum(checksum: Digest) -> u64 {
    u64::from_le_bytes(Id::of(checksum).0)
}
