//! The stored tiers of one cache, taken together, in terms of values.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use super::{
    Access, Address, Codec, Tier,
    codec::{Encoded, Unstorable},
    envelope::{self, Flaw, Header, Opened, Sealed},
    quarantine::Quarantine,
    store::{Fetched, Found, Published, Store, Ticket},
};
use crate::{Error, guarded::guarded, key::DigestStore};

/// A smaller value is stored however cheap it was.
const ALWAYS_WORTH_STORING: u64 = 1 << 20;
/// Bytes per second read and checksummed, from the page cache.
const READ_SPEED: f64 = 1e9;
const PANICKED: &str = "its serde code panicked";

/// A result read from a tier.
pub(crate) struct Stored<V> {
    pub(crate) value: V,
    pub(crate) cost: Duration,
    pub(crate) expires: Option<SystemTime>,
    pub(crate) tier: Tier,
}

pub(crate) enum Lookup<V> {
    Hit(Stored<V>),
    Miss(Claim),
    /// Another process is computing it. Look again soon.
    Busy,
}

/// The tickets that a miss took, one per tier.
pub(crate) struct Claim {
    address: Address,
    access: Access,
    tickets: Vec<Option<Box<dyn Ticket>>>,
}

/// Something for the cache to count and log.
#[derive(Debug)]
pub(crate) enum Note {
    Fault(Tier, Error),
    Stored(Tier),
    /// With the reason.
    NotStored(Tier, String),
    /// With the number of entries.
    Evicted(Tier, u64),
}

#[derive(Default)]
pub(crate) struct Tiers {
    /// Nearest first.
    levels: Vec<Level>,
}

struct Level {
    store: Arc<dyn Store>,
    quarantine: Quarantine,
}

impl Tiers {
    /// Adds a store, in place of any other of its tier.
    #[cfg(any(feature = "disk", feature = "redis"))]
    pub(super) fn set(&mut self, store: Arc<dyn Store>) {
        self.levels.retain(|level| level.tier() != store.tier());
        self.levels.push(Level {
            store,
            quarantine: Quarantine::default(),
        });
        self.levels.sort_by_key(|level| level.tier() as u8);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.levels.is_empty()
    }

    /// Looks in each tier in turn, and fills the nearer ones from a hit.
    pub(crate) fn look<V>(
        &self,
        address: &Address,
        codec: Codec<V>,
        access: Access,
        notes: &mut Vec<Note>,
    ) -> Lookup<V> {
        let mut tickets: Vec<Option<Box<dyn Ticket>>> = Vec::new();
        for level in &self.levels {
            let mut found = if access.replaces() {
                level.store.claim(address, access)
            } else if level.may_read(address) {
                level.store.look(address, access)
            } else {
                // Whatever a holder publishes could not be read, so it is not waited for.
                level.store.claim(address, Access::Alone)
            };
            if let Ok(Found::Entry(fetched)) = &mut found {
                found = match level.unpack(fetched, address, codec, notes) {
                    Ok(stored) => {
                        self.fill(tickets, fetched, notes);
                        return Lookup::Hit(stored);
                    }
                    Err(Unusable::Replace) => level.store.claim(address, access),
                    Err(Unusable::Leave) => Ok(Found::Absent(None)),
                };
            }
            tickets.push(match level.noting(found, notes) {
                Some(Found::Busy) => return Lookup::Busy,
                Some(Found::Absent(ticket)) => ticket,
                Some(Found::Entry(_)) | None => None,
            });
        }
        Lookup::Miss(Claim {
            address: address.clone(),
            access,
            tickets,
        })
    }

    /// Copies an entry to the nearer tiers that gave these tickets.
    fn fill(&self, tickets: Vec<Option<Box<dyn Ticket>>>, entry: &Fetched, notes: &mut Vec<Note>) {
        if tickets.iter().any(Option::is_some)
            && let Ok(opened) = Opened::new(&entry.bytes)
        {
            for (nearer, ticket) in self.levels.iter().zip(tickets) {
                nearer.offer(ticket, Ok(&opened.sealed()), notes);
            }
        }
    }

    /// Reads with no claim, and without counting a use.
    pub(crate) fn peek<V>(
        &self,
        address: &Address,
        codec: Codec<V>,
        notes: &mut Vec<Note>,
    ) -> Option<Stored<V>> {
        self.readable(address).find_map(|level| {
            let mut fetched = level.noting(level.store.read(address), notes)??;
            level.unpack(&mut fetched, address, codec, notes).ok()
        })
    }

    /// Whether a tier seems to hold the result. Nothing is verified.
    pub(crate) fn contains(&self, address: &Address) -> bool {
        self.readable(address)
            .any(|level| level.store.contains(address).unwrap_or(false))
    }

    /// Stores `value`, unless any process has invalidated it since the claim was taken.
    ///
    /// False when a tier said that one had, so that the value should stay out of memory too.
    pub(crate) fn publish<V>(
        &self,
        claim: Claim,
        value: &V,
        codec: Codec<V>,
        cost: Duration,
        expires: Option<SystemTime>,
        notes: &mut Vec<Note>,
    ) -> bool {
        let takers = self.levels.iter().zip(&claim.tickets);
        let limit = takers
            .filter(|(_, ticket)| ticket.is_some())
            .map(|(level, _)| level.store.max_entry_size())
            .max();
        let encoded = match limit {
            Some(limit) => guarded(|| encode_if_worthwhile(value, codec, cost, limit))
                .unwrap_or_else(|| Err(Unstorable::Unserializable(PANICKED.to_owned()))),
            None => Err(Unstorable::TooLarge(0)),
        };
        self.publish_encoded(claim, &encoded, cost, expires, notes)
    }

