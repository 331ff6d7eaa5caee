//! What a miss knows, and where it stands.

use std::sync::Arc;
use std::time::Duration;

use cachey_store::Tier;

use super::claim::{HeldClaim, Polling};
use super::output::AnyValue;
use crate::cache::{Function, Shared};
use crate::clock::Instant;
use crate::codec::ValueCodec;
use crate::context::{Context, Refresh, Scope, Watch};
use crate::flight::{Leader, Waited, Waiter};
use crate::key::{Key, KeyWriter, Slot};
use crate::offload::drop_elsewhere;
use crate::record::{Reads, Record};

/// The attribute's options that need no closure.
#[derive(Clone, Copy)]
pub struct Options {
    /// How long a result lasts.
    pub ttl: Option<Duration>,
    /// Present for `persist`.
    pub codec: Option<ValueCodec>,
}

impl Options {
    /// Those of a bare `#[memoize]`.
    pub const NONE: Self = Self {
        ttl: None,
        codec: None,
    };
}

/// What a shell must do next.
pub(crate) enum Step {
    /// Wait for another caller's run, and pass the outcome to [`Miss::waited`].
    Wait(Waiter),
    /// Call [`Miss::io`], which blocks.
    Io,
    Sleep(Duration),
    Stop(Stop),
}

/// A step that needs the value's type.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Stop {
    /// Run the body, and then call [`Miss::succeed`] or [`Miss::fail`].
    Run,
    /// Measure the value, which was computed or is in `loaded`, and call [`Miss::keep`].
    Keep,
    Done,
}

/// In the order in which a miss passes through them.
pub(super) enum State {
    /// The key names files, which must be read.
    ReadFiles(Box<KeyWriter>),
    /// Memory has not been asked.
    Recall,
    Join,
    Waited(Waited),
    AskStores,
    /// Another process is computing it. Ask again after this pause.
    Pause(Duration),
    /// No tier has it. With the stores' explanation, if it will be logged.
    Absent(Option<String>),
    Run,
    /// The body has ended, and what it read has yet to be checked.
    Seal,
    Sealed,
    Publish,
    Keep,
    Done,
}

/// One call between its miss and its result. Dropping it hands its run to a waiter.
pub(crate) struct Miss {
    pub(crate) shared: Arc<Shared>,
    pub(super) function: &'static Function,
    pub(super) key: Key,
    pub(super) state: State,
    pub(crate) options: Options,
    pub(crate) is_async: bool,
    /// The body will not run, so finding nothing is no miss.
    pub(crate) only_looks: bool,
    /// The refresh that has yet to recompute this key.
    pub(super) refresh: Option<Arc<Refresh>>,
    pub(super) leader: Option<Leader>,
    pub(super) claim: Option<Box<HeldClaim>>,
    pub(super) polling: Option<Box<Polling>>,
    /// A value from a store, and which.
    pub(crate) loaded: Option<AnyValue>,
    pub(super) tier: Option<Tier>,
    /// The body's context, or while that is entered, the caller's.
    pub(super) context: Context,
    pub(super) is_entered: bool,
    pub(super) started: Option<Instant>,
    pub(super) reads: Option<Arc<Reads>>,
    pub(super) watch: Option<Box<Watch>>,
    /// How long the body ran, if it waited for nothing.
    pub(super) undisturbed: Option<Duration>,
    pub(crate) cost: Duration,
    pub(crate) record: Option<Arc<Record>>,
}

impl Miss {
    /// For a key that memory was just asked for.
    #[inline(never)]
    pub(crate) fn after_lookup(
        shared: &Arc<Shared>,
        function: &'static Function,
        key: Key,
    ) -> Box<Self> {
        Box::new(Self {
            shared: Arc::clone(shared),
            function,
            key,
            state: State::Join,
            options: Options::NONE,
            is_async: false,
            only_looks: false,
            refresh: None,
            leader: None,
            claim: None,
            polling: None,
            loaded: None,
            tier: None,
            context: Context::EMPTY,
            is_entered: false,
            started: None,
            reads: None,
            watch: None,
            undisturbed: None,
            cost: Duration::ZERO,
            record: None,
        })
    }

    pub(crate) fn new(
        shared: &Arc<Shared>,
        function: &'static Function,
        key: Key,
        scope: Option<Scope>,
    ) -> Box<Self> {
        let mut miss = Self::after_lookup(shared, function, key);
        miss.state = match scope {
            _ if !shared.is_enabled() => State::Run,
            Some(Scope::Bypass) => State::Run,
            _ => State::Recall,
        };
        if let Some(Scope::Refresh(refresh)) = scope {
            miss.refresh = Some(refresh);
        }
        miss
    }

    pub(crate) fn unkeyed(
        shared: &Arc<Shared>,
        function: &'static Function,
        writer: KeyWriter,
        scope: Option<Scope>,
    ) -> Box<Self> {
        if !writer.reads_files() {
            return Self::new(shared, function, writer.finish(None), scope);
        }
        let mut miss = Self::new(shared, function, KeyWriter::new().finish(None), scope);
        miss.state = State::ReadFiles(Box::new(writer));
        miss
    }

    pub(super) fn slot(&self) -> Slot<'_> {
        self.function.slot(self.key.bytes())
    }

    pub(crate) fn is_leading(&self) -> bool {
        self.leader.is_some()
    }

    /// The claim goes first, so that the successor does not find it held.
    pub(crate) fn give_up(&mut self) {
        match self.claim.take() {
            Some(claim) if self.is_async => drop_elsewhere(claim),
            claim => drop(claim),
        }
        if let Some(leader) = self.leader.take() {
            self.shared.flights.give_up(leader);
        }
    }

    /// Enters the body's context, or leaves it.
    pub(crate) fn set_entered(&mut self, is_entered: bool) {
        if std::mem::replace(&mut self.is_entered, is_entered) != is_entered {
            self.context.swap();
        }
    }
}

impl Drop for Miss {
    fn drop(&mut self) {
        self.set_entered(false);
        self.give_up();
    }
}
