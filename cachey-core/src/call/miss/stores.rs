//! A miss's dealings with the stores. All but `has_store_work` block.

use std::any::Any;
use std::sync::Arc;

use cachey_store::{Access, Header, Lookup, Outline, Payload, Refusal, Subject, Tier};

use super::claim::{HeldClaim, Polling};
use super::output::AnyValue;
use super::state::{Miss, Stale, State};
use crate::cache::{Function, Shared};
use crate::flight::{Ending, Overlap};
use crate::record::{Edge, Record, revision};

/// A lookup brings the cache up to date with others' invalidations, which then seem to overlap it.
const MOST_RETRIES: u8 = 2;

impl Miss {
    pub(super) fn ask_stores(&mut self) -> State {
        let (Some(address), Some(leader)) = (self.function.address(&self.key), &self.leader) else {
            return State::Absent;
        };
        let polling = self
            .extras
            .as_ref()
            .and_then(|extras| extras.polling.as_ref());
        let access = match leader.overlap {
            _ if self.refresh.is_some() => Access::Overwrite,
            Overlap::Refresher => Access::Beside,
            Overlap::Nobody if polling.is_none_or(|polling| polling.next_pause().is_some()) => {
                Access::Share
            }
            Overlap::Nobody | Overlap::Leader => Access::Alone,
        };
        let (shared, function) = (self.shared.clone(), self.function);
        self.since = revision();
        let heard = shared.heard();
        let lookup = shared.look_stored(function, &address, access, &mut |header, payload| {
            self.load(header, &payload)
        });
        if heard != shared.heard() && self.was_overlapped() {
            drop(lookup);
            (self.loaded, self.record, self.is_stale) = (None, None, false);
            self.give_up(Ending::Left);
            return State::Recall;
        }
        match lookup {
            None => State::Absent,
            Some(Lookup::Hit(tier)) => self.found_in(tier),
            Some(Lookup::Miss(claim)) => {
                let extras = self.extras();
                let verifying = extras.expected.map(|_| "CACHEY_VERIFY chose it".to_owned());
                let outdated = claim.outdated().map(ToString::to_string);
                extras.reason = verifying.or(outdated).or(extras.reason.take());
                extras.claim = Some(HeldClaim::new(claim));
                self.tier = self.load_equal_call();
                self.tier.map_or(State::Absent, |_| State::Run)
            }
            Some(Lookup::Busy(holder)) => {
                let start = || Polling::start(shared.max_wait, function.typical_run());
                let polling = self.extras().polling.get_or_insert_with(start);
                polling.note_holder(holder);
                State::Pause(polling.next_pause().unwrap_or_default())
            }
        }
    }

    fn load_equal_call(&mut self) -> Option<Tier> {
        let (shared, function) = (self.shared.clone(), self.function);
        let address = function.address_of(self.extras().equal_call?)?;
        shared.peek_stored(function, &address, &mut |header, payload| {
            self.load(header, &payload)
        })
    }

    /// Whether this lookup's outcome could not be kept, and another is worth trying.
    fn was_overlapped(&mut self) -> bool {
        let is_current = self
            .leader
            .as_ref()
            .is_some_and(|leader| self.shared.flights.is_current(leader));
        let is_valid = self.record.as_ref().is_none_or(|record| record.is_valid());
        let retries = &mut self.extras().retries;
        *retries = retries.saturating_add(u8::from(!is_current || !is_valid));
        (!is_current || !is_valid) && *retries <= MOST_RETRIES
    }

    fn found_in(&mut self, tier: Tier) -> State {
        if std::mem::take(&mut self.is_stale)
            && let (Some(value), Some(record)) = (self.loaded.take(), self.record.take())
        {
            let (cost, bytes) = (self.cost, self.extras().stale_bytes);
            self.extras().stale = Some(Stale {
                value,
                record,
                cost,
                tier,
                bytes,
            });
            return State::KeepStale;
        }
        self.tier = Some(tier);
        State::Keep
    }

    /// The stored value if it is fresh, with no claim and without counting a use.
    pub(crate) fn peek_stores(&mut self) -> Option<AnyValue> {
        let (shared, function) = (self.shared.clone(), self.function);
        let address = function.address(&self.key)?;
        (self.since, self.only_looks) = (revision(), true);
        shared.peek_stored(function, &address, &mut |header, payload| {
            self.load(header, &payload)
        })?;
        self.loaded.take().filter(|_| !self.is_stale)
    }

