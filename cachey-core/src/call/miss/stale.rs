//! Stale values and shared errors: what a call gets while its upstream is slow or failing.

use std::sync::Arc;
use std::time::Duration;

use super::output::{AnyValue, Output, SharedError};
use super::state::{Miss, Stale, State};
use crate::cache::Count;
use crate::flight::{Ending, Runner};
use crate::memory::{Released, Weight};
use crate::record::Record;
use cachey_store::Tier;

/// After a failed revalidation, the next waits this long, or a tenth of the stale time if less.
const RETRY_SPACING: Duration = Duration::from_secs(1);

impl Miss {
    fn stale(&self) -> Option<&Stale> {
        self.extras.as_ref()?.stale.as_ref()
    }

    fn is_stale_within(&self, window: Duration) -> bool {
        self.stale().is_some_and(|stale| {
            stale.record.is_valid() && stale.record.is_within(window, &self.shared.clock)
        })
    }

    pub(super) fn is_revalidating(&self) -> bool {
        self.is_stale_within(self.options.stale_while_revalidate)
    }

    /// Whether the stale value is better than waiting for another's run. Once a run has failed,
    /// the next is likely to as well.
    pub(super) fn prefers_stale(&self) -> bool {
        let has_failed = self
            .stale()
            .is_some_and(|stale| stale.record.retry_at().is_some());
        self.is_revalidating() || (has_failed && self.is_stale_within(self.options.stale_if_error))
    }

    /// Takes a copy of the value that has this record. Serves it if a retry would come too soon.
    pub(super) fn recall_stale(
        &mut self,
        record: Arc<Record>,
        output: &mut dyn Output,
    ) -> Option<State> {
        if self
            .stale()
            .is_none_or(|stale| !Arc::ptr_eq(&stale.record, &record))
        {
            let is_same = &mut |found: &Arc<Record>| Arc::ptr_eq(found, &record);
            let (value, cost) = output.peek(&self.shared.memory, self.slot(), is_same)?;
            self.extras().stale = Some(Stale {
                value,
                record,
                cost: cost.into(),
                tier: Tier::Memory,
                bytes: 0,
            });
        }
        let retry_at = self.stale()?.record.retry_at()?;
        self.shared
            .clock
            .is_before(retry_at)
            .then(|| self.serve_stale())
    }

    /// A value without an edge to its own call does not show its invalidation, so only what memory
    /// still holds is trusted.
    pub(super) fn drop_unusable_stale(&mut self) {
        let is_held = |stale: &Stale| {
            let held = self.shared.memory.record(self.slot()).flatten();
            stale.tier != Tier::Memory || held.is_some_and(|held| Arc::ptr_eq(&held, &stale.record))
        };
        if self.stale().is_some_and(|stale| {
            !is_held(stale) || !self.is_stale_within(self.options.lifetimes().stale)
        }) {
            self.extras().stale = None;
        }
    }

    /// Ends this flight with a store's stale value in memory, so that its waiters get that too, and
    /// starts over.
    pub(super) fn keep_stale(&mut self, output: &mut dyn Output) -> State {
        if let (Some(leader), Some(stale)) = (self.leader.take(), self.stale()) {
            let (shared, weight) = (
                &self.shared,
                Weight {
                    bytes: stale.bytes,
                    cost: stale.cost,
                },
            );
            let mut leader = Some(leader);
            output.with_clone_of(&*stale.value, &mut |kept| {
                let (memory, record) = (&shared.memory, Some(&stale.record));
                let mut released = Released::new(memory);
                let store = || kept.offer(memory, self.slot(), weight, record, &mut released);
                let offered = leader
                    .take()
                    .and_then(|leader| shared.flights.finish(leader, || None, store));
                offered.inspect(|admitted| shared.announce(self.function, *admitted, &released));
            });
        }
        State::Recall
    }

    pub(super) fn serve_stale(&mut self) -> State {
        let Some(stale) = self.extras().stale.take() else {
            return State::Recall;
        };
        self.give_up(Ending::Left);
        self.count_stale(&stale);
        (self.loaded, self.record, self.is_stale) = (Some(stale.value), Some(stale.record), true);
        State::Answered
    }

