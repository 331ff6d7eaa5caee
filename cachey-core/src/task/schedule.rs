//! Runs a plan's steps: on the calling thread, or with `rayon` on its pool once two are ready.

use std::any::Any;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use super::evaluation::{Cell, Evaluation};
use super::node::Node;
use super::plan::{Job, Plan, Step};
use super::stage::{Loading, Presence};
use crate::context::{Context, for_readers};
use crate::key::TaskId;
use crate::record::Uncacheable;
use crate::sync::{Mutex, MutexGuard};

type Panic = Box<dyn Any + Send>;

/// Fills the cell of `last`, which is a stage.
pub(super) fn evaluate(last: &Node, evaluation: &Arc<Evaluation>) -> Result<Cell, Panic> {
    let mut plan = Plan::new(last, evaluation, Loading::Deferred);
    loop {
        let schedule = Schedule::new(plan.steps, evaluation);
        Context::changed(
            |context| context.scope.clone_from(&evaluation.scope),
            || schedule.run(),
        );
        let mut state = schedule.state.lock();
        let (halt, steps) = (state.halt.take(), mem::take(&mut state.steps));
        drop(state);
        match halt {
            None => return Ok(plan.result),
            // The old steps keep their inputs alive until the new plan has taken them over.
            Some(Halt::NotStored) => plan = Plan::new(last, evaluation, Loading::Now),
            Some(Halt::Panic(panic)) => {
                for step in &steps {
                    step.job
                        .iter()
                        .for_each(|job| report_panic((step.fingerprint, job.stage.shared.id)));
                }
                return Err(panic);
            }
        }
    }
}

fn report_panic(task: TaskId) {
    for_readers(task, &|reads| reads.forbid(Uncacheable::FailedStage));
}

/// Why no further step starts.
enum Halt {
    /// A stored result turned out to be damaged or gone, so its inputs are needed after all.
    NotStored,
    Panic(Panic),
}

struct Schedule<'a> {
    evaluation: &'a Arc<Evaluation>,
    /// No user code runs under this lock.
    state: Mutex<State<'a>>,
}

struct State<'a> {
    steps: Vec<Step<'a>>,
    /// Earliest in the plan first, which keeps few values alive at a time.
    ready: BinaryHeap<Reverse<usize>>,
    halt: Option<Halt>,
    /// Jobs on the pool that take steps, or will once it starts them.
    #[cfg(feature = "rayon")]
    workers: usize,
}

struct Turn<'a> {
    index: usize,
    task: TaskId,
    job: Job<'a>,
}

impl<'a> State<'a> {
    fn next(&mut self) -> Option<Turn<'a>> {
        if self.halt.is_some() {
            return None;
        }
        let Reverse(index) = self.ready.pop()?;
        let step = &mut self.steps[index];
        let job = step.job.take().expect("a step becomes ready once");
        let task = (step.fingerprint, job.stage.shared.id);
        Some(Turn { index, task, job })
    }

    fn finish(&mut self, index: usize) {
        for consumer in mem::take(&mut self.steps[index].consumers) {
            self.steps[consumer].awaited -= 1;
            if self.steps[consumer].awaited == 0 {
                self.ready.push(Reverse(consumer));
            }
        }
    }
}

impl<'a> Schedule<'a> {
    fn new(steps: Vec<Step<'a>>, evaluation: &'a Arc<Evaluation>) -> Self {
        let ready = (0..steps.len()).filter(|&index| steps[index].awaited == 0);
        let state = State {
            ready: ready.map(Reverse).collect(),
            steps,
            halt: None,
            #[cfg(feature = "rayon")]
            workers: 1,
        };
        Self {
            evaluation,
            state: Mutex::new(state),
        }
    }

    fn run(&self) {
        let mut state = self.state.lock();
        loop {
            #[cfg(feature = "rayon")]
            if state.ready.len() > 1 && rayon::current_num_threads() > 1 {
                drop(state);
                let context = Context {
                    stage: None,
                    ..Context::for_run(None)
                };
                // A thread of the pool takes on unrelated jobs while it waits here.
                return { Context::EMPTY }.enter(|| rayon::scope(|pool| self.work(pool, &context)));
            }
            let Some(turn) = state.next() else { return };
            drop(state);
            state = self.take(turn);
        }
    }

    /// Takes steps until none is ready, so no job waits for another.
    #[cfg(feature = "rayon")]
    fn work<'pool>(&'pool self, pool: &rayon::Scope<'pool>, around: &'pool Context) {
        let threads = rayon::current_num_threads();
        let mut context = around.clone();
        let mut state = self.state.lock();
        while let Some(turn) = state.next() {
            let helpers = state.ready.len().min(threads.saturating_sub(state.workers));
            state.workers += helpers;
            drop(state);
            (0..helpers).for_each(|_| pool.spawn(|pool| self.work(pool, around)));
            state = context.enter(|| self.take(turn));
        }
        state.workers -= 1;
    }

    /// Runs a step, and keeps the lock that its end needed.
    fn take(&self, turn: Turn<'a>) -> MutexGuard<'_, State<'a>> {
        let (index, task) = (turn.index, turn.task);
        let outcome = catch_unwind(AssertUnwindSafe(|| self.fill(turn)));
        if outcome.is_err() {
            report_panic(task);
        }
        let mut state = self.state.lock();
        match outcome {
            Ok(true) => state.finish(index),
            _ if matches!(state.halt, Some(Halt::Panic(_))) => {}
            Ok(false) => state.halt = Some(Halt::NotStored),
            Err(panic) => state.halt = Some(Halt::Panic(panic)),
        }
        state
    }

    /// False if a stored result could not be read. The job lets go of its inputs as this returns.
    fn fill(&self, turn: Turn<'a>) -> bool {
        let Job {
            stage,
            cell,
            inputs,
        } = turn.job;
        // A `get` inside another stage may have needed it first.
        if cell.get().is_some() {
            return true;
        }
        let outcome = match inputs {
            Some(inputs) => stage.run(self.evaluation, &inputs),
            None => match stage.look(self.evaluation, Loading::Now) {
                Presence::Found(outcome) => self.evaluation.note_hit(outcome),
                Presence::Stored | Presence::Missing => return false,
            },
        };
        for_readers(turn.task, &|reads| stage.pass_on(&outcome, reads));
        let _ = cell.set(outcome);
        true
    }
}
