//! One key on its way to a result.

use std::borrow::Cow;
use std::sync::Arc;

use super::claim::Claim;
use super::stale::Stale;
use super::store::Sealed;
use crate::cache::{Function, Shared, Token};
use crate::call::callers::{Callers, edge};
use crate::call::options::Options;
use crate::call::shape::AnyValue;
use crate::context::{Refresh, Scope, Source, Watcher};
use crate::flight::{Ending, Progress};
use crate::key::{Key, KeyWriter, Slot};
use crate::memory::Kept;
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
    pub(crate) is_item: bool,
    /// Memory has just had nothing, so the search begins with the claim.
    pub(crate) is_absent: bool,
    pub(crate) claim: Option<Claim>,
    /// A revision at which its result held.
    pub(crate) since: u64,
    pub(crate) notes: Option<Box<Notes>>,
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
pub(crate) struct Notes {
    /// A key that names files, which have yet to be read.
    pub(super) unread: Option<KeyWriter>,
    /// What the run that it waited for has left.
    pub(super) delivered: Option<Kept>,
    pub(super) stale: Option<Stale>,
    /// One stale value from a store is enough: the call then looks for a fresh one.
    pub(super) has_loaded_stale: bool,
    /// Whether its wait for another process has been counted.
    pub(super) has_waited: bool,
    /// The record whose files were last checked, and whether they held.
    pub(crate) checked: Option<(Arc<Record>, bool)>,
    /// Why an earlier result of this call was of no use.
    pub(super) reason: Option<String>,
    /// How often the stores were asked again because an invalidation overlapped the lookup.
    pub(super) retries: u8,
    /// What the stores remember of its earlier requests.
    pub(crate) waiting: Option<Token>,
    /// How many cells of the key no guard watches.
    pub(crate) cells: u32,
    pub(crate) watcher: Option<Arc<Watcher>>,
}

/// A result that the call did not compute. A call that has one still holds its claim only to keep a
/// store's value in memory, or to revalidate a stale one without its caller.
pub(crate) struct Answer {
    /// The function's stored type, or a `SharedError`.
    pub(crate) value: AnyValue,
    pub(crate) sealed: Sealed,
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
            is_absent: true,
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
        (call.scope, call.audience, call.is_absent) = (scope, Audience::Untold, false);
        call
    }

    /// For a key that has been written, but may name files. It is in this thread's scopes.
    pub(crate) fn unkeyed(
        shared: &Arc<Shared>,
        function: &'static Function,
        mut writer: KeyWriter,
    ) -> Self {
        if function.is_explained() {
            writer.keep_arguments();
        }
        let shared = shared.active();
        let scope = shared.scope(crate::context::scope());
        let mut call = Self::new(&shared, function, KeyWriter::new().short_key(), scope);
        if writer.cells().count > 0 {
            call.notes().cells = writer.cells().count;
        }
        match writer.reads_files() {
            true => call.notes().unread = Some(writer),
            false => call.key = writer.finish(None),
        }
        call
    }

    #[inline]
    pub(crate) fn slot(&self) -> Slot<'_> {
        self.function.slot(self.key.bytes())
    }

    #[inline]
    pub(crate) fn options(&self) -> &Options {
        self.options.as_deref().unwrap_or(&Options::NONE)
    }

    pub(crate) fn notes(&mut self) -> &mut Notes {
        self.notes.get_or_insert_default()
    }

    #[inline]
    pub(crate) fn has_unguarded_cells(&self) -> bool {
        self.notes.as_ref().is_some_and(|notes| notes.cells > 0)
    }

    #[inline]
    pub(crate) fn is_bypassed(&self) -> bool {
        matches!(self.scope, Some(Scope::Bypass))
    }

    pub(crate) fn uses_cache(&self) -> bool {
        !self.is_bypassed() && self.key.is_cacheable()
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
        (self.refresh()).is_some_and(|refresh| !refresh.is_done(self.shared.id, self.slot()))
    }

    /// What its record needs to know of it.
    pub(crate) fn origin(&self) -> Origin<'_> {
        let (shared, function) = (&self.shared, self.function);
        Origin {
            cache: &shared.invalidations,
            clock: &shared.clock,
            function: function.name(),
            has_entry: function.has_entry(),
            declares_reads: function.declares_reads(),
            listens: shared.listens(),
            own: (shared.tracks_calls_of(function))
                .then(|| edge(shared, function, Some(&self.key))),
            since: self.since,
            cause: self.refresh().map_or(0, |refresh| refresh.id),
        }
    }

    pub(super) fn callers(&self) -> Option<Callers<'_>> {
        Some(Callers::of(&self.shared, self.function))
            .filter(|callers| self.audience != Audience::Nobody && callers.exist())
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
        if let Some(callers) = self.callers() {
            callers.note_call(Some(&self.key));
            callers.note_result(self.key.files(), record, matches!(source, Source::Stale(_)));
        }
    }

    /// Gives up the claim of a call that panicked or was cancelled.
    pub(super) fn interrupt(&mut self) {
        self.give_up(match std::thread::panicking() {
            true => Ending::Panicked,
            false => Ending::Left,
        });
    }
}

impl Drop for Call {
    #[inline]
    fn drop(&mut self) {
        if self.is_claimed() {
            self.interrupt();
        }
    }
}
