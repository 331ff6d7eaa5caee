//! Which stages a `get` must run.

use std::collections::HashMap;

use foldhash::fast::RandomState;
use smallvec::SmallVec;

use super::evaluation::{Cell, Evaluation};
use super::node::{Node, Stage};
use super::stage::{Loading, Presence};
use crate::context::for_readers;
use crate::key::Fingerprint;

/// The missing stages, depth first. Each comes after its inputs, and running them in this order
/// finishes one branch before it starts the next.
pub(super) struct Plan<'a> {
    pub(super) steps: Vec<Step<'a>>,
    pub(super) result: Cell,
}

pub(super) struct Step<'a> {
    pub(super) fingerprint: Fingerprint,
    /// Taken when it starts.
    pub(super) job: Option<Job<'a>>,
    /// How many of its inputs are steps that have not finished.
    pub(super) awaited: usize,
    pub(super) consumers: SmallVec<[usize; 2]>,
}

pub(super) struct Job<'a> {
    pub(super) stage: &'a Stage,
    pub(super) cell: Cell,
    /// `None` if a store has the result, so that its inputs were not planned.
    pub(super) inputs: Option<Inputs>,
}

type Inputs = SmallVec<[Cell; 2]>;

enum Visit<'a> {
    Enter(&'a Node),
    /// Its inputs are planned.
    Leave(&'a Node, Job<'a>),
}

struct Planned {
    cell: Cell,
    step: Option<usize>,
    /// The last step that took it as an input, which may name it many times.
    last_consumer: Option<usize>,
}

#[derive(Default)]
struct Planner<'a> {
    steps: Vec<Step<'a>>,
    planned: HashMap<Fingerprint, Planned, RandomState>,
}

impl<'a> Plan<'a> {
    /// Walks back from `last`, and stops wherever a result is found.
    pub(super) fn new(last: &'a Node, evaluation: &Evaluation, loading: Loading) -> Self {
        let result = evaluation.cell(last.fingerprint);
        let mut planner = Planner::default();
        let mut visits = Vec::new();
        planner.enter(last, evaluation, Loading::Now, &mut visits);
        while let Some(visit) = visits.pop() {
            match visit {
                Visit::Enter(node) => planner.enter(node, evaluation, loading, &mut visits),
                Visit::Leave(node, job) => planner.leave(node, job),
            }
        }
        Self {
            steps: planner.steps,
            result,
        }
    }
}

impl<'a> Planner<'a> {
    fn enter(
        &mut self,
        node: &'a Node,
        evaluation: &Evaluation,
        loading: Loading,
        visits: &mut Vec<Visit<'a>>,
    ) {
        let fingerprint = node.fingerprint;
        let Some(stage) = node.stage() else { return };
        if self.planned.contains_key(&fingerprint) {
            return;
        }
        let job = Job {
            stage,
            cell: evaluation.cell(fingerprint),
            inputs: None,
        };
        if job.cell.get().is_some() {
            return self.note(fingerprint, job.cell, None);
        }
        match stage.look(evaluation, loading) {
            Presence::Found(outcome) => {
                for_readers(node.id(), &|reads| stage.pass_on(&outcome, reads));
                let _ = job.cell.set(evaluation.note_hit(outcome));
                self.note(fingerprint, job.cell, None);
            }
            Presence::Stored => self.add(fingerprint, job, 0),
            Presence::Missing => {
                visits.push(Visit::Leave(node, job));
                visits.extend(node.inputs().rev().map(Visit::Enter));
            }
        }
    }

    fn leave(&mut self, node: &Node, mut job: Job<'a>) {
        let index = self.steps.len();
        let (mut inputs, mut awaited) = (Inputs::new(), 0);
        for input in node.inputs().filter(|input| input.stage().is_some()) {
            let planned = self.planned.get_mut(&input.fingerprint);
            let planned = planned.expect("inputs are planned first");
            if planned.last_consumer.replace(index) == Some(index) {
                continue;
            }
            inputs.push(Cell::clone(&planned.cell));
            if let Some(step) = planned.step {
                self.steps[step].consumers.push(index);
                awaited += 1;
            }
        }
        job.inputs = Some(inputs);
        self.add(node.fingerprint, job, awaited);
    }

    fn add(&mut self, fingerprint: Fingerprint, job: Job<'a>, awaited: usize) {
        let index = self.steps.len();
        self.note(fingerprint, Cell::clone(&job.cell), Some(index));
        self.steps.push(Step {
            fingerprint,
            job: Some(job),
            awaited,
            consumers: SmallVec::new(),
        });
    }

    fn note(&mut self, fingerprint: Fingerprint, cell: Cell, step: Option<usize>) {
        let planned = Planned {
            cell,
            step,
            last_consumer: None,
        };
        self.planned.insert(fingerprint, planned);
    }
}
