//! One key on its way to a result.

use std::borrow::Cow;
use std::sync::Arc;

use super::claim::Claim;
use super::stale::Stale;
use crate::cache::{Function, Shared, Token};
use crate::call::callers::{Callers, edge};
use crate::call::options::Options;
use crate::call::shape::AnyValue;
use crate::call::table::Table;
use crate::context::{Refresh, Scope, Source, Watcher};
use crate::flight::{Ending, Progress, SharedResult, Waiter};
use crate::key::{Key, KeyWriter};
use crate::record::{Origin, Record};

/// It owns all that it needs, so the body may consume whatever the key and cache came from. Dropping
/// it hands its claim to a waiter.
pub(crate) struct Call {
    pub(crate) shared: Cow<'static, Arc<Shared>>,
    pub(crate) function: &'static Function,
    pub(crate) key: Key,
    /// `None` for a bare `#[memoize]`.
    pub(crate) options: Option<Arc<Options>>,
    /// With caching off, it is `Bypass`.
    pub(super) scope: Option<Scope>,
    /// Present in a future.
    pub(crate) progress: Option<Arc<Progress>>,
    pub(crate) audience: Audience,
    /// Whether it is one item of a batch.
    pub(super) is_item: bool,
    pub(super) next: Next,
    pub(super) claim: Option<Claim>,
    /// A revision at which its result held.
    pub(crate) since: u64,
    pub(super) notes: Option<Box<Notes>>,
}

/// Where the search goes on.
pub(super) enum Next {
    /// The key names files, which must be read.
    ReadFiles(Box<KeyWriter>),
    /// It has a place in the queue behind another caller's run.
    Wait(Box<Waiter>),
    /// That run has left this.
    Receive(Arc<SharedResult>),
    AskMemory,
    /// Memory has just had nothing.
    Join,
}

/// What the bodies that depend on a call have yet to hear from it.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Audience {
    Untold,
    /// They know of the call, so only a record is news to them.
    Told,
    /// They have had their answer, or hear from someone else.
    Nobody,
}

/// What few calls have.
#[derive(Default)]
pub(super) struct Notes {
    pub(super) stale: Option<Stale>,
    /// One stale value from a store is enough: the call then looks for a fresh one.
    pub(super) has_loaded_stale: bool,
    /// The record whose files were last checked, and whether they held.
    pub(super) checked: Option<(Arc<Record>, bool)>,
    /// Why an earlier result of this call was of no use.
    pub(super) reason: Option<String>,
    /// How often the stores were asked again because an invalidation overlapped the lookup.
    pub(super) retries: u8,
    /// What the stores remember of its wait for another process.
    pub(super) waiting: Option<Token>,
    /// How many cells of the key no guard watches.
    pub(super) cells: u32,
    watcher: Option<Arc<Watcher>>,
}

/// A result that the call did not compute.
pub(crate) struct Answer {
    /// The function's stored type, or a `SharedError`.
    pub(crate) value: AnyValue,
    pub(crate) record: Option<Arc<Record>>,
    pub(crate) source: Source,
}

impl Call {
    /// For a key that the hit path has not found, and has told the callers of.
    #[inline]
    pub(crate) fn absent(shared: &Arc<Shared>, function: &'static Function, key: Key) -> Self {
        Self {
            shared: shared.held(),
            function,
            key,
            options: None,
            scope: None,
            progress: None,
            audience: Audience::Told,
            is_item: false,
            next: Next::Join,
            claim: None,
            since: 0,
            notes: None,
        }
    }

    /// It uses the cache even with caching off, unless `scope` says otherwise.
    pub(crate) fn new(
        shared: &Arc<Shared>,
        function: &'static Function,
        key: Key,
        scope: Option<Scope>,
    ) -> Self {
        let mut call = Self::absent(shared, function, key);
        (call.scope, call.audience, call.next) = (scope, Audience::Untold, Next::AskMemory);
        call
    }

