//! A result's dependency on a function, a call or a tag.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use crate::terms::Subject;

use super::invalidations::{Invalidations, is_real_tag};

/// Past this many single calls, a list rests on every call of their functions.
const MAX_CALLS: usize = 256;
/// Past this many tags, it rests on every tag.
pub(super) const MAX_TAGS: usize = 4096;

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
        is_real_tag(self.subject)
    }

    /// Whether `edges`, which are in order, hold this one or what stands in for it.
    pub(super) fn is_covered_by(&self, edges: &[Self]) -> bool {
        let (subject, cache) = self.order();
        let holds = |subject| {
            edges
                .binary_search_by_key(&(subject, cache), Self::order)
                .is_ok()
        };
        let has_stand_in = self.is_tag() || matches!(subject, Subject::Call(..));
        holds(subject) || (has_stand_in && holds(subject.coarsened()))
    }
}

/// Edges as they are met, with few repeats and within the limits.
#[derive(Default)]
pub(super) struct EdgeSet {
    edges: Vec<Edge>,
    /// How many of the first are in order.
    sorted: usize,
}

impl EdgeSet {
    pub(super) fn add(&mut self, edge: &Edge) {
        if edge.is_covered_by(&self.edges[..self.sorted]) {
            return;
        }
        self.edges.push(edge.clone());
        // Sorting only when it has doubled keeps this nearly linear.
        if self.edges.len() > 2 * self.sorted {
            self.coarsen(MAX_TAGS);
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Edge> {
        self.edges.iter()
    }

    /// In order, with no repeats and at most so many tags.
    pub(super) fn finish(mut self, max_tags: usize) -> Vec<Edge> {
        self.coarsen(max_tags);
        self.edges
    }

    fn coarsen(&mut self, max_tags: usize) {
        let tidy = |edges: &mut Vec<Edge>| {
            edges.sort_unstable_by_key(Edge::order);
            edges.dedup_by_key(|edge| edge.order());
        };
        let edges = &mut self.edges;
        tidy(edges);
        let is_call: fn(&Edge) -> bool = |edge| matches!(edge.subject, Subject::Call(..));
        for (is_of_kind, limit) in [(is_call, MAX_CALLS), (Edge::is_tag, max_tags)] {
            if edges.iter().filter(|edge| is_of_kind(edge)).count() > limit {
                for edge in edges.iter_mut().filter(|edge| is_of_kind(edge)) {
                    edge.subject = edge.subject.coarsened();
                }
                tidy(edges);
            }
        }
        self.sorted = edges.len();
    }
}

impl<'a> Extend<&'a Edge> for EdgeSet {
    fn extend<I: IntoIterator<Item = &'a Edge>>(&mut self, edges: I) {
        edges.into_iter().for_each(|edge| self.add(edge));
    }
}
