//! The stores of one cache, taken together.

mod lookup;
mod publication;

use std::{
    cmp::Ordering,
    sync::Arc,
    time::{Duration, SystemTime},
};

use crate::{
    Access, Address, Declined, Dependencies, DigestStore, Encoded, Error, Fate, Header, Heard,
    NameHash, Note, Outdated, Outline, Payload, Refusal, Subject, Tier,
    envelope::Flaw,
    invalidation::{Freshness, Logs, View},
    store::{Fetched, Reservation, Store},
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

    /// [`look_all`](Self::look_all) for one address.
    pub fn look(
        &self,
        address: &Address,
        access: Access,
        accept: Accept<'_>,
        notes: &mut Vec<Note>,
    ) -> Lookup {
        let accept = &mut |_, header: &Header, payload| accept(header, payload);
        (self.look_all(&[(address.clone(), access)], accept, notes)).swap_remove(0)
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
            let views = &mut Views::default();
            (self.unpack(at, fetched, address, accept, views, notes)).ok()?;
            Some(level.tier())
        })
    }

    /// Whether a tier seems to hold the result. Nothing is verified.
    pub fn contains(&self, address: &Address) -> bool {
        self.readable(address)
            .any(|(_, level)| level.store.contains(address).unwrap_or(false))
    }

    /// [`publish_all`](Self::publish_all) for one result. Says whether it is current.
    pub fn publish<'a>(
        &self,
        claim: Claim,
        header: Header,
        encode: &mut dyn FnMut(u64) -> Result<Encoded<'a>, Declined>,
        notes: &mut Vec<Note>,
    ) -> bool {
        let encode = &mut |_, limit| encode(limit);
        self.publish_all(vec![(claim, header)], encode, notes) == [Fate::Current]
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

    /// Why a lookup just missed, unless only the arguments are new.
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
        views: &mut Views,
        notes: &mut Vec<Note>,
    ) -> Result<(Header, Payload, Arc<View>), Unusable> {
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
        let view = self.judge_entry(at, address, &header.dependencies, views, notes)?;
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
        views: &mut Views,
        notes: &mut Vec<Note>,
    ) -> Result<Arc<View>, Unusable> {
        let tier = self.levels[at].tier();
        let mut judge = |own| {
            let freshness = |other: usize| match other.cmp(&at) {
                Ordering::Less => Freshness::Now,
                Ordering::Equal => own,
                Ordering::Greater => Freshness::Recent,
            };
            let known = match own {
                Freshness::Now => &mut views.now,
                _ => &mut views.recent,
            };
            let view = Arc::clone(known.get_or_insert_with(|| self.logs.view(freshness).into()));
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

/// The catching up that has been done since some entries were read, which serves for them all.
#[derive(Default)]
struct Views {
    recent: Option<Arc<View>>,
    now: Option<Arc<View>>,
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

    fn noting<T>(&self, outcome: Result<T, Error>, notes: &mut Vec<Note>) -> Option<T> {
        let survived = self.store.take_faults().into_iter();
        notes.extend(survived.map(|fault| Note::Fault(self.tier(), fault)));
        outcome
            .map_err(|error| notes.push(Note::Fault(self.tier(), error)))
            .ok()
    }
}
