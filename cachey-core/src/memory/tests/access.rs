//! What the tests and the models ask of memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::counts::Tally;
use super::{Finished, Kept, Memory, Offer, Released, Unfound, Weight};
use crate::clock::Clock;
use crate::key::{FunctionId, Slot};
use crate::policy::Ranking;
use crate::record::Record;

impl Memory {
    pub(crate) fn ranked(budget: u64, ranking: Ranking) -> Self {
        Self::new(budget, ranking, Clock::System, Arc::default(), true)
    }

    pub(crate) fn insert<V: Send + Sync + 'static>(
        &self,
        slot: Slot<'_>,
        value: V,
        weight: Weight,
        record: Option<Arc<Record>>,
    ) -> (bool, Released) {
        let kept = Kept::new(slot.arguments, value, weight, record.as_ref());
        self.insert_among(slot, kept, None)
    }

    pub(crate) fn insert_among(
        &self,
        slot: Slot<'_>,
        kept: Kept,
        most_entries: Option<u64>,
    ) -> (bool, Released) {
        let offer = &mut Offer {
            kept: Some(kept),
            most_entries,
            ..Offer::default()
        };
        let (finished, released) = self.store(slot, offer);
        (finished == Finished::Admitted, released)
    }

    /// As a call looks: by the hit path, and again if that is unsure.
    pub(crate) fn hit<V: Clone + 'static>(&self, slot: Slot<'_>) -> Option<(V, u64)> {
        match self.try_get(slot, |_| true) {
            Err(Unfound::Unsure) => self.get(slot, |_| true),
            outcome => outcome.ok(),
        }
    }

    /// Each function's whole counts.
    pub(crate) fn sums(&self) -> Vec<(FunctionId, Tally)> {
        let mut sums = BTreeMap::<FunctionId, Tally>::new();
        for (function, part) in self.tallies() {
            let sum = sums.entry(function).or_default();
            sum.hits += part.hits;
            sum.misses += part.misses;
            sum.evictions += part.evictions;
            sum.expirations += part.expirations;
            sum.rejections += part.rejections;
            sum.entries += part.entries;
            sum.bytes += part.bytes;
            sum.time_saved += part.time_saved;
        }
        sums.into_iter().collect()
    }

    pub(crate) fn has_placeholders(&self) -> bool {
        let mut has_any = false;
        for (function, _) in self.tallies() {
            (self.tables).for_each_page(&self.visitor(), function, |page| {
                has_any |= (page.places(0)).any(|at| !page.entry(at).identity.is_result());
            });
        }
        has_any
    }
}
