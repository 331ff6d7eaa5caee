//! A running stage, and how a `get` inside it joins the `get` around it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::mem::{self, ManuallyDrop};
use std::panic::resume_unwind;
use std::sync::{Arc, Weak};

use super::board::{Board, Outcome, Place};
use super::cost::Debt;
use super::lapse::{Lapse, report};
use super::link::Link;
use super::node::{Node, Origin};
use super::product::AnyProduct;
use super::schedule::evaluate;
use super::stage::Stage;
use crate::call::Scope;
use crate::key::Fingerprint;
use crate::sync::Mutex;

crate::sync::thread_local! {
    /// Always empty when its thread ends, so it needs no destructor.
    static CURRENT: ManuallyDrop<RefCell<Option<Arc<Frame>>>> =
        const { ManuallyDrop::new(RefCell::new(None)) };
}

pub(super) struct Frame {
    board: Arc<Board>,
    reads: Mutex<Reads>,
}

/// What a body has read.
#[derive(Default)]
struct Reads {
    lapse: Option<Lapse>,
    /// Results that its own `get`s obtained, kept so that it can read them twice.
    places: Vec<Place>,
    /// Sources that hold files, which it may open at any time until it ends.
    sources: Option<HashMap<Fingerprint, Link<Node>>>,
}

impl Frame {
    /// Runs a body, and says whether anything that it read has lapsed.
    pub(super) fn run<T>(
        board: &Arc<Board>,
        inherited: Option<Lapse>,
        body: impl FnOnce() -> T,
    ) -> (T, Option<Lapse>) {
        let frame = Arc::new(Self {
            board: Arc::clone(board),
            reads: Mutex::new(Reads {
                lapse: inherited,
                ..Reads::default()
            }),
        });
        let returned = Self::enter(Some(Arc::clone(&frame)), body);
        let reads = mem::take(&mut *frame.reads.lock());
        let lapse = reads.lapse.or_else(|| {
            let mut sources = reads.sources.iter().flat_map(HashMap::values);
            (!sources.all(|source| source.held_files_unchanged())).then_some(Lapse::ChangedFile)
        });
        (returned, lapse)
    }

    /// Runs `action` with `frame` in place of this thread's.
    pub(super) fn enter<T>(frame: Option<Arc<Self>>, action: impl FnOnce() -> T) -> T {
        struct Restore(Option<Arc<Frame>>);

        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.with(|current| current.replace(self.0.take()));
            }
        }

        let _restore = Restore(CURRENT.with(|current| current.replace(frame)));
        action()
    }

    pub(super) fn current() -> Option<Arc<Self>> {
        CURRENT.with(|current| current.borrow().clone())
    }

    pub(super) fn handle() -> Option<Weak<Self>> {
        CURRENT.with(|current| current.borrow().as_ref().map(Arc::downgrade))
    }

    pub(super) fn has_lapsed(&self) -> bool {
        self.reads.lock().lapse.is_some()
    }
}

/// One caller of `get`.
pub(super) struct Reader {
    /// The stage that made the handle, and the one on this thread.
    frames: [Option<Arc<Frame>>; 2],
    scope: Option<Scope>,
}

impl Reader {
    pub(super) fn new(maker: &Weak<Frame>) -> Self {
        let current = Frame::current();
        let is_current = current.as_ref().map(Arc::as_ptr) == Some(maker.as_ptr());
        Self {
            frames: [(!is_current).then(|| maker.upgrade()).flatten(), current],
            scope: Scope::current(),
        }
    }

    fn frames(&self) -> impl Iterator<Item = &Arc<Frame>> {
        self.frames.iter().flatten()
    }

    /// The stage whose `get` this one is part of. A scope opened inside it starts a new one.
    fn host(&self) -> Option<&Arc<Frame>> {
        self.frames()
            .find(|frame| match (&self.scope, &frame.board.scope) {
                (None, _) | (Some(Scope::Bypass), Some(Scope::Bypass)) => true,
                (Some(Scope::Refresh(own)), Some(Scope::Refresh(outer))) => own.id == outer.id,
                _ => false,
            })
    }

    fn board(&self) -> Arc<Board> {
        match self.host() {
            Some(host) => Arc::clone(&host.board),
            None => Board::new(self.scope.clone()),
        }
    }

    pub(super) fn obtain(&self, node: &Link<Node>) -> Outcome {
        let outcome = match &node.origin {
            Origin::Stage(stage) => self.obtain_stage(node, stage),
            Origin::Source(source) => {
                for frame in self.frames().filter(|_| node.holds_files()) {
                    let mut reads = frame.reads.lock();
                    let sources = reads.sources.get_or_insert_default();
                    sources.entry(node.fingerprint).or_insert(node.clone());
                }
                let lapse = (!node.is_cacheable()).then_some(Lapse::Uncacheable);
                Outcome::new(Arc::clone(&source.product), Debt::default(), lapse)
            }
        };
        self.pass_on(node, outcome.lapse);
        outcome
    }

    fn obtain_stage(&self, node: &Node, stage: &Stage) -> Outcome {
        let at_hand = match self.host() {
            Some(host) => host.board.finished(node.fingerprint),
            None if self.scope.is_none() => stage.recall().map(Outcome::from),
            None => None,
        };
        if let Some(outcome) = at_hand {
            return outcome;
        }
        let place = evaluate(node, &self.board()).unwrap_or_else(|panic| {
            self.pass_on(node, Some(Lapse::Failure));
            resume_unwind(panic)
        });
        let outcome = place.get().expect("the last stage has run").clone();
        if let Some(host) = self.host() {
            host.reads.lock().places.push(place);
        }
        outcome
    }

    /// A second value equal to the task's result, if there is a way to make one.
    pub(super) fn make_again(&self, node: &Node) -> Option<(AnyProduct, Option<Lapse>)> {
        let (product, lapse) = match &node.origin {
            Origin::Source(source) => (source.remake.as_ref()?()?, None),
            Origin::Stage(stage) => {
                let run = stage.compute(&self.board(), None);
                (run.product, run.lapse)
            }
        };
        self.pass_on(node, lapse);
        Some((product, lapse))
    }

    fn pass_on(&self, node: &Node, lapse: Option<Lapse>) {
        if let Some(lapse) = lapse {
            report(node.fingerprint);
            node.note_lapse();
            for frame in self.frames() {
                frame.reads.lock().lapse.get_or_insert(lapse);
            }
        }
    }
}
