//! The stores of one cache, taken together.

use std::{
    cell::OnceCell,
    sync::Arc,
    time::{Duration, SystemTime},
};

use crate::{
    Access, Address, Declined, DigestStore, Encoded, Error, Header, Heard, NameHash, Note,
    Outdated, Outline, Payload, Position, Refusal, Subject, Tier,
    envelope::{Envelope, Flaw},
    invalidation::Logs,
    payload::over_limit,
    store::{Fetched, Found, Published, Reservation, Store},
};

/// The caller's test of an entry whose checksum holds. It keeps what it decodes.
pub type Accept<'a> = &'a mut dyn FnMut(&Header, Payload) -> Result<(), Refusal>;

/// The answer of [`Stores::look`].
#[allow(clippy::large_enum_variant, reason = "it is matched at once")]
pub enum Lookup {
    /// The entry that was last accepted came from this tier.
    Hit(Tier),
    /// The caller computes.
    Miss(Claim),
    /// Another process is computing it. Look again soon. The number tells its run from the next, in a
    /// store that can.
    Busy(Option<u64>),
}

/// The reservations that a miss took, one per store.
pub struct Claim {
    address: Address,
    access: Access,
    reservations: Vec<Option<Box<dyn Reservation>>>,
    /// How far each store's log had been heard when the run began, if the store answered.
    stamps: Vec<Option<Position>>,
    outdated: Option<Box<Outdated>>,
}

impl Claim {
    /// Why the nearest entry that a log ruled out was no use.
    pub fn outdated(&self) -> Option<&Outdated> {
        self.outdated.as_deref()
    }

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

/// A list of stores, nearest first. Every method blocks.
#[derive(Default)]
pub struct Stores {
    levels: Vec<Level>,
    logs: Arc<Logs>,
}

struct Level {
    store: Arc<dyn Store>,
}

impl Stores {
    /// Adds a store, in place of any other of its tier.
    #[cfg(any(feature = "disk", feature = "redis"))]
    pub(crate) fn set(&mut self, store: Arc<dyn Store>) {
        self.levels.retain(|level| level.tier() != store.tier());
        self.levels.push(Level { store });
        self.levels.sort_by_key(|level| level.tier() as u8);
        let stores = self.levels.iter().map(|level| Arc::clone(&level.store));
        self.logs = Arc::new(Logs::new(stores));
    }

    /// Has `subscriber` told of what other handles announce from now on. Call it once, when the
    /// list is complete.
    ///
    /// It is called with no lock held, by lookups and by a store's own thread, and may hear of one
    /// announcement twice.
    pub fn subscribe(&self, subscriber: Box<dyn Fn(Heard) + Send + Sync>) {
        self.logs.subscribe(subscriber);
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
        let (mut answered, mut outdated) = (Vec::new(), None);
        for (at, level) in self.levels.iter().enumerate() {
            let mut found = if access.replaces() {
                level.store.claim(address, access)
            } else if self.logs.is_barred(at, address) {
                // Whatever a holder publishes could not be read, so it is not waited for.
                level.store.claim(address, Access::Alone)
            } else {
                level.store.look(address, access)
            };
            if let Ok(Found::Entry(fetched)) = found {
                let expiry = fetched.expiry().filter(|_| access == Access::Share);
                found = match self.unpack(at, fetched, address, accept, notes) {
                    Ok((mut header, payload, stamps)) => {
                        let value = &payload.encoded();
                        let nearer = self.levels.iter().zip(reservations).zip(stamps);
                        for ((nearer, reservation), stamp) in nearer {
                            header.dependencies.stamp = stamp;
                            let header = &header;
                            nearer.offer(reservation, Ok(Envelope { header, value }), notes);
                        }
                        return Lookup::Hit(level.tier());
                    }
                    Err(Unusable::Outdated(why)) => {
                        outdated.get_or_insert(Box::new(why));
                        level.store.claim(address, access)
                    }
                    Err(Unusable::Replace) => level.claim_to_replace(address, access, expiry),
                    Err(Unusable::Leave) => Ok(Found::Absent(None)),
                };
            }
            answered.push(found.is_ok());
            reservations.push(match level.noting(found, notes) {
                Some(Found::Busy(run)) => return Lookup::Busy(run),
                Some(Found::Absent(reservation)) => reservation,
                Some(Found::Entry(_)) | None => None,
            });
        }
        // Farthest first, since a farther log is copied into a nearer one.
        let mut stamps = vec![None; self.levels.len()];
        for (at, level) in self.levels.iter().enumerate().rev() {
            if answered[at] {
                level.noting(self.logs.catch_up(at, reservations[at].is_some()), notes);
                stamps[at] = self.logs.position(at);
            }
        }
        Lookup::Miss(Claim {
            address: address.clone(),
            access,
            reservations,
            stamps,
            outdated,
        })
    }

