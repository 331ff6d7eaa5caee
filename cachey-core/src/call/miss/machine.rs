//! The order of a miss: recall, join, ask the stores, run, seal, publish and keep.

use std::any::Any;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use cachey_store::Tier;

use super::landing::Landing;
use super::output::{Output, SharedError};
use super::state::{Miss, State, Step, Stop};
use crate::cache::{Count, Shared};
use crate::clock::Instant;
use crate::context::{self, Context};
use crate::flight::{Caller, Ending, Role, Runner, SharedResult, Waited};
use crate::memory::Weight;
use crate::record::{Record, Uncacheable, revision};

impl Miss {
    /// Goes on as far as it can without blocking.
    pub(crate) fn advance(&mut self, output: &mut dyn Output) -> Step {
        // In a local, one state leads straight to the next.
        let mut state = mem::replace(&mut self.state, State::Done);
        loop {
            state = match state {
                State::Recall if !self.uses_cache => State::Run,
                State::Recall if !self.key.is_cacheable() => {
                    self.extras().reason = Some(Uncacheable::Unkeyed.to_string());
                    State::Absent
                }
                State::Recall => self.recall(output).unwrap_or_else(|| self.after_recall()),
                State::Join => match self.join() {
                    Role::Lead(leader) => State::Waited(Waited::Promoted(leader)),
                    Role::Wait(waiter) => {
                        self.shared.count(self.function, Count::Wait);
                        return Step::Wait(waiter);
                    }
                    Role::Declined => self.serve_stale(),
                },
                // Memory is asked again, since an earlier run may have ended between the miss and now.
                State::Waited(Waited::Promoted(leader)) => {
                    self.leader = Some(leader);
                    State::Recall
                }
                State::Waited(Waited::Delivered(result)) => self.receive(result, output),
                State::Waited(Waited::CalledOff) => State::Recall,
                State::Detach if !self.may_detach => self.after_detaching(),
                State::KeepStale => self.keep_stale(output),
                State::Pause(_) if self.prefers_stale() => self.serve_stale(),
                State::Pause(pause) => {
                    self.leader
                        .iter()
                        .for_each(|leader| self.shared.flights.reassure(leader));
                    self.state = State::AskStores;
                    return Step::Sleep(pause);
                }
                State::Absent => {
                    self.note_miss();
                    State::Run
                }
                State::Seal if !self.may_read_files() => self.seal(),
                State::Sealed => self.after_sealing(),
                State::Answered => self.answer(),
                state => {
                    let step = match state {
                        State::Detach => Step::Stop(Stop::Detach),
                        State::Run => Step::Stop(Stop::Run),
                        State::Keep => Step::Stop(Stop::Keep),
                        State::Done => Step::Stop(Stop::Done),
                        _ => Step::Io,
                    };
                    if matches!(step, Step::Stop(_))
                        && let Some(polling) = self
                            .extras
                            .as_mut()
                            .and_then(|extras| extras.polling.take())
                    {
                        self.shared.count(self.function, Count::Wait);
                        context::note_wait(polling.since.elapsed(), Duration::ZERO);
                    }
                    self.state = state;
                    return step;
                }
            };
        }
    }

    /// Takes a step that blocks, on any thread. `value` is the body's, once that has run.
    pub(crate) fn io(&mut self, value: Option<&(dyn Any + Send + Sync)>) {
        // What serde makes on the way, such as an `InputFile`, is no read of the caller's.
        let mut context = Context::for_run(Some(Default::default()));
        self.state = context.enter(|| match mem::replace(&mut self.state, State::Done) {
            State::ReadFiles(writer) => {
                self.key = writer.finish(
                    self.shared
                        .digests(self.function)
                        .filter(|_| self.uses_cache),
                );
                State::Recall
            }
            State::CheckFiles(record) => {
                let holds = record
                    .changed_file(self.shared.digests(self.function))
                    .is_none();
                self.extras().checked = Some((record, holds));
                self.extras()
                    .delivered
                    .take()
                    .map_or(State::Recall, State::Waited)
            }
            State::AskStores => self.ask_stores(),
            State::Seal => self.seal(),
            State::Publish if value.is_some_and(|value| self.publish(value)) => State::Keep,
            _ => State::Answered,
        });
    }