    fn publish_encoded(
        &self,
        claim: Claim,
        encoded: &Result<Encoded<'_>, Unstorable>,
        cost: Duration,
        expires: Option<SystemTime>,
        notes: &mut Vec<Note>,
    ) -> bool {
        let address = &claim.address;
        let header = Header {
            key: address.key,
            version: address.version,
            name: address.function,
            cost,
            expires,
        };
        let sealed = encoded.as_ref().map(|value| Sealed::new(&header, value));
        let mut superseded = false;
        // Farthest first: whoever waits on a nearer tier's lock then finds every tier settled.
        for (level, ticket) in self.levels.iter().zip(claim.tickets).rev() {
            let entry = sealed.as_ref().map_err(|&reason| reason);
            // Only a farther tier hears of another machine's invalidation.
            match level.offer(ticket.filter(|_| !superseded), entry, notes) {
                Some(published) => superseded |= published == Published::Superseded,
                None if claim.access.replaces() => level.discard(address, notes),
                None => {}
            }
        }
        !superseded
    }

    pub(crate) fn invalidate(&self, address: &Address) -> Result<bool, Error> {
        let removed = self.in_every_tier(|level| level.invalidate(address).map(u64::from))?;
        Ok(removed > 0)
    }

    /// Gives the number of entries removed, summed over the tiers.
    pub(crate) fn invalidate_function(&self, name: &str) -> Result<u64, Error> {
        self.in_every_tier(|level| {
            let invalidate = || level.store.invalidate_function(name);
            level.quarantine.attempt(name, None, invalidate)
        })
    }

    /// Why a lookup just missed.
    pub(crate) fn explain(&self, address: &Address) -> Option<String> {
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

    pub(crate) fn digests(&self) -> Option<&dyn DigestStore> {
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

    fn unpack<V>(
        &self,
        fetched: &mut Fetched,
        address: &Address,
        codec: Codec<V>,
        notes: &mut Vec<Note>,
    ) -> Result<Stored<V>, Unusable> {
        let mut fault = |reason: &str| {
            let function = address.function;
            let message = format!("cannot use a stored result of `{function}`: {reason}");
            notes.push(Note::Fault(self.tier(), Error::new(message)));
            Unusable::Replace
        };
        let array = fetched.array.as_ref().map(|array| array.bytes());
        let opened = match Opened::in_parts(&fetched.bytes, array.unwrap_or_default()) {
            Ok(opened) if opened.header.key == address.key => opened,
            Ok(_) => return Err(fault("it belongs to another call")),
            Err(Flaw::LaterFormat(_)) => return Err(Unusable::Leave),
            Err(flaw) => return Err(fault(&flaw.to_string())),
        };
        let Header { cost, expires, .. } = opened.header;
        if envelope::has_expired(expires) {
            return Err(Unusable::Replace);
        }
        let encoding = opened.encoding;
        let payload_start = fetched.bytes.len().saturating_sub(opened.payload.len());
        let value = guarded(|| match fetched.array.take() {
            Some(array) => codec.decode_array(encoding, array),
            None => codec.decode(encoding, &fetched.bytes[payload_start..]),
        });
        let value = value.unwrap_or_else(|| Err(PANICKED.to_owned()));
        Ok(Stored {
            value: value.map_err(|reason| fault(&reason))?,
            cost,
            expires,
            tier: self.tier(),
        })
    }

    /// `None` when the tier may still hold an older value.
    fn offer(
        &self,
        ticket: Option<Box<dyn Ticket>>,
        entry: Result<&Sealed<'_>, &Unstorable>,
        notes: &mut Vec<Note>,
    ) -> Option<Published> {
        let ticket = ticket?;
        let (tier, limit) = (self.tier(), self.store.max_entry_size());
        let reason = match entry {
            Ok(entry) if entry.len() <= limit => {
                let published = self.noting(ticket.publish(entry), notes);
                if let Some(Published::Stored { evicted }) = published {
                    notes.push(Note::Stored(tier));
                    notes.extend((evicted > 0).then_some(Note::Evicted(tier, evicted)));
                }
                return published;
            }
            Ok(_) => Unstorable::TooLarge(limit).to_string(),
            Err(reason) => reason.to_string(),
        };
        notes.push(Note::NotStored(tier, reason));
        None
    }
}

fn encode_if_worthwhile<V>(
    value: &V,
    codec: Codec<V>,
    cost: Duration,
    limit: u64,
) -> Result<Encoded<'_>, Unstorable> {
    let worthwhile =
        |time: Duration| ALWAYS_WORTH_STORING.max((time.as_secs_f64() * READ_SPEED) as u64);
    // As a limit, it spares a large, cheap value the work of encoding.
    match codec.encode(value, limit.min(worthwhile(cost))) {
        Ok(it) if it.bytes.len() as u64 > worthwhile(cost.saturating_sub(it.decoding_took)) => {
            Err(Unstorable::SlowerThanComputing)
        }
        Err(Unstorable::TooLarge(reached)) if reached == worthwhile(cost) => {
            Err(Unstorable::SlowerThanComputing)
        }
        outcome => outcome,
    }
}
