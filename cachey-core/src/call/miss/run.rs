//! One execution of a body, for one call or many: its timer and what it reads.

use std::sync::Arc;

use super::call::Call;
use crate::cache::Adopted;
use crate::clock::Stopwatch;
use crate::context::{self, Context, Cycles, Frame, InnerTime, Outer, Subscription, Topic};
use crate::flight::Ending;
use crate::record::{Reads, Uncacheable, revision};

/// It must be stopped or abandoned.
pub(crate) struct Run {
    place: Place,
    stopwatch: Stopwatch,
    subscription: Option<Box<Subscription>>,
}

enum Place {
    /// In this thread's context until it stops.
    Thread(Outer),
    /// In a context of its own, which is entered for each stretch of the body.
    Apart(Box<Context>),
}

/// What a run leaves beside its value.
#[derive(Clone, Default)]
pub(crate) struct Ran {
    /// In nanoseconds.
    pub(crate) cost: u64,
    /// A run that waited for another says nothing of how long the next will take.
    pub(crate) is_typical: bool,
    pub(crate) reads: Option<Arc<Reads>>,
}

impl Run {
    /// For calls of one function. Its body is called next on this thread, or if it is `apart`, runs
    /// [`within`](Self::within) it, in the scopes that it has now.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn start(calls: &mut [Call], is_apart: bool) -> Self {
        let (first, function) = (&calls[0], calls[0].function);
        let mut frame = Frame {
            callee: first.shared.callee(function),
            may_spawn: first.progress.is_none() && function.may_spawn(),
            ..Frame::default()
        };
        let subscribes = !matches!(function.adopts(), Adopted::Named([]))
            || function.declares_elsewhere()
            || calls.iter().any(|it| it.key.names_inputs());
        let mut subscription = None;
        if subscribes {
            subscription = subscribe(calls, frame.callee, frame.reads.get_or_insert_default());
        }
        let since = revision();
        calls.iter_mut().for_each(|call| call.since = since);
        Self {
            place: match is_apart {
                true => Place::Apart(Box::new(Context::for_run(Some(frame)))),
                false => Place::Thread(Outer::enter(frame, function.recurses())),
            },
            subscription,
            stopwatch: Stopwatch::start(),
        }
    }

    pub(crate) fn within<T>(&mut self, stretch: impl FnOnce() -> T) -> T {
        match &mut self.place {
            Place::Thread(_) => stretch(),
            Place::Apart(context) => context.enter(stretch),
        }
    }

    /// Stops the clock, and gives up the claims of calls whose result must not be stored.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn stop(self, calls: &mut [Call]) -> Ran {
        let took = self.stopwatch.nanos();
        let frame = match self.place {
            Place::Thread(outer) => outer.leave(),
            Place::Apart(context) => context.run,
        };
        let (frame, _) = (frame.unwrap_or_default(), self.subscription.map(drop));
        let cost = frame.inner.cost(took);
        context::note_time(InnerTime {
            waited: took.saturating_sub(cost),
            longest: cost,
        });
        if let Some(cycles) = frame.cycles {
            close_cycles(*cycles, calls);
        }
        for call in calls {
            if frame.changed_a_cell || call.has_unguarded_cells() {
                call.refuse_for_cells(frame.changed_a_cell);
            } else if !call.shared.is_enabled() {
                call.give_up(Ending::Left);
            }
        }
        Ran {
            cost,
            is_typical: frame.inner.waited == 0,
            reads: frame.reads,
        }
    }

    /// For a body that panicked or was cancelled. A caller that catches the panic, or gives up
    /// waiting, has still learnt from what it read.
    #[cold]
    pub(crate) fn abandon(self, calls: &mut [Call]) {
        calls.iter_mut().for_each(Call::interrupt);
        let ran = self.stop(calls);
        calls.iter_mut().for_each(|call| call.end_unstored(&ran));
    }
}

/// Has the run watch the paths in its keys, and hear of what its body reads on other threads.
#[inline(never)]
fn subscribe(calls: &[Call], callee: u64, reads: &Arc<Reads>) -> Option<Box<Subscription>> {
    let (function, mut tasks) = (calls[0].function, Vec::new());
    for Call { key, .. } in calls {
        if function.follows_paths() && key.names_paths() {
            reads.add_key(key);
        }
        (key.tasks().iter()).for_each(|task| task.add_readable(&mut tasks));
    }
    let mut topics: Vec<Topic> = tasks.into_iter().map(Topic::Task).collect();
    match function.adopts() {
        Adopted::Named(names) => topics.extend(names.iter().copied().map(Topic::Function)),
        Adopted::Any => topics.push(Topic::Cache(calls[0].shared.id)),
    }
    topics.extend(function.declares_elsewhere().then_some(Topic::Declarations));
    (!topics.is_empty()).then(|| Box::new(Subscription::new(topics, callee, Arc::clone(reads))))
}

/// A call inside a run of its own key may answer otherwise than that run will, as a cycle guard does.
/// So nothing that is built on it is stored, out to that run.
#[cold]
fn close_cycles(Cycles(mut open): Cycles, calls: &mut [Call]) {
    for call in calls.iter() {
        // An inner call that may have been a stolen job has stored its result, and ended this run.
        let is_closed = open.remove(&call.in_cycles());
        if is_closed && call.is_claimed() && call.may_be_stolen() && !call.is_current() {
            drop(call.shared.memory.remove(call.slot(), false));
        }
    }
    if !open.is_empty() {
        for call in calls.iter_mut().filter(|call| !call.may_be_stolen()) {
            call.give_up(Ending::Left);
        }
        context::note_cycles(Cycles(open));
    }
}

impl Call {
    /// Its callers may still be stored: they answer for the cells in their own keys.
    #[cold]
    fn refuse_for_cells(&mut self, has_changed: bool) {
        let reason = match has_changed {
            true => Uncacheable::ChangedCell,
            false => Uncacheable::UncheckedCell,
        };
        self.shared.note_unstored(self.function, &reason);
        self.give_up(Ending::Failed);
    }
}
