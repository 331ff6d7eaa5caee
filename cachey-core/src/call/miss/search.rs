//! Looking for a result: in memory, in another caller's run, and in the stores.
//!
//! A search never waits. It names its [`Obstacle`], and is repeated once that has passed.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use super::call::{Answer, Call, Next};
use super::claim::Joined;
use crate::Tier;
use crate::cache::{Count, Loaded, Lookup, Request, Shared, ValueCodec};
use crate::call::errors::SharedError;
use crate::call::options::Span;
use crate::call::table::ValueType;
use crate::context::{Context, Frame, Source};
use crate::flight::{Ending, SharedResult};
use crate::key::Fingerprint;
use crate::record::{Record, Uncacheable, revision};
use crate::terms::Access;

/// A lookup brings the cache up to date with others' invalidations, which then seem to overlap it.
const MOST_RETRIES: u8 = 2;

/// What a search may do.
#[derive(Clone, Copy)]
pub(crate) struct Search {
    pub(crate) values: &'static ValueType,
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

pub(crate) enum Found {
    Answer(Answer),
    /// From a store. The call holds the claim, to keep it in memory.
    Loaded(Loaded),
    /// The caller can have this stale answer now, while the search and the run go on without it.
    Meanwhile(Answer),
    /// The body must run. Without a claim, its result is only for its callers.
    Nothing,
}

#[derive(Clone, Copy)]
pub(crate) enum Obstacle {
    /// It needs a thread that may block.
    Io,
    /// Another caller is running the key.
    Flight,
    /// Another process is. Ask again after this pause.
    Process(Duration),
}

/// What a call knows of the files in a record.
#[derive(Clone, Copy, Eq, PartialEq)]
enum Files {
    Unchecked,
    Unchanged,
    Changed,
}

impl Search {
    pub(crate) fn new(values: &'static ValueType) -> Self {
        Self {
            values,
            may_block: true,
            body: Body::Here,
        }
    }

    fn io(self) -> Result<(), Obstacle> {
        self.may_block.then_some(()).ok_or(Obstacle::Io)
    }
}

impl Call {
    #[inline]
    pub(crate) fn search(&mut self, how: Search) -> Result<Found, Obstacle> {
        loop {
            if let Some(answer) = self.answer_or_claim(how)? {
                return Ok(Found::Answer(answer));
            }
            if how.body == Body::Background
                && let Some(answer) = self.answer_meanwhile(how.values)
            {
                return Ok(Found::Meanwhile(answer));
            }
            let Some(codec) = self.options().codec.filter(|_| self.is_claimed()) else {
                return Ok(Found::Nothing);
            };
            how.io()?;
            if let Some(found) = Self::ask_stores(&mut [self], codec, how).pop().flatten() {
                return found;
            }
        }
    }

    /// The search within this process. With no answer, the call holds the claim if it can use one.
    #[inline]
    pub(crate) fn answer_or_claim(&mut self, how: Search) -> Result<Option<Answer>, Obstacle> {
        loop {
            if !matches!(self.next, Next::Join) {
                if let Some(answer) = self.recall(how)? {
                    self.give_up(Ending::Left);
                    return Ok(Some(answer));
                }
                if self.is_claimed() || !self.uses_cache() {
                    return Ok(None);
                }
            }
            self.next = Next::AskMemory;
            match self.join(how.body == Body::Background && self.is_revalidation_overdue()) {
                Joined::Vacant if self.notes.is_none() => return Ok(None),
                Joined::Vacant | Joined::Occupied => {}
                Joined::Cycle => return Ok(None),
                Joined::Queued => return Err(Obstacle::Flight),
                Joined::Declined => return Ok(self.serve_stale()),
            }
        }
    }

    pub(crate) fn uses_cache(&self) -> bool {
        !self.is_bypassed() && self.key.is_cacheable()
    }

