//! What a running call has read so far, and the record that it comes to.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::mem;
use std::path::Path;
use std::sync::Arc;

use crate::terms::Subject;

use super::dependencies::{Dependencies, MAX_FILES};
use super::edge::{Edge, EdgeSet, Label, MAX_TAGS};
use super::environment::{Environment, Variable};
use super::files::{RunFiles, Unfollowed, Use};
use super::invalidations::{Invalidations, VOLATILE};
use super::outside::{Files, link_outside, outside};
use super::uncacheable::Uncacheable;
use super::validity::{Lifetimes, Record};
use crate::clock::{Clock, Time};
use crate::key::{DigestStore, Found, InputFile, Key, Snapshot, Watch};
use crate::sync::Mutex;

/// Any thread that works for the call may add to it. Nothing else is locked while it is.
#[derive(Default)]
pub(crate) struct Reads(Mutex<Collected>);

#[derive(Default)]
pub(super) struct Collected {
    uncacheable: Option<Uncacheable>,
    environment: Environment,
    /// The earliest expiry among the results used, and among those that were stale.
    expiry: Option<Time>,
    stale_expiry: Option<Time>,
    is_volatile: bool,
    /// The earliest revision at which a result that was obtained before the run held.
    since: Option<u64>,
    /// The last short list that was copied. The run shares it if it adds nothing.
    copied: Option<Arc<Dependencies>>,
    /// The long lists, in order of address.
    inherited: Vec<Arc<Dependencies>>,
    edges: EdgeSet,
    tags: HashMap<Subject, Label>,
    /// Most runs meet none.
    files: Option<Box<RunFiles>>,
}

/// What one run has read for several calls. Each rests on all of it, as if that had been an inner
/// call, but for the files that the other calls' keys name.
pub(crate) struct BatchReads {
    shared: Option<Arc<Record>>,
    own_files: HashMap<OsString, Arc<Snapshot>>,
}

/// What a record needs to know of its own call.
pub(crate) struct Origin<'a> {
    pub(crate) cache: &'a Arc<Invalidations>,
    pub(crate) clock: &'a Clock,
    pub(crate) function: &'static str,
    pub(crate) has_entry: bool,
    /// Whether its function has said what it rests on, and so answers for paths that cannot be followed.
    pub(crate) declares_reads: bool,
    /// Whether the cache hears of other machines' invalidations, and so can miss some.
    pub(crate) listens: bool,
    /// The call itself, if others can invalidate it.
    pub(crate) own: Option<Edge>,
    /// The revision before it began, and the refresh that it is part of.
    pub(crate) since: u64,
    pub(crate) cause: u64,
}

impl Origin<'_> {
    /// Whether another machine may replace this very call by its `entry`.
    pub(super) fn has_listening_entry(&self) -> bool {
        self.listens && self.has_entry && self.own.is_some()
    }

    /// What a volatile result rests on, where invalidations can be missed.
    pub(super) fn volatile(&self) -> Option<Edge> {
        self.listens.then(|| Edge {
            cache: Arc::clone(self.cache),
            subject: VOLATILE,
            label: Label::Function("the shared server"),
        })
    }
}

impl Reads {
    /// For the key of a `persist` or `lazy` call, before its body runs. It looks at each plain path.
    pub(crate) fn add_key(&self, key: &Key) {
        (outside().watch_key)(self, key);
    }

    pub(super) fn watch_key(&self, key: &Key) {
        self.0.lock().files().add_keyed(key.files());
        if key.paths().len() > MAX_FILES {
            return self.0.lock().files().give_up(Unfollowed::TooMany);
        }
        for path in key.paths() {
            self.add_path(path, Use::InKey);
        }
    }

    pub(crate) fn add_call(&self, call: &Edge) {
        let mut collected = self.0.lock();
        collected.is_volatile |= matches!(call.subject, Subject::Call(..));
        collected.edges.add(call);
    }

    /// It belongs to the cache of the call that this becomes the record of.
    pub(crate) fn add_tag(&self, tag: Subject, label: Label) {
        let mut collected = self.0.lock();
        let tag = if collected.tags.len() > MAX_TAGS {
            Subject::AnyTag
        } else {
            tag
        };
        collected.is_volatile = true;
        collected.tags.entry(tag).or_insert(label);
    }

    pub(crate) fn add_result(&self, record: &Record, is_stale: bool) {
        self.add_record(record, is_stale, record.uncacheable.as_deref());
    }

    /// For a task that may be someone else's. Its failure then counts as an inner `Err` does.
    pub(crate) fn adopt_result(&self, record: &Record) {
        let reason = record.uncacheable.as_deref();
        self.add_record(
            record,
            false,
            reason.filter(|it| !matches!(it, Uncacheable::FailedStage)),
        );
    }

