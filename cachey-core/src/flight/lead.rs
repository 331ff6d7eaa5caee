//! The caller that runs the body.

use std::sync::Arc;

use super::Flights;
use super::record::{RunId, Runner, SharedResult};

/// The duty to end a run, by [`Flights::finish`] or [`Flights::give_up`].
#[must_use]
pub(crate) struct Leader {
    run: RunId,
    round: u64,
    runner: Runner,
    pub(crate) overlap: Overlap,
}

/// Who else was running the key when a leader began. They may hold it in a stored tier.
#[derive(Clone, Copy)]
pub(crate) enum Overlap {
    Nobody,
    Leader,
    /// What the tiers hold is being replaced, and must not end this run.
    Refresher,
}

impl Leader {
    pub(super) fn new(run: RunId, round: u64, runner: Runner, overlap: Overlap) -> Self {
        Self {
            run,
            round,
            runner,
            overlap,
        }
    }
}

impl Flights {
    /// Ends a run that succeeded: calls `store` under the lock, and hands waiters what `share` makes.
    ///
    /// Gives `None`, without calling `store`, if the run was called off or another leader ended it.
    pub(crate) fn finish<T>(
        &self,
        lead: Leader,
        share: impl FnOnce() -> Option<SharedResult>,
        store: impl FnOnce() -> T,
    ) -> Option<T> {
        let mut parcel = None;
        let mut shard = self.lock(lead.run.hash);
        if shard
            .by_run(lead.run)
            .is_some_and(|record| record.has_waiters() && record.round == lead.round)
        {
            drop(shard);
            parcel = share().map(Arc::new);
            shard = self.lock(lead.run.hash);
        }
        if let Some(record) = shard.by_run(lead.run)
            && record.round != lead.round
        {
            // The run goes on for a later refresh. Meanwhile this value is better than the old one.
            let is_newest = record.stored_round <= lead.round;
            record.stored_round = record.stored_round.max(lead.round);
            let stored = if is_newest { Some(store()) } else { None };
            drop(shard);
            self.give_up(lead);
            return stored;
        }
        let Some(record) = shard.remove(lead.run) else {
            // Before the user's values in `parcel` and `store` drop.
            drop(shard);
            return None;
        };
        let stored = store();
        if let (Some(queue), Some(parcel)) = (&record.queue, &parcel) {
            queue.mailbox.get_or_init(|| Arc::clone(parcel));
        }
        drop(shard);
        record.wake_all();
        Some(stored)
    }

    /// Ends a run that has no value to share. One waiter takes over.
    pub(crate) fn give_up(&self, lead: Leader) {
        let mut shard = self.lock(lead.run.hash);
        if let Some(record) = shard.by_run(lead.run)
            && let Some(at) = record
                .runners
                .iter()
                .position(|runner| *runner == lead.runner)
        {
            record.runners.swap_remove(at);
        }
        let successor = shard.find_successor(lead.run);
        drop(shard);
        if let Some(waker) = successor {
            waker.wake();
        }
    }

    /// False once the run was called off or ended.
    pub(crate) fn is_current(&self, lead: &Leader) -> bool {
        self.lock(lead.run.hash).by_run(lead.run).is_some()
    }

    /// Tells the waiters that the leader is not stalled: it is itself waiting, for another process.
    pub(crate) fn reassure(&self, lead: &Leader) {
        if let Some(record) = self.lock(lead.run.hash).by_run(lead.run)
            && let Some(queue) = &mut record.queue
        {
            queue.restart_clock();
        }
    }
}
