//! What a miss knows, and where it stands.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use cachey_store::{Error, Tier};

use super::claim::{HeldClaim, Polling};
use super::output::{AnyValue, SharedError};
use crate::cache::{Function, Shared};
use crate::call::options::Options;
use crate::clock::Instant;
use crate::context::{Context, Refresh, Scope, Subscription};
use crate::flight::{Ending, Leader, Progress, Waited, Waiter};
use crate::key::{Fingerprint, Key, KeyWriter, Slot};
use crate::offload::drop_elsewhere;
use crate::record::{Invalidating, Reads, Record};

/// What a shell must do next.
pub(crate) enum Step {
    /// Wait for another caller's run, and pass the outcome to [`Miss::waited`].
    Wait(Waiter),
    /// Call [`Miss::io`], which blocks.
    Io,
    Sleep(Duration),
    Stop(Stop),
}

/// A step that needs the value's type. The machine gives it again until it has been taken.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Stop {
    /// Answer with the stale value from [`Miss::detach`], and go on elsewhere.
    Detach,
    /// Run the body between [`Miss::start`] and [`Miss::stop`]. With no value, call [`Miss::fail`].
    /// If an `equal_call` was found, its value is in `loaded` and stands in for the body.
    Run,
    /// Measure the value, which was computed or is in `loaded`, and call [`Miss::keep`].
    Keep,
    /// Any answer that the shell does not hold already is in `loaded` or `error`.
    Done,
}

/// In the order in which a miss passes through them.
pub(super) enum State {
    /// The key names files, which must be read.
    ReadFiles(Box<KeyWriter>),
    /// Memory has not been asked.
    Recall,
    /// Memory has a result, if these files are as they were.
    CheckFiles(Arc<Record>),
    Join,
    Waited(Waited),
    Detach,
    AskStores,
    /// A store had a stale value, which memory should have too.
    KeepStale,
    /// Another process is computing it. Ask again after this pause.
    Pause(Duration),
    /// No tier has it.
    Absent,
    Run,
    /// The body has ended, and what it read has yet to be checked.
    Seal,
    Sealed,
    Publish,
    Keep,
    /// The callers have yet to hear what the result rests on.
    Answered,
    Done,
}

/// A value past its `ttl` that can still be of use.
pub(super) struct Stale {
    pub(super) value: AnyValue,
    pub(super) record: Arc<Record>,
    pub(super) cost: Duration,
    pub(super) tier: Tier,
    /// A guess, for one from a store.
    pub(super) bytes: u64,
}

/// What few misses need.
#[derive(Default)]
pub(crate) struct Extras {
    pub(super) claim: Option<HeldClaim>,
    pub(super) polling: Option<Polling>,
    /// How often a lookup was repeated because an invalidation overlapped it.
    pub(super) retries: u8,
    /// The record whose files were last checked, and whether they held.
    pub(super) checked: Option<(Arc<Record>, bool)>,
    /// A waiter's value, while its files are checked.
    pub(super) delivered: Option<Waited>,
    pub(super) stale: Option<Stale>,
    /// Zero unless a store has given one.
    pub(super) stale_bytes: u64,
    pub(crate) error: Option<SharedError>,
    pub(super) subscription: Option<Subscription>,
    /// Held by a refresh from before it replaces the result until after.
    pub(super) invalidating: Option<Invalidating>,
    /// The digest of a stored result that is being computed again, for `CACHEY_VERIFY`.
    pub(super) expected: Option<Fingerprint>,
    /// Why an earlier result of this call was of no use.
    pub(super) reason: Option<String>,
    /// The key of another call that has the same result, which a store may hold.
    pub(crate) equal_call: Option<Fingerprint>,
    /// Where `Entry::set` hears how it went.
    pub(crate) set: Option<Arc<OnceLock<Result<(), Error>>>>,
}

