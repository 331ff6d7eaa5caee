//! One `get`, and how it joins the body and the `get` around it.

use std::panic::resume_unwind;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use super::cost::RebuildCost;
use super::evaluation::{Evaluation, Outcome, RunningStage};
use super::node::{Node, Origin, Stage};
use super::product::AnyProduct;
use super::schedule::evaluate;
use crate::call::edge;
use crate::context::{self, Context, Scope, for_readers};
use crate::record::{Reads, Record, Uncacheable};

/// The running body that made a handle. It lets that body read the task on other threads.
#[derive(Clone, Default)]
pub(super) struct Maker {
    reads: Weak<Reads>,
    stage: Weak<RunningStage>,
}

impl Maker {
    pub(super) fn current() -> Option<Self> {
        Some(Self {
            reads: Arc::downgrade(&context::reads()?),
            stage: running_stage()
                .as_ref()
                .map(Arc::downgrade)
                .unwrap_or_default(),
        })
    }

    pub(super) fn note_fingerprint_read(&self) {
        for stage in [self.stage.upgrade(), running_stage()].iter().flatten() {
            stage.has_read_a_fingerprint.store(true, Relaxed);
        }
    }
}

fn running_stage() -> Option<Arc<RunningStage>> {
    Context::with(|context| context.stage.clone())?
        .downcast()
        .ok()
}

pub(super) struct Reader {
    /// Of the body that made the handle, and of the one on this thread.
    reads: [Option<Arc<Reads>>; 2],
    /// The stage whose `get` this one is part of. A scope opened inside it starts a new one.
    host: Option<Arc<RunningStage>>,
    scope: Option<Scope>,
}

impl Reader {
    pub(super) fn new(maker: &Maker) -> Self {
        let scope = context::scope();
        let is_host = |stage: &Arc<RunningStage>| match (&scope, &stage.evaluation.scope) {
            (None, _) | (Some(Scope::Bypass), Some(Scope::Bypass)) => true,
            (Some(Scope::Refresh(own)), Some(Scope::Refresh(outer))) => own.id == outer.id,
            _ => false,
        };
        Self {
            reads: [maker.reads.upgrade(), context::reads()],
            host: maker
                .stage
                .upgrade()
                .filter(is_host)
                .or_else(|| running_stage().filter(is_host)),
            scope,
        }
    }

    fn evaluation(&self) -> Arc<Evaluation> {
        match &self.host {
            Some(host) => Arc::clone(&host.evaluation),
            None => Evaluation::new(self.scope.clone()),
        }
    }

    pub(super) fn obtain(&self, node: &Node) -> Outcome {
        let outcome = match &node.origin {
            Origin::Stage(stage) => self.obtain_stage(node, stage),
            Origin::Source(source) => {
                if let Some(key) = node.key().filter(|key| key.reads_files()) {
                    self.note(node, |reads| reads.add_files(key.files()));
                }
                let record = (!node.is_cacheable()).then(|| Record::refused(Uncacheable::Unkeyed));
                Outcome::new(
                    Arc::clone(&source.product),
                    RebuildCost::default(),
                    record,
                    0,
                )
            }
        };
        self.pass_on(node, &outcome);
        outcome
    }

    fn obtain_stage(&self, node: &Node, stage: &Stage) -> Outcome {
        let at_hand = match &self.host {
            Some(host) => host.evaluation.finished(node.fingerprint),
            None if self.scope.is_none() => stage.recall(),
            None => None,
        };
        if let Some(outcome) = at_hand {
            return outcome;
        }
        let cell = evaluate(node, &self.evaluation()).unwrap_or_else(|panic| {
            self.note(node, |reads| reads.forbid(Uncacheable::FailedStage));
            resume_unwind(panic)
        });
        cell.get().expect("the last stage has run").clone()
    }

    /// A value that the surrounding stage obtained before, and still holds.
    pub(super) fn still_held<T: Send + Sync + 'static>(
        &self,
        node: &Node,
    ) -> Option<(Arc<T>, Option<Uncacheable>)> {
        let (value, record) = self.host.as_ref()?.lent(node.fingerprint)?;
        let value = value.upgrade()?.downcast().ok()?;
        let outcome = Outcome::new(Arc::new(()), RebuildCost::default(), record, u64::MAX);
        self.pass_on(node, &outcome);
        Some((value, outcome.uncacheable()))
    }

    pub(super) fn note_lent<T: Send + Sync + 'static>(
        &self,
        node: &Node,
        value: &Arc<T>,
        outcome: &Outcome,
    ) {
        if let Some(host) = self.host.as_ref().filter(|_| node.stage().is_some()) {
            let value = Arc::downgrade(value);
            host.note_lent(node.fingerprint, (value, outcome.record.clone()));
        }
    }

    /// A second value equal to the task's result, if there is a way to make one.
    pub(super) fn make_again(&self, node: &Node) -> Option<(AnyProduct, Option<Uncacheable>)> {
        match &node.origin {
            Origin::Source(source) => Some((source.remake.as_ref()?()?, None)),
            Origin::Stage(stage) => {
                let outcome = stage.rerun(&self.evaluation());
                self.pass_on(node, &outcome);
                Some((Arc::clone(&outcome.value.product), outcome.uncacheable()))
            }
        }
    }

    fn pass_on(&self, node: &Node, outcome: &Outcome) {
        match (node.stage(), &outcome.record) {
            (Some(stage), record) => {
                self.note(node, |reads| stage.pass_on(outcome, reads));
                for reads in stage.adopters.iter().filter_map(Weak::upgrade) {
                    reads.add_call(&edge(&stage.shared, stage.function, None));
                    reads.add_revision(outcome.since);
                    record.iter().for_each(|record| reads.adopt_result(record));
                }
            }
            (None, Some(record)) => self.note(node, |reads| reads.add_result(record, false)),
            (None, None) => {}
        }
    }

    fn note(&self, node: &Node, add: impl Fn(&Reads)) {
        self.reads.iter().flatten().for_each(|reads| add(reads));
        for_readers(node.id(), &add);
    }
}
