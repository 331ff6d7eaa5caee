//! Looking for a result: in memory, in another caller's run, and then in the stores.
//!
//! A search never waits. It names its [`Obstacle`], and is repeated once that has passed.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use super::call::{Answer, Call};
use super::claim::Joined;
use super::store::Sealed;
use crate::Tier;
use crate::cache::{Purpose, Shared};
use crate::call::errors::SharedError;
use crate::call::shape::{AnyValue, Value};
use crate::context::Source;
use crate::flight::{Ending, Ticket};
use crate::guarded::guarded;
use crate::memory::Kept;
use crate::record::{Record, Uncacheable, revision};

/// Clones a result, which is all of a search that is compiled for each type. It gives nothing for
/// another type, or if `Clone` panics.
pub(super) type Copier = fn(&Kept) -> Option<AnyValue>;

/// What a search may do.
#[derive(Clone, Copy)]
pub(crate) struct Search {
    pub(super) copy: Copier,
    /// False on an executor's thread.
    pub(crate) may_block: bool,
    pub(crate) body: Body,
}

/// Where the body would run if nothing were found.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Body {
    Here,
    /// Apart from the caller, if that has a stale value.
    Background,
    /// The caller only looks.
    Nowhere,
}

#[derive(Clone, Copy)]
pub(crate) enum Obstacle {
    /// It needs a thread that may block, and there it can go on at once.
    Io,
    /// Another caller is running the key.
    Flight(Ticket),
    /// Another process is. Ask again after this pause.
    Process(Duration),
}

/// With no answer, the body must run. Without a claim, its result is only for its callers.
pub(crate) type Outcome = Result<Option<Answer>, Obstacle>;

impl Search {
    pub(crate) const fn of<V: Value>(body: Body) -> Self {
        Self {
            copy: |kept| Some(Box::new(guarded(|| kept.cloned::<V>())??)),
            may_block: true,
            body,
        }
    }

    pub(crate) fn blocking(self, may_block: bool) -> Self {
        Self { may_block, ..self }
    }

    fn io(self) -> Result<(), Obstacle> {
        self.may_block.then_some(()).ok_or(Obstacle::Io)
    }
}

impl Answer {
    pub(super) fn of(value: AnyValue, kept: &Kept, source: Source) -> Self {
        let (cost, record) = (kept.nanos, kept.record().cloned());
        Self {
            value,
            sealed: Sealed { cost, record },
            source,
        }
    }

    fn from_memory(kept: &Kept, how: Search) -> Option<Self> {
        let error = || (Search::of::<SharedError>(how.body).copy)(kept);
        let value = (how.copy)(kept).or_else(error)?;
        Some(Self::of(value, kept, Source::Fresh(Tier::Memory)))
    }

    /// Whether it is from a store, and has yet to be kept in memory.
    pub(crate) fn is_loaded(&self) -> bool {
        matches!(self.source, Source::Fresh(tier) if tier != Tier::Memory)
    }
}

impl Call {
    #[inline(never)]
    pub(crate) fn search(&mut self, how: Search) -> Outcome {
        loop {
            if let Some(answer) = self.answer_or_claim(how)? {
                return Ok(Some(answer));
            }
            if how.body == Body::Background
                && let Some(answer) = self.answer_meanwhile()
            {
                return Ok(Some(answer));
            }
            let Some(codec) = self.options().codec.filter(|_| self.is_claimed()) else {
                return Ok(None);
            };
            how.io()?;
            match Self::ask_stores(&mut [self], codec, how, Purpose::Compute).pop() {
                None | Some(Err(Obstacle::Io)) => {}
                Some(outcome) => return outcome,
            }
        }
    }