    /// Takes what another run has delivered, or else what memory has. It claims nothing.
    #[inline(never)]
    pub(crate) fn recall(&mut self, how: Search) -> Result<Option<Answer>, Obstacle> {
        self.read_files(how)?;
        if let Next::Receive(result) = &self.next {
            // A caller that took over from a failed refresh may have delivered the old value.
            let answer = match self.is_refreshing() {
                true => None,
                false => self.receive(&Arc::clone(result), how)?,
            };
            self.next = Next::AskMemory;
            if answer.is_some() {
                return Ok(answer);
            }
        }
        let is_refreshing = self.replaces() || (!self.is_claimed() && self.is_refreshing());
        let answer = match self.uses_cache() && !is_refreshing {
            true => self.ask_memory(how)?,
            false => None,
        };
        self.drop_unusable_stale();
        Ok(answer)
    }

    fn read_files(&mut self, how: Search) -> Result<(), Obstacle> {
        if let Next::ReadFiles(_) = self.next {
            how.io()?;
            if let Next::ReadFiles(writer) = mem::replace(&mut self.next, Next::AskMemory) {
                let digests = (!self.is_bypassed()).then(|| self.shared.digests(self.function));
                self.key = writer.finish(digests.flatten());
            }
        }
        Ok(())
    }

    /// The result may have been invalidated since its leader last looked, and before this call began.
    fn receive(&mut self, result: &SharedResult, how: Search) -> Result<Option<Answer>, Obstacle> {
        self.since = revision();
        if let Some(record) = &result.record
            && !(record.is_valid() && self.check_files(record, how)?)
        {
            return Ok(None);
        }
        let copy = |value| (how.values.copy)(value).or_else(|| (SharedError::TYPE.copy)(value));
        Ok(result
            .value
            .as_deref()
            .and_then(|it| copy(it))
            .map(|value| {
                (self.shared).note_hit(self.function, Tier::Memory, result.cost);
                Answer {
                    value,
                    record: result.record.clone(),
                    source: Source::Fresh(Tier::Memory),
                }
            }))
    }

    fn ask_memory(&mut self, how: Search) -> Result<Option<Answer>, Obstacle> {
        loop {
            self.since = revision();
            let (clock, options, mut seen) = (&self.shared.clock, self.options(), None);
            let accept = &mut |record: &Arc<Record>| {
                seen = Some(Arc::clone(record));
                record.is_valid()
                    && record.is_fresh(clock)
                    && self.files_of(record) == Files::Unchanged
                    && record.note_use(clock)
            };
            let value = (how.values.get)(self.table(), accept).or_else(|| {
                (options.error_ttl).and_then(|_| (SharedError::TYPE.get)(self.table(), accept))
            });
            if let Some(value) = value {
                return Ok(Some(Answer {
                    value,
                    record: seen,
                    source: Source::Fresh(Tier::Memory),
                }));
            }
            let Some(record) = seen else { return Ok(None) };
            let is_usable = record.is_valid()
                && (record.is_fresh(clock) || record.is_within(options.stale(), clock));
            match self.files_of(&record) {
                Files::Unchecked if is_usable => _ = self.check_files(&record, how)?,
                files => {
                    if Shared::logs_misses() {
                        let reason = record.why_outdated(self.function.subject(&self.key), clock);
                        self.notes().reason = reason;
                    }
                    let stale = (is_usable && files == Files::Unchanged)
                        .then(|| self.recall_stale(record, how.values));
                    return Ok(stale.flatten());
                }
            }
        }
    }

    fn files_of(&self, record: &Arc<Record>) -> Files {
        let checked = self.notes.as_ref().and_then(|notes| notes.checked.as_ref());
        match checked.filter(|(checked, _)| Arc::ptr_eq(checked, record)) {
            _ if !record.has_files() => Files::Unchanged,
            Some((_, true)) => Files::Unchanged,
            Some((_, false)) => Files::Changed,
            None => Files::Unchecked,
        }
    }

    fn check_files(&mut self, record: &Arc<Record>, how: Search) -> Result<bool, Obstacle> {
        if let files @ (Files::Unchanged | Files::Changed) = self.files_of(record) {
            return Ok(files == Files::Unchanged);
        }
        how.io()?;
        let holds = (record.changed_file(self.shared.digests(self.function))).is_none();
        self.notes().checked = Some((Arc::clone(record), holds));
        Ok(holds)
    }

    /// Asks for the claimed keys of one function, all at once. `None` is to start over. It blocks.
    #[inline(never)]
    pub(crate) fn ask_stores(
        calls: &mut [&mut Self],
        codec: ValueCodec,
        how: Search,
    ) -> Vec<Option<Result<Found, Obstacle>>> {
        Self::look_up(calls, how, |first, requests| {
            first.shared.ask_stores(first.function, codec, requests)
        })
    }

