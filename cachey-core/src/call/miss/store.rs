//! What becomes of a body's value: it is sealed, published to the stores, and kept in memory.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use super::call::Call;
use super::claim::Claim;
use super::run::Ran;
use super::search::unobserved;
use crate::Error;
use crate::cache::{Loaded, Publication};
use crate::call::options::Verdict;
use crate::call::shape::Value;
use crate::call::table::Terms;
use crate::clock::nanos;
use crate::context::Source;
use crate::flight::Ending;
use crate::memory::Weight;
use crate::record::{Lifetimes, Reads, Record, Uncacheable};
use crate::terms::Fate;

/// All that is known of a result but its value and size.
#[derive(Clone)]
pub(crate) struct Sealed {
    /// In nanoseconds.
    pub(crate) cost: u64,
    pub(crate) record: Option<Arc<Record>>,
}

type Erased<'a> = &'a (dyn Any + Send + Sync);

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
    pub(crate) fn lifetimes(&self, ttl: Option<Duration>) -> Option<Lifetimes> {
        self.options.as_ref().map(|options| Lifetimes {
            ttl,
            idle: options.idle,
            stale: options.stale(),
        })
    }

    /// Makes the result's record, and gives up the claim if that forbids storing. It may read files.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn seal(&mut self, ran: &Ran, lifetimes: Option<Lifetimes>) -> Sealed {
        let needs_record = ran.reads.is_some()
            || lifetimes.is_some_and(|it| it.ttl.or(it.idle).is_some())
            || self.key.reads_files()
            || self.shared.tracks_calls_of(self.function);
        let record = needs_record.then(|| self.record_of(ran.reads.as_deref(), lifetimes));
        Sealed {
            cost: ran.cost,
            record: record.flatten(),
        }
    }

    #[inline(never)]
    fn record_of(&mut self, reads: Option<&Reads>, own: Option<Lifetimes>) -> Option<Arc<Record>> {
        let lifetimes = own.unwrap_or(Lifetimes {
            ttl: None,
            idle: None,
            stale: Duration::ZERO,
        });
        let has_files = !self.is_bypassed() && reads.is_some_and(Reads::has_files);
        let digests = has_files.then(|| self.shared.digests(self.function));
        let (origin, keyed) = (self.origin(), self.key.files());
        let record = Reads::seal(reads, origin, lifetimes, keyed, digests.flatten())?;
        self.heed(&record);
        Some(record)
    }

    /// Gives up the claim if `record` forbids storing.
    pub(crate) fn heed(&mut self, record: &Record) {
        if let Some(reason) = record.uncacheable.as_ref().filter(|_| self.is_claimed()) {
            self.shared.note_unstored(self.function, reason);
            // Its caller has a newer value, so the old one must not come back.
            if self.replaces()
                && self.is_unrivalled()
                && !matches!(**reason, Uncacheable::FailedStage)
            {
                // A store that fails is owed it.
                drop(unobserved(|| {
                    self.shared.invalidate(self.function, &self.key)
                }));
            }
            self.give_up(Ending::Failed);
        }
    }

    /// Offers the value to memory and to the waiters, which ends the claim. Gives the caller's copy,
    /// and false if there was no claim or it had been called off.
    #[inline]
    pub(crate) fn keep<V: Value>(&mut self, value: V, bytes: u64, sealed: &Sealed) -> (V, bool) {
        let replaces = self.replaces();
        self.release_lease();
        let Some(Claim { leader, .. }) = &self.claim else {
            return (value, false);
        };
        let refresh = self.refresh().filter(|_| replaces);
        if let Some(refresh) = refresh
            && self.function.recurses()
            && refresh.is_first(self.shared.callee(self.function))
        {
            // Its other results may rest on this one, and keep no edges that would say so.
            drop(
                self.shared
                    .memory
                    .remove_results(self.function.id, refresh.id),
            );
        }
        let terms = Terms {
            weight: Weight {
                bytes,
                nanos: sealed.cost,
            },
            record: sealed.record.as_ref(),
            max_entries: self.options().max_entries,
        };
        let kept = self.table().finish(leader, value, terms, refresh);
        self.claim = None;
        kept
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

    /// Counts a store's hit, and gives what [`keep`](Self::keep) needs to know of it.
    pub(crate) fn note_loaded(&self, loaded: &Loaded) -> Sealed {
        (self.shared).note_hit(self.function, loaded.tier, loaded.cost);
        Sealed {
            cost: nanos(loaded.cost),
            record: loaded.record.clone(),
        }
    }

    /// Ends a run that has nothing to store. It may read files.
    pub(crate) fn end_unstored(&mut self, ran: &Ran) {
        self.give_up(Ending::Failed);
        let lifetimes = self.lifetimes(self.options().ttl_without_value());
        let sealed = self.has_callers().then(|| self.seal(ran, lifetimes));
        self.tell(sealed.and_then(|it| it.record).as_deref(), Source::Body);
    }

    /// Whether nobody has invalidated or replaced this very call since its run began.
    fn is_unrivalled(&self) -> bool {
        // The stores are invalidated before memory, so a recursive run that began in between has a
        // valid lease and has read stale entries.
        let (origin, own) = (self.origin(), self.function.subject(&self.key));
        self.is_current() && !origin.cache.has_changed(own, origin.since, origin.cause)
    }

    /// The lease, if the stores should have this result.
    fn publication<'a>(
        &'a mut self,
        sealed: &'a Sealed,
        value: Erased<'a>,
    ) -> Option<Publication<'a>> {
        let lease = self.claim.as_mut()?.lease.take()?;
        if let Some(note) = sealed.record.as_deref().and_then(Record::untracked) {
            self.shared.report_untracked(self.function, note);
            return None;
        }
        let reason = self.notes.as_mut().and_then(|notes| notes.reason.take());
        let origin = self.origin();
        (self.replaces() || self.is_unrivalled()).then(|| Publication {
            key: &self.key,
            lease,
            value,
            record: sealed.record.as_deref(),
            origin,
            cost: Duration::from_nanos(sealed.cost),
            reason,
        })
    }
}

