//! The stores of one cache, taken together.

use std::{
    cell::OnceCell,
    sync::Arc,
    time::{Duration, SystemTime},
};

use crate::{
    Access, Address, DigestStore, Encoded, Error, Header, Payload, Tier,
    envelope::{Envelope, Flaw},
    payload::over_limit,
    quarantine::Quarantine,
    store::{Fetched, Found, Published, Reservation, Store},
};

/// The caller's test of an entry whose checksum holds. It keeps what it decodes.
pub type Accept<'a> = &'a mut dyn FnMut(&Header, Payload) -> Result<(), Refusal>;

/// Why the caller has no use for an entry, which is then replaced.
#[derive(Debug)]
pub enum Refusal {
    /// It is no longer the function's result.
    Outdated,
    /// It cannot be decoded, for this reason. That counts as a fault.
    Damaged(String),
}

/// The answer of [`Stores::look`].
pub enum Lookup {
    /// The entry that was last accepted came from this tier.
    Hit(Tier),
    /// The caller computes.
    Miss(Claim),
    /// Another process is computing it. Look again soon.
    Busy,
}

/// The reservations that a miss took, one per store.
pub struct Claim {
    address: Address,
    access: Access,
    reservations: Vec<Option<Box<dyn Reservation>>>,
}

impl Claim {
    /// The header of a result that was made just now and never expires.
    pub fn header(&self, cost: Duration) -> Header {
        Header {
            key: self.address.key,
            version: self.address.version,
            name: self.address.function.to_owned(),
            cost,
            made: Some(SystemTime::now()),
            ..Header::default()
        }
    }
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

/// A list of stores, nearest first. Every method blocks.
#[derive(Default)]
pub struct Stores {
    levels: Vec<Level>,
}

struct Level {
    store: Arc<dyn Store>,
    quarantine: Quarantine,
}

impl Stores {
    /// Adds a store, in place of any other of its tier.
    #[cfg(any(feature = "disk", feature = "redis"))]
    pub(crate) fn set(&mut self, store: Arc<dyn Store>) {
        self.levels.retain(|level| level.tier() != store.tier());
        self.levels.push(Level {
            store,
            quarantine: Quarantine::default(),
        });
        self.levels.sort_by_key(|level| level.tier() as u8);
    }

    /// Whether there is no store.
    pub fn is_empty(&self) -> bool {
        self.levels.is_empty()
    }

    /// Looks in each tier in turn, and fills the nearer ones from a hit.
    pub fn look(
        &self,
        address: &Address,
        access: Access,
        accept: Accept<'_>,
        notes: &mut Vec<Note>,
    ) -> Lookup {
        let mut reservations: Vec<Option<Box<dyn Reservation>>> = Vec::new();
        for level in &self.levels {
            let mut found = if access.replaces() {
                level.store.claim(address, access)
            } else if level.may_read(address) {
                level.store.look(address, access)
            } else {
                // Whatever a holder publishes could not be read, so it is not waited for.
                level.store.claim(address, Access::Alone)
            };
            if let Ok(Found::Entry(fetched)) = found {
                found = match level.unpack(fetched, address, accept, notes) {
                    Ok((header, payload)) => {
                        let (header, value) = (&header, &payload.encoded());
                        for (nearer, reservation) in self.levels.iter().zip(reservations) {
                            nearer.offer(reservation, Ok(Envelope { header, value }), notes);
                        }
                        return Lookup::Hit(level.tier());
                    }
                    Err(Unusable::Replace) => level.store.claim(address, access),
                    Err(Unusable::Leave) => Ok(Found::Absent(None)),
                };
            }
            reservations.push(match level.noting(found, notes) {
                Some(Found::Busy) => return Lookup::Busy,
                Some(Found::Absent(reservation)) => reservation,
                Some(Found::Entry(_)) | None => None,
            });
        }
        Lookup::Miss(Claim {
            address: address.clone(),
            access,
            reservations,
        })
    }

    /// Reads with no claim, and without counting a use.
    pub fn peek(
        &self,
        address: &Address,
        accept: Accept<'_>,
        notes: &mut Vec<Note>,
    ) -> Option<Tier> {
        self.readable(address).find_map(|level| {
            let fetched = level.noting(level.store.read(address), notes)??;
            level.unpack(fetched, address, accept, notes).ok()?;
            Some(level.tier())
        })
    }

    /// Whether a tier seems to hold the result. Nothing is verified.
    pub fn contains(&self, address: &Address) -> bool {
        self.readable(address)
            .any(|level| level.store.contains(address).unwrap_or(false))
    }

    /// Stores a value, unless any process has invalidated it since the claim was taken.
    ///
    /// False when a tier said that one had, so that the value should stay out of memory too.
    /// `encode` gets the largest size that any store takes, and may give a reason to store nothing.
    pub fn publish<'a>(
        &self,
        claim: Claim,
        header: Header,
        encode: &mut dyn FnMut(u64) -> Result<Encoded<'a>, String>,
        notes: &mut Vec<Note>,
    ) -> bool {
        let takers = self.levels.iter().zip(&claim.reservations);
        let limit = takers
            .filter(|(_, reservation)| reservation.is_some())
            .map(|(level, _)| level.store.max_entry_size())
            .max();
        let encoded = limit.map_or(Err(String::new()), encode);
        let (address, header) = (&claim.address, &header);
        let mut superseded = false;
        // Farthest first: whoever waits on a nearer tier's lock then finds every tier settled.
        for (level, reservation) in self.levels.iter().zip(claim.reservations).rev() {
            let entry = encoded.as_ref().map(|value| Envelope { header, value });
            // Only a farther tier hears of another machine's invalidation.
            match level.offer(reservation.filter(|_| !superseded), entry, notes) {
                Some(published) => superseded |= published == Published::Superseded,
                None if claim.access.replaces() => level.discard(address, notes),
                None => {}
            }
        }
        !superseded
    }

