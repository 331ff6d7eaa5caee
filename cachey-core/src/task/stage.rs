//! The shell of a stage.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::cost::RebuildCost;
use super::cutoff::ContentKey;
use super::evaluation::{Cell, Evaluation, Outcome, RunningStage, StageValue};
use super::node::{Stage, tasks_in};
use super::product::AnyProduct;
use crate::cache::Count;
use crate::call::{Miss, Stop, edge};
use crate::context::{self, Context, Scope};
use crate::flight::Ending;
use crate::guarded::guarded;
use crate::record::{Reads, Record, Uncacheable, revision};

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
        let value = self.shared.get(self.function, self.key.bytes(), holds)?;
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
        self.shared.contains(self.function.slot(self.key.bytes()))
    }

    pub(super) fn is_stored(&self) -> bool {
        let address = self.function.address(&self.key);
        address.is_some_and(|address| self.shared.contains_stored(&address))
    }

    fn miss(&self, scope: Option<Scope>) -> Box<Miss> {
        let mut miss = Miss::new(&self.shared, self.function, self.key.clone(), scope);
        // Whoever reads the task hears of it, and that need not be the thread that runs it.
        (miss.options, miss.tells_callers) = (self.options, false);
        miss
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
                .flights
                .is_running(self.function.slot(self.key.bytes()));
            match self.recall() {
                Some(outcome) => return Presence::Found(outcome),
                None if is_running || self.function.is_persisted() => {}
                None => return Presence::Missing,
            }
        }
        let mut miss = self.miss(evaluation.scope.clone());
        // With no stage before it, its run will look as well, and finding it now spares nothing.
        if matches!(evaluation.scope, Some(Scope::Bypass))
            || miss.is_refreshing()
            || tasks_in(&self.key).all(|input| input.stage().is_none())
        {
            return Presence::Missing;
        }
        miss.only_looks = true;
        miss.options.codec.take_if(|_| loading == Loading::Deferred);
        match self.find(&mut miss) {
            Some(outcome) => Presence::Found(outcome),
            None if loading == Loading::Deferred && self.is_stored() => Presence::Stored,
            None => Presence::Missing,
        }
    }

    /// `None` means that the body must run.
    fn find(&self, miss: &mut Miss) -> Option<Outcome> {
        let mut output = None;
        if miss.block(&mut output, None) == Stop::Keep {
            let product = self.body.wrap(miss.loaded.take()?);
            output = self.keep(miss, product, Duration::ZERO);
            self.check_inputs_against_stored();
        }
        Some(Outcome::of_hit(output?, miss.record.clone(), miss.since))
    }

    fn keep(
        &self,
        miss: &mut Miss,
        product: AnyProduct,
        cost_elsewhere: Duration,
    ) -> Option<StageValue> {
        let bytes = guarded(|| self.body.size(&product) as u64).unwrap_or(u64::MAX);
        let mut output = Some(StageValue {
            product,
            cost_elsewhere,
        });
        miss.keep(&mut output, bytes);
        output
    }

    /// Gets the result as any call would, once the stages before it have finished.
    pub(super) fn run(&self, evaluation: &Arc<Evaluation>, inputs: &[Cell]) -> Outcome {
        let mut miss = self.miss(evaluation.scope.clone());
        let is_bypassed = matches!(evaluation.scope, Some(Scope::Bypass));
        let content = (self.is_cacheable() && !is_bypassed && !inputs.is_empty())
            .then(|| self.content_key(evaluation))
            .flatten();
        if let Some(content) = content.as_ref().filter(|_| evaluation.scope.is_none()) {
            miss.extras().equal_call = self.equal_call(content);
        }
        match self.find(&mut miss) {
            Some(outcome) => evaluation.note_hit(outcome),
            None => self.compute(&mut miss, evaluation, inputs, content.as_ref()),
        }
    }

    /// Runs the body again, apart from any cache.
    pub(super) fn rerun(&self, evaluation: &Arc<Evaluation>) -> Outcome {
        self.compute(&mut self.miss(Some(Scope::Bypass)), evaluation, &[], None)
    }

    /// Files are checked even with caching off, for the sake of later stages in other caches and
    /// of `save`.
    fn compute(
        &self,
        miss: &mut Miss,
        evaluation: &Arc<Evaluation>,
        inputs: &[Cell],
        content: Option<&ContentKey>,
    ) -> Outcome {
        let inputs = || inputs.iter().filter_map(|input| input.get());
        let unkeyed = (!self.key.is_cacheable()).then_some(Uncacheable::Unkeyed);
        let inherited = inputs().find_map(Outcome::uncacheable).or(unkeyed);
        if inherited.is_some() {
            // Nobody should wait for a run that will have nothing to share.
            miss.give_up(Ending::Left);
        }
        miss.start();
        miss.set_entered(true);
        let running = RunningStage::new(evaluation);
        let outer = Context::with(|context| context.stage.replace(running.clone()));
        drop(outer);
        let stored_cost = miss.loaded.is_some().then_some(miss.cost);
        let (product, has_succeeded) = match miss.loaded.take() {
            Some(value) => {
                self.inherit(miss.record.take().as_deref(), evaluation);
                (self.body.wrap(value), true)
            }
            None => self.body.compute(),
        };
        let is_reusable = !running.has_read_a_fingerprint.load(Relaxed);
        drop(running);
        if let Some(reason) = (!has_succeeded)
            .then_some(Uncacheable::FailedStage)
            .or(inherited)
        {
            context::reads().inspect(|reads| reads.forbid(reason));
        }
        miss.stop();
        if !has_succeeded && self.shared.is_enabled() {
            self.shared.count(self.function, Count::Error);
        }

        let own = RebuildCost::of_run(stored_cost.unwrap_or(miss.cost));
        let before = inputs()
            .map(Outcome::cost)
            .fold(RebuildCost::default(), RebuildCost::plus);
        let cost = evaluation.unkept.limit(before).plus(own);
        let (in_memory, is_stored) = self.offer(miss, &product, cost);
        if has_succeeded && evaluation.scope.is_none() {
            self.check_against_stored(&product, miss.record.as_deref());
        }
        if let Some(content) = content.filter(|_| is_stored) {
            self.remember(content, is_reusable);
        }
        let left = |cost: RebuildCost| cost.unless_kept(in_memory, is_stored);
        evaluation.unkept.note_run(left(own));
        Outcome::new(product, left(cost), miss.record.clone(), miss.since)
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
    fn offer(&self, miss: &mut Miss, product: &AnyProduct, cost: RebuildCost) -> (bool, bool) {
        miss.cost = cost.elsewhere;
        let mut stop = None;
        self.body.with_stored(product, &mut |value| {
            stop = Some(miss.block(&mut None::<()>, Some(value)))
        });
        if stop.unwrap_or_else(|| miss.block(&mut None::<()>, None)) != Stop::Keep {
            return (false, false);
        }
        let is_stored = self.is_stored();
        miss.cost = cost.here;
        self.keep(
            miss,
            Arc::clone(product),
            cost.unless_kept(false, is_stored).elsewhere,
        );
        (self.is_in_memory(), is_stored)
    }
}