    /// The search within this process. With no answer, the call holds the claim if it can use one.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn answer_or_claim(&mut self, how: Search) -> Outcome {
        loop {
            if !mem::take(&mut self.is_absent) {
                if let Some(answer) = self.recall(how)? {
                    self.give_up(Ending::Left);
                    return Ok(Some(answer));
                }
                if self.is_claimed() || !self.uses_cache() {
                    return Ok(None);
                }
            }
            match self.join(how.body == Body::Background && self.is_revalidation_overdue()) {
                Joined::Vacant if self.notes.is_none() => return Ok(None),
                Joined::Vacant | Joined::Occupied => {}
                Joined::Cycle => return Ok(None),
                Joined::Behind(ticket) => return Err(Obstacle::Flight(ticket)),
                Joined::Declined => return Ok(self.serve_stale()),
            }
        }
    }

    /// Takes what another run has delivered, or else what memory has. It claims nothing.
    #[inline(never)]
    pub(crate) fn recall(&mut self, how: Search) -> Outcome {
        if self.notes.as_ref().is_some_and(|it| it.unread.is_some()) {
            how.io()?;
        }
        if let Some(writer) = self.notes.as_mut().and_then(|it| it.unread.take()) {
            let digests = (!self.is_bypassed()).then(|| self.shared.digests(self.function));
            self.key = writer.finish(digests.flatten());
        }
        self.since = revision();
        if let Some(kept) = self.notes.as_ref().and_then(|it| it.delivered.clone()) {
            // A caller that took over from a failed refresh may have delivered the old value. And any
            // may have been invalidated since its leader last looked, and before this call began.
            let holds = !self.is_refreshing() && self.holds(kept.record(), how)?;
            self.notes().delivered = None;
            if let Some(answer) = holds.then(|| Answer::from_memory(&kept, how)).flatten() {
                (self.shared).note_hit(self.function, Tier::Memory, kept.nanos);
                return Ok(Some(answer));
            }
        }
        let is_refreshing = self.replaces() || (!self.is_claimed() && self.is_refreshing());
        let asks = self.uses_cache() && !is_refreshing;
        let kept = asks.then(|| self.shared.memory.find(self.slot())).flatten();
        let answer = kept.map_or(Ok(None), |kept| self.weigh(kept, how))?;
        self.drop_unusable_stale();
        Ok(answer)
    }

    /// Takes memory's result if it is fresh, and otherwise sees what use it still has.
    fn weigh(&mut self, kept: Kept, how: Search) -> Outcome {
        if let Some(record) = kept.record() {
            let (clock, window) = (&self.shared.clock, self.options().stale());
            let is_in_time = record.is_fresh(clock) || record.is_within(window, clock);
            let holds = is_in_time && self.holds(Some(record), how)?;
            let clock = &self.shared.clock;
            if !(holds && record.is_fresh(clock) && record.note_use(clock)) {
                if Shared::logs_misses() {
                    self.notes().reason =
                        record.why_outdated(self.function.subject(&self.key), clock);
                }
                return Ok(holds.then(|| self.recall_stale(kept, how)).flatten());
            }
        }
        Ok(Answer::from_memory(&kept, how).inspect(|_| {
            self.shared.memory.count_use(self.slot(), &kept);
            (self.shared).emit_hit(self.function, Tier::Memory, kept.nanos);
        }))
    }

    /// Whether nothing that a result rests on has changed.
    fn holds(&mut self, record: Option<&Arc<Record>>, how: Search) -> Result<bool, Obstacle> {
        let Some(record) = record.filter(|it| it.has_files() && it.is_valid()) else {
            return Ok(record.is_none_or(|record| record.is_valid()));
        };
        let checked = self.notes().checked.as_ref();
        if let Some((_, holds)) = checked.filter(|it| Arc::ptr_eq(&it.0, record)) {
            return Ok(*holds);
        }
        how.io()?;
        let holds = (record.changed_file(self.shared.digests(self.function))).is_none();
        self.notes().checked = Some((Arc::clone(record), holds));
        Ok(holds)
    }

    /// Counts the miss of a call whose body is about to run.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn note_miss(&mut self) {
        if !self.is_bypassed() {
            if self.replaces() || Shared::logs_misses() {
                self.explain_miss();
            }
            self.shared.note_miss(self.function);
        }
    }

    #[cold]
    fn explain_miss(&mut self) {
        if self.replaces() {
            self.notes().reason = Some("it was refreshed".to_owned());
        } else if !self.key.is_cacheable() {
            self.notes().reason = Some(Uncacheable::Unkeyed.to_string());
        }
        if Shared::logs_misses() {
            let reason = self.notes().reason.clone();
            self.shared.log_miss(self.function, &self.key, reason);
        }
    }
}
