//! A key's right to be stored: the lead of its flight, and its lease in the stores.

use std::mem;
use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Duration;

use super::call::{Call, Next};
use crate::cache::Token;
use crate::context::{self, Cycles};
use crate::flight::{Caller, Ending, Leader, Overlap, Patience, Role, Runner};
use crate::offload::drop_elsewhere;
use crate::record::Invalidating;
use crate::terms::Access;

pub(super) struct Claim {
    pub(super) leader: Leader,
    pub(super) access: Access,
    /// Present once the stores have missed.
    pub(super) lease: Option<Token>,
    /// Held by a refresh from before it replaces the result until after.
    pub(super) invalidating: Option<Box<Invalidating>>,
}

impl Claim {
    #[inline]
    fn new(leader: Leader, access: Access) -> Self {
        Self {
            leader,
            access,
            lease: None,
            invalidating: None,
        }
    }
}

/// What came of asking for a key.
pub(super) enum Joined {
    /// It is claimed, and memory has nothing.
    Vacant,
    /// It is claimed, and memory must be asked: an earlier run may just have ended.
    Occupied,
    /// Another caller leads, and this one is in the queue.
    Queued,
    /// Another caller leads, and this one would sooner have its stale value than wait.
    Declined,
    /// The call is inside a run of its own key. Only that run's result is the function's.
    Cycle,
}

impl Call {
    #[inline]
    pub(crate) fn is_claimed(&self) -> bool {
        self.claim.is_some()
    }

    /// Whether it holds the claim for a refresh that has yet to recompute the key.
    #[inline]
    pub(super) fn replaces(&self) -> bool {
        (self.claim.as_ref()).is_some_and(|claim| claim.access == Access::Overwrite)
    }

    /// Whether it holds the claim, and no invalidation has called its run off.
    pub(super) fn is_current(&self) -> bool {
        (self.claim.as_ref()).is_some_and(|claim| self.shared.memory.is_current(&claim.leader))
    }

    /// What a search usually comes to on a thread: nobody has the key that memory has just lacked.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn claim_if_vacant(&mut self) -> bool {
        let (Next::Join, None, None) = (&self.next, &self.notes, &self.claim) else {
            return false;
        };
        let slot = self.function.slot(self.key.bytes());
        let Some(leader) = self.shared.memory.lead_if_vacant(slot) else {
            return false;
        };
        // Neither owns anything, but their destructors would be calls.
        mem::forget(mem::replace(&mut self.next, Next::AskMemory));
        mem::forget(self.claim.replace(Claim::new(leader, Access::Share)));
        true
    }

    /// One that `overtakes` leads beside any other caller.
    pub(super) fn join(&mut self, overtakes: bool) -> Joined {
        let slot = self.function.slot(self.key.bytes());
        match self.shared.memory.join(slot, self.caller(overtakes)) {
            Role::Lead(leader) => match (leader.may_have_result, self.lead(leader, overtakes)) {
                (false, Continue(())) => Joined::Vacant,
                (true, Continue(())) => Joined::Occupied,
                (_, Break(())) => Joined::Cycle,
            },
            Role::Wait(waiter) => {
                self.next = Next::Wait(Box::new(waiter));
                Joined::Queued
            }
            Role::Declined => Joined::Declined,
        }
    }

    #[inline]
    fn caller(&self, overtakes: bool) -> Caller {
        let refresh = self.refresh().filter(|_| self.is_refreshing());
        Caller {
            runner: (self.progress.clone()).map_or_else(Runner::this_thread, Runner::Future),
            refresh: refresh.map(|refresh| refresh.id),
            patience: match overtakes {
                true => Some(Patience::Exactly(Duration::ZERO)),
                false => (!self.prefers_stale()).then(|| self.shared.patience(self.function)),
            },
        }
    }

    /// Takes up the lead. One that `overtakes` does not wait for another process either.
    #[inline]
    pub(super) fn lead(&mut self, leader: Leader, overtakes: bool) -> ControlFlow<()> {
        let access = match leader.overlap {
            // A batch may ask for other items of the run that it is in.
            Overlap::Itself if !self.is_item && !self.note_cycle() => {
                self.shared.memory.give_up(&leader, Ending::Left);
                return Break(());
            }
            _ if self.is_refreshing() => Access::Overwrite,
            Overlap::Nobody if !overtakes => Access::Share,
            Overlap::Refresher => Access::Beside,
            _ => Access::Alone,
        };
        self.next = Next::AskMemory;
        self.claim = Some(Claim::new(leader, access));
        Continue(())
    }

    /// Tells the bodies out to this key's own that it was called again. Says whether to lead anyway.
    #[cold]
    fn note_cycle(&self) -> bool {
        let call = (self.shared.callee(self.function), self.key.bytes().into());
        context::note_cycles(Cycles([call].into()));
        self.may_be_stolen()
    }

    /// A pool's worker takes up other jobs while a body of its waits, and one may call the same key.
    /// That looks like a cycle, but a recursion that stored nothing there would take exponential time.
    pub(super) fn may_be_stolen(&self) -> bool {
        crate::pool::is_worker()
            && !self.function.is_persisted()
            && !self.function.may_guard_cycles()
    }

    /// Leaves the key to a waiter.
    #[inline(never)]
    pub(crate) fn give_up(&mut self, ending: Ending) {
        if let Some(leader) = self.release() {
            self.shared.memory.give_up(&leader, ending);
        }
    }

    /// Ends all of the claim but its lead.
    pub(super) fn release(&mut self) -> Option<Leader> {
        self.release_lease();
        Some(self.claim.take()?.leader)
    }

    /// It goes before the lead, so that a successor finds it free.
    #[inline]
    pub(super) fn release_lease(&mut self) {
        match self.claim.as_mut().and_then(|claim| claim.lease.take()) {
            Some(lease) if self.progress.is_some() => drop_elsewhere(lease),
            Some(lease) => drop(lease),
            None => {}
        }
    }

    /// The run goes on as `runner`.
    pub(crate) fn hand_over(&mut self, runner: Runner) {
        if let Some(mut claim) = self.claim.take() {
            self.shared.memory.hand_over(&mut claim.leader, runner);
            self.claim = Some(claim);
        }
    }
}
