//! The steps of a miss, which the sync and async runs put in order.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use super::claim::{HeldClaim, Polling};
use super::offload::drop_elsewhere;
use super::scope::{Refresh, Scope};
use super::stopwatch::{Lap, note_wait};
use super::{Begun, Value};
use crate::cache::{Function, Shared};
use crate::codec::{Codec, Stored};
use crate::flight::{Caller, Company, Lead, Parcel, Role, Runner, Waited, Waiter};
use crate::guarded::{discard, guarded};
use crate::key::{Key, KeyWriter, Slot};
use crate::memory::Worth;
use cachey_store::{Access, Address, Lookup, Tier};

/// A value, or the call that will get one. No call means to run the body uncached.
pub(crate) type Routed<V> = Begun<V, Option<Box<Call>>>;

/// One call between its miss and its result. Dropping it hands its run to a waiter.
pub(crate) struct Call {
    pub(super) shared: Arc<Shared>,
    pub(super) function: &'static Function,
    pub(super) key: Key,
    pub(super) is_async: bool,
    /// The refresh that has yet to recompute this key.
    refresh: Option<Arc<Refresh>>,
    /// The body will not run, so finding nothing is no miss.
    only_looks: bool,
    lead: Option<Lead>,
    claim: Option<HeldClaim>,
}

/// Where a call stands after asking who runs its key.
pub(super) enum Turn<V> {
    Hit(V),
    Lead,
    Wait(Waiter),
}

/// What the stored tiers said.
pub(super) enum Found<V> {
    Hit(Stored<V>),
    /// Another process is computing it. Ask again after this pause.
    Busy(Duration),
    Miss,
}

pub(super) struct Answer<V> {
    found: Found<V>,
    claim: Option<HeldClaim>,
    /// The tiers' explanation of a miss, if it will be logged.
    reason: Option<String>,
}

impl<V> From<Found<V>> for Answer<V> {
    fn from(found: Found<V>) -> Self {
        Self {
            found,
            claim: None,
            reason: None,
        }
    }
}

/// One call's questions to the stored tiers. It can be sent to another thread.
pub(super) struct Inquiry<V> {
    shared: Arc<Shared>,
    function: &'static Function,
    address: Address,
    codec: Codec<V>,
    access: Access,
    polling: Option<Polling>,
}

impl<V: 'static> Inquiry<V> {
    /// Blocks.
    pub(super) fn ask(&mut self) -> Answer<V> {
        loop {
            let mut slot = None;
            match self.shared.look_stored(
                self.function,
                &self.address,
                self.codec,
                self.access,
                &mut slot,
            ) {
                None => return Found::Miss.into(),
                Some(Lookup::Hit(tier)) => {
                    return slot
                        .map_or(Found::Miss, |it| Found::Hit(Stored { tier, ..it }))
                        .into();
                }
                Some(Lookup::Miss(claim)) => {
                    let reason =
                        Shared::logs_misses().then(|| self.shared.explain_stored(&self.address));
                    return Answer {
                        found: Found::Miss,
                        claim: Some(HeldClaim::new(claim)),
                        reason: reason.flatten(),
                    };
                }
                Some(Lookup::Busy) => {}
            }
            let polling = self.polling.get_or_insert_with(|| {
                Polling::start(self.shared.max_wait, self.function.typical_run())
            });
            match polling.next_pause() {
                Some(pause) => return Found::Busy(pause).into(),
                None => self.access = Access::Alone,
            }
        }
    }
}

impl Call {
    #[inline(never)]
    pub(super) fn route_written<V: Value>(
        shared: &Arc<Shared>,
        function: &'static Function,
        writer: KeyWriter,
    ) -> Routed<V> {
        let key = shared.finish_key(function, writer);
        Self::route(shared, function, key, Scope::current())
    }

    pub(crate) fn route<V: Value>(
        shared: &Arc<Shared>,
        function: &'static Function,
        key: Key,
        scope: Option<Scope>,
    ) -> Routed<V> {
        if !key.is_cacheable() {
            shared.note_miss(function, || {
                "an argument cannot be keyed, or names a file that cannot be read".to_owned()
            });
            return Begun::Miss(None);
        }
        let refresh = match scope {
            Some(Scope::Refresh(refresh))
                if !refresh.is_done(shared, function.slot(key.bytes())) =>
            {
                Some(refresh)
            }
            _ => None,
        };
        if refresh.is_none()
            && let Some(value) = guarded(|| shared.get(function, key.bytes())).flatten()
        {
            return Begun::Hit(value);
        }
        Begun::Miss(Some(Self::new(shared, function, key, refresh)))
    }

