//! The files, tags and calls that a result rests on, through any depth of calls.

use std::ffi::OsStr;
use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use cachey_terms::Subject;

use super::invalidations::Invalidations;
use crate::key::Snapshot;

/// Past this many single calls, a result rests on every call of their functions.
const MAX_CALLS: usize = 256;
/// Past this many tags, it rests on every tag.
const MAX_TAGS: usize = 4096;
/// Past this many files, it is not stored.
pub(super) const MAX_FILES: usize = cachey_terms::Facts::MAX_FILES;
/// No coarsened list has more calls and tags than this.
pub(super) const MAX_EDGES: usize = MAX_CALLS + MAX_TAGS;

/// Never invalidated by name, so only a gap in what the cache has heard changes it.
pub(super) const VOLATILE: Subject = Subject::Tag([0; 16]);

/// What to call a subject. It never holds an argument's or a tag's value.
#[derive(Clone, Debug)]
pub(crate) enum Label {
    Function(&'static str),
    /// With where it was set.
    Tag(&'static Location<'static>),
    /// As a store gave it.
    Stored(Arc<str>),
}

impl Label {
    pub(super) fn text(&self) -> String {
        match self {
            Self::Function(name) => (*name).to_owned(),
            Self::Tag(location) => format!("{}:{}", location.file(), location.line()),
            Self::Stored(text) => text.to_string(),
        }
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tag(_) => write!(f, "the tag set at {}", self.text()),
            _ => write!(f, "`{}`", self.text().escape_debug()),
        }
    }
}

/// A subject in one cache.
#[derive(Clone)]
pub(crate) struct Edge {
    pub(crate) cache: Arc<Invalidations>,
    pub(crate) subject: Subject,
    pub(crate) label: Label,
}

impl Edge {
    pub(super) fn order(&self) -> (Subject, usize) {
        (self.subject, Arc::as_ptr(&self.cache).addr())
    }

    pub(super) fn is_tag(&self) -> bool {
        self.subject.coarsened() == Subject::AnyTag
    }

    /// Whether `edges`, which are in order, hold this one or what stands in for it.
    pub(super) fn is_covered_by(&self, edges: &[Self]) -> bool {
        let (subject, cache) = self.order();
        let holds = |subject| {
            edges
                .binary_search_by_key(&(subject, cache), Self::order)
                .is_ok()
        };
        holds(subject) || (subject != subject.coarsened() && holds(subject.coarsened()))
    }
}

/// Puts edges in order, with no repeats and within the limits.
pub(super) fn coarsen(edges: &mut Vec<Edge>) {
    let tidy = |edges: &mut Vec<Edge>| {
        edges.sort_by_key(Edge::order);
        edges.dedup_by_key(|edge| edge.order());
    };
    tidy(edges);
    let is_call: fn(&Edge) -> bool = |edge| matches!(edge.subject, Subject::Call(..));
    for (is_of_kind, limit) in [(is_call, MAX_CALLS), (Edge::is_tag, MAX_TAGS)] {
        if edges.iter().filter(|edge| is_of_kind(edge)).count() > limit {
            for edge in edges.iter_mut().filter(|edge| is_of_kind(edge)) {
                edge.subject = edge.subject.coarsened();
            }
            tidy(edges);
        }
    }
}

/// As text, since `Path` takes `a/` for `a` and the file system does not.
pub(super) fn identity(file: &Snapshot) -> (&OsStr, Option<&str>) {
    (file.path().as_os_str(), file.glob())
}

/// The results of a recursion share one.
#[derive(Default)]
pub(crate) struct Dependencies {
    /// In order.
    pub(crate) edges: Box<[Edge]>,
    pub(crate) files: Box<[Arc<Snapshot>]>,
}

impl Dependencies {
    /// `None` for nothing at all.
    pub(super) fn new(edges: Vec<Edge>, files: Vec<Arc<Snapshot>>) -> Option<Arc<Self>> {
        (edges.len() + files.len() > 0).then(|| {
            Arc::new(Self {
                edges: edges.into(),
                files: files.into(),
            })
        })
    }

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
        edges.chain(files).sum::<usize>() + size_of::<Self>() + 2 * AROUND
    }
}
