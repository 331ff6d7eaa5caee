//! Looking for a list of results, one store at a time.

use std::{ops::Range, sync::Arc, time::SystemTime};

use super::{Claim, Level, Lookup, Stores, Unusable, Views};
use crate::{
    Access, Address, Header, Note, Outdated, Payload, Refusal, Tier,
    envelope::Envelope,
    invalidation::{Freshness, View},
    store::{Ask, Fetched, Found, Reservation, Want},
};

/// A list is taken in groups, which bound the entries that are held or open at once. Only after
/// a group of small entries does a long one follow.
const SHORT_GROUP: usize = 32;
const LONG_GROUP: usize = 250;
const SMALL_ENTRY: u64 = 256 << 10;

/// The caller's test of an entry whose checksum holds, with the index of its address. It keeps what
/// it decodes.
pub type AcceptEach<'a> = &'a mut dyn FnMut(usize, &Header, Payload) -> Result<(), Refusal>;

/// One address, on its way through the stores.
struct Search<'a> {
    index: usize,
    address: &'a Address,
    access: Access,
    /// One for each store that it has passed.
    reservations: Vec<Option<Box<dyn Reservation>>>,
    answered: Vec<bool>,
    outdated: Option<Box<Outdated>>,
    end: Option<Lookup>,
}

/// The searches of one group.
struct Group<'a, 'b> {
    stores: &'a Stores,
    searches: Vec<Search<'a>>,
    accept: AcceptEach<'b>,
    notes: &'a mut Vec<Note>,
    largest_entry: u64,
}

/// An entry that the caller has accepted, with the marks for its copies in the nearer stores.
type Accepted = (Header, Payload, Arc<View>);

impl Stores {
    /// Looks in each tier in turn, and fills the nearer ones from a hit. The addresses are of one
    /// function, and the answers come in their order.
    pub fn look_all(
        &self,
        wanted: &[(Address, Access)],
        accept: AcceptEach<'_>,
        notes: &mut Vec<Note>,
    ) -> Vec<Lookup> {
        let mut answers = Vec::with_capacity(wanted.len());
        self.in_groups(wanted, accept, notes, &mut |mut group| {
            (0..self.levels.len()).for_each(|at| group.look_in(at));
            let largest_entry = group.largest_entry;
            group.conclude(&mut answers);
            largest_entry
        });
        answers
    }

    /// The same, with no claim on what no tier has. Gives the tier of each hit.
    pub fn survey(
        &self,
        wanted: &[(Address, Access)],
        accept: AcceptEach<'_>,
        notes: &mut Vec<Note>,
    ) -> Vec<Option<Tier>> {
        let mut tiers = Vec::with_capacity(wanted.len());
        self.in_groups(wanted, accept, notes, &mut |mut group| {
            (0..self.levels.len()).for_each(|at| group.survey(at));
            tiers.extend(group.searches.iter().map(|search| match search.end {
                Some(Lookup::Hit(tier)) => Some(tier),
                _ => None,
            }));
            group.largest_entry
        });
        tiers
    }

    /// `work` gives the length of the largest entry that it met.
    fn in_groups(
        &self,
        wanted: &[(Address, Access)],
        accept: AcceptEach<'_>,
        notes: &mut Vec<Note>,
        work: &mut dyn FnMut(Group<'_, '_>) -> u64,
    ) {
        let mut range: Range<usize> = 0..SHORT_GROUP.min(wanted.len());
        while !range.is_empty() {
            let search = |index: usize| Search {
                index,
                address: &wanted[index].0,
                access: wanted[index].1,
                reservations: Vec::new(),
                answered: Vec::new(),
                outdated: None,
                end: None,
            };
            let largest_entry = work(Group {
                stores: self,
                searches: range.clone().map(search).collect(),
                accept,
                notes,
                largest_entry: 0,
            });
            let len = if largest_entry <= SMALL_ENTRY {
                LONG_GROUP
            } else {
                SHORT_GROUP
            };
            range = range.end..(range.end + len).min(wanted.len());
        }
    }
}

