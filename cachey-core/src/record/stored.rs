//! A record as a store keeps it.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use cachey_terms::{Facts, FileDependency, SubjectDependency};

use super::dependencies::{Dependencies, Edge, Label, VOLATILE, coarsen};
use super::invalidations::{Invalidations, function_of};
use super::reads::Origin;
use super::validity::Record;
use crate::clock::Time;
use crate::key::{Fingerprint, Snapshot};

/// Revisions mean something only within the process that has this token.
static PROCESS: LazyLock<u64> = LazyLock::new(Fingerprint::token);

impl Record {
    /// Fills in what `facts` say of the result's validity.
    pub(crate) fn describe(
        &self,
        facts: &mut Facts,
        origin: &Origin<'_>,
        is_foreign: impl Fn(&Edge) -> bool,
    ) {
        facts.expires = origin.clock.to_date(self.stale_until);
        facts.fresh_until = origin
            .clock
            .to_date(self.fresh_until)
            .filter(|_| self.fresh_until < self.stale_until);
        let own = origin.own.as_ref().map(Edge::order);
        let mut subjects = BTreeMap::new();
        for edge in self
            .edges()
            .iter()
            .filter(|edge| edge.subject != VOLATILE && Some(edge.order()) != own)
        {
            for subject in [Some(edge.subject), function_of(edge.subject)]
                .into_iter()
                .flatten()
            {
                let stored = || SubjectDependency {
                    subject,
                    label: edge.label.text(),
                    is_foreign: false,
                };
                subjects.entry(subject).or_insert_with(stored).is_foreign |= is_foreign(edge);
            }
        }
        let file = |file: &Arc<Snapshot>| FileDependency {
            path: file.path().to_owned(),
            glob: file.glob().map(str::to_owned),
            content: file.content().map(|content| content.0),
        };
        facts.files = self.files().iter().map(file).collect();
        facts.subjects = subjects.into_values().collect();
        facts.is_volatile = self.is_volatile;
        facts.origin = (
            *PROCESS,
            self.verified.load(std::sync::atomic::Ordering::Relaxed),
        );
    }

    /// The record of a stored result. The store has checked its subjects against its own log, so
    /// only those of other caches are checked here: `Err` if one has been invalidated in this process.
    pub(crate) fn of_stored(facts: &Facts, origin: Origin<'_>) -> Result<Option<Arc<Self>>, Label> {
        let (process, revision) = facts.origin;
        let since = if process == *PROCESS { revision } else { 0 };
        let is_volatile = facts.is_volatile
            || (origin.listens && (facts.expires.is_some() || origin.own.is_some()));
        let volatile = (origin.listens && is_volatile).then(|| Edge {
            cache: Arc::clone(origin.cache),
            subject: VOLATILE,
            label: Label::Function("the shared server"),
        });
        let mut edges: Vec<Edge> = origin.own.into_iter().chain(volatile).collect();
        for it in &facts.subjects {
            let label = Label::Stored(it.label.as_str().into());
            let cache = if it.is_foreign {
                Invalidations::of_any_cache()
            } else {
                origin.cache
            };
            if it.is_foreign && cache.has_changed(it.subject, since, facts.cause) {
                return Err(label);
            }
            edges.push(Edge {
                cache: Arc::clone(cache),
                subject: it.subject,
                label,
            });
        }
        coarsen(&mut edges);
        let file = |file: &FileDependency| {
            Arc::new(Snapshot::recorded(
                &file.path,
                file.glob.as_deref(),
                file.content.map(Fingerprint),
            ))
        };
        let dependencies = Dependencies::new(edges, facts.files.iter().map(file).collect());
        let mut record = Self::new(dependencies, origin.since, facts.cause);
        record.stale_until = origin.clock.time_of(facts.expires);
        record.fresh_until = facts
            .fresh_until
            .map_or(Time::NEVER, |date| origin.clock.time_of(Some(date)))
            .min(record.stale_until);
        record.is_volatile = is_volatile;
        Ok(record.shared())
    }
}
