//! The order of a miss: recall, join, ask the stores, run, seal, publish and keep.

use std::any::Any;
use std::mem;

use cachey_store::Tier;

use super::output::Output;
use super::state::{Miss, State, Step, Stop};
use crate::clock::Instant;
use crate::context;
use crate::flight::{Caller, Role, Runner, SharedResult, Waited};
use crate::memory::Weight;
use crate::record::Uncacheable;

impl Miss {
    /// Goes on as far as it can without blocking.
    pub(crate) fn advance(&mut self, output: &mut dyn Output) -> Step {
        loop {
            self.state = match mem::replace(&mut self.state, State::Done) {
                State::Recall if !self.key.is_cacheable() => {
                    State::Absent(Some(Uncacheable::Unkeyed.to_string()))
                }
                State::Recall if self.recall(output) => State::Done,
                State::Recall => State::Join,
                State::Join => match self.join() {
                    Role::Lead(leader) => State::Waited(Waited::Promoted(leader)),
                    Role::Wait(waiter) => return Step::Wait(waiter),
                },
                State::Waited(Waited::Promoted(leader)) => {
                    self.leader = Some(leader);
                    // An earlier run may have ended between the miss and now.
                    match self.recall(output) {
                        true => State::Done,
                        false if self.options.codec.is_some() => State::AskStores,
                        false => State::Absent(None),
                    }
                }
                State::Waited(Waited::Delivered(result)) if self.receive(&result, output) => {
                    State::Done
                }
                State::Waited(_) => State::Join,
                State::Pause(pause) => {
                    self.leader
                        .iter()
                        .for_each(|leader| self.shared.flights.reassure(leader));
                    self.state = State::AskStores;
                    return Step::Sleep(pause);
                }
                State::Absent(reason) => {
                    self.note_miss(reason);
                    State::Run
                }
                State::Seal if !self.may_read_files() => self.seal(),
                State::Sealed => self.after_sealing(),
                state => {
                    let step = match state {
                        State::Run => Step::Stop(Stop::Run),
                        State::Keep => Step::Stop(Stop::Keep),
                        State::Done => Step::Stop(Stop::Done),
                        _ => Step::Io,
                    };
                    self.state = state;
                    return self.before(step);
                }
            };
        }
    }

    /// Takes a step that blocks, on any thread. `value` is the body's, once that has run.
    pub(crate) fn io(&mut self, value: Option<&(dyn Any + Send + Sync)>) {
        self.state = match mem::replace(&mut self.state, State::Done) {
            State::ReadFiles(writer) => {
                self.key = self.shared.finish_key(self.function, *writer);
                State::Recall
            }
            State::AskStores => self.ask_stores(),
            State::Seal => self.seal(),
            State::Publish if value.is_some_and(|value| self.publish(value)) => State::Keep,
            _ => State::Done,
        };
    }

    pub(crate) fn waited(&mut self, waited: Waited, since: Instant) {
        context::note_wait(since.elapsed());
        self.state = State::Waited(waited);
    }

    /// The shell for a thread that may block.
    #[inline(never)]
    pub(crate) fn block(
        &mut self,
        output: &mut dyn Output,
        value: Option<&(dyn Any + Send + Sync)>,
    ) -> Stop {
        loop {
            match self.advance(output) {
                Step::Wait(waiter) => {
                    let since = Instant::now();
                    self.waited(self.shared.flights.wait(waiter), since);
                }
                Step::Io => self.io(value),
                Step::Sleep(pause) => std::thread::sleep(pause),
                Step::Stop(stop) => return stop,
            }
        }
    }

    fn before(&mut self, step: Step) -> Step {
        if matches!(step, Step::Stop(_))
            && let Some(polling) = self.polling.take()
        {
            context::note_wait(polling.since.elapsed());
        }
        if matches!(step, Step::Stop(Stop::Done)) {
            self.give_up();
        }
        step
    }

    /// Whether a refresh has yet to recompute this key.
    pub(crate) fn is_refreshing(&mut self) -> bool {
        let slot = self.function.slot(self.key.bytes());
        self.refresh
            .take_if(|refresh| refresh.is_done(self.shared.id, slot));
        self.refresh.is_some()
    }

    fn recall(&mut self, output: &mut dyn Output) -> bool {
        if self.is_refreshing() {
            return false;
        }
        let shared = &self.shared;
        let accept =
            &mut |record: &std::sync::Arc<crate::record::Record>| record.is_fresh(&shared.clock);
        let Some(cost) = output.recall(&shared.memory, self.slot(), accept) else {
            return false;
        };
        self.give_up();
        self.shared.emit_hit(self.function, Tier::Memory, cost);
        true
    }

    fn join(&self) -> Role {
        let caller = Caller {
            runner: if self.is_async {
                Runner::Future
            } else {
                Runner::this_thread()
            },
            refresh: self.refresh.as_ref().map(|refresh| refresh.id),
            patience: self.shared.patience(self.function),
        };
        self.shared.flights.join(self.slot(), caller)
    }

    fn receive(&mut self, result: &SharedResult, output: &mut dyn Output) -> bool {
        let is_usable = result
            .value()
            .is_some_and(|value| output.clone_from_any(value));
        if is_usable {
            self.shared
                .note_hit(self.function, Tier::Memory, result.cost);
        }
        is_usable
    }

    fn note_miss(&self, reason: Option<String>) {
        if !self.only_looks {
            self.shared.note_miss(self.function, || match reason {
                _ if self.refresh.is_some() => "it was refreshed".to_owned(),
                Some(reason) => reason,
                None => self.shared.explain_absence(self.slot()),
            });
        }
    }

    fn after_sealing(&self) -> State {
        let is_cacheable = self
            .record
            .as_ref()
            .is_none_or(|record| record.uncacheable.is_none());
        match &self.leader {
            Some(_) if !is_cacheable || !self.shared.is_enabled() => State::Done,
            // A refresh must replace what is stored, however cheap its run was.
            Some(leader)
                if self.claim.is_some()
                    && (self.refresh.is_some()
                        || (self.shared.is_worth_keeping(self.cost)
                            && self.shared.may_publish(self.function, leader))) =>
            {
                State::Publish
            }
            Some(_) => State::Keep,
            None => State::Done,
        }
    }

    /// Offers the value to memory and to the waiters, which ends the run.
    #[inline(never)]
    pub(crate) fn keep(&mut self, output: &mut dyn Output, bytes: u64) {
        let (weight, mut leader, mut offered) = (
            Weight {
                bytes,
                cost: self.cost,
            },
            self.leader.take(),
            None,
        );
        let (shared, slot) = (&self.shared, self.slot());
        // Nothing too large is ever cloned for the cache.
        let is_wanted = shared.might_keep(weight) && output.has_room_for_clone(bytes);
        if is_wanted {
            shared.prepare(slot, weight, self.record.as_deref());
        }
        output.split(is_wanted, &mut |returned, kept| {
            let share = || Some(SharedResult::new(returned.boxed_clone()?, self.cost));
            let store = || {
                self.refresh
                    .iter()
                    .for_each(|refresh| refresh.mark_done(shared.id, slot));
                kept.offer(&shared.memory, slot, weight, self.record.clone())
            };
            offered = leader
                .take()
                .and_then(|leader| shared.flights.finish(leader, share, store));
        });
        if let Some(offered) = offered {
            shared.announce(self.function, offered);
            // A run that another overtook was probably stalled, and says nothing of the next.
            self.undisturbed
                .inspect(|took| self.function.note_run(*took));
        }
        if let Some(tier) = self.tier {
            shared.note_hit(self.function, tier, self.cost);
        }
    }
}
