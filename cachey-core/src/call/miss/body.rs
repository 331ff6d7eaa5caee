//! Running the body: its context, its cost and its record.

use std::sync::Arc;

use super::state::{Miss, State};
use crate::clock::{Instant, Time};
use crate::context::{self, Context, Run, Watch};
use crate::record::{Reads, Record, Uncacheable};

impl Miss {
    /// Starts the clock. The shell enters the context around the body, or around each poll of it.
    #[inline(never)]
    pub(crate) fn start(&mut self) {
        let mut tasks = Vec::new();
        self.key
            .tasks()
            .iter()
            .for_each(|task| task.add_readable(&mut tasks));
        let reads = (!tasks.is_empty()).then(Arc::<Reads>::default);
        self.watch = reads
            .clone()
            .map(|reads| Box::new(Watch::new(tasks, reads)));
        self.context = Context::for_run(Run {
            reads,
            ..Run::default()
        });
        self.started = Some(Instant::now());
    }

    /// Stops the clock. The cost leaves out what calls inside spent waiting for other runs.
    #[inline(never)]
    pub(crate) fn stop(&mut self) {
        let took = self
            .started
            .map(|started| started.elapsed())
            .unwrap_or_default();
        self.set_entered(false);
        self.watch = None;
        self.context.stage = None;
        let Run { reads, waited } = self.context.run.take().unwrap_or_default();
        self.reads = reads;
        self.cost = took.saturating_sub(waited);
        self.undisturbed = waited.is_zero().then_some(took);
        if !waited.is_zero() {
            context::note_wait(waited);
        }
        self.state = State::Seal;
    }

    /// Ends a run that has nothing to store.
    #[inline(never)]
    pub(crate) fn fail(&mut self) {
        self.give_up();
        self.state = State::Done;
    }

    pub(super) fn may_read_files(&self) -> bool {
        self.reads.is_some() || self.key.reads_files()
    }

    /// Makes the record of the run that has just ended.
    pub(super) fn seal(&mut self) -> State {
        let uncacheable = (self.reads.take().and_then(|reads| reads.seal()))
            .or_else(|| (!self.key.files_unchanged()).then_some(Uncacheable::ChangedFile));
        let expires = self
            .options
            .ttl
            .map_or(Time::NEVER, |ttl| self.shared.clock.now().after(ttl));
        self.record = Record::new(expires, uncacheable);
        State::Sealed
    }
}
