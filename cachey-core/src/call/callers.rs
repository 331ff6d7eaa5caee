//! Passing what a call rests on to the bodies that depend on it.

use std::sync::Arc;

use crate::cache::{Function, Shared};
use crate::context::{self, Context, Topic, subscribers_of};
use crate::key::{Key, Snapshot};
use crate::pool;
use crate::record::{Edge, Label, Reads, Record};
use crate::terms::Subject;

/// Whoever depends on a call that this thread makes now.
pub(crate) struct Callers<'a> {
    shared: &'a Shared,
    function: &'static Function,
    /// The callee that is running on this thread, or zero under `untracked`.
    running: Option<u64>,
    /// Runs on other threads may have handed this call over.
    may_be_adopted: bool,
    is_scoped: bool,
    adopters: u64,
}

impl<'a> Callers<'a> {
    #[inline]
    pub(crate) fn of(shared: &'a Shared, function: &'static Function) -> Self {
        let adopters = context::adopters();
        Context::with(|context| Self {
            shared,
            function,
            running: context.run.as_ref().map(|run| run.callee),
            // A pool's worker takes on others' jobs while its own body waits for the pool.
            may_be_adopted: adopters != 0
                && context.sandbox.is_none()
                && (context.run.iter()).all(|run| run.may_spawn && pool::may_be_worker()),
            is_scoped: context.is_scoped(),
            adopters,
        })
    }

    #[inline]
    pub(crate) fn exist(&self) -> bool {
        self.may_be_adopted || self.running.is_some_and(|callee| callee != 0)
    }

    /// Shows the runs on other threads that may have handed this call over, but for those of `except`.
    pub(crate) fn for_adopters(&self, except: Option<u64>, visit: &mut dyn FnMut(&Arc<Reads>)) {
        if !self.may_be_adopted {
            return;
        }
        let (shared, function) = (self.shared, self.function);
        // A call that is given another cache is taken for someone else's, unless it is a pool's job.
        let is_pool_job = self.running.is_none() && pool::may_be_worker();
        let is_open_to_all = is_pool_job || !function.is_given_its_cache();
        for (callee, reads) in subscribers_of(Topic::Function(function.bare_name())) {
            if (is_open_to_all || shared.owns(callee)) && Some(callee) != except {
                visit(&reads);
            }
        }
        for (callee, reads) in subscribers_of(Topic::Cache(shared.id)) {
            if callee != shared.callee(function) {
                visit(&reads);
            }
        }
    }

    /// Passes the call on ahead of its lookup, if its key does not matter. Further calls of the
    /// function then need nothing.
    pub(super) fn note_function(&self) -> bool {
        if self.is_scoped || (self.function.has_entry() && self.exist()) {
            return false;
        }
        self.note_call(None);
        let callee = self.shared.callee(self.function);
        context::set_noted(callee, self.adopters, self.running.is_some());
        true
    }

    /// Only a function with an `entry` can be invalidated call by call.
    pub(crate) fn note_call(&self, key: Option<&Key>) {
        let (shared, function) = (self.shared, self.function);
        let key = key.filter(|_| function.has_entry());
        let mut add = |reads: &Arc<Reads>| reads.add_call(&edge(shared, function, key));
        match self.running == Some(shared.callee(function)) && !function.keeps_own_edges() {
            // A recursion keeps no edges: invalidating its function removes all of its results.
            true => function.note_recursion(),
            false => context::reads().iter().for_each(&mut add),
        }
        self.for_adopters(None, &mut add);
    }

    pub(crate) fn note_result(
        &self,
        files: &[Arc<Snapshot>],
        record: Option<&Record>,
        is_stale: bool,
    ) {
        if !self.exist() || (record.is_none() && files.is_empty()) {
            return;
        }
        let mut add = |reads: &Arc<Reads>| {
            reads.add_files(files);
            record.inspect(|record| reads.add_result(record, is_stale));
        };
        context::reads().iter().for_each(&mut add);
        // A revalidation that adopted the stale hits made while it runs would never be fresh.
        let except = is_stale.then(|| self.shared.callee(self.function));
        self.for_adopters(except, &mut add);
    }
}

/// To one call, or with no key, to all.
pub(crate) fn edge(shared: &Shared, function: &'static Function, key: Option<&Key>) -> Edge {
    let subject = (key.filter(|key| key.is_cacheable())).map(|key| function.subject(key));
    Edge {
        cache: Arc::clone(&shared.invalidations),
        subject: subject.unwrap_or(Subject::AnyCall(function.name_hash)),
        label: Label::Function(function.name()),
    }
}
