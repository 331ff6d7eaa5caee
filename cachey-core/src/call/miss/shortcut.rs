//! The commonest miss: a thread runs a short key that nobody else wants, reads nothing, and keeps
//! the result in memory alone.
//!
//! It takes the machine's steps with a fraction of its state, which costs more than a small body.
//! When anything else happens, it [hands over](Shortcut::hand_over) to a [`Miss`] that has got as far.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use super::landing::Landing;
use super::output::Output;
use super::state::{Miss, State};
use crate::cache::{Function, Shared};
use crate::call::options::Options;
use crate::clock::Instant;
use crate::context::{Outer, Run};
use crate::flight::{Ending, Leader};
use crate::key::Key;
use crate::memory::Weight;
use crate::record::revision;

/// A call that the hit path has looked up, and passed on to its callers.
pub(crate) struct Shortcut {
    shared: Cow<'static, Arc<Shared>>,
    function: &'static Function,
    key: Key,
    leader: Option<Leader>,
    /// Memory has been asked again under the lead, and the miss is counted.
    is_absent: bool,
    running: Option<Running>,
    cost: Duration,
}

struct Running {
    outer: Outer,
    since: u64,
    started: Instant,
}

impl Shortcut {
    #[inline]
    pub(crate) fn new(
        shared: &Arc<Shared>,
        function: &'static Function,
        key: impl FnOnce() -> Key,
    ) -> Box<Self> {
        // Written in place: `Box::new` would copy it from the stack.
        Box::write(
            Box::new_uninit(),
            Self {
                shared: shared.held(),
                function,
                key: key(),
                leader: None,
                is_absent: false,
                running: None,
                cost: Duration::ZERO,
            },
        )
    }

    /// Leads the key's run, enters its context and starts the clock.
    pub(crate) fn try_start(&mut self, options: &Options) -> bool {
        let (shared, function) = (&**self.shared, self.function);
        if options.codec.is_some() {
            return false;
        }
        let slot = function.slot(self.key.bytes());
        let Some(leader) = shared.flights.lead_if_idle(slot) else {
            return false;
        };
        self.leader = Some(leader);
        // An earlier run may have ended between the lookup and now.
        self.is_absent = shared.note_miss_if_absent(function, slot);
        let needs_record = !options.are_none() || shared.tracks_calls_of(function);
        if !self.is_absent || needs_record || function.adopts().is_some() {
            return false;
        }
        let run = Run {
            callee: shared.callee(function),
            may_spawn: function.may_spawn(),
            ..Run::default()
        };
        self.running = Some(Running {
            outer: Outer::enter(run, function.recurses()),
            since: revision(),
            started: Instant::now(),
        });
        true
    }

    /// Stops the clock and leaves the context, if the run needs no record.
    pub(crate) fn try_stop(&mut self) -> bool {
        let Some(Running { outer, started, .. }) = &mut self.running else {
            return false;
        };
        let Some(cost) = outer.try_leave(started.elapsed()) else {
            return false;
        };
        (self.running, self.cost) = (None, cost);
        true
    }

    /// Offers the value to memory and to any waiters, which ends the run.
    pub(crate) fn keep(&mut self, output: &mut dyn Output, bytes: u64) {
        let (shared, function, cost) = (&**self.shared, self.function, self.cost);
        let landing = Landing {
            shared,
            function,
            slot: function.slot(self.key.bytes()),
            weight: Weight { bytes, cost },
            record: None,
            refresh: None,
        };
        if shared.is_enabled() && landing.land(&mut self.leader, output) {
            function.note_run(cost);
        }
    }

    /// Ends a run whose value is not to be stored.
    #[cold]
    pub(crate) fn refuse(&mut self) {
        if let Some(leader) = self.leader.take() {
            self.shared.flights.give_up(leader, Ending::Failed);
        }
    }

    /// Hands over whatever it has begun.
    #[inline(never)]
    pub(crate) fn hand_over(&mut self) -> Box<Miss> {
        let mut miss = Miss::after_lookup(&self.shared, self.function, self.key.clone());
        miss.leader = self.leader.take();
        if miss.leader.is_some() {
            miss.is_noted = !self.function.has_entry();
            miss.state = if self.is_absent {
                State::Run
            } else {
                State::Recall
            };
        }
        if let Some(running) = self.running.take() {
            (miss.context, miss.is_entered) = (running.outer.into_context(), true);
            (miss.since, miss.started) = (running.since, Some(running.started));
        }
        miss
    }
}

impl Drop for Shortcut {
    #[inline]
    fn drop(&mut self) {
        if self.leader.is_some() {
            drop(self.hand_over());
        }
    }
}
