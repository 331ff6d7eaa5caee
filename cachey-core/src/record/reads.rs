//! What a running call has read so far, and the record that it comes to.

use std::collections::HashMap;
use std::ffi::OsString;
use std::mem;
use std::sync::Arc;

use cachey_terms::Subject;

use super::dependencies::{
    Dependencies, Edge, Label, MAX_EDGES, MAX_FILES, VOLATILE, coarsen, identity,
};
use super::invalidations::Invalidations;
use super::uncacheable::Uncacheable;
use super::validity::{Lifetimes, Record};
use crate::clock::{Clock, Time};
use crate::key::{DigestStore, InputFile, Snapshot, Watch, Watched};
use crate::sync::Mutex;

/// Any thread that works for the call may add to it. Nothing else is locked while it is.
#[derive(Default)]
pub(crate) struct Reads(Mutex<Collected>);

#[derive(Default)]
struct Collected {
    uncacheable: Option<Uncacheable>,
    /// The earliest expiry among the results used, and among those that were stale.
    expiry: Option<Time>,
    stale_expiry: Option<Time>,
    is_volatile: bool,
    /// The earliest revision at which a result that was obtained before the run held.
    since: Option<u64>,
    /// The first inner result's. The run shares it if it adds nothing.
    base: Option<Arc<Dependencies>>,
    /// In order.
    edges: Vec<Edge>,
    tags: HashMap<Subject, Label>,
    files: Vec<Arc<Snapshot>>,
    /// The files that the body named itself.
    watches: Vec<Watch>,
    latest_watch: HashMap<(OsString, Option<String>), InputFile>,
}

/// What a record needs to know of its own call.
pub(crate) struct Origin<'a> {
    pub(crate) cache: &'a Arc<Invalidations>,
    pub(crate) clock: &'a Clock,
    /// Whether the cache hears of other machines' invalidations, and so can miss some.
    pub(crate) listens: bool,
    /// The call itself, if others can invalidate it.
    pub(crate) own: Option<Edge>,
    /// The revision before it began, and the refresh that it is part of.
    pub(crate) since: u64,
    pub(crate) cause: u64,
}

impl Reads {
    pub(crate) fn add_call(&self, call: &Edge) {
        let mut collected = self.0.lock();
        collected.is_volatile |= matches!(call.subject, Subject::Call(..));
        collected.add_edge(call);
    }

