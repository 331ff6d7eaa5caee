//! Handing a run's value to memory and to the callers that waited for it.

use std::sync::Arc;

use super::output::Output;
use crate::cache::{Function, Shared};
use crate::context::Refresh;
use crate::flight::{Leader, SharedResult};
use crate::key::Slot;
use crate::memory::{Released, Weight};
use crate::record::Record;

/// All that is known of a result but its value.
pub(super) struct Landing<'a> {
    pub(super) shared: &'a Shared,
    pub(super) function: &'static Function,
    pub(super) slot: Slot<'a>,
    pub(super) weight: Weight,
    pub(super) record: Option<&'a Arc<Record>>,
    pub(super) refresh: Option<&'a Refresh>,
}

impl Landing<'_> {
    /// Ends the run. False if it had been called off, so that memory was offered nothing.
    pub(super) fn land(&self, leader: &mut Option<Leader>, output: &mut dyn Output) -> bool {
        let Self {
            shared,
            slot,
            weight,
            record,
            ..
        } = *self;
        // Nothing too large is ever cloned for the cache.
        let is_wanted = shared.might_keep(weight) && output.has_room_for_clone(weight.bytes);
        if is_wanted {
            shared.prepare(slot, weight, record.map(Arc::as_ref));
        }
        let (mut released, mut admitted) = (Released::new(&shared.memory), None);
        output.split(is_wanted, &mut |returned, kept| {
            let share = || {
                Some(SharedResult {
                    value: Some(returned.boxed_clone()?),
                    cost: weight.cost,
                    record: record.cloned(),
                })
            };
            let store = || {
                (self.refresh).inspect(|refresh| refresh.mark_done(shared.id, slot));
                kept.offer(&shared.memory, slot, weight, record, &mut released)
            };
            admitted =
                (leader.take()).and_then(|leader| shared.flights.finish(leader, share, store));
        });
        let announce = |admitted: &bool| shared.announce(self.function, *admitted, &released);
        admitted.inspect(announce).is_some()
    }
}