    /// For a short key outside any scope, which the hit path has already looked for.
    #[inline(never)]
    pub(super) fn of_short(
        shared: &Arc<Shared>,
        function: &'static Function,
        key: Key,
    ) -> Box<Self> {
        shared.memory.expect(function.slot(key.bytes()));
        Self::new(shared, function, key, None)
    }

    #[inline]
    pub(crate) fn new(
        shared: &Arc<Shared>,
        function: &'static Function,
        key: Key,
        refresh: Option<Arc<Refresh>>,
    ) -> Box<Self> {
        for dependency in key.dependencies() {
            dependency.watch();
        }
        Box::new(Self {
            shared: Arc::clone(shared),
            function,
            key,
            is_async: false,
            refresh,
            only_looks: false,
            lead: None,
            claim: None,
        })
    }

    pub(crate) fn only_look(&mut self) {
        self.only_looks = true;
    }

    pub(crate) fn is_refreshing(&self) -> bool {
        self.refresh.is_some()
    }

    fn slot(&self) -> Slot<'_> {
        self.function.slot(self.key.bytes())
    }

    pub(super) fn join<V: Value>(&mut self) -> Turn<V> {
        let caller = Caller {
            runner: if self.is_async {
                Runner::Future
            } else {
                Runner::this_thread()
            },
            refresh: self.refresh.as_ref().map(|refresh| refresh.id),
            patience: self.shared.patience(self.function),
        };
        match self.shared.flights.join(self.slot(), caller) {
            Role::Lead(lead) => self.take_lead(lead),
            Role::Wait(waiter) => Turn::Wait(waiter),
        }
    }

    pub(super) fn after_wait<V: Value>(&mut self, waited: Waited) -> Turn<V> {
        match waited {
            Waited::Promoted(lead) => self.take_lead(lead),
            Waited::Delivered(parcel) => match guarded(|| parcel.value::<V>().cloned()).flatten() {
                Some(value) => {
                    self.shared
                        .note_hit(self.function, Tier::Memory, parcel.cost);
                    Turn::Hit(value)
                }
                None => self.join(),
            },
            Waited::CalledOff => self.join(),
        }
    }

    /// Looks once more, since an earlier run may have ended between the miss and now.
    fn take_lead<V: Value>(&mut self, lead: Lead) -> Turn<V> {
        self.lead = Some(lead);
        if self
            .refresh
            .as_ref()
            .is_some_and(|refresh| !refresh.is_done(&self.shared, self.slot()))
        {
            return Turn::Lead;
        }
        self.refresh = None;
        let Some((value, saved)) = guarded(|| self.shared.memory.get(self.slot())).flatten() else {
            return Turn::Lead;
        };
        self.give_up();
        self.shared.emit_hit(self.function, Tier::Memory, saved);
        Turn::Hit(value)
    }

    /// `None` unless the function is `persist`.
    pub(super) fn inquiry<V>(&self, codec: Option<Codec<V>>) -> Option<Inquiry<V>> {
        Some(Inquiry {
            codec: codec?,
            address: self.function.address(&self.key)?,
            shared: Arc::clone(&self.shared),
            function: self.function,
            access: match self.lead.as_ref()?.company {
                _ if self.refresh.is_some() => Access::Overwrite,
                Company::Refresher => Access::Beside,
                Company::Leader => Access::Alone,
                Company::Nobody => Access::Share,
            },
            polling: None,
        })
    }

    /// Keeps the claim and the books for an answer from the stored tiers.
    pub(super) fn take_answer<V>(&mut self, answer: Answer<V>, inquiry: &Inquiry<V>) -> Found<V> {
        self.claim = answer.claim;
        match (&answer.found, &self.lead, &inquiry.polling) {
            (Found::Busy(_), Some(lead), _) => self.shared.flights.reassure(lead),
            (_, _, Some(polling)) => note_wait(polling.since),
            _ => {}
        }
        if matches!(answer.found, Found::Miss) {
            self.note_miss(answer.reason);
        }
        answer.found
    }

    /// Whether a computed value may be stored and shared at all.
    pub(super) fn wants<V>(&self, value: &V, cache_if: impl FnOnce(&V) -> bool) -> bool {
        self.shared.is_enabled() && guarded(|| cache_if(value)) == Some(true)
    }

    pub(super) fn note_miss(&self, stored_reason: Option<String>) {
        if self.only_looks {
            return;
        }
        self.shared
            .note_miss(self.function, || match stored_reason {
                _ if self.refresh.is_some() => "it was refreshed".to_owned(),
                Some(reason) => reason,
                None => self.shared.explain_absence(self.slot()),
            });
    }

    /// Brings a stored result into memory, with its original cost and expiry.
    pub(crate) fn promote<V: Value>(
        &mut self,
        stored: Stored<V>,
        size: impl FnOnce(&V) -> usize,
    ) -> V {
        let Stored {
            value,
            cost,
            expires,
            tier,
        } = stored;
        let now = Instant::now();
        let left = |expires: SystemTime| {
            expires
                .duration_since(SystemTime::now())
                .unwrap_or_default()
        };
        let expires = expires.and_then(|expires| now.checked_add(left(expires)));
        let (value, _) = self.share(value, size, cost, expires);
        self.shared.note_hit(self.function, tier, cost);
        value
    }

    /// The work of writing a result to the stored tiers, if there is any. It blocks, and gives
    /// false if the result was invalidated meanwhile.
    pub(crate) fn publication<V: 'static>(
        &mut self,
        codec: Option<Codec<V>>,
        lap: Lap,
        ttl: Option<Duration>,
    ) -> Option<impl FnOnce(&V) -> bool + Send + 'static + use<V>> {
        let (codec, lead) = (codec?, self.lead.as_ref()?);
        // A refresh must replace what is stored, however cheap its run was.
        let is_wanted = self.refresh.is_some()
            || (self.shared.is_worth_keeping(lap.cost)
                && self.shared.may_publish(self.function, lead));
        let held = self.claim.take_if(|_| is_wanted)?;
        let (shared, function) = (Arc::clone(&self.shared), self.function);
        let expires =
            ttl.and_then(|ttl| (SystemTime::now() - lap.ended.elapsed()).checked_add(ttl));
        let refreshed = self.refresh.is_some().then(|| self.key.bytes().to_vec());
        Some(move |value: &V| {
            let is_current = shared.publish(function, held.claim, value, codec, lap.cost, expires);
            if let Some(arguments) = refreshed.filter(|_| !is_current) {
                // A later refresh took the claim over. Until it ends, callers wait for it.
                drop(shared.memory.remove(function.slot(&arguments)));
            }
            is_current
        })
    }

    /// Ends a run that computed `value`.
    pub(super) fn store<V: Value>(
        &mut self,
        value: V,
        size: impl FnOnce(&V) -> usize,
        lap: Lap,
        ttl: Option<Duration>,
    ) -> V {
        let expires = ttl.and_then(|ttl| lap.ended.checked_add(ttl));
        let (value, was_first) = self.share(value, size, lap.cost, expires);
        // A run that another overtook was probably stalled, and says nothing of the next.
        if was_first && !lap.has_waited {
            self.function.note_run(lap.cost);
        }
        value
    }

    /// Offers `value` to memory and to the waiters. Also says whether this ended the run.
    pub(crate) fn share<V: Value>(
        &mut self,
        value: V,
        size: impl FnOnce(&V) -> usize,
        cost: Duration,
        expires: Option<Instant>,
    ) -> (V, bool) {
        let bytes = guarded(|| size(&value) as u64).unwrap_or(u64::MAX);
        let worth = Worth {
            bytes,
            cost,
            expires,
        };
        // The cache keeps the value that was measured, and nothing too large is ever cloned for it.
        let copy = self
            .shared
            .might_keep(&worth)
            .then(|| guarded(|| value.clone()))
            .flatten();
        let (returned, mut kept) = match copy {
            Some(copy) => (copy, Some(value)),
            None => (value, None),
        };
        let offered = self.lead.take().and_then(|lead| {
            self.shared.flights.finish(
                lead,
                || guarded(|| Parcel::new(returned.clone(), cost)),
                || {
                    if let Some(refresh) = &self.refresh {
                        refresh.mark_done(&self.shared, self.slot());
                    }
                    self.shared.offer(self.slot(), kept.take(), worth)
                },
            )
        });
        discard(kept);
        let has_ended = offered
            .map(|offered| self.shared.announce(self.function, offered))
            .is_some();
        (returned, has_ended)
    }

    /// The claim goes first, so that the successor does not find it held.
    fn give_up(&mut self) {
        match self.claim.take() {
            Some(claim) if self.is_async => drop_elsewhere(claim),
            claim => drop(claim),
        }
        if let Some(lead) = self.lead.take() {
            self.shared.flights.give_up(lead);
        }
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        self.give_up();
    }
}

/// Whether the files and tasks in `key` are still what the key says. It may read files.
pub(super) fn inputs_hold(key: &Key) -> bool {
    key.files_unchanged()
        && key
            .dependencies()
            .iter()
            .all(|dependency| dependency.still_holds())
}