    fn add_record(&self, record: &Record, is_stale: bool, uncacheable: Option<&Uncacheable>) {
        let mut collected = self.0.lock();
        let expiry = record.fresh_until.min(record.idle_until());
        lower(&mut collected.expiry, expiry);
        if is_stale || record.rests_on_stale {
            lower(&mut collected.stale_expiry, expiry);
        }
        collected.is_volatile |= record.is_volatile;
        collected.uncacheable = (collected.uncacheable.take()).or_else(|| uncacheable.cloned());
        if let Some(environment) = &record.environment {
            (outside().add_environment)(&mut collected.environment, environment);
        }
        if let Some(list) = &record.dependencies {
            collected.add_list(list);
        }
    }

    /// For a result that held at `revision`, which may be before this run began.
    pub(crate) fn add_revision(&self, revision: u64) {
        lower(&mut self.0.lock().since, revision);
    }

    pub(crate) fn add_files(&self, files: &[Arc<Snapshot>]) {
        self.0.lock().add_files(files);
    }

    /// For a file that the body has just named. It blocks.
    pub(crate) fn watch(&self, file: &InputFile) {
        if self.0.lock().files().needs_watch(file) {
            let watch = Watch::begin(file);
            self.0.lock().files().add_declared(watch);
        }
    }

    /// For a plain path that the body is about to read. It blocks.
    pub(crate) fn add_read(&self, path: &Path) {
        self.add_path(path, Use::Read);
    }

    /// For a plain path that the body is about to create or overwrite.
    pub(crate) fn add_write(&self, path: &Path) {
        self.add_path(path, Use::Written);
    }

    fn add_path(&self, path: &Path, how: Use) {
        link_outside();
        if !self.0.lock().files().needs_plain_watch(path, how) {
            return;
        }
        if Found::at(path) == Found::Other {
            return (self.0.lock().files()).give_up(Unfollowed::NotAFile(path.to_owned()));
        }
        let watch = Watch::begin(&InputFile::unwatched(path.to_owned(), None));
        self.0.lock().files().add_plain(watch, how);
    }

    pub(crate) fn add_variable(&self, name: &OsStr) {
        link_outside();
        let variable = Variable::read(name);
        self.0.lock().environment.variables.insert(variable);
    }

    /// The result and its callers' must not outlive the process. `note` says why, and what to write.
    pub(crate) fn add_untracked(&self, note: &str) {
        link_outside();
        (self.0.lock().environment.untracked).get_or_insert_with(|| note.into());
    }

    pub(crate) fn forbid(&self, reason: Uncacheable) {
        self.0.lock().uncacheable.get_or_insert(reason);
    }

    /// Whether [`seal`](Self::seal) will block.
    pub(crate) fn has_files(&self) -> bool {
        let collected = self.0.lock();
        collected.files.is_some() || collected.inherited.iter().any(|list| list.has_files)
    }

    /// Ends the run. `keyed` are the files whose content is in its key, which the record leaves out.
    pub(crate) fn seal(
        reads: Option<&Self>,
        origin: Origin<'_>,
        lifetimes: Lifetimes,
        keyed: &[Arc<Snapshot>],
        digests: Option<&dyn DigestStore>,
    ) -> Option<Arc<Record>> {
        let all = reads.map(Self::take).unwrap_or_default();
        all.seal(origin, lifetimes, keyed, digests, &mut |_| true)
    }

    /// Ends a run that computed several calls.
    pub(crate) fn seal_batch(
        &self,
        origin: Origin<'_>,
        digests: Option<&dyn DigestStore>,
    ) -> BatchReads {
        let all = self.take();
        let own_paths = all
            .files
            .as_deref()
            .map(RunFiles::paths_read_for_their_keys)
            .unwrap_or_default();
        let mut own_files = HashMap::new();
        let is_shared = &mut |file: &Arc<Snapshot>| {
            let path = file.path().as_os_str();
            let is_own = file.glob().is_none() && own_paths.contains(path);
            own_files.extend(is_own.then(|| (path.to_owned(), Arc::clone(file))));
            !is_own
        };
        let origin = Origin {
            own: None,
            ..origin
        };
        let shared = all.seal(origin, Lifetimes::NONE, &[], digests, is_shared);
        BatchReads { shared, own_files }
    }

    fn take(&self) -> Collected {
        mem::take(&mut *self.0.lock())
    }
}

impl BatchReads {
    /// What the call with this key has read.
    pub(crate) fn of(&self, key: &Key) -> Option<Arc<Reads>> {
        let own = key
            .paths()
            .iter()
            .filter_map(|path| self.own_files.get(path.as_os_str()));
        let own: Vec<_> = own.cloned().collect();
        (self.shared.is_some() || !own.is_empty()).then(|| {
            let reads = Reads::default();
            reads.add_files(&own);
            self.shared
                .iter()
                .for_each(|record| reads.add_result(record, false));
            Arc::new(reads)
        })
    }
}