    /// Removes an entry and revokes its claims. Says whether any store had it.
    pub fn invalidate(&self, address: &Address) -> Result<bool, Error> {
        let removed = self.in_every_tier(|level| level.invalidate(address).map(u64::from))?;
        Ok(removed > 0)
    }

    /// Gives the number of entries removed, summed over the tiers.
    pub fn invalidate_function(&self, name: &str) -> Result<u64, Error> {
        self.in_every_tier(|level| {
            let invalidate = || level.store.invalidate_function(name);
            level.quarantine.attempt(name, None, invalidate)
        })
    }

    /// Why a lookup just missed.
    pub fn explain(&self, address: &Address) -> Option<String> {
        self.levels.iter().find_map(|level| {
            if level.may_read(address) {
                level.store.explain(address)
            } else {
                Some(format!(
                    "invalidating it in the {} tier failed",
                    level.tier()
                ))
            }
        })
    }

    /// Where the digests of input files are kept, if anywhere.
    pub fn digests(&self) -> Option<&dyn DigestStore> {
        self.levels.iter().find_map(|level| level.store.digests())
    }

    fn readable(&self, address: &Address) -> impl Iterator<Item = &Level> {
        self.levels.iter().filter(|level| level.may_read(address))
    }

    /// Farthest first, so that no tier is refilled from one that is yet to be cleared.
    fn in_every_tier(&self, remove: impl Fn(&Level) -> Result<u64, Error>) -> Result<u64, Error> {
        let outcomes: Vec<_> = self.levels.iter().rev().map(remove).collect();
        outcomes.into_iter().sum()
    }
}

/// What to do about an entry that gave no value.
enum Unusable {
    Replace,
    /// A later release wrote it.
    Leave,
}

impl Level {
    fn tier(&self) -> Tier {
        self.store.tier()
    }

    fn may_read(&self, address: &Address) -> bool {
        !self.quarantine.covers(address.function, address.key)
    }

    fn invalidate(&self, address: &Address) -> Result<bool, Error> {
        let invalidate = || self.store.invalidate(address);
        self.quarantine
            .attempt(address.function, Some(address.key), invalidate)
    }

    fn discard(&self, address: &Address, notes: &mut Vec<Note>) {
        let discard = || self.store.discard(address);
        let (function, key) = (address.function, Some(address.key));
        self.noting(self.quarantine.attempt(function, key, discard), notes);
    }

    fn noting<T>(&self, outcome: Result<T, Error>, notes: &mut Vec<Note>) -> Option<T> {
        let survived = self.store.take_faults().into_iter();
        notes.extend(survived.map(|fault| Note::Fault(self.tier(), fault)));
        outcome
            .map_err(|error| notes.push(Note::Fault(self.tier(), error)))
            .ok()
    }

    fn unpack(
        &self,
        Fetched(entry): Fetched,
        address: &Address,
        accept: Accept<'_>,
        notes: &mut Vec<Note>,
    ) -> Result<(Header, Payload), Unusable> {
        let mut fault = |reason: &str| {
            let function = address.function;
            let message = format!("cannot use a stored result of `{function}`: {reason}");
            notes.push(Note::Fault(self.tier(), Error::new(message)));
            Unusable::Replace
        };
        let (header, payload) = match entry {
            Ok(entry) if entry.0.key == address.key => entry,
            Ok(_) => return Err(fault("it belongs to another call")),
            Err(Flaw::LaterFormat(_)) => return Err(Unusable::Leave),
            Err(flaw) => return Err(fault(&flaw.to_string())),
        };
        if header.has_expired() {
            return Err(Unusable::Replace);
        }
        match accept(&header, payload.clone()) {
            Ok(()) => Ok((header, payload)),
            Err(Refusal::Outdated) => Err(Unusable::Replace),
            Err(Refusal::Damaged(reason)) => Err(fault(&reason)),
        }
    }

    /// `None` when the tier may still hold an older value.
    fn offer(
        &self,
        reservation: Option<Box<dyn Reservation>>,
        entry: Result<Envelope<'_>, &String>,
        notes: &mut Vec<Note>,
    ) -> Option<Published> {
        let reservation = reservation?;
        let (tier, limit) = (self.tier(), self.store.max_entry_size());
        let reason = match entry {
            Ok(entry) if entry.overhead().saturating_add(entry.value.len) <= limit => {
                let refusal = OnceCell::new();
                let value = &entry.value.limited(limit, entry.overhead(), &refusal);
                let published = reservation.publish(&Envelope { value, ..entry });
                if let Some(reason) = refusal.get() {
                    notes.push(Note::NotStored(tier, reason.clone()));
                    return None;
                }
                let published = self.noting(published, notes);
                if let Some(Published::Stored { evicted }) = published {
                    notes.push(Note::Stored(tier));
                    notes.extend((evicted > 0).then_some(Note::Evicted(tier, evicted)));
                }
                return published;
            }
            Ok(_) => over_limit(limit),
            Err(reason) => reason.clone(),
        };
        notes.push(Note::NotStored(tier, reason));
        None
    }
}