    /// Reads with no claim, and without counting a use.
    pub fn peek(
        &self,
        address: &Address,
        accept: Accept<'_>,
        notes: &mut Vec<Note>,
    ) -> Option<Tier> {
        self.readable(address).find_map(|(at, level)| {
            let fetched = level.noting(level.store.read(address), notes)??;
            self.unpack(at, fetched, address, accept, notes).ok()?;
            Some(level.tier())
        })
    }

    /// Whether a tier seems to hold the result. Nothing is verified.
    pub fn contains(&self, address: &Address) -> bool {
        self.readable(address)
            .any(|(_, level)| level.store.contains(address).unwrap_or(false))
    }

    /// Stores a value, unless any process has invalidated it, or what it rests on, since the claim was taken.
    ///
    /// False when a tier said that one had, so that the value should stay out of memory too.
    /// `encode` gets the largest size that any store takes, and may give a reason to store nothing.
    pub fn publish<'a>(
        &self,
        mut claim: Claim,
        mut header: Header,
        encode: &mut dyn FnMut(u64) -> Result<Encoded<'a>, Declined>,
        notes: &mut Vec<Note>,
    ) -> bool {
        let outdated = self.announced_during(&claim, &header);
        if outdated == Some(Outdated::Itself) {
            return false;
        }
        for (level, reservation) in self.levels.iter().zip(&mut claim.reservations) {
            let asks = reservation.is_some() && !claim.access.replaces();
            if let Some(reason) = asks.then(|| level.store.known_refusal(&header)).flatten() {
                notes.push(Note::NotStored(level.tier(), reason));
                *reservation = None;
            }
        }
        let takers = self.levels.iter().zip(&claim.reservations);
        let limit = takers
            .filter(|(_, reservation)| reservation.is_some())
            .map(|(level, _)| level.store.max_entry_size())
            .max();
        let encoded = match (limit, &outdated) {
            (Some(limit), None) => (header.dependencies.encode())
                .and_then(|_| encode(limit).map_err(|it| it.reason(&self.levels, &header))),
            _ => Err(String::new()),
        };
        let (address, mut superseded) = (&claim.address, outdated.is_some());
        let levels = self.levels.iter().zip(claim.reservations).enumerate();
        // Farthest first: whoever waits on a nearer tier's lock then finds every tier settled.
        for (at, (level, reservation)) in levels.rev() {
            header.dependencies.stamp = claim.stamps[at];
            let header = &header;
            let entry = encoded.as_ref().map(|value| Envelope { header, value });
            // Only a farther tier hears of another machine's invalidation.
            match level.offer(reservation.filter(|_| !superseded), entry, notes) {
                Some(published) => superseded |= published == Published::Superseded,
                None if claim.access.replaces() => {
                    let discarded = level.noting(level.store.discard(address), notes);
                    if discarded.is_none() {
                        self.logs.bar(at, Subject::call(address));
                    }
                }
                None => {}
            }
        }
        !superseded
    }

    /// What has been invalidated of all that a run rests on, since it began.
    fn announced_during(&self, claim: &Claim, header: &Header) -> Option<Outdated> {
        let mut stamps = claim.stamps.iter().enumerate().rev();
        stamps.find_map(|(at, &stamp)| {
            let stamp = stamp?;
            // If the log cannot be read now, the stamp still outdates the entry later.
            let _ = self.logs.catch_up(at, false);
            (self.logs).announced_since(at, stamp, &claim.address, &header.dependencies)
        })
    }

    /// Invalidates every entry that rests on `subject`, but for those with this `cause`, unless
    /// that is zero. If it fails in a store, this handle reads no such entry from there.
    pub fn announce(&self, subject: Subject, cause: u64) -> Result<(), Error> {
        self.logs.announce(subject, cause, |_| Ok(0)).map(drop)
    }

    /// Announces the call, removes its entry and revokes its claims. Says whether any store had it.
    pub fn invalidate(&self, address: &Address) -> Result<bool, Error> {
        let remove = |store: &dyn Store| store.invalidate(address).map(u64::from);
        Ok(self.logs.announce(Subject::call(address), 0, remove)? > 0)
    }

    /// The same for a function. Gives the number of entries removed, summed over the tiers.
    pub fn invalidate_function(&self, name: &str) -> Result<u64, Error> {
        let subject = Subject::Function(NameHash::of(name));
        (self.logs).announce(subject, 0, |store| store.invalidate_function(name))
    }

    /// Removes an entry that a new one at another address replaces. Nothing is announced.
    pub fn discard(&self, address: &Address, notes: &mut Vec<Note>) {
        for level in &self.levels {
            if level.store.contains(address).unwrap_or(false) {
                level.noting(level.store.discard(address), notes);
            }
        }
    }

