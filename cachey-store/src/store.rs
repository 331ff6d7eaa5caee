//! What a stored tier does, in terms of bytes. Every method blocks, and none waits for a holder.

#![cfg_attr(
    not(any(feature = "disk", feature = "redis")),
    expect(dead_code, reason = "only a store makes its answers")
)]

use std::{any::Any, time::SystemTime};

use crate::{
    Access, Address, DigestStore, Error, Header, Outline, Payload, Tier,
    envelope::{self, Envelope, Flaw},
    invalidation::Log,
};

/// What a store held under an address.
pub(crate) struct Fetched(pub(crate) Result<(Header, Payload), Flaw>);

impl Fetched {
    pub(crate) fn expiry(&self) -> Option<SystemTime> {
        self.0.as_ref().ok()?.0.expires
    }
}

impl From<Vec<u8>> for Fetched {
    fn from(bytes: Vec<u8>) -> Self {
        Self(envelope::open(bytes))
    }
}

/// A store's answer to a lookup.
#[allow(clippy::large_enum_variant, reason = "it is taken apart at once")]
pub(crate) enum Found {
    Entry(Fetched),
    /// The caller computes. There is no reservation when the store will not take the result.
    Absent(Option<Box<dyn Reservation>>),
    /// As [`Lookup::Busy`](crate::Lookup::Busy). Only under [`Access::Share`].
    Busy(Option<u64>),
}

impl Found {
    pub(crate) fn reservation(self) -> Option<Box<dyn Reservation>> {
        match self {
            Self::Absent(reservation) => reservation,
            Self::Entry(_) | Self::Busy(_) => None,
        }
    }
}

/// One lookup of a list.
pub(crate) struct Ask<'a> {
    pub(crate) address: &'a Address,
    pub(crate) access: Access,
    pub(crate) want: Want,
}

#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Want {
    /// As [`Leases::fetch`].
    Entry,
    /// As [`Leases::claim`].
    Reservation,
    /// As [`Leases::look`].
    Either,
}

/// One result of a list, with a reservation of the store that it is offered to.
pub(crate) struct Offer<'a> {
    pub(crate) reservation: Box<dyn Reservation>,
    pub(crate) entry: Envelope<'a>,
}

/// The right to publish one result, which any later invalidation of it revokes.
///
/// It holds the key's lock or lease, if it got one. Dropping it releases that promptly.
pub(crate) trait Reservation: Any + Send + Sync {
    fn publish(self: Box<Self>, entry: &Envelope<'_>) -> Result<Published, Error>;
}

/// What became of an entry offered to a store.
#[derive(Clone, Debug, Eq, PartialEq)]
pub(crate) enum Published {
    /// It was written, and `evicted` entries left to make room.
    Stored { evicted: u64 },
    /// The reservation had been revoked.
    Superseded,
}

/// A place that holds entries.
pub(crate) trait Store: Leases + Diagnostics + Send + Sync {
    fn tier(&self) -> Tier;

    /// The longest envelope that it takes. Longer ones are never offered.
    fn max_entry_size(&self) -> u64;

    /// The envelope, with no claim and without counting a use.
    fn read(&self, address: &Address) -> Result<Option<Fetched>, Error>;

    fn contains(&self, address: &Address) -> Result<bool, Error>;

    fn contains_all(&self, addresses: &[&Address]) -> Vec<Result<bool, Error>> {
        addresses.iter().map(|it| self.contains(it)).collect()
    }

    /// The results are of one version of one function.
    fn publish_all(&self, offers: Vec<Offer<'_>>) -> Vec<Result<Published, Error>> {
        let publish = |offer: Offer<'_>| offer.reservation.publish(&offer.entry);
        offers.into_iter().map(publish).collect()
    }

    /// Revokes the key's reservations in every process, frees its lock and removes its entry.
    fn invalidate(&self, address: &Address) -> Result<bool, Error>;

    /// As [`Store::invalidate`], but on behalf of a call, which must not wait for a store that is
    /// known to be down.
    fn discard(&self, address: &Address) -> Result<bool, Error> {
        self.invalidate(address)
    }

    /// The same for every key and code version of a function. Gives the number of entries removed.
    fn invalidate_function(&self, name: &str) -> Result<u64, Error>;

    /// The log of invalidations, without which nothing reaches the entries that rest on another.
    fn log(&self) -> Option<&dyn Log> {
        None
    }

    /// Why it would refuse this result, if it knows that without seeing the value.
    fn known_refusal(&self, _header: &Header) -> Option<String> {
        None
    }

    /// Takes note of the reason that this result is too large to store.
    fn remember_refusal(&self, _header: &Header, _reason: &str) {}

    fn digests(&self) -> Option<&dyn DigestStore> {
        None
    }
}

/// How the processes that use a store agree on who computes an entry.
pub(crate) trait Leases {
    /// Gives the entry, which counts as a use, or else does as [`Leases::claim`].
    /// Never called with [`Access::Overwrite`] or [`Access::Beside`].
    fn look(&self, address: &Address, access: Access) -> Result<Found, Error>;

    /// Takes a reservation whether or not an entry exists, so it never gives [`Found::Entry`].
    fn claim(&self, address: &Address, access: Access) -> Result<Found, Error>;

    /// Gives the entry, which counts as a use. A store whose claims cost anything takes none.
    fn fetch(&self, address: &Address) -> Result<Found, Error> {
        self.look(address, Access::Alone)
    }

    fn ask(&self, ask: &Ask<'_>) -> Result<Found, Error> {
        match ask.want {
            Want::Entry => self.fetch(ask.address),
            Want::Reservation => self.claim(ask.address, ask.access),
            Want::Either => self.look(ask.address, ask.access),
        }
    }

    /// The answers are in the order of the asks.
    fn ask_all(&self, asks: &[Ask<'_>]) -> Vec<Result<Found, Error>> {
        asks.iter().map(|ask| self.ask(ask)).collect()
    }
}

/// What a store has to say for the log. No result depends on it.
pub(crate) trait Diagnostics {
    /// Faults since the last call that did not make their operation fail.
    fn take_faults(&self) -> Vec<Error> {
        Vec::new()
    }

    /// The functions that have results in it.
    fn function_names(&self) -> Vec<String> {
        Vec::new()
    }

    /// Those of other results of the same code, oldest first, from a store that can list them cheaply.
    fn outlines(&self, _address: &Address) -> Vec<Outline> {
        Vec::new()
    }

    /// Why the entry is absent, from a store that keeps such records.
    fn explain(&self, _address: &Address) -> Option<String> {
        None
    }
}
