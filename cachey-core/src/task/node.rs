//! The graph.

use std::any::Any;
use std::sync::{Arc, Weak};

use super::link::Link;
use super::product::AnyProduct;
use crate::cache::{Function, Shared};
use crate::call::{AnyValue, Options};
use crate::key::{Fingerprint, Key, TaskId};
use crate::record::Reads;

pub(super) struct Node {
    pub(super) fingerprint: Fingerprint,
    pub(super) origin: Origin,
}

pub(super) enum Origin {
    Source(Source),
    Stage(Stage),
}

/// One call of a `lazy` function.
pub(super) struct Stage {
    pub(super) shared: Arc<Shared>,
    pub(super) function: &'static Function,
    pub(super) key: Key,
    /// What releases 0.1.0 and 0.1.1 knew it by, if it and the stages before it have labels.
    pub(super) earlier_fingerprint: Option<Fingerprint>,
    pub(super) options: Options,
    pub(super) body: Box<dyn Body>,
    /// The runs that may have had it built on another thread.
    pub(super) adopters: Vec<Weak<Reads>>,
}

pub(super) type Digest<'a> = &'a dyn Fn(&(dyn Any + Send + Sync)) -> Option<Fingerprint>;

/// The part of a stage that knows its types.
pub(super) trait Body: Send + Sync {
    /// Runs it, and says whether it succeeded.
    fn compute(&self) -> (AnyProduct, bool);
    fn size(&self, product: &AnyProduct) -> usize;
    /// Equal only for equal results. It goes by `CacheKey`, or else by `as_stored`.
    fn digest(&self, product: &AnyProduct, as_stored: Digest<'_>) -> Option<Fingerprint>;
    /// As [`Abilities::lost_in`](super::Abilities::lost_in), for two whole results.
    fn lost_in(&self, result: &dyn Any, copy: &dyn Any) -> Option<&'static str>;
    /// The product for a value from a store.
    fn wrap(&self, value: AnyValue) -> AnyProduct;
    /// Gives `read` the part of a product that is stored. Nobody else has read the product yet.
    fn with_stored(&self, product: &AnyProduct, read: &mut dyn FnMut(&(dyn Any + Send + Sync)));
}

/// A value that needs no computing.
pub(super) struct Source {
    type_name: &'static str,
    pub(super) product: AnyProduct,
    /// A loaded source has none.
    key: Option<Key>,
    /// Whether it holds a file or a stage's task, perhaps inside another source.
    holds_inputs: bool,
    pub(super) remake: Option<Remake>,
}

pub(super) type Remake = Box<dyn Fn() -> Option<AnyProduct> + Send + Sync>;

impl Source {
    pub(super) fn keyed(type_name: &'static str, product: AnyProduct, key: Key) -> Self {
        Self {
            type_name,
            product,
            holds_inputs: key.reads_files() || tasks_in(&key).any(Node::has_inputs),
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
            holds_inputs: false,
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

    pub(super) fn id(&self) -> TaskId {
        (
            self.fingerprint,
            self.stage().map_or(0, |stage| stage.shared.id),
        )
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

    pub(super) fn key(&self) -> Option<&Key> {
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

    /// Whether reading it can matter to the reader's record.
    pub(super) fn has_inputs(&self) -> bool {
        match &self.origin {
            Origin::Source(source) => source.holds_inputs,
            Origin::Stage(_) => true,
        }
    }
}

pub(super) fn tasks_in(key: &Key) -> impl DoubleEndedIterator<Item = &Node> {
    key.tasks().iter().filter_map(|task| {
        let task: &dyn Any = &**task;
        Some(&**task.downcast_ref::<Link<Node>>()?)
    })
}