/// One call between its miss and its result. Dropping it hands its run to a waiter.
pub(crate) struct Miss {
    pub(crate) shared: Arc<Shared>,
    pub(crate) function: &'static Function,
    pub(super) key: Key,
    pub(super) state: State,
    pub(crate) options: Options,
    /// Present in a future.
    pub(crate) progress: Option<Arc<Progress>>,
    /// False under `bypass` or with caching off, when the run only matters to its callers.
    pub(super) uses_cache: bool,
    /// The body will not run, so finding nothing is no miss.
    pub(crate) only_looks: bool,
    /// The shell can go on in the background.
    pub(crate) may_detach: bool,
    /// False if the shell tells the callers itself, or they have had their answer.
    pub(crate) tells_callers: bool,
    /// The hit path told the callers of this call, so only a record is news to them.
    pub(super) is_noted: bool,
    /// The refresh that has yet to recompute this key, and the token of the one around it.
    pub(super) refresh: Option<Arc<Refresh>>,
    pub(super) cause: u64,
    pub(super) leader: Option<Leader>,
    /// A value from a store, or a stale one.
    pub(crate) loaded: Option<AnyValue>,
    pub(super) tier: Option<Tier>,
    pub(super) is_stale: bool,
    /// The body's context, or while that is entered, the caller's.
    pub(super) context: Context,
    pub(super) is_entered: bool,
    pub(super) started: Option<Instant>,
    pub(super) reads: Option<Arc<Reads>>,
    /// How long the body ran, if it waited for nothing.
    pub(super) undisturbed: Option<Duration>,
    /// How many cells of its key no guard watches.
    pub(crate) cells: u32,
    pub(crate) cost: Duration,
    /// A revision at which the result held.
    pub(crate) since: u64,
    pub(crate) record: Option<Arc<Record>>,
    pub(crate) extras: Option<Box<Extras>>,
}

impl Miss {
    /// For a key that memory was just asked for.
    #[inline(never)]
    pub(crate) fn after_lookup(
        shared: &Arc<Shared>,
        function: &'static Function,
        key: Key,
    ) -> Box<Self> {
        // Written in place: `Box::new` would copy it from the stack.
        Box::write(
            Box::new_uninit(),
            Self {
                shared: Arc::clone(shared),
                function,
                key,
                state: State::Join,
                options: Options::NONE,
                progress: None,
                uses_cache: true,
                only_looks: false,
                may_detach: false,
                tells_callers: true,
                is_noted: false,
                refresh: None,
                cause: 0,
                leader: None,
                loaded: None,
                tier: None,
                is_stale: false,
                context: Context::EMPTY,
                is_entered: false,
                started: None,
                reads: None,
                undisturbed: None,
                cells: 0,
                cost: Duration::ZERO,
                since: 0,
                record: None,
                extras: None,
            },
        )
    }

    pub(crate) fn new(
        shared: &Arc<Shared>,
        function: &'static Function,
        key: Key,
        scope: Option<Scope>,
    ) -> Box<Self> {
        let mut miss = Self::after_lookup(shared, function, key);
        miss.uses_cache = shared.is_enabled() && !matches!(scope, Some(Scope::Bypass));
        if let Some(Scope::Refresh(refresh)) = scope {
            (miss.cause, miss.refresh) = (refresh.id, Some(refresh));
        }
        miss.ask_memory();
        miss
    }

    pub(crate) fn unkeyed(
        shared: &Arc<Shared>,
        function: &'static Function,
        mut writer: KeyWriter,
        scope: Option<Scope>,
    ) -> Box<Self> {
        if function.is_explained() {
            writer.keep_arguments();
        }
        let mut miss = Self::new(shared, function, KeyWriter::new().finish(None), scope);
        miss.cells = writer.cells().count;
        match writer.reads_files() {
            true => miss.state = State::ReadFiles(Box::new(writer)),
            false => miss.key = writer.finish(None),
        }
        miss
    }

    /// Starts over from memory, which has a result that the hit path could not judge.
    pub(crate) fn ask_memory(&mut self) {
        self.state = State::Recall;
    }

    pub(crate) fn extras(&mut self) -> &mut Extras {
        self.extras.get_or_insert_default()
    }

    pub(super) fn slot(&self) -> Slot<'_> {
        self.function.slot(self.key.bytes())
    }

    pub(crate) fn is_leading(&self) -> bool {
        self.leader.is_some()
    }

    /// The claim goes first, so that the successor does not find it held.
    pub(crate) fn give_up(&mut self, ending: Ending) {
        match self.extras.as_mut().and_then(|extras| extras.claim.take()) {
            Some(claim) if self.progress.is_some() => drop_elsewhere(claim),
            claim => drop(claim),
        }
        if let Some(leader) = self.leader.take() {
            self.shared.flights.give_up(leader, ending);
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
        // A caller that catches the panic, or gives up waiting, has still learnt from these reads.
        if self.context.run.is_some() {
            self.abandon();
        }
        self.give_up(if std::thread::panicking() {
            Ending::Panicked
        } else {
            Ending::Left
        });
    }
}
