//! The files, tags and calls that a result rests on, through any depth of calls.
//!
//! A short list is copied into its callers' lists, and a long one is pointed at, so the lists form a
//! graph. One that would take several times longer to walk than a flat list is flattened. A chain is
//! then copied at ever longer intervals, and takes time and bytes in proportion to its length.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{mem, ptr};

use super::edge::{Edge, Label};
use super::invalidations::{Invalidations, revision};
use crate::key::{DigestStore, Snapshot};

/// Past this many files, a result is not stored.
pub(super) const MAX_FILES: usize = crate::terms::Facts::MAX_FILES;
/// The most edges and files in a list that is copied.
const SHORT: usize = 16;
/// How much heavier than its longest list a graph may grow.
const SLACK: usize = 4;

/// As text, since `Path` takes `a/` for `a` and the file system does not.
pub(super) fn identity(file: &Snapshot) -> (&OsStr, Option<&str>) {
    (file.path().as_os_str(), file.glob())
}

/// One list, and those that it points at.
pub(super) struct Dependencies {
    /// Both are in order.
    pub(super) edges: Box<[Edge]>,
    pub(super) files: Box<[Arc<Snapshot>]>,
    /// In order of address. All are of the same cache.
    inherited: Vec<Arc<Self>>,
    cache: Arc<Invalidations>,
    /// Here or in an inherited list.
    pub(super) has_files: bool,
    /// At least the number of lists, edges and files that a walk from here meets.
    weight: usize,
    /// The most that a list which points at this one may weigh.
    max_weight: usize,
    /// The record that was charged for it is gone, so its cache is charged instead.
    is_orphan: AtomicBool,
    findings: Mutex<Findings>,
}

/// What earlier walks learned, so that the levels of a chain do not each walk the rest of it.
#[derive(Default)]
struct Findings {
    quiet: Option<Quiet>,
    changed_edge: Option<Box<Edge>>,
    changed_file: Option<Arc<Snapshot>>,
}

/// Revisions between which no edge changed, but by the refresh `cause`.
#[derive(Clone, Copy)]
struct Quiet {
    from: u64,
    to: u64,
    cause: u64,
}

enum Visit<T> {
    Descend,
    Skip,
    Found(T),
}

impl Dependencies {
    /// `None` for nothing at all. `inherited` is in order of address, and [fit](Self::can_point_at).
    pub(super) fn new(
        cache: &Arc<Invalidations>,
        edges: Vec<Edge>,
        files: Vec<Arc<Snapshot>>,
        inherited: Vec<Arc<Self>>,
    ) -> Option<Arc<Self>> {
        let own = edges.len() + files.len();
        (own + inherited.len() > 0).then(|| {
            Arc::new(Self {
                has_files: !files.is_empty() || inherited.iter().any(|list| list.has_files),
                weight: Self::weight_of(&inherited).saturating_add(own + 1),
                max_weight: (inherited.iter().map(|list| list.max_weight))
                    .fold(SLACK * own.max(SHORT), usize::max),
                edges: edges.into(),
                files: files.into(),
                inherited,
                cache: Arc::clone(cache),
                is_orphan: AtomicBool::new(false),
                findings: Mutex::default(),
            })
        })
    }

    /// Whether a list in `cache` may point at `lists`, which are in order of address.
    pub(super) fn can_point_at(lists: &[Arc<Self>], cache: &Arc<Invalidations>) -> bool {
        let weight = Self::weight_of(lists);
        lists.iter().all(|list| Arc::ptr_eq(&list.cache, cache))
            && lists.iter().any(|list| weight <= list.max_weight)
    }

    /// Leaves out a list that another of them points at.
    fn weight_of(lists: &[Arc<Self>]) -> usize {
        let mut weights: Vec<usize> = lists.iter().map(|list| list.weight).collect();
        for below in lists.iter().flat_map(|list| &list.inherited) {
            if let Ok(at) = lists.binary_search_by_key(&Arc::as_ptr(below), Arc::as_ptr) {
                weights[at] = 0;
            }
        }
        weights.into_iter().fold(0, usize::saturating_add)
    }

    pub(super) fn is_short(&self) -> bool {
        self.inherited.is_empty() && self.edges.len() + self.files.len() <= SHORT
    }

    /// Whether this very list says all that these would.
    pub(super) fn covers(&self, edges: &[Edge], files: &[Arc<Snapshot>]) -> bool {
        let is_listed = |file: &Arc<Snapshot>| {
            (self
                .files
                .binary_search_by_key(&identity(file), |it| identity(it)))
            .is_ok_and(|at| self.files[at].content() == file.content())
        };
        edges.iter().all(|edge| edge.is_covered_by(&self.edges)) && files.iter().all(is_listed)
    }

    /// Visits each list that `roots` lead to, once.
    pub(super) fn for_each<'a>(roots: &'a [Arc<Self>], mut visit: impl FnMut(&'a Self)) {
        let mut seen = HashSet::new();
        let mut pending: Vec<&Arc<Self>> = roots.iter().collect();
        while let Some(list) = pending.pop() {
            if seen.insert(Arc::as_ptr(list)) {
                visit(list);
                pending.extend(&list.inherited);
            }
        }
    }