    fn count_stale(&self, stale: &Stale) {
        if self.tells_callers {
            stale.record.note_use(&self.shared.clock);
            self.shared.count(self.function, Count::StaleHit);
            // A call whose body ran is a miss already.
            if self.started.is_none() {
                self.shared.note_hit(self.function, stale.tier, stale.cost);
            }
        }
    }

    /// Answers the caller with a copy of the stale value, unless cloning it panics.
    pub(crate) fn detach(&mut self, output: &mut dyn Output) -> bool {
        self.may_detach = false;
        let Some(stale) = self
            .stale()
            .filter(|stale| output.clone_from_any(&*stale.value))
        else {
            return false;
        };
        self.count_stale(stale);
        self.tell_callers(Some(&stale.record), true);
        self.tells_callers = false;
        if let (Some(leader), None) = (&mut self.leader, &self.progress) {
            // Until a thread takes it up, what the caller's thread does says nothing of this run.
            let queued = Runner::Future(Arc::default());
            self.shared.flights.hand_over(leader, queued);
        }
        true
    }

    /// For a run that has moved to this thread.
    pub(crate) fn take_over_here(&mut self) {
        if let Some(leader) = &mut self.leader {
            self.shared.flights.hand_over(leader, Runner::this_thread());
        }
    }

    /// Ends a run whose value is not to be stored. That value is still newer than the stale one,
    /// which must not be served after it.
    #[inline(never)]
    pub(crate) fn refuse(&mut self) {
        if self.stale().is_some() && self.end_flight(true) && self.function.is_persisted() {
            let (shared, function, key) = (self.shared.clone(), self.function, self.key.clone());
            // A store that fails is not read for this key again.
            let invalidate = move || drop(shared.invalidate(function, &key));
            match self.progress {
                Some(_) if self.shared.has_stores() => {
                    self.shared.background.run(Box::new(invalidate));
                }
                _ => invalidate(),
            }
        }
        self.fail();
    }

    /// Has every waiter start over. False if the run had been called off.
    fn end_flight(&mut self, removes_stale: bool) -> bool {
        let leader = self.leader.take();
        self.give_up(Ending::Left);
        let remove = || removes_stale.then(|| self.shared.memory.remove(self.slot()));
        leader.is_some_and(|leader| (self.shared.flights.finish(leader, || None, remove)).is_some())
    }

    /// Ends a run that returned an error. Gives the stale value, if that is the answer instead.
    /// `error` is its copy, under `error_ttl`. It may read files.
    #[inline(never)]
    pub(crate) fn fail_with(&mut self, error: Option<SharedError>) -> Option<AnyValue> {
        if self.leader.is_some() && !self.only_looks {
            self.shared.count(self.function, Count::Error);
        }
        self.drop_unusable_stale();
        let is_current = self
            .leader
            .as_ref()
            .is_some_and(|leader| self.stale().is_some() && self.shared.flights.is_current(leader));
        let Some(stale) = self
            .stale()
            .filter(|stale| is_current && stale.record.changed_file(None).is_none())
        else {
            match error.filter(|_| self.refresh.is_none()) {
                Some(error) => self.keep_error(error),
                None => self.fail(),
            }
            return None;
        };
        let spacing = (self.options.error_ttl)
            .unwrap_or(RETRY_SPACING.min(self.options.lifetimes().stale / 10));
        stale
            .record
            .retry_after(self.shared.clock.now().after(spacing));
        if !self.is_stale_within(self.options.stale_if_error) {
            self.fail();
            return None;
        }
        // The waiters will now find the old value, so none need take over from this run.
        self.end_flight(false);
        self.serve_stale();
        self.state = self.answer();
        self.loaded.take()
    }

    fn keep_error(&mut self, error: SharedError) {
        self.options.ttl = self.options.error_ttl;
        (
            self.options.stale_while_revalidate,
            self.options.stale_if_error,
        ) = Default::default();
        self.seal();
        if self
            .record
            .as_ref()
            .is_some_and(|record| record.uncacheable.is_some())
        {
            self.give_up(Ending::Failed);
        }
        // Its cost is what a retry would take, and `min_cost` is not about errors.
        self.cost = self.cost.max(self.shared.min_cost);
        self.keep(&mut Some(error), SharedError::BYTES);
    }
}
