//! A miss's dealings with the stores. All of them block.

use std::any::Any;

use cachey_store::{Access, Header, Lookup, Payload, Refusal};

use super::claim::{HeldClaim, Polling};
use super::state::{Miss, State};
use crate::cache::Shared;
use crate::flight::Overlap;
use crate::record::Record;

impl Miss {
    pub(super) fn ask_stores(&mut self) -> State {
        let (Some(address), Some(leader)) = (self.function.address(&self.key), &self.leader) else {
            return State::Absent(None);
        };
        let pause = self.polling.as_ref().map(|polling| polling.next_pause());
        let access = match leader.overlap {
            _ if self.refresh.is_some() => Access::Overwrite,
            Overlap::Refresher => Access::Beside,
            Overlap::Nobody if pause != Some(None) => Access::Share,
            Overlap::Nobody | Overlap::Leader => Access::Alone,
        };
        let (shared, function) = (self.shared.clone(), self.function);
        match shared.look_stored(function, &address, access, &mut |header, payload| {
            self.load(header, &payload)
        }) {
            None => State::Absent(None),
            Some(Lookup::Hit(tier)) => {
                self.tier = Some(tier);
                State::Keep
            }
            Some(Lookup::Miss(claim)) => {
                self.claim = Some(Box::new(HeldClaim::new(claim)));
                State::Absent(
                    Shared::logs_misses()
                        .then(|| shared.explain_stored(&address))
                        .flatten(),
                )
            }
            Some(Lookup::Busy) => {
                let start = || Box::new(Polling::start(shared.max_wait, function.typical_run()));
                State::Pause(
                    self.polling
                        .get_or_insert_with(start)
                        .next_pause()
                        .unwrap_or_default(),
                )
            }
        }
    }

    /// The stored value, with no claim and without counting a use.
    pub(crate) fn peek_stores(&mut self) -> Option<super::AnyValue> {
        let (shared, function) = (self.shared.clone(), self.function);
        let address = function.address(&self.key)?;
        shared.peek_stored(function, &address, &mut |header, payload| {
            self.load(header, &payload)
        })?;
        self.loaded.take()
    }

    /// Takes in a stored result, with its original cost and expiry.
    fn load(&mut self, header: &Header, payload: &Payload) -> Result<(), Refusal> {
        let codec = self.options.codec.ok_or(Refusal::Outdated)?;
        self.loaded = Some(codec.decode(payload).map_err(Refusal::Damaged)?);
        self.cost = header.cost;
        self.record = Record::new(self.shared.clock.time_of(header.expires), None);
        Ok(())
    }

    /// False if the result was invalidated while the body ran.
    pub(super) fn publish(&mut self, value: &(dyn Any + Send + Sync)) -> bool {
        let (Some(held), Some(codec)) = (self.claim.take(), self.options.codec) else {
            return true;
        };
        let header = Header {
            expires: self
                .record
                .as_ref()
                .and_then(|record| self.shared.clock.to_date(record.expires)),
            ..held.claim.header(self.cost)
        };
        let is_current = self
            .shared
            .publish(self.function, held.claim, header, value, codec);
        if !is_current && self.refresh.is_some() {
            // A later refresh took the claim over. Until it ends, callers wait for it.
            drop(self.shared.memory.remove(self.slot()));
        }
        is_current
    }
}