    pub(crate) fn is_nested() -> bool {
        Context::with(|context| context.run.is_some())
    }

    pub(crate) fn waited(&mut self, waited: Waited, since: Instant) {
        context::note_wait(since.elapsed(), Duration::ZERO);
        // Files may have changed meanwhile.
        self.extras
            .iter_mut()
            .for_each(|extras| extras.checked = None);
        self.state = State::Waited(waited);
    }

    /// The shell for a thread that may block.
    #[inline(never)]
    pub(crate) fn block(
        &mut self,
        output: &mut dyn Output,
        value: Option<&(dyn Any + Send + Sync)>,
    ) -> Stop {
        loop {
            match self.advance(output) {
                Step::Wait(waiter) => {
                    let since = Instant::now();
                    self.waited(self.shared.flights.wait(waiter, Self::is_nested()), since);
                }
                Step::Io => self.io(value),
                Step::Sleep(pause) => std::thread::sleep(pause),
                Step::Stop(stop) => return stop,
            }
        }
    }

    /// Whether a refresh has yet to recompute this key.
    pub(crate) fn is_refreshing(&mut self) -> bool {
        let slot = self.function.slot(self.key.bytes());
        self.refresh
            .take_if(|refresh| refresh.is_done(self.shared.id, slot));
        self.refresh.is_some()
    }

    /// Whether the record's files hold. `None` until they have been checked.
    fn files_hold(&self, record: &Arc<Record>) -> Option<bool> {
        let checked = self
            .extras
            .as_ref()
            .and_then(|extras| extras.checked.as_ref());
        match checked {
            _ if record.files().is_empty() => Some(true),
            Some((checked, holds)) if Arc::ptr_eq(checked, record) => Some(*holds),
            _ => None,
        }
    }

    /// Asks memory, which answers fresh, stale or absent. `None` is no answer for this call.
    fn recall(&mut self, output: &mut dyn Output) -> Option<State> {
        if self.is_refreshing() {
            return None;
        }
        self.since = revision();
        let (shared, slot, mut seen, mut error) =
            (&self.shared, self.slot(), None, None::<SharedError>);
        let accept = &mut |record: &Arc<Record>| {
            seen = Some(Arc::clone(record));
            record.is_valid()
                && record.is_fresh(&shared.clock)
                && self.files_hold(record) == Some(true)
                && record.note_use(&shared.clock)
        };
        let cost = (output.recall(&shared.memory, slot, accept)).or_else(|| {
            self.options
                .error_ttl
                .and_then(|_| error.recall(&shared.memory, slot, accept))
        });
        if let Some(cost) = cost {
            self.record = seen;
            if error.is_some() {
                self.extras().error = error;
            }
            self.give_up(Ending::Left);
            self.shared.emit_hit(self.function, Tier::Memory, cost);
            return Some(State::Answered);
        }
        if let Some(record) = seen.as_ref().filter(|_| Shared::logs_misses()) {
            let own = self.function.subject(&self.key);
            self.extras().reason = record.why_outdated(own, &self.shared.clock);
        }
        let shared = &self.shared;
        let is_usable = |record: &Arc<Record>| {
            record.is_valid()
                && (record.is_fresh(&shared.clock)
                    || record.is_within(self.options.lifetimes().stale, &shared.clock))
        };
        match seen
            .filter(is_usable)
            .map(|record| (self.files_hold(&record), record))?
        {
            (None, record) => Some(State::CheckFiles(record)),
            (Some(true), record) => self.recall_stale(record, output),
            (Some(false), _) => None,
        }
    }

    fn after_recall(&mut self) -> State {
        self.drop_unusable_stale();
        match self.leader {
            None => State::Join,
            Some(_) if self.may_detach && self.is_revalidating() => State::Detach,
            Some(_) => self.after_detaching(),
        }
    }

