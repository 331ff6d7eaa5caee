//! Running the body: its context, its cost, its record, and what its callers learn from it.

use std::sync::Arc;
use std::time::Duration;

use cachey_store::Subject;

use super::state::{Miss, State};
use crate::call::callers::{Callers, edge};
use crate::clock::Instant;
use crate::context::{self, Context, Run, Subscription, Topic};
use crate::flight::Ending;
use crate::record::{Label, Origin, Reads, Record, Uncacheable, revision};

impl Miss {
    /// Starts the clock. The shell enters the context around the body, or around each poll of it.
    #[inline(never)]
    pub(crate) fn start(&mut self) {
        let callee = self.shared.callee(self.function);
        let mut run = Run {
            callee,
            may_spawn: self.progress.is_none() && self.function.may_spawn(),
            ..Run::default()
        };
        if !self.key.tasks().is_empty() || self.function.adopts().is_some() {
            run.reads = self.subscribe(callee);
        }
        if self
            .extras
            .as_ref()
            .is_some_and(|extras| extras.set.is_some())
        {
            run.longest_inner = self.cost;
            // Nothing says which tags the body would have set.
            run.reads
                .get_or_insert_default()
                .add_tag(Subject::AnyTag, Label::Function(self.function.name()));
        }
        self.context = Context::for_run(Some(run));
        self.since = revision();
        self.started = Some(Instant::now());
    }

    fn subscribe(&mut self, callee: u64) -> Option<Arc<Reads>> {
        let mut tasks = Vec::new();
        self.key
            .tasks()
            .iter()
            .for_each(|task| task.add_readable(&mut tasks));
        let mut topics: Vec<Topic> = tasks.into_iter().map(Topic::Task).collect();
        match self.function.adopts() {
            Some(Some(names)) => topics.extend(names.iter().copied().map(Topic::Function)),
            Some(None) => topics.push(Topic::Cache(self.shared.id)),
            None => {}
        }
        let reads = (!topics.is_empty()).then(Arc::<Reads>::default)?;
        self.extras().subscription = Some(Subscription::new(topics, callee, Arc::clone(&reads)));
        Some(reads)
    }

    /// Stops the clock.
    #[inline(never)]
    pub(crate) fn stop(&mut self) {
        let took = self
            .started
            .map(|started| started.elapsed())
            .unwrap_or_default();
        self.set_entered(false);
        self.extras
            .iter_mut()
            .for_each(|extras| extras.subscription = None);
        self.context.stage = None;
        let run = self.context.run.take().unwrap_or_default();
        if run.changed_a_cell || self.cells > 0 {
            self.refuse_for_cells(run.changed_a_cell);
        }
        self.cost = run.cost(took);
        self.undisturbed = run.waited.is_zero().then_some(took);
        self.reads = run.reads;
        context::note_wait(took.saturating_sub(self.cost), self.cost);
        self.state = State::Seal;
    }

    /// Its callers may still be stored: they answer for the cells in their own keys.
    #[cold]
    fn refuse_for_cells(&mut self, has_changed: bool) {
        let reason = match has_changed {
            true => Uncacheable::ChangedCell,
            false => Uncacheable::UncheckedCell,
        };
        self.shared.note_unstored(self.function, &reason);
        self.give_up(Ending::Failed);
    }

    /// Ends a run that has nothing to store. It may read files.
    #[inline(never)]
    pub(crate) fn fail(&mut self) {
        self.give_up(Ending::Failed);
        if self.tells_callers && Callers::of(&self.shared, self.function).exist() {
            // The function has said that its answers go out of date, and this one cannot say when.
            self.options.ttl = self
                .options
                .ttl
                .or(self.options.ttl_needs_value.then_some(Duration::ZERO));
            self.seal();
        }
        self.state = self.answer();
    }

    /// For a body that panicked or was cancelled.
    #[cold]
    pub(super) fn abandon(&mut self) {
        let leader = self.leader.take();
        self.stop();
        self.fail();
        self.leader = leader;
    }

    pub(super) fn may_read_files(&self) -> bool {
        self.key.reads_files() || self.reads.as_ref().is_some_and(|reads| reads.has_files())
    }

    pub(super) fn origin(&self) -> Origin<'_> {
        let shared = &self.shared;
        Origin {
            cache: &shared.invalidations,
            clock: &shared.clock,
            listens: shared.listens(),
            own: shared
                .tracks_calls_of(self.function)
                .then(|| edge(shared, self.function, Some(&self.key))),
            since: self.since,
            cause: self.cause,
        }
    }

    /// Makes the record of the run that has just ended.
    pub(super) fn seal(&mut self) -> State {
        let (reads, lifetimes) = (self.reads.take(), self.options.lifetimes());
        let is_plain = reads.is_none()
            && lifetimes.ttl.or(lifetimes.idle).is_none()
            && !self.key.reads_files();
        self.record = match is_plain && !self.shared.tracks_calls_of(self.function) {
            true => None,
            false => {
                let has_files =
                    self.uses_cache && reads.as_ref().is_some_and(|reads| reads.has_files());
                let digests = has_files
                    .then(|| self.shared.digests(self.function))
                    .flatten();
                Reads::seal(
                    reads.as_deref(),
                    self.origin(),
                    lifetimes,
                    self.key.files(),
                    digests,
                )
            }
        };
        State::Sealed
    }

    /// The last step of every call that got this far, on the caller's own thread.
    pub(super) fn answer(&mut self) -> State {
        self.give_up(Ending::Left);
        self.extras
            .iter_mut()
            .for_each(|extras| extras.invalidating = None);
        if !self.is_noted || self.record.is_some() {
            self.tell_callers(self.record.as_deref(), self.is_stale);
        }
        State::Done
    }

    pub(crate) fn tell_callers(&self, record: Option<&Record>, is_stale: bool) {
        let callers = Callers::of(&self.shared, self.function);
        if self.tells_callers && callers.exist() {
            callers.note_call(Some(&self.key));
            callers.note_result(self.key.files(), record, is_stale);
        }
    }
}
