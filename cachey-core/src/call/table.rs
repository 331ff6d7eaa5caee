//! All that a miss asks of memory and of the runs in progress.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use super::shape::{AnyValue, Value, unboxed};
use crate::Tier;
use crate::cache::{Function, Shared};
use crate::context::Refresh;
use crate::flight::Leader;
use crate::flight::SharedResult;
use crate::guarded::{discard, guarded, has_room_for};
use crate::key::Slot;
use crate::memory::{Ended, Finished, Offer, Released, Weight};
use crate::record::Record;

type Accept<'a> = &'a mut dyn FnMut(&Arc<Record>) -> bool;

/// A cache's table, as one key sees it.
#[derive(Clone, Copy)]
pub(crate) struct Table<'a> {
    shared: &'a Shared,
    function: &'static Function,
    slot: Slot<'a>,
}

/// All that memory is told of a result but its value.
#[derive(Clone, Copy)]
pub(super) struct Terms<'a> {
    pub(super) weight: Weight,
    pub(super) record: Option<&'a Arc<Record>>,
    pub(super) max_entries: Option<u64>,
}

/// What a search does with values, which is all of it that is compiled for each type. A `Clone` that
/// panics gives nothing.
pub(crate) struct ValueType {
    /// Counts a hit.
    pub(super) get: fn(Table<'_>, Accept<'_>) -> Option<AnyValue>,
    /// Counts nothing, and also gives the cost.
    pub(super) peek: fn(Table<'_>, Accept<'_>) -> Option<(AnyValue, Duration)>,
    pub(super) copy: fn(&dyn Any) -> Option<AnyValue>,
    /// Ends a run with this value in memory, where its waiters then look.
    pub(super) seed: fn(Table<'_>, &Leader, AnyValue, Terms<'_>),
}

impl ValueType {
    pub(crate) const fn of<V: Value>() -> &'static Self {
        &Self {
            get: |table, accept| {
                let (value, cost) = guarded(|| table.shared.memory.get::<V>(table.slot, accept))??;
                (table.shared).emit_hit(table.function, Tier::Memory, cost);
                Some(Box::new(value))
            },
            peek: |table, accept| {
                let (value, cost) = guarded(|| table.shared.memory.peek::<V>(table.slot, accept))??;
                Some((Box::new(value), Duration::from_nanos(cost)))
            },
            copy: |value| Some(Box::new(guarded(|| value.downcast_ref::<V>().cloned())??)),
            seed: |table, leader, value, terms| {
                let offer = table.offer(unboxed::<V>(value), terms);
                table.end(leader, offer, &mut || None, None);
            },
        }
    }
}

impl<'a> Table<'a> {
    #[inline]
    pub(crate) fn new(shared: &'a Shared, function: &'static Function, key: &'a [u8]) -> Self {
        Self {
            shared,
            function,
            slot: function.slot(key),
        }
    }

    /// Not a use.
    pub(super) fn record(self) -> Option<Arc<Record>> {
        self.shared.memory.record(self.slot)
    }

    pub(crate) fn is_running(self) -> bool {
        self.shared.memory.is_running(self.slot)
    }

    #[inline]
    fn offer<V: Value>(self, value: V, terms: Terms<'_>) -> Offer {
        Offer::new(self.slot, value, terms.weight, terms.record).among_at_most(terms.max_entries)
    }

    /// Ends a run with `value`, for memory and the waiters. Gives the caller's copy, and false if the
    /// run had been called off.
    #[inline]
    pub(super) fn finish<V: Value>(
        self,
        leader: &Leader,
        value: V,
        terms: Terms<'_>,
        refresh: Option<&Refresh>,
    ) -> (V, bool) {
        // Nothing too large is ever cloned for the cache.
        let has_room = || usize::try_from(terms.weight.bytes).is_ok_and(has_room_for);
        let is_wanted =
            self.shared.might_keep(terms.weight) && (!std::mem::needs_drop::<V>() || has_room());
        // Memory keeps the one that was measured.
        let (offer, returned) = match guarded(|| is_wanted.then(|| value.clone())).flatten() {
            Some(clone) => (self.offer(value, terms), clone),
            None => (Offer::NOTHING, value),
        };
        let share = &mut || {
            Some(SharedResult {
                value: Some(Box::new(guarded(|| returned.clone())?)),
                cost: Duration::from_nanos(terms.weight.nanos),
                record: terms.record.cloned(),
            })
        };
        let has_ended = self.end(leader, offer, share, refresh);
        (returned, has_ended)
    }

    #[inline(never)]
    fn end(
        self,
        leader: &Leader,
        offer: Offer,
        share: &mut dyn FnMut() -> Option<SharedResult>,
        refresh: Option<&Refresh>,
    ) -> bool {
        let Self { shared, slot, .. } = self;
        let (mut released, ended) = (Released::new(&shared.memory), Ended::Offering(offer));
        let mark_done = &mut || _ = refresh.inspect(|refresh| refresh.mark_done(shared.id, slot));
        let finished = (shared.memory).finish(leader, slot, ended, share, mark_done, &mut released);
        if shared.is_observed() {
            shared.announce(self.function, finished, &released);
        }
        finished != Finished::Late
    }

    /// Ends a run with nothing, and has every waiter start over.
    pub(super) fn dismiss(self, leader: &Leader) {
        let memory = &self.shared.memory;
        let released = &mut Released::new(memory);
        memory.finish(
            leader,
            self.slot,
            Ended::Leaving,
            &mut || None,
            &mut || (),
            released,
        );
    }

    /// Replaces the entry and calls off its run. Says whether memory admitted the value.
    pub(super) fn put<V: Value>(self, value: V, weight: Weight) -> bool {
        let mut value = Some(value);
        let offer = (value.take_if(|_| self.shared.might_keep(weight)))
            .map_or(Offer::NOTHING, |it| Offer::new(self.slot, it, weight, None));
        let (is_admitted, released) = self.shared.memory.put(self.slot, offer);
        discard(value);
        (self.shared).announce(self.function, Finished::of(is_admitted), &released);
        is_admitted
    }

    /// Removes the entry, and leaves any run of the key alone.
    pub(super) fn remove(self) {
        drop(self.shared.memory.remove_result(self.slot));
    }
}
