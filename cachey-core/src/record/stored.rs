//! A record as a store keeps it, with one flat list.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use crate::terms::{Facts, FileDependency, SubjectDependency, VariableDependency};

use super::dependencies::{Dependencies, identity};
use super::edge::{Edge, EdgeSet, Label, MAX_TAGS};
use super::environment::{Environment, Variable};
use super::invalidations::{Invalidations, VOLATILE, function_of};
use super::reads::Origin;
use super::validity::Record;
use crate::clock::Time;
use crate::key::{Fingerprint, Snapshot};

/// Revisions mean something only within the process that has this token.
static PROCESS: LazyLock<u64> = LazyLock::new(Fingerprint::token);

/// Each stored caller has a copy of the tags below it. Past this many, it rests on every tag instead.
const MAX_INHERITED_TAGS: usize = 1024;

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
        let (mut edges, mut files) = (EdgeSet::default(), BTreeMap::new());
        Dependencies::for_each(self.dependencies.as_slice(), |list| {
            edges.extend(&list.edges);
            files.extend((list.files.iter()).map(|file| ((identity(file), file.content()), file)));
        });
        let own_list = self
            .dependencies
            .as_ref()
            .filter(|_| self.is_charged_for_list);
        let max_tags = MAX_INHERITED_TAGS + own_list.map_or(0, |list| list.edges.len());
        let own = origin.own.as_ref().map(Edge::order);
        let mut subjects = BTreeMap::new();
        for edge in edges.finish(max_tags.min(MAX_TAGS)) {
            if edge.subject == VOLATILE || Some(edge.order()) == own {
                continue;
            }
            for subject in [edge.subject].into_iter().chain(function_of(edge.subject)) {
                let stored = || SubjectDependency {
                    subject,
                    label: edge.label.text(),
                    is_foreign: false,
                };
                subjects.entry(subject).or_insert_with(stored).is_foreign |= is_foreign(&edge);
            }
        }
        let file = |file: &Arc<Snapshot>| FileDependency {
            path: file.path().to_owned(),
            glob: file.glob().map(str::to_owned),
            content: file.content().map(|content| content.0),
        };
        let variable = |variable: &Variable| VariableDependency {
            name: variable.name.to_os_string(),
            digest: variable.digest.map(|digest| digest.0),
        };
        facts.files = files.into_values().map(file).collect();
        let variables = self.environment.iter().flat_map(|it| &it.variables);
        facts.variables = variables.map(variable).collect();
        facts.subjects = subjects.into_values().collect();
        facts.is_volatile = self.is_volatile;
        facts.origin = (
            *PROCESS,
            self.verified.load(std::sync::atomic::Ordering::Relaxed),
        );
    }

    /// The record of a stored result. The store has checked its subjects against its own log, so
    /// only its variables and the subjects of other caches are checked here. `Err` says which changed.
    pub(crate) fn of_stored(
        facts: &Facts,
        origin: Origin<'_>,
    ) -> Result<Option<Arc<Self>>, String> {
        let (process, revision) = facts.origin;
        let since = if process == *PROCESS { revision } else { 0 };
        let is_volatile = facts.is_volatile
            || origin.has_listening_entry()
            || (origin.listens && facts.expires.is_some());
        let mut edges = EdgeSet::default();
        edges.extend(&origin.volatile().filter(|_| is_volatile));
        for it in &facts.subjects {
            let label = Label::Stored(it.label.as_str().into());
            let cache = if it.is_foreign {
                Invalidations::of_any_cache()
            } else {
                origin.cache
            };
            if it.is_foreign && cache.has_changed(it.subject, since, facts.cause) {
                return Err(format!("{label} was invalidated"));
            }
            edges.add(&Edge {
                cache: Arc::clone(cache),
                subject: it.subject,
                label,
            });
        }
        let file = |file: &FileDependency| {
            Arc::new(Snapshot::recorded(
                &file.path,
                file.glob.as_deref(),
                file.content.map(Fingerprint),
            ))
        };
        let variable = |variable: &VariableDependency| Variable {
            name: variable.name.as_os_str().into(),
            digest: variable.digest.map(Fingerprint),
        };
        let files = facts.files.iter().map(file).collect();
        let list = Dependencies::new(origin.cache, edges.finish(MAX_TAGS), files, Vec::new());
        let environment = Environment {
            variables: facts.variables.iter().map(variable).collect(),
            untracked: None,
        };
        let mut record = Self::new(list, environment, origin.own, origin.since, facts.cause);
        if let Some(name) = record.changed_variable() {
            return Err(format!("the variable {name:?} changed"));
        }
        record.stale_until = origin.clock.time_of(facts.expires);
        record.fresh_until = facts
            .fresh_until
            .map_or(Time::NEVER, |date| origin.clock.time_of(Some(date)))
            .min(record.stale_until);
        record.is_volatile = is_volatile;
        Ok(record.shared())
    }
}
