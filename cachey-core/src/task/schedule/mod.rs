//! Runs a plan's steps: on the calling thread, or with `rayon` on its pool once two are ready.

#[cfg(feature = "rayon")]
mod pool;

use std::any::Any;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use super::board::{Board, Place};
use super::lapse::report;
use super::node::Node;
use super::plan::{Job, Plan, Step};
use super::stage::{Reading, Sighting};
use crate::call::Scope;
use crate::key::Fingerprint;
use crate::sync::{Mutex, MutexGuard};

type Panic = Box<dyn Any + Send>;

/// Fills the place of `last`, which is a stage.
pub(super) fn evaluate(last: &Node, board: &Arc<Board>) -> Result<Place, Panic> {
    let mut plan = Plan::new(last, board, Reading::Later);
    loop {
        let schedule = Schedule::new(plan.steps, board);
        Scope::enter(board.scope.clone(), || schedule.run());
        let mut state = schedule.state.lock();
        let (halt, steps) = (state.halt.take(), mem::take(&mut state.steps));
        drop(state);
        match halt {
            None => return Ok(plan.result),
            // The old steps keep their inputs alive until the new plan has taken them over.
            Some(Halt::BrokenPromise) => plan = Plan::new(last, board, Reading::Now),
            Some(Halt::Panic(panic)) => {
                for step in steps.iter().filter(|step| step.job.is_some()) {
                    report(step.fingerprint);
                }
                return Err(panic);
            }
        }
    }
}

/// Why no further step starts.
enum Halt {
    /// A stored result turned out to be damaged or gone, so its inputs are needed after all.
    BrokenPromise,
    Panic(Panic),
}

struct Schedule<'a> {
    board: &'a Arc<Board>,
    /// No user code runs under this lock.
    state: Mutex<State<'a>>,
}

struct State<'a> {
    steps: Vec<Step<'a>>,
    /// Earliest in the plan first, which keeps few values alive at a time.
    ready: BinaryHeap<Reverse<usize>>,
    halt: Option<Halt>,
    #[cfg(feature = "rayon")]
    crew: pool::Crew,
}

struct Turn<'a> {
    index: usize,
    fingerprint: Fingerprint,
    job: Job<'a>,
}

impl<'a> State<'a> {
    fn next(&mut self) -> Option<Turn<'a>> {
        if self.halt.is_some() {
            return None;
        }
        let Reverse(index) = self.ready.pop()?;
        let step = &mut self.steps[index];
        Some(Turn {
            index,
            fingerprint: step.fingerprint,
            job: step.job.take().expect("a step becomes ready once"),
        })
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
    fn new(steps: Vec<Step<'a>>, board: &'a Arc<Board>) -> Self {
        let ready = (0..steps.len()).filter(|&index| steps[index].awaited == 0);
        let state = State {
            ready: ready.map(Reverse).collect(),
            steps,
            halt: None,
            #[cfg(feature = "rayon")]
            crew: pool::Crew::default(),
        };
        Self {
            board,
            state: Mutex::new(state),
        }
    }

    fn run(&self) {
        let mut state = self.state.lock();
        loop {
            #[cfg(feature = "rayon")]
            if state.ready.len() > 1 && rayon::current_num_threads() > 1 {
                drop(state);
                return self.run_on_pool();
            }
            let Some(turn) = state.next() else { return };
            drop(state);
            state = self.take(turn);
        }
    }

    /// Runs a step, and keeps the lock that its end needed.
    fn take(&self, turn: Turn<'a>) -> MutexGuard<'_, State<'a>> {
        let (index, fingerprint) = (turn.index, turn.fingerprint);
        let outcome = catch_unwind(AssertUnwindSafe(|| self.fill(turn)));
        if outcome.is_err() {
            report(fingerprint);
        }
        let mut state = self.state.lock();
        match outcome {
            Ok(true) => state.finish(index),
            _ if matches!(state.halt, Some(Halt::Panic(_))) => {}
            Ok(false) => state.halt = Some(Halt::BrokenPromise),
            Err(panic) => state.halt = Some(Halt::Panic(panic)),
        }
        state
    }

    /// False for a broken promise. The job lets go of its inputs as this returns.
    fn fill(&self, turn: Turn<'a>) -> bool {
        let Job {
            stage,
            place,
            inputs,
        } = turn.job;
        // A `get` inside another stage may have needed it first.
        if place.get().is_some() {
            return true;
        }
        let outcome = match inputs {
            Some(inputs) => stage.run(self.board, &inputs),
            None => match stage.look(self.board, Reading::Now) {
                Sighting::Found(held) => self.board.recalled(held),
                Sighting::Promised | Sighting::Missing => return false,
            },
        };
        if outcome.lapse.is_some() {
            report(turn.fingerprint);
        }
        let _ = place.set(outcome);
        true
    }
}
