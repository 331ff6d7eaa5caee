//! Storing a list of results, one store at a time.

use std::cell::OnceCell;

use super::{Claim, Level, Stores};
use crate::{
    Access, Declined, Dependencies, Encoded, Fate, Header, Mark, Note, Outdated,
    envelope::Envelope,
    invalidation::Freshness,
    payload::over_limit,
    store::{Offer, Published, Reservation},
};

/// No more results than this are encoded at once, nor many more bytes.
const GROUP: usize = 250;
const GROUP_BYTES: u64 = 16 << 20;

/// Encodes the value with this index, given the largest size that any store takes. It may give a
/// reason to store nothing.
pub type EncodeEach<'a, 'v> = &'a mut dyn FnMut(usize, u64) -> Result<Encoded<'v>, Declined>;

/// One result, on its way through the stores.
struct Outgoing<'v> {
    index: usize,
    claim: Claim,
    header: Header,
    /// Or the reason that there is none.
    value: Result<Encoded<'v>, String>,
    /// For each store that it has yet to reach.
    marks: Vec<Vec<Mark>>,
    /// How many of the nearest stores no longer hold an older value.
    replaced: usize,
    /// Whether it has changed a store.
    has_touched: bool,
    /// Whether a store has given its place to a later run, which the nearer ones are left to.
    is_superseded: bool,
}

impl Stores {
    /// Stores each value, unless any process has invalidated it, or what it rests on, since its claim
    /// was taken. The results are of one function.
    pub fn publish_all(
        &self,
        results: Vec<(Claim, Header)>,
        encode: EncodeEach<'_, '_>,
        notes: &mut Vec<Note>,
    ) -> Vec<Fate> {
        // If a log cannot be read now, the older marks still outdate the entry later.
        self.logs.view(
            |at| match results.iter().any(|(claim, _)| claim.answered[at]) {
                true => Freshness::Recent,
                false => Freshness::Any,
            },
        );
        let (mut fates, mut group, mut bytes) = (Vec::new(), Vec::new(), 0);
        for (index, (mut claim, header)) in results.into_iter().enumerate() {
            let marks = self.judge_run(&claim, &header.dependencies);
            fates.push(match marks {
                Ok(_) => Fate::Current,
                Err(Outdated::Itself) => Fate::Overtaken,
                Err(_) => Fate::Outdated,
            });
            let value = match marks {
                Err(Outdated::Itself) => continue,
                Err(_) => Err(String::new()),
                Ok(_) => self.encode(&mut claim, &header, &mut |it| encode(index, it), notes),
            };
            bytes += value.as_ref().map_or(0, |value| value.len);
            group.push(Outgoing {
                index,
                claim,
                header,
                value,
                marks: marks.unwrap_or_default(),
                replaced: self.levels.len(),
                has_touched: false,
                is_superseded: false,
            });
            if group.len() == GROUP || bytes >= GROUP_BYTES {
                self.send(std::mem::take(&mut group), &mut fates, notes);
                bytes = 0;
            }
        }
        self.send(group, &mut fates, notes);
        fates
    }

    /// The marks for each store, unless what a run rests on has been invalidated since it began.
    fn judge_run(&self, claim: &Claim, run: &Dependencies) -> Result<Vec<Vec<Mark>>, Outdated> {
        let judge = |(at, &has_answered): (usize, &bool)| match has_answered {
            true => (self.logs).judge_run(at, &claim.before, &claim.address, run),
            false => Ok(Vec::new()),
        };
        claim.answered.iter().enumerate().map(judge).collect()
    }

