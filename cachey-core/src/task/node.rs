//! The graph.

use std::any::Any;
use std::collections::HashSet;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{OnceLock, Weak};

use super::frame::Frame;
use super::lapse::Watch;
use super::link::Link;
use super::product::AnyProduct;
use super::stage::Stage;
use crate::key::{Dependency, Fingerprint, Key};

pub(super) struct Node {
    pub(super) fingerprint: Fingerprint,
    pub(super) origin: Origin,
}

pub(super) enum Origin {
    Source(Source),
    Stage(Stage),
}

/// A value that needs no computing.
pub(super) struct Source {
    type_name: &'static str,
    pub(super) product: AnyProduct,
    /// A loaded source has none.
    key: Option<Key>,
    /// Whether the value holds an `InputFile`, perhaps inside another source.
    holds_files: bool,
    /// Whether it holds a stage's task, likewise.
    holds_stages: bool,
    pub(super) remake: Option<Remake>,
}

pub(super) type Remake = Box<dyn Fn() -> Option<AnyProduct> + Send + Sync>;

impl Source {
    pub(super) fn keyed(type_name: &'static str, product: AnyProduct, key: Key) -> Self {
        let holds_stages = tasks_in(&key).any(Node::can_lapse);
        Self {
            type_name,
            product,
            holds_files: key.reads_files() || tasks_in(&key).any(|inner| inner.holds_files()),
            holds_stages,
            key: Some(key),
            remake: None,
        }
    }

    pub(super) fn loaded(
        type_name: &'static str,
        product: AnyProduct,
        remake: Option<Remake>,
    ) -> Self {
        Self {
            type_name,
            product,
            key: None,
            holds_files: false,
            holds_stages: false,
            remake,
        }
    }
}

impl Node {
    pub(super) fn source(fingerprint: Fingerprint, source: Source) -> Self {
        Self {
            fingerprint,
            origin: Origin::Source(source),
        }
    }

    pub(super) fn name(&self) -> &'static str {
        match &self.origin {
            Origin::Source(source) => source.type_name,
            Origin::Stage(stage) => stage.function.name(),
        }
    }

    pub(super) fn stage(&self) -> Option<&Stage> {
        match &self.origin {
            Origin::Source(_) => None,
            Origin::Stage(stage) => Some(stage),
        }
    }

    fn key(&self) -> Option<&Key> {
        match &self.origin {
            Origin::Source(source) => source.key.as_ref(),
            Origin::Stage(stage) => Some(&stage.key),
        }
    }

    pub(super) fn is_cacheable(&self) -> bool {
        self.key().is_none_or(Key::is_cacheable)
    }

    /// The tasks in its key, with repeats.
    pub(super) fn inputs(&self) -> impl DoubleEndedIterator<Item = &Self> {
        self.key().into_iter().flat_map(tasks_in)
    }

    fn can_lapse(&self) -> bool {
        match &self.origin {
            Origin::Source(source) => source.holds_stages,
            Origin::Stage(_) => true,
        }
    }

    pub(super) fn note_lapse(&self) {
        if let Some(stage) = self.stage() {
            stage.lapses.fetch_add(1, Relaxed);
        }
    }

    /// Grows whenever a lapsed result is read from this stage, or from one that this source holds.
    pub(super) fn lapses(&self) -> u64 {
        match &self.origin {
            Origin::Stage(stage) => stage.lapses.load(Relaxed),
            Origin::Source(source) if source.holds_stages => self.held_lapses(),
            Origin::Source(_) => 0,
        }
    }

    fn held_lapses(&self) -> u64 {
        let (mut lapses, mut seen, mut pending) = (0, HashSet::new(), vec![self]);
        while let Some(source) = pending.pop() {
            for inner in source.inputs().filter(|inner| inner.can_lapse()) {
                match inner.stage() {
                    Some(stage) => lapses += stage.lapses.load(Relaxed),
                    None => pending.extend(seen.insert(ptr::from_ref(inner)).then_some(inner)),
                }
            }
        }
        lapses
    }

    /// Whether it is a source that hands its readers a file to open.
    pub(super) fn holds_files(&self) -> bool {
        matches!(&self.origin, Origin::Source(source) if source.holds_files)
    }

    /// Whether the files that a source hands out still have the content in its fingerprint.
    pub(super) fn held_files_unchanged(&self) -> bool {
        if !self.holds_files() {
            return true;
        }
        let mut seen = HashSet::new();
        let mut pending = vec![self];
        while let Some(source) = pending.pop() {
            if !source.key().is_none_or(Key::files_unchanged) {
                return false;
            }
            let inner = source.inputs().filter(|inner| inner.holds_files());
            pending.extend(inner.filter(|inner| seen.insert(inner.fingerprint)));
        }
        true
    }
}

pub(super) fn tasks_in(key: &Key) -> impl DoubleEndedIterator<Item = &Node> {
    key.dependencies().iter().filter_map(|dependency| {
        let dependency: &dyn Any = &**dependency;
        Some(&*dependency.downcast_ref::<Argument>()?.node)
    })
}

/// A task in a key.
pub(super) struct Argument {
    node: Link<Node>,
    /// Set once an ordinary memoized function has missed. A stage never sets it.
    watch: OnceLock<Box<Watching>>,
}

struct Watching {
    watch: Watch,
    /// For the stages inside a source, which the watch on its own fingerprint does not see.
    earlier_lapses: u64,
    around: Weak<Frame>,
}

impl Argument {
    pub(super) fn new(node: Link<Node>) -> Self {
        Self {
            node,
            watch: OnceLock::new(),
        }
    }
}

impl Dependency for Argument {
    fn watch(&self) {
        self.watch.get_or_init(|| {
            Box::new(Watching {
                watch: Watch::new(self.node.fingerprint),
                earlier_lapses: self.node.lapses(),
                around: Frame::handle().unwrap_or_default(),
            })
        });
    }

    /// A task that the call did not compute has told it nothing false, so no graph is walked.
    fn still_holds(&self) -> bool {
        self.watch.get().is_some_and(|watching| {
            !watching.watch.has_seen_lapse()
                && self.node.lapses() == watching.earlier_lapses
                && self.node.held_files_unchanged()
                // The call may have read something that the surrounding `get` derived earlier.
                && !watching.around.upgrade().is_some_and(|frame| frame.has_lapsed())
        })
    }
}
