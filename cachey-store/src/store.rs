//! What a stored tier does, in terms of bytes. Every method blocks, and none waits for a holder.

use super::{Tier, codec::Array, envelope::Sealed};
use crate::{
    Error,
    key::{Code, DigestStore, Fingerprint},
};

/// A result's identity outside this process.
#[derive(Clone, Debug)]
#[cfg_attr(
    not(feature = "disk"),
    expect(dead_code, reason = "only the disk tier reads every field")
)]
pub(crate) struct Address {
    /// The name in `Stats`. Arbitrary text.
    pub(crate) function: &'static str,
    pub(crate) code: &'static Code,
    pub(crate) version: Fingerprint,
    /// Covers all that `key` does but the version, so that one call can be found under an
    /// earlier version of its code.
    pub(crate) arguments: Fingerprint,
    pub(crate) key: Fingerprint,
}

/// How a caller treats the stored result, and others who compute it.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Access {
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
    pub(super) fn replaces(self) -> bool {
        matches!(self, Self::Overwrite | Self::Beside)
    }
}

/// An envelope, not yet verified.
pub(crate) struct Fetched {
    pub(super) bytes: Vec<u8>,
    /// The payload, when it was read straight into a `Vec` of its numbers and is not in `bytes`.
    pub(super) array: Option<Box<dyn Array>>,
}

impl From<Vec<u8>> for Fetched {
    fn from(bytes: Vec<u8>) -> Self {
        Self { bytes, array: None }
    }
}

/// A store's answer to a lookup.
#[cfg_attr(
    not(any(feature = "disk", feature = "redis")),
    expect(dead_code, reason = "only a store uses it")
)]
pub(crate) enum Found {
    Entry(Fetched),
    /// The caller computes. There is no ticket when the store will not take the result.
    Absent(Option<Box<dyn Ticket>>),
    /// A live holder is computing. Only under [`Access::Share`].
    Busy,
}

/// The right to publish one result, which any later invalidation of it revokes.
///
/// It holds the key's lock or lease, if it got one. Dropping it releases that promptly.
pub(crate) trait Ticket: Send + Sync {
    fn publish(self: Box<Self>, entry: &Sealed<'_>) -> Result<Published, Error>;
}

/// What became of an entry offered to a store.
#[derive(Clone, Debug, Eq, PartialEq)]
#[cfg_attr(
    not(any(feature = "disk", feature = "redis")),
    expect(dead_code, reason = "only a store uses it")
)]
pub(crate) enum Published {
    /// It was written, and `evicted` entries left to make room.
    Stored { evicted: u64 },
    /// The ticket had been revoked.
    Superseded,
}

pub(crate) trait Store: Send + Sync {
    fn tier(&self) -> Tier;

    /// The longest envelope that it takes. Longer ones are never offered.
    fn max_entry_size(&self) -> u64;

    /// Gives the entry, which counts as a use, or else does as [`Store::claim`].
    /// Never called with [`Access::Overwrite`] or [`Access::Beside`].
    fn look(&self, address: &Address, access: Access) -> Result<Found, Error>;

    /// Takes a ticket whether or not an entry exists, so it never gives [`Found::Entry`].
    fn claim(&self, address: &Address, access: Access) -> Result<Found, Error>;

    /// The envelope, with no claim and without counting a use.
    fn read(&self, address: &Address) -> Result<Option<Fetched>, Error>;

    fn contains(&self, address: &Address) -> Result<bool, Error>;

    /// Revokes the key's tickets in every process, frees its lock and removes its entry.
    fn invalidate(&self, address: &Address) -> Result<bool, Error>;

    /// As [`Store::invalidate`], but on behalf of a call, which must not wait for a store that is
    /// known to be down.
    fn discard(&self, address: &Address) -> Result<bool, Error> {
        self.invalidate(address)
    }

    /// The same for every key and code version of a function. Gives the number of entries removed.
    fn invalidate_function(&self, name: &str) -> Result<u64, Error>;

    /// Faults since the last call that did not make their operation fail.
    fn take_faults(&self) -> Vec<Error> {
        Vec::new()
    }

    /// Why the entry is absent, from a store that keeps such records.
    fn explain(&self, _address: &Address) -> Option<String> {
        None
    }

    fn digests(&self) -> Option<&dyn DigestStore> {
        None
    }
}
