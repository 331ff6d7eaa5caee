//! What becomes of a body's value: it is sealed, published to the stores, and kept in memory.

use std::sync::Arc;
use std::time::Duration;

use super::call::{Answer, Call};
use super::run::Ran;
use super::stores::{Erased, publish, unobserved};
use crate::call::options::Verdict;
use crate::call::shape::{AnyValue, Value, unboxed};
use crate::context::Source;
use crate::flight::Ending;
use crate::guarded::{guarded, has_room_for};
use crate::memory::{Finished, Kept, Offer, Weight};
use crate::record::{Lifetimes, Reads, Record, Uncacheable};

/// All that is known of a result but its value and size.
#[derive(Clone)]
pub(crate) struct Sealed {
    /// In nanoseconds.
    pub(crate) cost: u64,
    pub(crate) record: Option<Arc<Record>>,
}

impl Call {
    /// Whether [`settle`](Self::settle) may read a file or reach a store.
    pub(crate) fn settling_blocks(&self, ran: &Ran) -> bool {
        let has_old_copy = self.stale().is_some() && self.function.is_persisted();
        self.key.reads_files()
            || ran.reads.as_ref().is_some_and(|reads| reads.has_files())
            || self.claim.as_ref().is_some_and(|it| it.lease.is_some())
            || ((self.replaces() || has_old_copy) && self.shared.has_stores())
    }

    /// All that comes between a run and [`keep`](Self::keep).
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn settle(&mut self, ran: &Ran, verdict: Verdict, value: Erased<'_>) -> Sealed {
        if verdict.bytes.is_none() {
            self.refuse();
        }
        let sealed = self.seal(ran, self.lifetimes(verdict.ttl));
        if (self.claim.as_ref()).is_some_and(|claim| claim.lease.is_some()) || self.replaces() {
            publish(&mut [(self, &sealed, value)]);
        }
        sealed
    }

    #[inline]
    pub(crate) fn lifetimes(&self, ttl: Option<Duration>) -> Lifetimes {
        (self.options.as_ref()).map_or(Lifetimes::NONE, |options| Lifetimes {
            ttl,
            idle: options.idle,
            stale: options.stale(),
        })
    }