    /// Depth first, without recursion. Each list that was descended into is left with the outcome.
    fn search<'a, T>(
        &'a self,
        mut enter: impl FnMut(&'a Self) -> Visit<T>,
        leave: impl Fn(&Self, Option<&T>),
    ) -> Option<T> {
        let (mut path, mut seen) = (Vec::new(), HashSet::new());
        let mut next = Some(self);
        loop {
            if let Some(list) = next.filter(|list| seen.insert(ptr::from_ref(*list))) {
                match enter(list) {
                    Visit::Descend => path.push((list, list.inherited.iter())),
                    Visit::Skip => {}
                    Visit::Found(found) => {
                        let lists = path.iter().map(|(list, _)| *list).chain([list]);
                        lists.for_each(|list| leave(list, Some(&found)));
                        return Some(found);
                    }
                }
            }
            let (list, below) = path.last_mut()?;
            next = below.next().map(Arc::as_ref);
            if next.is_none() {
                leave(list, None);
                path.pop();
            }
        }
    }

    /// An edge that a result which held at revision `since`, made by the refresh `cause`, has lost.
    pub(super) fn changed_edge(&self, since: u64, cause: u64) -> Option<Edge> {
        let has_changed = |edge: &&Edge| edge.cache.has_changed(edge.subject, since, cause);
        if self.is_short() {
            return self.edges.iter().find(has_changed).cloned();
        }
        let now = revision();
        let enter = |list: &Self| {
            let findings = list.findings();
            let (quiet, suspect) = (findings.quiet, findings.changed_edge.as_deref().cloned());
            drop(findings);
            if quiet.is_some_and(|it| it.from <= since && it.to >= now && it.cause == cause) {
                return Visit::Skip;
            }
            let changed = suspect.iter().chain(&list.edges).find(has_changed);
            changed.cloned().map_or(Visit::Descend, Visit::Found)
        };
        self.search(enter, |list, changed| {
            let mut findings = list.findings();
            findings.changed_edge = changed.cloned().map(Box::new);
            if changed.is_none() {
                let adjoining = findings
                    .quiet
                    .filter(|it| it.to >= since && it.cause == cause);
                findings.quiet = Some(Quiet {
                    from: adjoining.map_or(since, |it| it.from.min(since)),
                    to: now,
                    cause,
                });
            }
        })
    }

    /// A file that no longer holds what it did. It blocks.
    pub(super) fn changed_file(&self, digests: Option<&dyn DigestStore>) -> Option<Arc<Snapshot>> {
        let has_changed = |file: &Arc<Snapshot>| !file.has_same_content(digests);
        if self.inherited.is_empty() {
            return self.files.iter().find(|file| has_changed(file)).cloned();
        }
        let mut checked = HashSet::new();
        self.search(
            |list| {
                if !list.has_files {
                    return Visit::Skip;
                }
                let suspect = list.findings().changed_file.clone();
                let changed = suspect.filter(has_changed).or_else(|| {
                    (list.files.iter())
                        .filter(|&file| checked.insert((identity(file), file.content())))
                        .find(|file| has_changed(file))
                        .cloned()
                });
                changed.map_or(Visit::Descend, Visit::Found)
            },
            |list, changed| list.findings().changed_file = changed.cloned(),
        )
    }

    /// Nothing else is locked while it is.
    fn findings(&self) -> MutexGuard<'_, Findings> {
        self.findings.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Without the lists that it points at.
    pub(super) fn bytes(&self) -> usize {
        /// The counts of an `Arc`, and the allocator's own words.
        const AROUND: usize = 4 * size_of::<usize>();
        let label = |edge: &Edge| match &edge.label {
            Label::Stored(text) => text.len() + AROUND,
            _ => 0,
        };
        let edges = self
            .edges
            .iter()
            .map(|edge| size_of::<Edge>() + label(edge));
        let files = self.files.iter().map(|file| file.bytes() + 2 * AROUND);
        let pointers = self.inherited.capacity() * size_of::<Arc<Self>>();
        edges.chain(files).sum::<usize>() + pointers + size_of::<Self>() + 2 * AROUND
    }

    /// For when the record that was charged for it is dropped, and others still hold it.
    pub(super) fn orphan(&self) {
        if !self.is_orphan.swap(true, Relaxed) {
            self.cache.orphaned.fetch_add(self.bytes() as u64, Relaxed);
        }
    }

    fn release(&mut self) -> Vec<Arc<Self>> {
        if mem::take(self.is_orphan.get_mut()) {
            self.cache.orphaned.fetch_sub(self.bytes() as u64, Relaxed);
        }
        mem::take(&mut self.inherited)
    }
}

/// Without recursion, since a chain may be deeper than the stack.
impl Drop for Dependencies {
    fn drop(&mut self) {
        let mut pending = self.release();
        while let Some(list) = pending.pop() {
            if let Some(mut list) = Arc::into_inner(list) {
                pending.append(&mut list.release());
            }
        }
    }
}