/// A list of `usize` holds indexes into `searches`.
impl<'a> Group<'a, '_> {
    fn open(&self) -> Vec<usize> {
        (0..self.searches.len())
            .filter(|&it| self.searches[it].end.is_none())
            .collect()
    }

    fn ask(&mut self, at: usize, which: &[usize], want: Want) -> Vec<Option<Found>> {
        let ask = |&it: &usize| {
            let Search {
                address, access, ..
            } = self.searches[it];
            let (access, want) = match want {
                Want::Either if access.replaces() => (access, Want::Reservation),
                // Whatever a holder publishes could not be read, so it is not waited for.
                Want::Either if self.stores.logs.is_barred(at, address) => {
                    (Access::Alone, Want::Reservation)
                }
                _ => (access, want),
            };
            Ask {
                address,
                access,
                want,
            }
        };
        let (asks, level): (Vec<_>, _) = (which.iter().map(ask).collect(), &self.stores.levels[at]);
        let answers = level.store.ask_all(&asks).into_iter();
        answers.map(|it| level.noting(it, self.notes)).collect()
    }

    fn look_in(&mut self, at: usize) {
        let (open, mut entries) = (self.open(), Vec::new());
        for (&it, found) in open.iter().zip(self.ask(at, &open, Want::Either)) {
            match found {
                Some(Found::Entry(fetched)) => entries.push((it, fetched)),
                found => self.searches[it].pass(found),
            }
        }
        let (mut replaced, mut expiries) = (Vec::new(), Vec::new());
        for (it, why, expiry) in self.take(at, entries) {
            let search = &mut self.searches[it];
            expiries.push(match why {
                Unusable::Leave => {
                    search.pass(Some(Found::Absent(None)));
                    continue;
                }
                Unusable::Replace => expiry.filter(|_| search.access == Access::Share),
                Unusable::Outdated(why) => {
                    search.outdated.get_or_insert(Box::new(why));
                    None
                }
            });
            replaced.push(it);
        }
        let claims = self.ask(at, &replaced, Want::Reservation);
        for ((it, expiry), found) in replaced.into_iter().zip(expiries).zip(claims) {
            let (search, store) = (&mut self.searches[it], &self.stores.levels[at].store);
            // A holder may have renewed the entry between its reading and the claim.
            let is_renewed = expiry.is_some()
                && matches!(found, Some(Found::Absent(Some(_))))
                && (store.read(search.address).ok().flatten())
                    .is_some_and(|it| it.expiry() != expiry);
            search.pass(if is_renewed {
                Some(Found::Busy(None))
            } else {
                found
            });
        }
    }

    /// A copy needs its reservation from before the entry was read. So the nearer stores are
    /// claimed, but only for what this one seems to have.
    fn survey(&mut self, at: usize) {
        let (level, mut open) = (&self.stores.levels[at], self.open());
        open.retain(|&it| {
            let Search {
                address, access, ..
            } = self.searches[it];
            !access.replaces() && !self.stores.logs.is_barred(at, address)
        });
        if at > 0 {
            let addresses: Vec<_> = open.iter().map(|&it| self.searches[it].address).collect();
            let mut present = level.store.contains_all(&addresses).into_iter();
            open.retain(|_| {
                present.next().and_then(|it| level.noting(it, self.notes)) == Some(true)
            });
        }
        for nearer in 0..at {
            for (&it, found) in open.iter().zip(self.ask(nearer, &open, Want::Reservation)) {
                self.searches[it]
                    .reservations
                    .push(found.and_then(Found::reservation));
            }
        }
        let entries = open.iter().zip(self.ask(at, &open, Want::Entry));
        let entries = entries.filter_map(|(&it, found)| match found {
            Some(Found::Entry(fetched)) => Some((it, fetched)),
            _ => None,
        });
        self.take(at, entries.collect());
        (self.searches.iter_mut()).for_each(|search| search.reservations.clear());
    }

    /// Ends each search whose entry is of use, and copies that to the nearer stores. Gives the others,
    /// with their entries' expiry.
    fn take(
        &mut self,
        at: usize,
        entries: Vec<(usize, Fetched)>,
    ) -> Vec<(usize, Unusable, Option<SystemTime>)> {
        let (stores, mut unusable, mut copies) = (self.stores, Vec::new(), Vec::new());
        let views = &mut Views::default();
        for (it, fetched) in entries {
            let (search, expiry) = (&mut self.searches[it], fetched.expiry());
            let len = fetched.0.as_ref().map_or(0, |(_, payload)| payload.len);
            self.largest_entry = self.largest_entry.max(len);
            let accept =
                &mut |header: &Header, payload| (self.accept)(search.index, header, payload);
            match stores.unpack(at, fetched, search.address, accept, views, self.notes) {
                Ok(accepted) => {
                    search.end = Some(Lookup::Hit(stores.levels[at].tier()));
                    copies.extend((at > 0).then_some((it, accepted)));
                }
                Err(why) => unusable.push((it, why, expiry)),
            }
        }
        for (nearer, level) in stores.levels[..at].iter().enumerate() {
            self.copy(nearer, level, &mut copies);
        }
        unusable
    }

    fn copy(&mut self, at: usize, level: &Level, copies: &mut [(usize, Accepted)]) {
        for (it, (header, _, view)) in copies.iter_mut() {
            let marks = view
                .marks(at)
                .record(self.searches[*it].address, &header.dependencies);
            header.dependencies.set_marks(marks);
        }
        let values: Vec<_> = copies
            .iter()
            .map(|(_, (_, payload, _))| payload.encoded())
            .collect();
        let offers = copies
            .iter()
            .zip(&values)
            .map(|((it, (header, ..)), value)| {
                (
                    self.searches[*it].reservations[at].take(),
                    Ok(Envelope { header, value }),
                )
            });
        level.offer_all(offers.collect(), self.notes);
    }

    fn conclude(self, answers: &mut Vec<Lookup>) {
        let Self {
            stores,
            searches,
            notes,
            ..
        } = self;
        let misses = || searches.iter().filter(|search| search.end.is_none());
        let before = misses().next().map(|_| {
            let before = stores.logs.view(|at| {
                if misses().any(|search| search.reservations[at].is_some()) {
                    Freshness::Now
                } else if misses().any(|search| search.answered[at]) {
                    Freshness::Recent
                } else {
                    Freshness::Any
                }
            });
            for (at, level) in stores.levels.iter().enumerate() {
                level.noting(before.fault(at).cloned().map_or(Ok(()), Err), notes);
            }
            Arc::new(before)
        });
        answers.extend(searches.into_iter().map(|search| {
            search.end.unwrap_or_else(|| {
                Lookup::Miss(Claim {
                    address: search.address.clone(),
                    access: search.access,
                    reservations: search.reservations,
                    answered: search.answered,
                    before: before.clone().expect("this is a miss"),
                    outdated: search.outdated,
                })
            })
        }));
    }
}

impl Search<'_> {
    /// Goes on to the next store with what this one gave, unless another process is at work.
    fn pass(&mut self, found: Option<Found>) {
        if let Some(Found::Busy(run)) = found {
            self.reservations.clear();
            self.end = Some(Lookup::Busy(run));
        } else {
            self.answered.push(found.is_some());
            self.reservations.push(found.and_then(Found::reservation));
        }
    }
}