    /// [`ask_stores`](Self::ask_stores), in the manner of `ask`.
    pub(crate) fn look_up(
        calls: &mut [&mut Self],
        how: Search,
        ask: impl FnOnce(&Self, Vec<Request<'_>>) -> Vec<Lookup>,
    ) -> Vec<Option<Result<Found, Obstacle>>> {
        let Some(heard) = calls.first().map(|call| call.shared.heard()) else {
            return Vec::new();
        };
        let waits = calls.iter_mut().map(|call| {
            call.since = revision();
            call.notes.as_mut()?.waiting.take()
        });
        let waits: Vec<_> = waits.collect();
        let had_waited: Vec<bool> = waits.iter().map(Option::is_some).collect();
        let requests = calls.iter().zip(waits).map(|(call, waiting)| {
            let has_stale = (call.notes.as_ref()).is_some_and(|it| it.has_loaded_stale);
            Request {
                key: &call.key,
                origin: call.origin(),
                access: call.claim.as_ref().map_or(Access::Alone, |it| it.access),
                ttl: call.options().ttl.and_then(Span::fixed),
                stale: match has_stale || call.stale().is_some() {
                    true => Duration::ZERO,
                    false => call.options().stale(),
                },
                may_run: how.body != Body::Nowhere,
                waiting,
            }
        });
        let lookups = unobserved(|| ask(calls[0], requests.collect()));
        let has_news = heard != calls[0].shared.heard();
        let take = |((call, lookup), had_waited): ((&mut &mut Self, Lookup), bool)| {
            if has_news && call.was_overlapped(&lookup) {
                drop(lookup);
                call.give_up(Ending::Left);
                return None;
            }
            call.take_lookup(lookup, had_waited, how)
        };
        let answers = calls.iter_mut().zip(lookups).zip(had_waited);
        answers.map(take).collect()
    }

    /// The fresh result that a store has under the key with this fingerprint. It needs no claim, counts
    /// no use, and blocks.
    pub(crate) fn peek_stores(&mut self, at: Fingerprint) -> Option<Loaded> {
        self.since = revision();
        let (codec, ttl) = (
            self.options().codec?,
            self.options().ttl.and_then(Span::fixed),
        );
        let (shared, origin) = (&self.shared, self.origin());
        unobserved(|| shared.peek_stores(self.function, codec, &self.key, at, origin, ttl))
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

    fn take_lookup(
        &mut self,
        lookup: Lookup,
        had_waited: bool,
        how: Search,
    ) -> Option<Result<Found, Obstacle>> {
        match lookup {
            Lookup::Found(loaded) => match &loaded.record {
                Some(record) if !record.is_fresh(&self.shared.clock) => {
                    self.keep_stale(loaded, how);
                    None
                }
                _ => Some(Ok(Found::Loaded(loaded))),
            },
            Lookup::Busy { .. } if self.prefers_stale() => {
                self.serve_stale().map(|it| Ok(Found::Answer(it)))
            }
            Lookup::Busy { pause, waiting } => {
                if !had_waited {
                    self.shared.count(self.function, Count::Wait);
                }
                self.notes().waiting = Some(waiting);
                (self.claim.as_ref()).inspect(|claim| self.shared.memory.reassure(&claim.leader));
                Some(Err(Obstacle::Process(pause)))
            }
            Lookup::Absent { lease, reason } => {
                self.claim.as_mut()?.lease = lease;
                if reason.is_some() {
                    self.notes().reason = reason;
                }
                Some(Ok(Found::Nothing))
            }
        }
    }

    /// Counts the miss of a call whose body is about to run.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn note_miss(&mut self) {
        if self.is_bypassed() {
            return;
        }
        if self.replaces() || Shared::logs_misses() {
            self.explain_miss();
        }
        self.shared.note_miss(self.function);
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

/// What serde makes on the way to or from a store, such as an `InputFile`, is no read of the caller's.
pub(crate) fn unobserved<T>(action: impl FnOnce() -> T) -> T {
    Context::for_run(Some(Frame::default())).enter(action)
}