    /// Why a lookup just missed.
    pub fn explain(&self, address: &Address) -> Option<String> {
        self.levels.iter().enumerate().find_map(|(at, level)| {
            if !self.logs.is_barred(at, address) {
                level.store.explain(address)
            } else {
                Some(format!(
                    "invalidating it in the {} tier failed",
                    level.tier()
                ))
            }
        })
    }

    /// The names of the functions that have results in any store that answers.
    pub fn function_names(&self) -> Vec<String> {
        (self.levels.iter())
            .flat_map(|level| level.store.function_names())
            .collect()
    }

    /// The outlines of stored results of the same function and code, oldest first.
    pub fn outlines(&self, address: &Address) -> Vec<Outline> {
        let levels = self.levels.iter();
        levels
            .flat_map(|level| level.store.outlines(address))
            .collect()
    }

    /// Where the digests of input files are kept, if anywhere.
    pub fn digests(&self) -> Option<&dyn DigestStore> {
        self.levels.iter().find_map(|level| level.store.digests())
    }

    fn readable(&self, address: &Address) -> impl Iterator<Item = (usize, &Level)> {
        let levels = self.levels.iter().enumerate();
        levels.filter(|&(at, _)| !self.logs.is_barred(at, address))
    }

    /// Also gives the stamps for copies of the entry in the nearer stores.
    fn unpack(
        &self,
        at: usize,
        Fetched(entry): Fetched,
        address: &Address,
        accept: Accept<'_>,
        notes: &mut Vec<Note>,
    ) -> Result<(Header, Payload, Vec<Option<Position>>), Unusable> {
        let tier = self.levels[at].tier();
        let fault = |reason: &str, notes: &mut Vec<Note>| {
            let function = address.function;
            let message = format!("cannot use a stored result of `{function}`: {reason}");
            notes.push(Note::Fault(tier, Error::new(message)));
            Unusable::Replace
        };
        let (header, payload) = match entry {
            Ok(entry) if entry.0.key == address.key => entry,
            Ok(_) => return Err(fault("it belongs to another call", notes)),
            Err(Flaw::LaterFormat(_)) => return Err(Unusable::Leave),
            Err(flaw) => return Err(fault(&flaw.to_string(), notes)),
        };
        if header.has_expired() {
            return Err(Unusable::Replace);
        }
        let unread = &mut |error| notes.push(Note::Fault(tier, error));
        let stamps = self.logs.check(at, address, &header.dependencies, unread);
        let stamps = stamps.map_err(Unusable::Outdated)?;
        match accept(&header, payload.clone()) {
            Ok(()) => Ok((header, payload, stamps)),
            Err(Refusal::Outdated) => Err(Unusable::Replace),
            Err(Refusal::Damaged(reason)) => Err(fault(&reason, notes)),
        }
    }
}

impl Declined {
    /// Has the stores remember it, if it will hold for later runs.
    fn reason(&self, levels: &[Level], header: &Header) -> String {
        let (Self::TooLarge(reason) | Self::Unfit(reason)) = self;
        if let Self::TooLarge(_) = self {
            (levels.iter()).for_each(|level| level.store.remember_refusal(header, reason));
        }
        reason.clone()
    }
}

/// What to do about an entry that gave no value.
enum Unusable {
    Replace,
    /// Replace it too.
    Outdated(Outdated),
    /// A later release wrote it.
    Leave,
}

impl Level {
    fn tier(&self) -> Tier {
        self.store.tier()
    }

    /// A holder may have renewed the entry with this `expiry` between its reading and the claim.
    fn claim_to_replace(
        &self,
        address: &Address,
        access: Access,
        expiry: Option<SystemTime>,
    ) -> Result<Found, Error> {
        let found = self.store.claim(address, access)?;
        let is_renewed = expiry.is_some()
            && matches!(found, Found::Absent(Some(_)))
            && (self.store.read(address).ok().flatten())
                .is_some_and(|entry| entry.expiry() != expiry);
        Ok(if is_renewed { Found::Busy(None) } else { found })
    }

    fn noting<T>(&self, outcome: Result<T, Error>, notes: &mut Vec<Note>) -> Option<T> {
        let survived = self.store.take_faults().into_iter();
        notes.extend(survived.map(|fault| Note::Fault(self.tier(), fault)));
        outcome
            .map_err(|error| notes.push(Note::Fault(self.tier(), error)))
            .ok()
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
                if let Some(declined) = refusal.get() {
                    let reason = declined.reason(std::slice::from_ref(self), entry.header);
                    notes.push(Note::NotStored(tier, reason));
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
