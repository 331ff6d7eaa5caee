//! The shell of a stage.

use std::slice;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::cost::RebuildCost;
use super::cutoff::ContentKey;
use super::evaluation::{Cell, Evaluation, Outcome, RunningStage, StageValue};
use super::node::{Stage, tasks_in};
use super::product::AnyProduct;
use crate::cache::{Count, Loaded};
use crate::call::{Audience, Body, Call, Run, Sealed, Search, edge, publish, unboxed};
use crate::clock::nanos;
use crate::context::{self, Context, Scope};
use crate::flight::Ending;
use crate::guarded::guarded;
use crate::record::{Lifetimes, Reads, Record, Uncacheable, revision};

/// When a result that a store holds is read.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum Loading {
    Now,
    /// When its turn comes, so that many large results are not all in memory at once.
    Deferred,
}

/// What a look for a stage's result came to.
pub(super) enum Presence {
    Found(Outcome),
    /// A store says that it has it.
    Stored,
    Missing,
}

impl Stage {
    fn is_cacheable(&self) -> bool {
        self.shared.is_enabled() && self.key.is_cacheable()
    }

    /// The hit path, outside any scope.
    pub(super) fn recall(&self) -> Option<Outcome> {
        if !self.is_cacheable() {
            return None;
        }
        let (since, mut seen) = (revision(), None);
        let holds = |record: &Arc<Record>| self.shared.holds(seen.insert(Arc::clone(record)));
        let slot = self.function.slot(self.key.bytes());
        let (value, cost) = self.shared.memory.get(slot, holds)?;
        self.shared
            .emit_hit(self.function, crate::Tier::Memory, cost);
        Some(Outcome::of_hit(value, seen, since))
    }

    /// Tells a body that has read this stage's result what that rests on.
    pub(super) fn pass_on(&self, outcome: &Outcome, reads: &Reads) {
        reads.add_call(&edge(&self.shared, self.function, None));
        reads.add_revision(outcome.since);
        outcome
            .record
            .as_ref()
            .inspect(|record| reads.add_result(record, false));
    }

    /// Whether any tier has the result. Not a use.
    pub(super) fn is_cached(&self) -> bool {
        self.is_cacheable() && (self.is_in_memory() || self.is_stored())
    }

    fn is_in_memory(&self) -> bool {
        (self.shared.fresh(self.function.slot(self.key.bytes()))).is_some()
    }

    pub(super) fn is_stored(&self) -> bool {
        self.shared.contains_stored(self.function, &self.key)
    }

    fn call(&self, scope: Option<Scope>, loading: Loading) -> Call {
        let scope = self.shared.scope(scope);
        let mut call = Call::new(&self.shared, self.function, self.key.clone(), scope);
        call.options = (loading == Loading::Now).then(|| Arc::new(self.options));
        // Whoever reads the task hears of it, and that need not be the thread that runs it.
        call.audience = Audience::Nobody;
        call
    }

    /// Looks for the result, and waits for a run of it that has begun elsewhere. It counts no
    /// miss and holds nothing afterwards.
    pub(super) fn look(&self, evaluation: &Evaluation, loading: Loading) -> Presence {
        if !self.is_cacheable() {
            return Presence::Missing;
        }
        if evaluation.scope.is_none() {
            // In this order, a run that ends between the two is not overlooked.
            let is_running = self
                .shared
                .memory
                .is_running(self.function.slot(self.key.bytes()));
            match self.recall() {
                Some(outcome) => return Presence::Found(outcome),
                None if is_running || self.function.is_persisted() => {}
                None => return Presence::Missing,
            }
        }
        let mut call = self.call(evaluation.scope.clone(), loading);
        // With no stage before it, its run will look as well, and finding it now spares nothing.
        if matches!(evaluation.scope, Some(Scope::Bypass))
            || call.is_refreshing()
            || tasks_in(&self.key).all(|input| input.stage().is_none())
        {
            return Presence::Missing;
        }
        match self.find(&mut call, Body::Nowhere) {
            Some(outcome) => Presence::Found(outcome),
            None if loading == Loading::Deferred && self.is_stored() => Presence::Stored,
            None => Presence::Missing,
        }
    }

    /// `None` means that the body must run.
    fn find(&self, call: &mut Call, body: Body) -> Option<Outcome> {
        let answer = call.find(Search::of::<StageValue>(body))?;
        let value = if answer.is_loaded() {
            let product = self.body.wrap(answer.value);
            let value = self.keep(call, product, &answer.sealed, Duration::ZERO);
            self.check_inputs_against_stored();
            value
        } else {
            unboxed(answer.value)
        };
        Some(Outcome::of_hit(value, answer.sealed.record, call.since))
    }

    fn keep(
        &self,
        call: &mut Call,
        product: AnyProduct,
        sealed: &Sealed,
        cost_elsewhere: Duration,
    ) -> StageValue {
        let bytes = guarded(|| self.body.size(&product) as u64).unwrap_or(u64::MAX);
        let value = StageValue {
            product,
            cost_elsewhere,
        };
        call.keep(value, bytes, sealed).0
    }

