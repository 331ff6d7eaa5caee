//! Everything that changes which results are resident. It drops no value.

mod accounts;
mod change;
mod deadlines;
mod eviction;
mod sweeps;

pub(super) use self::change::{Change, placeholder_of, result_of};
use super::entry::Handle;
use super::raw::Locked;
use super::released::Released;
use super::state::{Memory, Visitor};
use crate::key::FunctionId;
use crate::policy::Now;

/// One change to the cache. It locks one page at a time.
pub(super) struct Writer<'a, 'b> {
    memory: &'a Memory,
    visitor: &'b Visitor,
    released: &'b mut Released<'a>,
    /// Room that this writer has made, and that no other can take.
    credit: u64,
    /// The function of an entry that has left and is still counted, since a newcomer may take its place.
    vacancy: Option<FunctionId>,
}

impl Drop for Writer<'_, '_> {
    #[inline]
    fn drop(&mut self) {
        self.return_credit();
    }
}

impl<'a, 'b> Writer<'a, 'b> {
    #[inline]
    pub(super) fn new(
        memory: &'a Memory,
        visitor: &'b Visitor,
        released: &'b mut Released<'a>,
    ) -> Self {
        Self {
            memory,
            visitor,
            released,
            credit: 0,
            vacancy: None,
        }
    }

    pub(super) fn visitor(&self) -> &'b Visitor {
        self.visitor
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn lock(&self, place: Handle) -> Option<Locked<'a>> {
        self.memory.tables.lock(self.visitor, place)
    }

    #[inline]
    fn now(&self) -> Now {
        self.visitor.local.pace.now(&self.memory.policy)
    }
}

impl Memory {
    pub(super) fn write<'a, R>(
        &'a self,
        change: impl FnOnce(&mut Writer<'a, '_>) -> R,
    ) -> (R, Released<'a>) {
        let mut released = Released::new(self);
        let result = change(&mut Writer::new(self, &self.visitor(), &mut released));
        (result, released)
    }
}
