//! A key's right to be stored: the lead of its flight, and its lease in the stores.

use std::time::Duration;

use super::call::Call;
use crate::cache::Token;
use crate::context::{self, Cycles};
use crate::flight::{Ending, Leader, Overlap, Patience, Runner, Ticket};
use crate::memory::Claimed;
use crate::offload::drop_elsewhere;
use crate::record::Invalidating;
use crate::terms::Access;

pub(crate) struct Claim {
    pub(super) leader: Leader,
    pub(crate) access: Access,
    /// What the stores gave when they missed.
    pub(crate) lease: Option<Token>,
    /// Held by a refresh from before it replaces the result until after.
    pub(super) invalidating: Option<Box<Invalidating>>,
}

/// What came of asking for a key.
pub(crate) enum Joined {
    /// It is claimed, and memory has nothing.
    Vacant,
    /// Memory must be asked, claimed or not: an earlier run may just have ended.
    Occupied,
    /// Another caller leads.
    Behind(Ticket),
    /// The same, and this one would sooner have its stale value than wait.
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

    #[inline]
    pub(super) fn runner(&self) -> Runner {
        (self.progress.clone()).map_or_else(Runner::this_thread, Runner::Future)
    }

    /// One that `overtakes` leads beside any other caller.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn join(&mut self, overtakes: bool) -> Joined {
        let refresh = (self.refresh().filter(|_| self.is_refreshing())).map(|it| it.id);
        match self
            .shared
            .memory
            .claim(self.slot(), self.runner(), refresh)
        {
            Claimed::Led { leader, has_result } => {
                self.lead(leader, overtakes);
                if has_result {
                    Joined::Occupied
                } else {
                    Joined::Vacant
                }
            }
            Claimed::Taken(ticket) => self.join_run(ticket, refresh, overtakes),
        }
    }

    #[cold]
    fn join_run(&mut self, ticket: Ticket, refresh: Option<u64>, overtakes: bool) -> Joined {
        let patience = match overtakes {
            true => Some(Patience::Exactly(Duration::ZERO)),
            false => (!self.prefers_stale()).then(|| self.shared.patience(self.function)),
        };
        let (memory, runner) = (&self.shared.memory, self.runner());
        let Some(leader) =
            memory.with_flight(ticket, |it| it.admit(ticket, &runner, refresh, patience))
        else {
            return Joined::Occupied;
        };
        match leader {
            Some(leader) => self.lead_beside(leader, overtakes),
            None if patience.is_none() => Joined::Declined,
            None => Joined::Behind(ticket),
        }
    }

    /// Takes up the lead of a run that another caller began.
    pub(super) fn lead_beside(&mut self, leader: Leader, overtakes: bool) -> Joined {
        // A batch may ask for other items of the run that it is in.
        if matches!(leader.overlap, Overlap::Itself) && !self.is_item {
            // The bodies out to this key's own hear that it was called again.
            context::note_cycles(Cycles([self.in_cycles()].into()));
            if !self.may_be_stolen() {
                self.shared.memory.give_up(&leader, Ending::Left);
                return Joined::Cycle;
            }
        }
        self.lead(leader, overtakes);
        Joined::Occupied
    }

    /// One that `overtakes` does not wait for another process either.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn lead(&mut self, leader: Leader, overtakes: bool) {
        let access = match leader.overlap {
            _ if self.is_refreshing() => Access::Overwrite,
            Overlap::Nobody if !overtakes => Access::Share,
            Overlap::Refresher => Access::Beside,
            _ => Access::Alone,
        };
        self.claim.get_or_insert_with(|| Claim {
            leader,
            access,
            lease: None,
            invalidating: None,
        });
    }

    pub(super) fn in_cycles(&self) -> (u64, Box<[u8]>) {
        (self.shared.callee(self.function), self.key.bytes().into())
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
        self.release_lease();
        if let Some(Claim { leader, .. }) = self.claim.take() {
            self.shared.memory.give_up(&leader, ending);
        }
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
        if let Some(Claim { leader, .. }) = &mut self.claim {
            let earlier = std::mem::replace(&mut leader.runner, runner);
            self.shared.memory.with_flight(leader.ticket, |flight| {
                let own = flight.runners.iter_mut().find(|it| **it == earlier);
                own.into_iter().for_each(|it| *it = leader.runner.clone());
            });
        }
    }
}
