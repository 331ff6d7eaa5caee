//! Passing what a call rests on to the bodies that depend on it.

use std::sync::Arc;

use crate::terms::Subject;

use crate::cache::{Function, Shared};
use crate::context::{self, Context, Topic, subscribers_of};
use crate::key::{Key, Snapshot};
use crate::pool;
use crate::record::{Edge, Label, Reads, Record};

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
                && context
                    .run
                    .as_ref()
                    .is_none_or(|run| run.may_spawn && pool::may_be_worker()),
            is_scoped: context.is_scoped(),
            adopters,
        })
    }

    #[inline]
    pub(crate) fn exist(&self) -> bool {
        self.may_be_adopted || self.running.is_some_and(|callee| callee != 0)
    }

    pub(crate) fn tell(&self, add: &dyn Fn(&Reads)) {
        context::reads().inspect(|reads| add(reads));
        self.tell_adopters(add);
    }

    fn tell_adopters(&self, add: &dyn Fn(&Reads)) {
        self.for_adopters(&mut |reads| add(reads));
    }

    /// The runs on other threads that may have handed this call over.
    pub(crate) fn for_adopters(&self, visit: &mut dyn FnMut(&Arc<Reads>)) {
        self.for_adopters_but(None, visit);
    }

    /// Leaves out the runs of the callee `except`.
    fn for_adopters_but(&self, except: Option<u64>, visit: &mut dyn FnMut(&Arc<Reads>)) {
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
        context::set_noted(
            self.shared.callee(self.function),
            self.adopters,
            self.running.is_some(),
        );
        true
    }

    /// Only a function with an `entry` can be invalidated call by call.
    pub(crate) fn note_call(&self, key: Option<&Key>) {
        let (shared, function) = (self.shared, self.function);
        let add = |reads: &Reads| {
            reads.add_call(&edge(
                shared,
                function,
                key.filter(|_| function.has_entry()),
            ))
        };
        if self.running != Some(shared.callee(function)) || function.keeps_own_edges() {
            return if self.exist() {
                self.tell(&add)
            };
        }
        // A recursion keeps no edges: invalidating its function removes all of its results.
        function.note_recursion();
        self.tell_adopters(&add);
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
        let add = |reads: &Reads| {
            reads.add_files(files);
            record.inspect(|record| reads.add_result(record, is_stale));
        };
        context::reads().inspect(|reads| add(reads));
        // A revalidation that adopted the stale hits made while it runs would never be fresh.
        let except = is_stale.then(|| self.shared.callee(self.function));
        self.for_adopters_but(except, &mut |reads| add(reads));
    }
}

/// To one call, or with no key, to all.
pub(crate) fn edge(shared: &Shared, function: &'static Function, key: Option<&Key>) -> Edge {
    Edge {
        cache: Arc::clone(&shared.invalidations),
        subject: key
            .filter(|key| key.is_cacheable())
            .map_or(Subject::AnyCall(function.name_hash), |key| {
                function.subject(key)
            }),
        label: Label::Function(function.name()),
    }
}