    /// For a key that has been written, but may name files.
    pub(crate) fn unkeyed(
        shared: &Arc<Shared>,
        function: &'static Function,
        mut writer: KeyWriter,
        scope: Option<Scope>,
    ) -> Self {
        if function.is_explained() {
            writer.keep_arguments();
        }
        let scope = Self::scope_in(shared, scope);
        let mut call = Self::new(shared, function, KeyWriter::new().finish(None), scope);
        if writer.cells().count > 0 {
            call.notes().cells = writer.cells().count;
        }
        match writer.reads_files() {
            true => call.next = Next::ReadFiles(Box::new(writer)),
            false => call.key = writer.finish(None),
        }
        call
    }

    pub(crate) fn scope_in(shared: &Shared, scope: Option<Scope>) -> Option<Scope> {
        match shared.is_enabled() {
            true => scope,
            false => Some(Scope::Bypass),
        }
    }

    /// Has it answer any `with_status` that is waiting for a call.
    pub(crate) fn watch(&mut self) {
        if let Some(watcher) = Watcher::take() {
            self.notes().watcher = Some(watcher);
        }
    }

    #[inline]
    pub(crate) fn table(&self) -> Table<'_> {
        Table::new(&self.shared, self.function, self.key.bytes())
    }

    #[inline]
    pub(crate) fn options(&self) -> &Options {
        self.options.as_deref().unwrap_or(&Options::NONE)
    }

    pub(super) fn notes(&mut self) -> &mut Notes {
        self.notes.get_or_insert_default()
    }

    #[inline]
    pub(crate) fn unguarded_cells(&self) -> u32 {
        self.notes.as_ref().map_or(0, |notes| notes.cells)
    }

    pub(crate) fn note_guarded_cells(&mut self, count: u32) {
        self.notes().cells = self.unguarded_cells().saturating_sub(count);
    }

    #[inline]
    pub(super) fn is_bypassed(&self) -> bool {
        matches!(self.scope, Some(Scope::Bypass))
    }

    #[inline]
    pub(super) fn refresh(&self) -> Option<&Refresh> {
        match &self.scope {
            Some(Scope::Refresh(refresh)) => Some(refresh),
            _ => None,
        }
    }

    /// Whether a refresh has yet to recompute this key.
    #[inline]
    pub(crate) fn is_refreshing(&self) -> bool {
        self.refresh().is_some_and(|refresh| {
            !refresh.is_done(self.shared.id, self.function.slot(self.key.bytes()))
        })
    }

    /// What its record needs to know of it.
    pub(crate) fn origin(&self) -> Origin<'_> {
        let shared = &self.shared;
        Origin {
            cache: &shared.invalidations,
            clock: &shared.clock,
            function: self.function.name(),
            has_entry: self.function.has_entry(),
            declares_reads: self.function.declares_reads(),
            listens: shared.listens(),
            own: shared
                .tracks_calls_of(self.function)
                .then(|| edge(shared, self.function, Some(&self.key))),
            since: self.since,
            cause: self.refresh().map_or(0, |refresh| refresh.id),
        }
    }

    pub(super) fn has_callers(&self) -> bool {
        self.audience != Audience::Nobody && Callers::of(&self.shared, self.function).exist()
    }

    /// The last step of every call, on its caller's thread: says what the result rests on.
    #[inline]
    pub(crate) fn tell(&self, record: Option<&Record>, source: Source) {
        if self.audience != Audience::Told || record.is_some() {
            self.tell_callers(record, source);
        }
    }

    #[inline(never)]
    fn tell_callers(&self, record: Option<&Record>, source: Source) {
        if let Some(watcher) = self.notes.as_ref().and_then(|notes| notes.watcher.as_ref()) {
            watcher.tell(source);
        }
        if self.has_callers() {
            let callers = Callers::of(&self.shared, self.function);
            callers.note_call(Some(&self.key));
            callers.note_result(self.key.files(), record, matches!(source, Source::Stale(_)));
        }
    }
}

impl Drop for Call {
    #[inline]
    fn drop(&mut self) {
        if self.claim.is_some() || matches!(self.next, Next::Wait(_)) {
            self.give_up(interruption());
            self.leave_queue();
        }
    }
}

/// How a call ends that is dropped.
pub(super) fn interruption() -> Ending {
    match std::thread::panicking() {
        true => Ending::Panicked,
        false => Ending::Left,
    }
}