    fn after_detaching(&self) -> State {
        match self.options.codec {
            Some(_) => State::AskStores,
            None => State::Absent,
        }
    }

    fn join(&mut self) -> Role {
        self.since = revision();
        let caller = Caller {
            runner: self
                .progress
                .clone()
                .map_or_else(Runner::this_thread, Runner::Future),
            refresh: self.refresh.as_ref().map(|refresh| refresh.id),
            patience: (!self.prefers_stale()).then(|| self.shared.patience(self.function)),
        };
        self.shared.flights.join(self.slot(), caller)
    }

    /// The result may have been invalidated since its leader last looked, and before this call began.
    #[cold]
    fn receive(&mut self, result: Arc<SharedResult>, output: &mut dyn Output) -> State {
        if let Some(record) = &result.record {
            match self.files_hold(record) {
                Some(true) if record.is_valid() => {}
                Some(_) => return State::Recall,
                None => {
                    let record = Arc::clone(record);
                    self.extras().delivered = Some(Waited::Delivered(result));
                    return State::CheckFiles(record);
                }
            }
        }
        match result
            .value
            .as_deref()
            .map(|value| (value, value.downcast_ref::<SharedError>()))
        {
            Some((_, Some(error))) => self.extras().error = Some(error.clone()),
            Some((value, None)) if output.clone_from_any(value) => {}
            _ => return State::Recall,
        }
        self.record.clone_from(&result.record);
        self.shared
            .note_hit(self.function, Tier::Memory, result.cost);
        State::Answered
    }

    fn note_miss(&mut self) {
        if self.only_looks {
            return;
        }
        if self.refresh.is_some() {
            self.extras().reason = Some("it was refreshed".to_owned());
        }
        if Shared::logs_misses() {
            let reason = self.extras().reason.clone();
            self.shared.log_miss(self.function, &self.key, reason);
        }
        self.shared.note_miss(self.function);
    }

    fn after_sealing(&mut self) -> State {
        if self.leader.is_none() || !self.shared.is_enabled() {
            return State::Answered;
        }
        if let Some(reason) = self
            .record
            .as_ref()
            .and_then(|record| record.uncacheable.as_ref())
        {
            self.shared.note_unstored(self.function, reason);
            self.give_up(Ending::Failed);
            return State::Answered;
        }
        if self.refresh.is_some() {
            let invalidating = self
                .shared
                .invalidations
                .begin(self.function.subject(&self.key), self.cause);
            self.extras().invalidating = Some(invalidating);
        }
        if self.has_store_work() {
            State::Publish
        } else {
            State::Keep
        }
    }

    /// Offers the value to memory and to the waiters, which ends the run.
    #[inline(never)]
    pub(crate) fn keep(&mut self, output: &mut dyn Output, bytes: u64) {
        let shared = &self.shared;
        if self.refresh.as_ref().is_some_and(|refresh| {
            self.function.recurses() && refresh.is_first(shared.callee(self.function))
        }) {
            // Its other results may rest on this one, and keep no edges that would say so.
            drop(shared.memory.remove_functions(&[self.function.id]));
        }
        let landing = Landing {
            shared,
            function: self.function,
            slot: self.function.slot(self.key.bytes()),
            weight: Weight {
                bytes,
                cost: self.cost,
            },
            record: self.record.as_ref(),
            refresh: self.refresh.as_deref(),
        };
        if landing.land(&mut self.leader, output) {
            // A run that another overtook was probably stalled, and says nothing of the next.
            self.undisturbed
                .inspect(|took| self.function.note_run(*took));
            if let Some(set) = self.extras.as_ref().and_then(|extras| extras.set.as_ref()) {
                set.get_or_init(|| Ok(()));
            }
        }
        if let Some(tier) = self.tier {
            shared.note_hit(self.function, tier, self.cost);
        }
        self.state = self.answer();
    }
}