    /// Makes the result's record, and gives up the claim if that forbids storing. It may read files.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn seal(&mut self, ran: &Ran, lifetimes: Lifetimes) -> Sealed {
        let needs_record = ran.reads.is_some()
            || lifetimes.ttl.or(lifetimes.idle).is_some()
            || self.key.reads_files()
            || self.shared.tracks_calls_of(self.function);
        let record = needs_record.then(|| self.record_of(ran.reads.as_deref(), lifetimes));
        Sealed {
            cost: ran.cost,
            record: record.flatten(),
        }
    }

    #[inline(never)]
    fn record_of(&mut self, reads: Option<&Reads>, lifetimes: Lifetimes) -> Option<Arc<Record>> {
        let has_files = !self.is_bypassed() && reads.is_some_and(Reads::has_files);
        let digests = has_files.then(|| self.shared.digests(self.function));
        let (origin, keyed) = (self.origin(), self.key.files());
        Reads::seal(reads, origin, lifetimes, keyed, digests.flatten()).inspect(|it| self.heed(it))
    }

    /// Gives up the claim if `record` forbids storing.
    pub(crate) fn heed(&mut self, record: &Record) {
        if let Some(reason) = record.uncacheable.as_ref().filter(|_| self.is_claimed()) {
            self.shared.note_unstored(self.function, reason);
            // Its caller has a newer value, so the old one must not come back.
            let is_newer = self.replaces() && !matches!(**reason, Uncacheable::FailedStage);
            if is_newer && self.is_unrivalled() {
                // A store that fails is owed it.
                _ = unobserved(|| self.shared.invalidate(self.function, &self.key));
            }
            self.give_up(Ending::Failed);
        }
    }

    /// Offers the value to memory and to the waiters, which ends the claim. Gives the caller's copy,
    /// and false if there was no claim or it had been called off.
    #[inline]
    pub(crate) fn keep<V: Value>(&mut self, value: V, bytes: u64, sealed: &Sealed) -> (V, bool) {
        let (Some(claim), nanos) = (&self.claim, sealed.cost) else {
            return (value, false);
        };
        // Nothing too large is ever cloned for the cache.
        let has_room = || usize::try_from(bytes).is_ok_and(has_room_for);
        let is_wanted = self.shared.might_keep(Weight { bytes, nanos })
            && (!std::mem::needs_drop::<V>() || has_room());
        let is_needed = is_wanted || self.shared.memory.is_awaited(&claim.leader);
        let Some(clone) = guarded(|| is_needed.then(|| value.clone())).flatten() else {
            return (value, self.offer(None, false));
        };
        // Memory keeps the one that was measured.
        let bytes = if is_wanted { bytes } else { u64::MAX };
        let kept = Kept::new(
            self.key.bytes(),
            value,
            Weight { bytes, nanos },
            sealed.record.as_ref(),
        );
        (clone, self.offer(Some(kept), true))
    }

    /// The part of [`keep`](Self::keep) that is the same for every type.
    #[inline(never)]
    pub(super) fn offer(&mut self, kept: Option<Kept>, is_shared: bool) -> bool {
        self.release_lease();
        let (shared, function, slot) = (&self.shared, self.function, self.slot());
        let refresh = self.refresh().filter(|_| self.replaces());
        if let Some(refresh) = refresh
            && function.recurses()
            && refresh.is_first(shared.callee(function))
        {
            // Its other results may rest on this one, and keep no edges that would say so.
            drop((shared.memory).remove_functions(&|id| id == function.id, Some(refresh.id)));
        }
        let mark_done = refresh.map(|refresh| move || refresh.mark_done(shared.id, slot));
        let offer = &mut Offer {
            kept,
            leader: self.claim.as_ref().map(|claim| &claim.leader),
            is_shared,
            most_entries: self.options().max_entries,
            on_storing: mark_done.as_ref().map(|it| it as _),
        };
        let (finished, released) = shared.memory.store(slot, offer);
        shared.announce(function, finished, released);
        offer.kept = None;
        self.claim = None;
        finished != Finished::Late
    }

    /// [`keep`](Self::keep) for the body's value, and the end of the call.
    #[inline]
    pub(crate) fn keep_computed<V: Value>(
        &mut self,
        value: V,
        verdict: Verdict,
        ran: &Ran,
        sealed: &Sealed,
    ) -> V {
        let (value, has_ended) = self.keep(value, verdict.bytes.unwrap_or(u64::MAX), sealed);
        // A run that another overtook was probably stalled, and says nothing of the next.
        if has_ended && ran.is_typical {
            self.function.note_run(ran.cost);
        }
        self.tell(sealed.record.as_deref(), Source::Body);
        value
    }

    /// Has memory keep an answer that is from a store.
    pub(crate) fn take_in<V: Value>(
        &mut self,
        mut answer: Answer,
        measure: impl FnOnce(&V) -> u64,
    ) -> Answer {
        if answer.is_loaded() {
            let value = unboxed(answer.value);
            let bytes = measure(&value);
            answer.value = Box::new(self.keep(value, bytes, &answer.sealed).0);
        }
        answer
    }

    /// Ends the call with an answer.
    pub(crate) fn pass_on(&self, answer: Answer) -> AnyValue {
        self.tell(answer.sealed.record.as_deref(), answer.source);
        answer.value
    }

    /// Ends a run that has nothing to store. It may read files.
    pub(crate) fn end_unstored(&mut self, ran: &Ran) {
        self.give_up(Ending::Failed);
        let lifetimes = self.lifetimes(self.options().ttl_without_value());
        let sealed = self.callers().is_some().then(|| self.seal(ran, lifetimes));
        self.tell(sealed.and_then(|it| it.record).as_deref(), Source::Body);
    }
}