    /// First gives up each reservation whose store is known to refuse the result.
    fn encode<'v>(
        &self,
        claim: &mut Claim,
        header: &Header,
        encode: &mut dyn FnMut(u64) -> Result<Encoded<'v>, Declined>,
        notes: &mut Vec<Note>,
    ) -> Result<Encoded<'v>, String> {
        for (level, reservation) in self.levels.iter().zip(&mut claim.reservations) {
            let asks = reservation.is_some() && !claim.access.replaces();
            if let Some(reason) = asks.then(|| level.store.known_refusal(header)).flatten() {
                notes.push(Note::NotStored(level.tier(), reason));
                *reservation = None;
            }
        }
        let takers = self.levels.iter().zip(&claim.reservations);
        let limit = takers
            .filter(|(_, reservation)| reservation.is_some())
            .map(|(level, _)| level.store.max_entry_size())
            .max();
        let limit = limit.ok_or_else(String::new)?;
        header.dependencies.encode()?;
        encode(limit).map_err(|it| it.reason(&self.levels, header))
    }

    fn send(&self, mut group: Vec<Outgoing<'_>>, fates: &mut [Fate], notes: &mut Vec<Note>) {
        // Farthest first: whoever waits on a nearer tier's lock then finds every tier settled.
        for (at, level) in self.levels.iter().enumerate().rev() {
            let offers = group.iter_mut().map(|result| {
                (result.header.dependencies).set_marks(result.marks.pop().unwrap_or_default());
                // Only a farther tier hears of another machine's invalidation.
                let reservation = result.claim.reservations[at].take();
                let (header, value) = (&result.header, result.value.as_ref());
                let entry = value.map(|value| Envelope { header, value });
                (
                    reservation.filter(|_| fates[result.index] == Fate::Current),
                    entry,
                )
            });
            let outcomes = level.offer_all(offers.collect(), notes);
            for (result, outcome) in group.iter_mut().zip(outcomes) {
                let Claim {
                    access, address, ..
                } = &result.claim;
                let is_replaced = match outcome {
                    Some(Published::Stored { .. }) => true,
                    Some(Published::Superseded) => {
                        result.is_superseded = true;
                        fates[result.index] = match result.has_touched {
                            true => Fate::Outdated,
                            false => Fate::Overtaken,
                        };
                        false
                    }
                    None => {
                        access.replaces()
                            && !result.is_superseded
                            && level.noting(level.store.discard(address), notes).is_some()
                    }
                };
                result.has_touched |= is_replaced;
                result.replaced = if is_replaced { result.replaced } else { at };
            }
        }
        for result in group
            .iter()
            .filter(|it| it.claim.access == Access::Overwrite && fates[it.index] != Fate::Overtaken)
        {
            let cause = result.header.dependencies.cause;
            (self.logs).note_replaced(&result.claim.address, cause, result.replaced);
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

/// An entry or the reason that there is none, with any right to publish it.
type Candidate<'a> = (
    Option<Box<dyn Reservation>>,
    Result<Envelope<'a>, &'a String>,
);

impl Level {
    /// `None` for each of which the tier may still hold an older value.
    pub(super) fn offer_all(
        &self,
        candidates: Vec<Candidate<'_>>,
        notes: &mut Vec<Note>,
    ) -> Vec<Option<Published>> {
        let (tier, limit) = (self.tier(), self.store.max_entry_size());
        let mut outcomes = vec![None; candidates.len()];
        let (mut reservations, mut entries) = (Vec::new(), Vec::new());
        for (at, (reservation, entry)) in candidates.into_iter().enumerate() {
            let Some(reservation) = reservation else {
                continue;
            };
            match entry.map(|entry| (entry, entry.overhead())) {
                Ok((entry, overhead)) if overhead.saturating_add(entry.value.len) <= limit => {
                    reservations.push(reservation);
                    entries.push((at, entry, overhead, OnceCell::new()));
                }
                Ok(_) => notes.push(Note::NotStored(tier, over_limit(limit))),
                Err(reason) => notes.push(Note::NotStored(tier, reason.clone())),
            }
        }
        let values = entries.iter();
        let values = values
            .map(|(_, entry, overhead, refusal)| entry.value.limited(limit, *overhead, refusal));
        let values: Vec<_> = values.collect();
        let offers = reservations.into_iter().zip(&entries).zip(&values);
        let offers = offers.map(|((reservation, &(_, entry, ..)), value)| Offer {
            reservation,
            entry: Envelope { value, ..entry },
        });
        let published = self.store.publish_all(offers.collect());
        for ((at, entry, _, refusal), published) in entries.iter().zip(published) {
            if let Some(declined) = refusal.get() {
                let reason = declined.reason(std::slice::from_ref(self), entry.header);
                notes.push(Note::NotStored(tier, reason));
                continue;
            }
            outcomes[*at] = self.noting(published, notes);
            if let Some(Published::Stored { evicted }) = outcomes[*at] {
                notes.push(Note::Stored(tier));
                notes.extend((evicted > 0).then_some(Note::Evicted(tier, evicted)));
            }
        }
        outcomes
    }
}