    /// Takes in a stored result, with its original cost and expiry.
    fn load(&mut self, header: &Header, payload: &Payload) -> Result<(), Refusal> {
        let codec = self.options.codec.ok_or(Refusal::Outdated)?;
        let record = Record::of_stored(header, self.origin()).map_err(|_| Refusal::Outdated)?;
        let is_stale = record
            .as_ref()
            .is_some_and(|record| !record.is_fresh(&self.shared.clock));
        if let Some(record) = &record {
            // One stale value is enough: this call is now looking for a fresh one.
            let is_first = self
                .extras
                .as_ref()
                .is_none_or(|extras| extras.stale.is_none() && extras.stale_bytes == 0);
            let is_of_use = !is_stale
                || (is_first
                    && record.is_within(self.options.lifetimes().stale, &self.shared.clock));
            if !is_of_use {
                return Err(Refusal::Outdated);
            }
            if let Some(file) = record.changed_file(self.shared.digests(self.function)) {
                self.extras().reason = Some(format!("{:?} changed", file.path()));
                return Err(Refusal::Outdated);
            }
        }
        let value = codec.decode(payload).map_err(Refusal::Damaged)?;
        if header.expires.is_none() && !self.only_looks && self.is_chosen_for_verifying(&*value) {
            return Err(Refusal::Outdated);
        }
        if is_stale {
            // The shell's `size` runs only once, and that is for the fresh value.
            self.extras().stale_bytes = payload.len.saturating_mul(2).max(1);
        }
        (self.loaded, self.record, self.cost, self.is_stale) =
            (Some(value), record, header.cost, is_stale);
        Ok(())
    }

    /// Once chosen, the call refuses every store's copy.
    fn is_chosen_for_verifying(&mut self, stored: &(dyn Any + Send + Sync)) -> bool {
        if self
            .extras
            .as_ref()
            .is_some_and(|extras| extras.expected.is_some())
        {
            return true;
        }
        let codec = self.options.codec.filter(|_| Shared::wants_verifying());
        let Some(digest) = codec.and_then(|codec| codec.digest(stored)) else {
            return false;
        };
        self.extras().expected = Some(digest);
        true
    }

    /// Whether the result goes to a store, or its refresh must be announced to one.
    pub(super) fn has_store_work(&self) -> bool {
        let Some(extras) = &self.extras else {
            return false;
        };
        if self.refresh.is_some() {
            // It must replace what is stored, however cheap its run was.
            return self.shared.has_stores();
        }
        // The stores are invalidated before memory, so a recursive run that began in between has a
        // valid claim and has read stale entries.
        let own = || self.function.subject(&self.key);
        extras.claim.is_some()
            && (self.cost >= self.shared.min_cost || extras.expected.is_some())
            && !self
                .shared
                .invalidations
                .has_changed(own(), self.since, self.cause)
            && self
                .leader
                .as_ref()
                .is_some_and(|leader| self.shared.flights.is_current(leader))
    }

    /// False if the result was invalidated while the body ran.
    pub(super) fn publish(&mut self, value: &(dyn Any + Send + Sync)) -> bool {
        let (mut is_current, mut fault) = (true, None);
        if let (Some(held), Some(codec)) = (self.extras().claim.take(), self.options.codec) {
            if self
                .extras()
                .expected
                .is_some_and(|expected| codec.digest(value) != Some(expected))
            {
                Shared::report_difference(self.function);
            }
            let mut header = held.claim.header(self.cost);
            header.dependencies.cause = self.cause;
            header.outline = Some(Outline {
                reason: self.extras().reason.take(),
                ..self.function.outline(&self.key)
            });
            if let Some(record) = &self.record {
                record.describe(&mut header, &self.origin(), |edge| {
                    self.is_unheard_by_stores(edge)
                });
            }
            (is_current, fault) =
                self.shared
                    .publish(self.function, held.claim, header, value, codec);
        }
        if self.refresh.is_none() {
            return is_current;
        }
        if is_current {
            let announced = self.shared.announce_call(
                self.function,
                self.function.subject(&self.key),
                self.cause,
            );
            if let (Some(fault), Some(set)) = (fault.or(announced.err()), &self.extras().set) {
                set.get_or_init(|| Err(fault));
            }
        } else {
            // A later refresh took the claim over. Until it ends, callers wait for it.
            drop(self.shared.memory.remove(self.slot()));
        }
        is_current
    }

    /// Another cache's invalidations, and changes to manual entries, stay within the process.
    fn is_unheard_by_stores(&self, edge: &Edge) -> bool {
        !Arc::ptr_eq(&edge.cache, &self.shared.invalidations)
            || edge.subject.coarsened() == Subject::AnyCall(Function::manual().name_hash)
    }
}
