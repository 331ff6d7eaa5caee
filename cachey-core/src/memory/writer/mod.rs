//! Everything that changes which results are resident. It drops no value.

mod accounts;
mod deadlines;
mod eviction;
mod store;
mod sweeps;

pub(crate) use self::store::{Finished, Offer};
use super::released::Released;
use super::state::{Memory, Visitor};
use crate::key::FunctionId;
use crate::policy::Now;

/// One change to the cache.
struct Writer<'a> {
    memory: &'a Memory,
    visitor: &'a Visitor,
    released: Released,
    /// Room that this writer has made, and that no other can take.
    credit: u64,
    /// The same for a place among a function's entries. It is counted as one of them.
    vacancy: Option<FunctionId>,
}

impl Writer<'_> {
    fn now(&self) -> Now {
        self.visitor.local.pace.now(&self.memory.policy)
    }
}

impl Memory {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn write<R>(&self, change: impl FnOnce(&mut Writer<'_>) -> R) -> (R, Released) {
        let visitor = self.visitor();
        let mut writer = Writer {
            memory: self,
            visitor: &visitor,
            released: Released::default(),
            credit: 0,
            vacancy: None,
        };
        let outcome = change(&mut writer);
        writer.return_credit();
        (outcome, writer.released)
    }
}