    /// It belongs to the cache of the call that this becomes the record of.
    pub(crate) fn add_tag(&self, tag: Subject, label: Label) {
        let mut collected = self.0.lock();
        let tag = if collected.tags.len() > MAX_EDGES {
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
        match (&record.dependencies, &collected.base) {
            (Some(all), None) => collected.base = Some(Arc::clone(all)),
            (Some(all), Some(base)) if !Arc::ptr_eq(all, base) => {
                all.edges.iter().for_each(|edge| collected.add_edge(edge));
                collected.add_files(&all.files);
            }
            _ => {}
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
        let name = (
            file.name().as_os_str().to_owned(),
            file.glob().map(str::to_owned),
        );
        let mut collected = self.0.lock();
        if collected.watches.len() > MAX_FILES {
            collected
                .uncacheable
                .get_or_insert(Uncacheable::TooManyFiles);
            return;
        }
        if collected
            .latest_watch
            .get(&name)
            .is_some_and(InputFile::stand_in)
        {
            return;
        }
        drop(collected);
        let watch = Watch::begin(file);
        let mut collected = self.0.lock();
        collected.watches.push(watch);
        collected.latest_watch.insert(name, file.clone());
    }

    pub(crate) fn forbid(&self, reason: Uncacheable) {
        self.0.lock().uncacheable.get_or_insert(reason);
    }

    /// Whether [`seal`](Self::seal) will block.
    pub(crate) fn has_files(&self) -> bool {
        let collected = self.0.lock();
        let inherited = collected.base.as_ref().map_or(0, |base| base.files.len());
        collected.files.len() + collected.watches.len() + inherited > 0
    }

    /// Ends the run. `keyed` are the files whose content is in its key, which the record leaves out.
    pub(crate) fn seal(
        reads: Option<&Self>,
        origin: Origin<'_>,
        lifetimes: Lifetimes,
        keyed: &[Arc<Snapshot>],
        digests: Option<&dyn DigestStore>,
    ) -> Option<Arc<Record>> {
        let mut all = reads
            .map(|reads| mem::take(&mut *reads.0.lock()))
            .unwrap_or_default();
        // A folder that loses its log has still deleted what was invalidated by its entry.
        all.is_volatile |= origin.listens && (origin.own.is_some() || lifetimes.ttl.is_some());
        let files = all.seal_files(keyed, digests);
        let dependencies = all.seal_edges(&origin, files);
        let since = all
            .since
            .map_or(origin.since, |since| since.min(origin.since));
        let mut record = Record::new(dependencies, since, origin.cause);
        let [expiry, stale_expiry] =
            [all.expiry, all.stale_expiry].map(|time| time.unwrap_or(Time::NEVER));
        record.expire(lifetimes, expiry, stale_expiry, origin.clock);
        record.is_volatile = all.is_volatile;
        let invalidated = || {
            Some(Uncacheable::Invalidated(
                record.invalidated()?.label.clone(),
            ))
        };
        record.uncacheable = all.uncacheable.or_else(invalidated).map(Box::new);
        record.shared()
    }
}

impl Collected {
    fn add_edge(&mut self, edge: &Edge) {
        if edge.is_covered_by(&self.edges)
            || self
                .base
                .as_ref()
                .is_some_and(|base| edge.is_covered_by(&base.edges))
        {
            return;
        }
        let at = self
            .edges
            .partition_point(|other| other.order() < edge.order());
        self.edges.insert(at, edge.clone());
        if self.edges.len().is_multiple_of(MAX_EDGES + 1) {
            coarsen(&mut self.edges);
        }
    }

    fn add_files(&mut self, files: &[Arc<Snapshot>]) {
        // Dropping repeats only when full keeps this linear.
        if self.files.len() + files.len() > self.files.capacity() {
            self.drop_repeated_files();
            self.files.reserve(self.files.len());
        }
        self.files.extend_from_slice(files);
    }

    fn drop_repeated_files(&mut self) {
        self.files.sort_by(|a, b| identity(a).cmp(&identity(b)));
        self.files.dedup_by(|later, earlier| {
            let is_repeat = identity(later) == identity(earlier);
            if is_repeat && later.content() != earlier.content() {
                self.uncacheable.get_or_insert_with(|| changed(later));
            }
            is_repeat
        });
        if self.files.len() > MAX_FILES {
            self.uncacheable.get_or_insert(Uncacheable::TooManyFiles);
            self.files.clear();
        }
    }

    /// Checks that no file was written during the run, since the body may have read it at any time.
    fn seal_files(
        &mut self,
        keyed: &[Arc<Snapshot>],
        digests: Option<&dyn DigestStore>,
    ) -> Vec<Arc<Snapshot>> {
        self.files.extend(
            self.base
                .iter()
                .flat_map(|base| &base.files)
                .chain(keyed)
                .cloned(),
        );
        self.drop_repeated_files();
        if self.uncacheable.is_none() {
            self.uncacheable = self
                .files
                .iter()
                .find(|file| !file.is_untouched())
                .map(|file| changed(file));
        }
        for watch in mem::take(&mut self.watches) {
            let path = Arc::from(watch.file().name());
            match watch.end(digests) {
                Watched::Untouched(file) => self.files.push(Arc::new(file)),
                Watched::Narrowed => {}
                Watched::Touched => {
                    _ = self
                        .uncacheable
                        .get_or_insert(Uncacheable::ChangedFile(path))
                }
                Watched::Unreadable(error) => {
                    _ = self
                        .uncacheable
                        .get_or_insert(Uncacheable::UnreadableFile(path, error.kind()))
                }
            }
        }
        self.drop_repeated_files();
        let mut files = mem::take(&mut self.files);
        files.retain(|file| {
            keyed
                .binary_search_by(|other| identity(other).cmp(&identity(file)))
                .is_err()
        });
        files
    }

    fn seal_edges(
        &mut self,
        origin: &Origin<'_>,
        files: Vec<Arc<Snapshot>>,
    ) -> Option<Arc<Dependencies>> {
        let base = self.base.take();
        let inherited = base.as_ref().map_or(&[][..], |base| &base.edges);
        let mut edges = mem::take(&mut self.edges);
        // A tag that was set in another cache is now on a result in this one too.
        let foreign = edges
            .iter()
            .chain(inherited)
            .filter(|edge| edge.is_tag() && !Arc::ptr_eq(&edge.cache, origin.cache));
        self.tags
            .extend(foreign.map(|edge| (edge.subject, edge.label.clone())));
        let volatile = (origin.listens && self.is_volatile)
            .then_some((VOLATILE, Label::Function("the shared server")));
        let own = |(subject, label)| Edge {
            cache: Arc::clone(origin.cache),
            subject,
            label,
        };
        edges.extend(
            self.tags
                .drain()
                .chain(volatile)
                .map(own)
                .chain(origin.own.clone()),
        );
        edges.retain(|edge| !edge.is_covered_by(inherited));

        let has_same_files = |base: &Arc<Dependencies>| {
            base.files
                .iter()
                .map(|file| identity(file))
                .eq(files.iter().map(|file| identity(file)))
        };
        if edges.is_empty() && base.as_ref().is_some_and(has_same_files) {
            return base;
        }
        edges.extend_from_slice(inherited);
        coarsen(&mut edges);
        Dependencies::new(edges, files)
    }
}

fn changed(file: &Snapshot) -> Uncacheable {
    match file.is_readable() {
        true => Uncacheable::ChangedFile(file.path().into()),
        false => Uncacheable::UnreadableFile(file.path().into(), std::io::ErrorKind::Other),
    }
}

fn lower<T: Copy + Ord>(least: &mut Option<T>, value: T) {
    *least = Some(least.map_or(value, |least| least.min(value)));
}