    /// Gets the result as any call would, once the stages before it have finished.
    pub(super) fn run(&self, evaluation: &Arc<Evaluation>, inputs: &[Cell]) -> Outcome {
        let mut call = self.call(evaluation.scope.clone(), Loading::Now);
        let content = (call.uses_cache() && !inputs.is_empty())
            .then(|| self.content_key(evaluation))
            .flatten();
        if let Some(outcome) = self.find(&mut call, Body::Here) {
            return evaluation.note_hit(outcome);
        }
        let equal = (content.as_ref().filter(|_| evaluation.scope.is_none()))
            .and_then(|content| call.peek_stores(self.equal_call(content)?));
        match &equal {
            Some(it) => (self.shared).note_hit(self.function, it.tier, nanos(it.cost)),
            None => call.note_miss(),
        }
        self.compute(call, equal, evaluation, inputs, content.as_ref())
    }

    /// Runs the body again, apart from any cache.
    pub(super) fn rerun(&self, evaluation: &Arc<Evaluation>) -> Outcome {
        let call = self.call(Some(Scope::Bypass), Loading::Now);
        self.compute(call, None, evaluation, &[], None)
    }

    /// The result of an `equal` call stands in for the body. Files are checked even with caching off,
    /// for the sake of later stages in other caches and of `save`.
    fn compute(
        &self,
        mut call: Call,
        equal: Option<Loaded>,
        evaluation: &Arc<Evaluation>,
        inputs: &[Cell],
        content: Option<&ContentKey>,
    ) -> Outcome {
        let inputs = || inputs.iter().filter_map(|input| input.get());
        let unkeyed = (!self.key.is_cacheable()).then_some(Uncacheable::Unkeyed);
        let inherited = inputs().find_map(Outcome::uncacheable).or(unkeyed);
        if inherited.is_some() {
            // Nobody should wait for a run that will have nothing to share.
            call.give_up(Ending::Left);
        }
        let stored_cost = equal.as_ref().map(|loaded| loaded.cost);
        let mut run = Run::start(slice::from_mut(&mut call), true);
        let (product, has_succeeded, is_reusable) = run.within(|| {
            let running = RunningStage::new(evaluation);
            let outer = Context::with(|context| context.stage.replace(running.clone()));
            drop(outer);
            let (product, has_succeeded) = match equal {
                Some(loaded) => {
                    self.inherit(loaded.record.as_deref(), evaluation);
                    (self.body.wrap(loaded.value), true)
                }
                None => self.body.compute(),
            };
            let failure = (!has_succeeded).then_some(Uncacheable::FailedStage);
            if let Some(reason) = failure.or(inherited) {
                context::reads().inspect(|reads| reads.forbid(reason));
            }
            let is_reusable = !running.has_read_a_fingerprint.load(Relaxed);
            (product, has_succeeded, is_reusable)
        });
        let ran = run.stop(slice::from_mut(&mut call));
        if !has_succeeded && self.shared.is_enabled() {
            self.shared.count(self.function, Count::Error);
        }

        let own = RebuildCost::of_run(stored_cost.unwrap_or(Duration::from_nanos(ran.cost)));
        let before = inputs()
            .map(Outcome::cost)
            .fold(RebuildCost::default(), RebuildCost::plus);
        let cost = evaluation.unkept.limit(before).plus(own);
        let mut sealed = call.seal(&ran, Lifetimes::NONE);
        let (in_memory, is_stored) = self.offer(&mut call, &mut sealed, &product, cost);
        if ran.is_typical && (in_memory || is_stored) {
            self.function.note_run(ran.cost);
        }
        if has_succeeded && evaluation.scope.is_none() {
            self.check_against_stored(&product, sealed.record.as_deref());
        }
        if let Some(content) = content.filter(|_| is_stored) {
            self.remember(content, is_reusable);
        }
        let left = |cost: RebuildCost| cost.unless_kept(in_memory, is_stored);
        evaluation.unkept.note_run(left(own));
        Outcome::new(product, left(cost), sealed.record, call.since)
    }

    /// An equal call's result rests on what it did then, and on what the inputs rest on now.
    fn inherit(&self, record: Option<&Record>, evaluation: &Evaluation) {
        let Some(reads) = context::reads() else {
            return;
        };
        record.inspect(|record| reads.add_result(record, false));
        for node in tasks_in(&self.key) {
            if let Some((input, outcome)) = node.stage().zip(evaluation.finished(node.fingerprint))
            {
                input.pass_on(&outcome, &reads);
            }
        }
    }

    /// Says whether memory kept the result, and whether a store did.
    fn offer(
        &self,
        call: &mut Call,
        sealed: &mut Sealed,
        product: &AnyProduct,
        cost: RebuildCost,
    ) -> (bool, bool) {
        sealed.cost = nanos(cost.elsewhere);
        (self.body).with_stored(product, &mut |value| {
            _ = publish(&mut [(call, sealed, value)])
        });
        if !call.is_claimed() {
            return (false, false);
        }
        let is_stored = self.is_stored();
        sealed.cost = nanos(cost.here);
        let cost_elsewhere = cost.unless_kept(false, is_stored).elsewhere;
        self.keep(call, Arc::clone(product), sealed, cost_elsewhere);
        (self.is_in_memory(), is_stored)
    }
}
