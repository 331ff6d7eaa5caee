//! The stores of one cache, taken together.

use std::{
    cell::OnceCell,
    cmp::Ordering,
    sync::Arc,
    time::{Duration, SystemTime},
};

use crate::{
    Access, Address, Declined, Dependencies, DigestStore, Encoded, Error, Header, Heard, Mark,
    NameHash, Note, Outdated, Outline, Payload, Refusal, Subject, Tier,
    envelope::{Envelope, Flaw},
    invalidation::{Freshness, Logs, View},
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
    /// Whether each store answered.
    answered: Vec<bool>,
    /// The marks from before the run.
    before: Arc<View>,
    outdated: Option<Box<Outdated>>,
}

impl Claim {
    /// Why the nearest entry that the marks ruled out was no use.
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
                    Ok((mut header, payload, view)) => {
                        let value = &payload.encoded();
                        for (near, reservation) in reservations.into_iter().enumerate() {
                            let marks = view.marks(near).record(address, &header.dependencies);
                            header.dependencies.set_marks(marks);
                            let entry = Envelope {
                                header: &header,
                                value,
                            };
                            self.levels[near].offer(reservation, Ok(entry), notes);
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
        let before = self
            .logs
            .view(|at| match (answered[at], &reservations[at]) {
                (false, _) => Freshness::Any,
                (true, None) => Freshness::Recent,
                (true, Some(_)) => Freshness::Now,
            });
        for (at, level) in self.levels.iter().enumerate() {
            level.noting(before.fault(at).cloned().map_or(Ok(()), Err), notes);
        }
        Lookup::Miss(Claim {
            address: address.clone(),
            access,
            reservations,
            answered,
            before: Arc::new(before),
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
        let marks = self.judge_run(&claim, &header.dependencies);
        let outdated = marks.as_ref().err().cloned();
        let mut marks = marks.unwrap_or_default();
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
        let mut replaced = self.levels.len();
        // Farthest first: whoever waits on a nearer tier's lock then finds every tier settled.
        for (at, (level, reservation)) in levels.rev() {
            (header.dependencies).set_marks(marks.pop().unwrap_or_default());
            let header = &header;
            let entry = encoded.as_ref().map(|value| Envelope { header, value });
            // Only a farther tier hears of another machine's invalidation.
            let is_replaced = match level.offer(reservation.filter(|_| !superseded), entry, notes) {
                Some(published) => {
                    superseded |= published == Published::Superseded;
                    published != Published::Superseded
                }
                None => {
                    claim.access.replaces()
                        && level.noting(level.store.discard(address), notes).is_some()
                }
            };
            replaced = if is_replaced { replaced } else { at };
        }
        if claim.access == Access::Overwrite {
            (self.logs).note_replaced(address, header.dependencies.cause, replaced);
        }
        !superseded
    }

    /// The marks for each store, unless what a run rests on has been invalidated since it began.
    fn judge_run(&self, claim: &Claim, run: &Dependencies) -> Result<Vec<Vec<Mark>>, Outdated> {
        // If a log cannot be read now, the older marks still outdate the entry later.
        self.logs.view(|at| match claim.answered[at] {
            true => Freshness::Recent,
            false => Freshness::Any,
        });
        let judge = |(at, &has_answered): (usize, &bool)| match has_answered {
            true => (self.logs).judge_run(at, &claim.before, &claim.address, run),
            false => Ok(Vec::new()),
        };
        claim.answered.iter().enumerate().map(judge).collect()
    }

    /// Invalidates every entry that rests on `subject`, but for those with this `cause`, unless
    /// that is zero. A store that cannot be told is told later, and until then no such entry is read
    /// from it.
    pub fn announce(&self, subject: Subject, cause: u64) -> Result<(), Error> {
        self.logs.announce(subject, cause)
    }

    /// Removes the call's entry, revokes its claims and announces it. Says whether any store had it.
    pub fn invalidate(&self, address: &Address) -> Result<bool, Error> {
        // The removal comes first, so that whoever reads the old entry has marks from before.
        let removed = self.remove(|store| store.invalidate(address).map(u64::from));
        let levels = removed.iter().take_while(|it| it.is_ok()).count();
        self.logs.announce_removed(address, levels)?;
        Ok(removed.into_iter().sum::<Result<u64, _>>()? > 0)
    }

    /// The same for a function. Gives the number of entries removed, summed over the tiers.
    pub fn invalidate_function(&self, name: &str) -> Result<u64, Error> {
        // The mark alone outdates the entries, so it comes before the slower removal.
        let announced = self.announce(Subject::Function(NameHash::of(name)), 0);
        let removed = self.remove(|store| store.invalidate_function(name));
        announced.and(removed.into_iter().sum())
    }

    /// Goes farthest first, so that no store is refilled, and gives the outcomes nearest first.
    fn remove(&self, remove: impl Fn(&dyn Store) -> Result<u64, Error>) -> Vec<Result<u64, Error>> {
        let levels = self.levels.iter().rev();
        let mut outcomes: Vec<_> = levels.map(|level| remove(&*level.store)).collect();
        outcomes.reverse();
        outcomes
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
                    "its invalidation has yet to reach the {} tier",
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

    /// Also gives the marks for copies of the entry in the nearer stores.
    fn unpack(
        &self,
        at: usize,
        Fetched(entry): Fetched,
        address: &Address,
        accept: Accept<'_>,
        notes: &mut Vec<Note>,
    ) -> Result<(Header, Payload, View), Unusable> {
        let tier = self.levels[at].tier();
        let fault = |reason: &str, notes: &mut Vec<Note>| {
            let function = address.function;
            let message = format!("cannot use a stored result of `{function}`: {reason}");
            notes.push(Note::Fault(tier, Error::new(message)));
            Unusable::Replace
        };
        let (mut header, payload) = match entry {
            Ok(entry) if entry.0.key == address.key => entry,
            Ok(_) => return Err(fault("it belongs to another call", notes)),
            Err(Flaw::LaterFormat(_)) => return Err(Unusable::Leave),
            Err(flaw) => return Err(fault(&flaw.to_string(), notes)),
        };
        if header.has_expired() {
            return Err(Unusable::Replace);
        }
        if header.made.is_none() {
            header.dependencies.assume_unknown(address.function);
        }
        let view = self.judge_entry(at, address, &header.dependencies, notes)?;
        header.dependencies.widen_old_tags();
        match accept(&header, payload.clone()) {
            Ok(()) => Ok((header, payload, view)),
            Err(Refusal::Outdated) => Err(Unusable::Replace),
            Err(Refusal::Damaged(reason)) => Err(fault(&reason, notes)),
        }
    }

    /// Catches up with all that bears on an entry just read from the level `at`, and judges it.
    fn judge_entry(
        &self,
        at: usize,
        address: &Address,
        entry: &Dependencies,
        notes: &mut Vec<Note>,
    ) -> Result<View, Unusable> {
        let tier = self.levels[at].tier();
        let mut judge = |own| {
            let view = self.logs.view(|other| match other.cmp(&at) {
                Ordering::Less => Freshness::Now,
                Ordering::Equal => own,
                Ordering::Greater => Freshness::Recent,
            });
            // A farther store that is down does not stop a nearer one from serving.
            if let Some(error) = view.fault(at) {
                notes.push(Note::Fault(tier, error.clone()));
                return Err(Unusable::Replace);
            }
            let judged = self.logs.judge_entry(at, address, entry);
            judged.map(|()| view).map_err(Unusable::Outdated)
        };
        match judge(Freshness::Recent) {
            // It may have marks that are yet to be heard of.
            Err(Unusable::Outdated(_)) if tier != Tier::Disk => judge(Freshness::Now),
            judged => judged,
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
