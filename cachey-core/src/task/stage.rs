//! One stage's dealings with its cache.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::board::{Board, Held, Outcome, Place};
use super::cost::Debt;
use super::frame::Frame;
use super::lapse::Lapse;
use super::node::{Node, tasks_in};
use super::product::AnyProduct;
use super::work::Work;
use crate::cache::{Function, Shared};
use crate::call::{Begun, Call, Lap, Routed, Scope, Stopwatch};
use crate::key::Key;

pub(super) struct Stage {
    pub(super) shared: Arc<Shared>,
    pub(super) function: &'static Function,
    pub(super) key: Key,
    pub(super) work: Box<dyn Work>,
    /// How often a reader was given a result that had lapsed.
    pub(super) lapses: AtomicU64,
}

/// When a result that a stored tier holds is read.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum Reading {
    Now,
    /// When its turn comes, so that many large results are not all in memory at once.
    Later,
}

/// What a look for a stage's result came to.
pub(super) enum Sighting {
    Found(Held),
    /// A stored tier says that it has it.
    Promised,
    Missing,
}

/// A finished run of the body.
pub(super) struct Run {
    pub(super) product: AnyProduct,
    pub(super) lapse: Option<Lapse>,
    lap: Lap,
}

impl Stage {
    fn is_cacheable(&self) -> bool {
        self.shared.is_enabled() && self.key.is_cacheable()
    }

    /// The hit path, outside any scope.
    pub(super) fn recall(&self) -> Option<Held> {
        self.is_cacheable()
            .then(|| self.shared.get(self.function, self.key.bytes()))?
    }

    /// Whether any tier has the result. Not a use.
    pub(super) fn is_cached(&self) -> bool {
        self.is_cacheable() && (self.is_in_memory() || self.is_stored())
    }

    fn is_in_memory(&self) -> bool {
        let slot = self.function.slot(self.key.bytes());
        self.shared.memory.contains(slot)
    }

    fn is_stored(&self) -> bool {
        let address = self.function.address(&self.key);
        address.is_some_and(|address| self.shared.contains_stored(&address))
    }

    fn route(&self, board: &Board) -> Routed<Held> {
        if !self.shared.is_enabled() || matches!(board.scope, Some(Scope::Bypass)) {
            return Begun::Miss(None);
        }
        let key = self.key.without_inputs();
        if board.scope.is_none() && key.is_cacheable() {
            // Memory was asked while planning, and is asked again on taking the lead.
            return Begun::Miss(Some(Call::new(&self.shared, self.function, key, None)));
        }
        Call::route(&self.shared, self.function, key, board.scope.clone())
    }

    /// Looks for the result, and waits for a run of it that has begun elsewhere. It counts no
    /// miss and holds nothing afterwards.
    pub(super) fn look(&self, board: &Board, reading: Reading) -> Sighting {
        if !self.is_cacheable() {
            return Sighting::Missing;
        }
        if board.scope.is_none() {
            // In this order, a run that ends between the two is not overlooked.
            let slot = self.function.slot(self.key.bytes());
            let is_running = self.shared.flights.is_running(slot);
            match self.recall() {
                Some(held) => return Sighting::Found(held),
                None if is_running || self.function.is_persisted() => {}
                None => return Sighting::Missing,
            }
        }
        let mut call = match self.route(board) {
            Begun::Hit(held) => return Sighting::Found(held),
            Begun::Miss(Some(call)) if !call.is_refreshing() => call,
            Begun::Miss(_) => return Sighting::Missing,
        };
        // Its run will look as well, and finding it now would spare no other stage.
        if tasks_in(&self.key).all(|input| input.stage().is_none()) {
            return Sighting::Missing;
        }
        call.only_look();
        let found = match reading {
            Reading::Now => self.obtain(&mut call),
            Reading::Later => call.await_turn(),
        };
        match found {
            Some(held) => Sighting::Found(held),
            None if reading == Reading::Later && self.is_stored() => Sighting::Promised,
            None => Sighting::Missing,
        }
    }

    /// `None` leaves `call` in the lead.
    fn obtain(&self, call: &mut Call) -> Option<Held> {
        call.await_turn().or_else(|| {
            let stored = self.work.read_stored(call)?;
            Some(call.promote(stored, |held| self.work.size(&held.product)))
        })
    }

    /// Gets the result as any call would, once the stages before it have finished.
    pub(super) fn run(&self, board: &Arc<Board>, inputs: &[Place]) -> Outcome {
        let mut call = match self.route(board) {
            Begun::Hit(held) => return board.recalled(held),
            Begun::Miss(call) => call,
        };
        if let Some(held) = call.as_mut().and_then(|call| self.obtain(call)) {
            return board.recalled(held);
        }
        let inputs = || inputs.iter().filter_map(|input| input.get());
        let inherited = inputs().find_map(|input| input.lapse);
        // Nobody should wait for a run that will have nothing to share.
        let call = call.filter(|_| inherited.is_none());
        let run = self.compute(board, inherited);

        let own = Debt::of_run(run.lap.cost);
        let before = inputs()
            .map(Outcome::debt)
            .fold(Debt::default(), Debt::plus);
        let debt = board.unkept.limit(before).plus(own);
        let (in_memory, is_stored) = match call {
            Some(mut call) if run.lapse.is_none() && self.shared.is_enabled() => {
                self.offer(&mut call, &run, debt)
            }
            _ => (false, false),
        };
        let left = |debt: Debt| debt.unless_kept(in_memory, is_stored);
        board.unkept.note_run(left(own));
        Outcome::new(run.product, left(debt), run.lapse)
    }

    /// Runs the body. Files are checked even with caching off, for the sake of later stages in
    /// other caches and of `save`.
    pub(super) fn compute(&self, board: &Arc<Board>, inherited: Option<Lapse>) -> Run {
        let inherited = inherited.or((!self.key.is_cacheable()).then_some(Lapse::Uncacheable));
        // The body may read an input on a thread that knows nothing of its frame.
        let input_lapses = || tasks_in(&self.key).map(Node::lapses).sum::<u64>();
        let earlier_lapses = input_lapses();
        let (((product, has_succeeded), lap), lapse) = Frame::run(board, inherited, || {
            let mut stopwatch = Stopwatch::start();
            (stopwatch.watch(|| self.work.compute()), stopwatch.stop())
        });
        let lapse = (!has_succeeded)
            .then_some(Lapse::Failure)
            .or(lapse)
            .or_else(|| (input_lapses() != earlier_lapses).then_some(Lapse::Input))
            .or_else(|| (!self.files_unchanged()).then_some(Lapse::ChangedFile));
        Run {
            product,
            lapse,
            lap,
        }
    }

    fn files_unchanged(&self) -> bool {
        self.key.files_unchanged() && tasks_in(&self.key).all(Node::held_files_unchanged)
    }

    /// Says whether memory kept the result, and whether a stored tier did.
    fn offer(&self, call: &mut Call, run: &Run, debt: Debt) -> (bool, bool) {
        let lap = Lap {
            cost: debt.elsewhere,
            ..run.lap
        };
        if !self.work.publish(call, &run.product, lap) {
            return (false, false);
        }
        let is_stored = self.is_stored();
        let held = Held {
            product: Arc::clone(&run.product),
            debt_elsewhere: debt.unless_kept(false, is_stored).elsewhere,
        };
        let size = |held: &Held| self.work.size(&held.product);
        let (_, was_first) = call.share(held, size, debt.here, None);
        // Waiters allow for the body alone.
        if was_first && !run.lap.has_waited {
            self.function.note_run(run.lap.cost);
        }
        (self.is_in_memory(), is_stored)
    }
}
