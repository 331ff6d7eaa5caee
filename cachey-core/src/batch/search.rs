//! The steps of a miss, for many calls of one function at once.

use std::time::Duration;

use crate::cache::Purpose;
use crate::call::{Call, Obstacle, Outcome, Ran, Sealed, Search};
use crate::flight::Ending;
use crate::record::{BatchReads, Reads};
use crate::terms::Access;

/// One call of many, and how far its search has got.
pub(super) struct Sought {
    pub(super) call: Call,
    /// Tells it from the others, in their order.
    pub(super) place: usize,
    pub(super) outcome: Outcome,
}

/// How far a search goes.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum Reach {
    /// It finishes each key, and asks memory.
    Memory,
    /// It asks the stores too, and keeps no claim on what they lack.
    Stores,
    /// It claims what nobody has or is computing.
    Claim,
    /// The same, and also what others in this process are computing.
    Overtake,
}

impl Sought {
    pub(super) fn new(mut call: Call, place: usize) -> Self {
        call.is_item = true;
        Self {
            call,
            place,
            outcome: Err(Obstacle::Io),
        }
    }

    /// Has the next [`search_all`] look for it again.
    pub(super) fn reopen(&mut self) {
        self.outcome = Err(Obstacle::Io);
    }

    /// Whether the next [`search_all`] that may block has anything to do for it.
    pub(super) fn is_open(&self) -> bool {
        matches!(self.outcome, Err(Obstacle::Io))
    }

    /// It holds nothing afterwards, unless it has a use for the claim at once.
    fn end(&mut self, outcome: Outcome, reach: Reach) {
        let call = &mut self.call;
        match outcome {
            Err(Obstacle::Process(_)) => call.give_up(Ending::Left),
            Ok(None) if reach == Reach::Stores => {
                // In place of a lease, the stores have given what they want back with the next request.
                if let Some(token) = call.claim.as_mut().and_then(|it| it.lease.take()) {
                    call.notes().waiting = Some(token);
                }
                call.give_up(Ending::Left);
            }
            _ => {}
        }
        self.outcome = outcome;
    }
}

/// Goes on with each search that is [open](Sought::is_open). It never waits for another's run.
pub(super) fn search_all(all: &mut [Sought], how: Search, reach: Reach) {
    if reach == Reach::Memory {
        return recall_all(all, how);
    }
    let codec = all.first().and_then(|first| first.call.options().codec);
    loop {
        let mut claimed = Vec::new();
        for sought in all.iter_mut().filter(|it| it.is_open()) {
            match sought.call.answer_or_claim_by(how, reach) {
                Ok(None) if codec.is_some() && sought.call.is_claimed() => claimed.push(sought),
                local => sought.end(local, reach),
            }
        }
        let Some(codec) = codec.filter(|_| how.may_block && !claimed.is_empty()) else {
            return;
        };
        let mut calls: Vec<_> = claimed.iter_mut().map(|it| &mut it.call).collect();
        let purpose = match reach {
            Reach::Stores => Purpose::Survey,
            _ => Purpose::Compute,
        };
        let outcomes = Call::ask_stores(&mut calls, codec, how, purpose);
        for (sought, outcome) in claimed.into_iter().zip(outcomes) {
            sought.end(outcome, reach);
        }
    }
}

fn recall_all(all: &mut [Sought], how: Search) {
    // The results of one run mostly share a record, whose files are then checked once.
    let mut checked = None;
    for Sought { call, outcome, .. } in all.iter_mut().filter(|it| it.is_open()) {
        if call.is_absent {
            *outcome = Ok(None);
            continue;
        }
        if checked.is_some() {
            call.notes().checked = checked.take();
        }
        *outcome = call.recall(how);
        checked = call.notes.as_mut().and_then(|it| it.checked.take());
    }
}

impl Call {
    fn answer_or_claim_by(&mut self, how: Search, reach: Reach) -> Outcome {
        // A refresh's claim would call other runs off, and it wants nothing that is stored.
        if reach == Reach::Stores && self.is_refreshing() {
            return Ok(None);
        }
        match self.answer_or_claim(how) {
            Err(Obstacle::Flight(_)) if reach == Reach::Overtake => {
                self.join(true);
                self.answer_or_claim(how)
            }
            outcome => outcome,
        }
    }

    /// Whether it leads beside another caller, for whom it would wait no longer.
    pub(super) fn has_overtaken(&self) -> bool {
        (self.claim.as_ref()).is_some_and(|it| matches!(it.access, Access::Alone | Access::Beside))
    }

    /// Whether a record made for this call would do for another of the same run and `ttl`.
    fn can_share_record(&self) -> bool {
        self.options().idle.is_none()
            && !self.key.names_paths()
            && !self.shared.tracks_calls_of(self.function)
    }
}

/// [`Call::seal`] for all the calls of one run, each with its `ttl`. They divide its cost.
pub(super) fn seal_all(
    calls: &mut [Call],
    ran: &Ran,
    ttls: impl Iterator<Item = Option<Duration>>,
) -> Vec<Sealed> {
    let cost = ran.cost.div_ceil(calls.len() as u64);
    let whole = (ran.reads.as_deref()).map(|reads| seal_run(&calls[0], reads));
    let mut last: Option<(Option<Duration>, Sealed)> = None;
    let seal = |(call, ttl): (&mut Call, Option<Duration>)| {
        let can_share = call.can_share_record();
        if let Some((_, sealed)) = last.as_ref().filter(|it| can_share && it.0 == ttl) {
            sealed.record.iter().for_each(|record| call.heed(record));
            return sealed.clone();
        }
        let reads = whole.as_ref().and_then(|whole| whole.of(&call.key));
        let share = Ran {
            cost,
            is_typical: false,
            reads,
        };
        let sealed = call.seal(&share, call.lifetimes(ttl));
        last = can_share.then(|| (ttl, sealed.clone()));
        sealed
    };
    calls.iter_mut().zip(ttls).map(seal).collect()
}

fn seal_run(call: &Call, reads: &Reads) -> BatchReads {
    let has_files = !call.is_bypassed() && reads.has_files();
    let digests = has_files.then(|| call.shared.digests(call.function));
    reads.seal_batch(call.origin(), digests.flatten())
}
