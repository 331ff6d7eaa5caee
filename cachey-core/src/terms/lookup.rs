//! What a caller and the stores tell each other about one result.

use super::{Error, Tier};

/// How a caller treats the stored result, and others who compute it.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Access {
    /// Reads, and gives way to a live holder of the key.
    Share,
    /// Reads, and computes whoever holds the key.
    Alone,
    /// Does not read or give way. Runs that began earlier no longer publish.
    Overwrite,
    /// Computes beside a refresh. It does not read, and leaves the refresh its right to publish,
    /// since this run may fail.
    Beside,
}

impl Access {
    /// Whether the stored result is out of date, and must not outlast this run's.
    pub fn replaces(self) -> bool {
        matches!(self, Self::Overwrite | Self::Beside)
    }
}

/// Why the caller has no use for an entry, which is then replaced.
#[derive(Debug)]
pub enum Refusal {
    /// It is no longer the function's result.
    Outdated,
    /// It cannot be decoded, for this reason. That counts as a fault.
    Damaged(String),
}

/// Something for the cache to count and log.
#[derive(Debug)]
pub enum Note {
    /// A tier failed.
    Fault(Tier, Error),
    /// A tier took the entry.
    Stored(Tier),
    /// A tier declined it, for this reason.
    NotStored(Tier, String),
    /// This many entries left to make room.
    Evicted(Tier, u64),
}

/// What the stores found when they were given a result.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Fate {
    /// Nothing that it rests on was invalidated while the body ran.
    Current,
    /// Something was, or a later run came between two stores. An older entry may have gone.
    Outdated,
    /// Its call was invalidated or taken over, and no store was touched.
    Overtaken,
}
