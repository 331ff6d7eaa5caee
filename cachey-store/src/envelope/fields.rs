//! Numbers and times as bytes, and what can be wrong with them.

use std::{
    fmt,
    time::{Duration, SystemTime},
};

/// The format that is written.
pub(super) const FORMAT: u16 = 2;
const NO_TIME: u64 = u64::MAX;

/// Why some bytes are not an envelope that this release can read.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Flaw {
    /// They do not begin as one.
    Foreign,
    /// The checksum or a length is wrong.
    Damaged,
    /// A later release wrote them, in this format.
    LaterFormat(u16),
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Foreign => f.write_str("it was not written by cachey"),
            Self::Damaged => f.write_str("it is cut short or damaged"),
            Self::LaterFormat(FORMAT) => f.write_str("it needs a later release of cachey"),
            Self::LaterFormat(format) => write!(
                f,
                "it has format {format}, and this release of cachey reads formats 1 and {FORMAT}"
            ),
        }
    }
}

/// Reads fixed-width, little-endian fields off the front of a slice.
pub(crate) struct Fields<'a>(pub(crate) &'a [u8]);

impl Fields<'_> {
    pub(crate) fn array<const N: usize>(&mut self) -> Result<[u8; N], Flaw> {
        let (field, rest) = self.0.split_first_chunk().ok_or(Flaw::Damaged)?;
        self.0 = rest;
        Ok(*field)
    }

    pub(crate) fn number(&mut self) -> Result<u64, Flaw> {
        self.array().map(u64::from_le_bytes)
    }

    pub(super) fn optional_time(&mut self) -> Result<Option<SystemTime>, Flaw> {
        Ok(Some(self.number()?).filter(|&at| at != NO_TIME).map(time))
    }
}

pub(super) fn optional_time(at: Option<SystemTime>) -> [u8; 8] {
    at.map_or(NO_TIME, timestamp).to_le_bytes()
}

/// Nanoseconds since 1970, which run out in 2554.
pub(crate) fn timestamp(at: SystemTime) -> u64 {
    at.duration_since(SystemTime::UNIX_EPOCH).map_or(0, nanos)
}

pub(crate) fn time(timestamp: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_nanos(timestamp)
}

pub(super) fn nanos(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}
