//! The names of the tiers.

use std::fmt;

/// A place where results are kept, nearest first.
///
/// ```
/// assert_eq!(cachey::Tier::Disk.to_string(), "disk");
/// ```
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum Tier {
    /// This process's memory.
    Memory,
    /// A folder shared by the processes of one machine.
    Disk,
    /// A Redis or Valkey server shared by many machines.
    Redis,
    /// Object storage shared by many machines.
    Bucket,
}

impl fmt::Display for Tier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Memory => "memory",
            Self::Disk => "disk",
            Self::Redis => "redis",
            Self::Bucket => "bucket",
        })
    }
}