impl Collected {
    fn seal(
        mut self,
        origin: Origin<'_>,
        lifetimes: Lifetimes,
        keyed: &[Arc<Snapshot>],
        digests: Option<&dyn DigestStore>,
        is_listed: &mut dyn FnMut(&Arc<Snapshot>) -> bool,
    ) -> Option<Arc<Record>> {
        // A folder that loses its log has still deleted what was invalidated by its entry.
        self.is_volatile |=
            origin.has_listening_entry() || (origin.listens && lifetimes.ttl.is_some());
        let list = self.seal_list(&origin, keyed, digests, is_listed);
        let since = self
            .since
            .map_or(origin.since, |since| since.min(origin.since));
        let mut record = Record::new(list, self.environment, origin.own, since, origin.cause);
        let [expiry, stale_expiry] =
            [self.expiry, self.stale_expiry].map(|time| time.unwrap_or(Time::NEVER));
        record.expire(lifetimes, expiry, stale_expiry, origin.clock);
        record.is_volatile = self.is_volatile;
        record.uncacheable = (self.uncacheable)
            .or_else(|| Some(Uncacheable::ChangedVariable(record.changed_variable()?)))
            .or_else(|| Some(Uncacheable::Invalidated(record.invalidated()?.label)))
            .map(Box::new);
        record.shared()
    }

    fn add_list(&mut self, list: &Arc<Dependencies>) {
        if !list.is_short() {
            if let Err(at) = (self.inherited).binary_search_by_key(&Arc::as_ptr(list), Arc::as_ptr)
            {
                self.inherited.insert(at, Arc::clone(list));
            }
        } else if !self.copied.as_ref().is_some_and(|it| Arc::ptr_eq(it, list)) {
            self.edges.extend(&list.edges);
            self.add_files(&list.files);
            self.copied = Some(Arc::clone(list));
        }
    }

    fn files(&mut self) -> &mut RunFiles {
        self.files.get_or_insert_default()
    }

    fn add_files(&mut self, files: &[Arc<Snapshot>]) {
        if !files.is_empty() {
            (outside().add_files)(self.files(), files);
        }
    }

    fn seal_list(
        &mut self,
        origin: &Origin<'_>,
        keyed: &[Arc<Snapshot>],
        digests: Option<&dyn DigestStore>,
        is_listed: &mut dyn FnMut(&Arc<Snapshot>) -> bool,
    ) -> Option<Arc<Dependencies>> {
        let mut inherited = mem::take(&mut self.inherited);
        let mut files = Vec::new();
        if !Dependencies::can_point_at(&inherited, origin.cache) {
            Dependencies::for_each(&mem::take(&mut inherited), |list| {
                self.edges.extend(&list.edges);
                files.extend_from_slice(&list.files);
            });
        }
        if self.files.is_some() || files.len() + keyed.len() > 0 {
            files = (outside().seal_files)(self, origin, keyed, files, digests);
            files.retain(is_listed);
        }
        let edges = self.seal_edges(origin);

        // Most levels of a recursion add nothing to the list below them.
        let below = match &inherited[..] {
            [] => (self.copied.as_ref()).filter(|list| list.files.len() == files.len()),
            [only] => Some(only),
            _ => None,
        };
        match below.filter(|list| list.covers(&edges, &files)) {
            Some(list) => Some(Arc::clone(list)),
            None => Dependencies::new(origin.cache, edges, files, inherited),
        }
    }

    pub(super) fn seal_files(
        &mut self,
        origin: &Origin<'_>,
        keyed: &[Arc<Snapshot>],
        inherited: Files,
        digests: Option<&dyn DigestStore>,
    ) -> Files {
        let mut met = self.files.take().unwrap_or_default();
        let files = met.seal(origin.function, keyed, inherited, digests);
        self.uncacheable = self.uncacheable.take().or(met.flaw);
        if let Some(path) = met.unfollowed.filter(|_| !origin.declares_reads) {
            (self.environment.untracked).get_or_insert_with(|| path.advice(origin.function).into());
        }
        files
    }

    fn seal_edges(&mut self, origin: &Origin<'_>) -> Vec<Edge> {
        let mut edges = mem::take(&mut self.edges);
        // A tag that was set in another cache is now on a result in this one too.
        let foreign =
            (edges.iter()).filter(|edge| edge.is_tag() && !Arc::ptr_eq(&edge.cache, origin.cache));
        self.tags
            .extend(foreign.map(|edge| (edge.subject, edge.label.clone())));
        for (subject, label) in self.tags.drain() {
            edges.add(&Edge {
                cache: Arc::clone(origin.cache),
                subject,
                label,
            });
        }
        if self.is_volatile {
            edges.extend(&origin.volatile());
        }
        edges.finish(MAX_TAGS)
    }
}

fn lower<T: Copy + Ord>(least: &mut Option<T>, value: T) {
    *least = Some(least.map_or(value, |least| least.min(value)));
}
