//! A miss's dealings with the stores. They all block.

use std::any::Any;
use std::time::Duration;

use super::call::{Answer, Call};
use super::search::{Body, Obstacle, Outcome, Search};
use super::store::Sealed;
use crate::Error;
use crate::cache::{Count, Loaded, Lookup, Publication, Purpose, Request, ValueCodec};
use crate::call::options::Span;
use crate::clock::nanos;
use crate::context::{Context, Frame, Source};
use crate::flight::{Ending, Flight};
use crate::key::Fingerprint;
use crate::record::{Record, revision};
use crate::terms::{Access, Fate};

/// A lookup brings the cache up to date with others' invalidations, which then seem to overlap it.
const MOST_RETRIES: u8 = 2;

pub(super) type Erased<'a> = &'a (dyn Any + Send + Sync);

impl Call {
    /// Asks for the claimed keys of one function, all at once.
    #[inline(never)]
    pub(crate) fn ask_stores(
        calls: &mut [&mut Self],
        codec: ValueCodec,
        how: Search,
        purpose: Purpose,
    ) -> Vec<Outcome> {
        let (shared, function) = (calls[0].shared.clone(), calls[0].function);
        let (heard, since) = (shared.heard(), revision());
        calls.iter_mut().for_each(|call| call.since = since);
        let waits = Vec::from_iter(calls.iter_mut().map(|it| it.notes.as_mut()?.waiting.take()));
        let requests = calls.iter().zip(waits).map(|(call, waiting)| {
            let mut request = call.request();
            (request.may_run, request.waiting) = (how.body != Body::Nowhere, waiting);
            if (call.notes.iter()).all(|it| !it.has_loaded_stale && it.stale.is_none()) {
                request.stale = call.options().stale();
            }
            request
        });
        let lookups =
            unobserved(|| shared.ask_stores(function, codec, requests.collect(), purpose));
        let has_news = heard != shared.heard();
        let take = |(call, lookup): (&mut &mut Self, Lookup)| {
            if has_news && call.was_overlapped(&lookup) {
                drop(lookup);
                call.give_up(Ending::Left);
                return Err(Obstacle::Io);
            }
            call.take_lookup(lookup, how)
        };
        calls.iter_mut().zip(lookups).map(take).collect()
    }

    /// The fresh result that a store has under the key with this fingerprint. It needs no claim, and
    /// counts no use.
    pub(crate) fn peek_stores(&mut self, at: Fingerprint) -> Option<Loaded> {
        self.since = revision();
        let (codec, request) = (self.options().codec?, self.request());
        unobserved(|| self.shared.peek_stores(self.function, codec, &request, at))
    }

    /// For a fresh result only, by a caller that just looks.
    fn request(&self) -> Request<'_> {
        Request {
            key: &self.key,
            origin: self.origin(),
            access: self.claim.as_ref().map_or(Access::Alone, |it| it.access),
            ttl: self.options().ttl.and_then(Span::fixed),
            stale: Duration::ZERO,
            may_run: false,
            waiting: None,
        }
    }

    /// Whether this lookup's outcome could not be kept, and another is worth trying.
    fn was_overlapped(&mut self, lookup: &Lookup) -> bool {
        let is_invalid =
            matches!(lookup, Lookup::Found(Loaded { record: Some(it), .. }) if !it.is_valid());
        let is_lost = is_invalid || !self.is_current();
        let retries = &mut self.notes().retries;
        *retries = retries.saturating_add(is_lost.into());
        is_lost && *retries <= MOST_RETRIES
    }

    fn take_lookup(&mut self, lookup: Lookup, how: Search) -> Outcome {
        match lookup {
            Lookup::Found(it) if it.record.iter().any(|it| !it.is_fresh(&self.shared.clock)) => {
                self.keep_stale(it, how);
                Err(Obstacle::Io)
            }
            Lookup::Found(loaded) => {
                let (cost, record) = (nanos(loaded.cost), loaded.record);
                self.shared.note_hit(self.function, loaded.tier, cost);
                Ok(Some(Answer {
                    value: loaded.value,
                    sealed: Sealed { cost, record },
                    source: Source::Fresh(loaded.tier),
                }))
            }
            Lookup::Busy { pause, waiting } => {
                if let Some(stale) = self.prefers_stale().then(|| self.serve_stale()).flatten() {
                    return Ok(Some(stale));
                }
                if !std::mem::replace(&mut self.notes().has_waited, true) {
                    self.shared.count(self.function, Count::Wait);
                }
                self.notes().waiting = Some(waiting);
                if let Some(claim) = &self.claim {
                    (self.shared.memory).with_flight(claim.leader.ticket, Flight::reassure);
                }
                Err(Obstacle::Process(pause))
            }
            Lookup::Absent { lease, reason } => {
                self.claim.as_mut().ok_or(Obstacle::Io)?.lease = lease;
                if reason.is_some() {
                    self.notes().reason = reason;
                }
                Ok(None)
            }
        }
    }

    /// Whether nobody has invalidated or replaced this very call since its run began.
    pub(super) fn is_unrivalled(&self) -> bool {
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
        (self.replaces() || self.is_unrivalled()).then(|| Publication {
            key: &self.key,
            lease,
            value,
            record: sealed.record.as_deref(),
            origin: self.origin(),
            cost: Duration::from_nanos(sealed.cost),
            reason,
        })
    }
}

/// Gives the stores the results of one function, all at once, and announces those that replace older
/// ones. A call whose key was invalidated meanwhile loses its claim. Gives the first fault.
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
    let publish = move |codec| unobserved(|| shared.publish_all(function, codec, publications));
    let published = codec.filter(|_| !places.is_empty()).map(publish);
    let (mut fault, mut replaced) = (None, Vec::new());
    for (at, published) in places.into_iter().zip(published.into_iter().flatten()) {
        let call = &mut results[at].0;
        if published.fate == Fate::Current {
            fault = fault.or(published.fault);
            continue;
        }
        if call.replaces() {
            // A later refresh may have taken the lease over. Until it ends, callers wait for it.
            drop(call.shared.memory.remove(call.slot(), false));
            replaced.extend((published.fate == Fate::Outdated).then_some(at));
        }
        call.give_up(Ending::Left);
    }
    replaced.extend((0..results.len()).filter(|at| results[*at].0.replaces()));
    for call in replaced.into_iter().map(|at| &results[at].0) {
        if let Err(error) =
            (call.shared).announce_call(function, function.subject(&call.key), cause)
        {
            // Unlike `set`, a refresh cannot return it.
            if cause != 0 {
                call.shared.report_undelivered(function, &error);
            }
            fault.get_or_insert(error);
        }
    }
    fault
}

/// What serde makes on the way to or from a store, such as an `InputFile`, is no read of the caller's.
pub(super) fn unobserved<T>(action: impl FnOnce() -> T) -> T {
    Context::for_run(Some(Frame::default())).enter(action)
}