/// Gives the stores the results of one function, all at once, and announces those that replace older
/// ones. A call whose key was invalidated meanwhile loses its claim. Gives the first fault. It blocks.
#[inline(never)]
pub(crate) fn publish(results: &mut [(&mut Call, &Sealed, Erased<'_>)]) -> Option<Error> {
    let first = &results.first()?.0;
    let (shared, function, codec) = (first.shared.clone(), first.function, first.options().codec);
    let cause = first.refresh().map_or(0, |refresh| refresh.id);
    for (call, ..) in results.iter_mut().filter(|(call, ..)| call.replaces()) {
        let invalidating = (shared.invalidations).begin(function.subject(&call.key), cause);
        call.claim.as_mut()?.invalidating = Some(Box::new(invalidating));
    }
    let (places, publications): (Vec<usize>, Vec<_>) = (results.iter_mut().enumerate())
        .filter_map(|(at, (call, sealed, value))| Some((at, call.publication(sealed, *value)?)))
        .unzip();
    let published = match codec.filter(|_| !places.is_empty()) {
        Some(codec) => unobserved(|| shared.publish_all(function, codec, publications)),
        None => publications.into_iter().filter_map(|_| None).collect(),
    };
    let (mut fault, mut replaced) = (None, Vec::new());
    for (at, published) in places.into_iter().zip(published) {
        let call = &mut results[at].0;
        if published.fate == Fate::Current {
            fault = fault.or(published.fault);
            continue;
        }
        if call.replaces() {
            // A later refresh may have taken the lease over. Until it ends, callers wait for it.
            call.table().remove();
            replaced
                .extend((published.fate == Fate::Outdated).then(|| function.subject(&call.key)));
        }
        call.give_up(Ending::Left);
    }
    let kept = results.iter().filter(|(call, ..)| call.replaces());
    replaced.extend(kept.map(|(call, ..)| function.subject(&call.key)));
    for subject in replaced {
        if let Err(error) = shared.announce_call(function, subject, cause) {
            // Unlike `set`, a refresh cannot return it.
            if cause != 0 {
                shared.report_undelivered(function, &error);
            }
            fault.get_or_insert(error);
        }
    }
    fault
}
