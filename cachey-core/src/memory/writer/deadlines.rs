//! Listing entries by their expiry, and removing those that are due.

use super::Writer;
use crate::clock::Time;
use crate::memory::entry::Handle;
use crate::memory::raw::View;
use crate::sync::atomic::Ordering::Relaxed;

/// When a box's record lets memory free it.
fn expiry(view: View<'_>) -> Option<Time> {
    view.header().record.as_ref()?.expires()
}

fn listed_for(view: View<'_>) -> Time {
    Time(view.header().deadline.load(Relaxed))
}

impl Writer<'_> {
    pub(super) fn is_any_due(&self) -> bool {
        let next = Time(self.memory.totals.next_deadline.load(Relaxed));
        !self.memory.clock.is_before(next)
    }

    /// Looks at `fewest` entries that are due, and at more until `bytes` have left. Returns how many
    /// of those bytes have not.
    pub(super) fn remove_expired(&mut self, mut fewest: usize, mut bytes: u64) -> u64 {
        while (fewest > 0 || bytes > 0) && self.is_any_due() {
            fewest = fewest.saturating_sub(1);
            bytes = bytes.saturating_sub(self.remove_first_due());
        }
        bytes
    }

    /// Returns the bytes that left.
    #[cold]
    fn remove_first_due(&mut self) -> u64 {
        let memory = self.memory;
        let Some(listing @ (due, place)) = memory.indexes.lock().deadlines.first().copied() else {
            return 0;
        };
        let mut page = memory.tables.lock(self.visitor, place);
        memory.change_indexes(|indexes| _ = indexes.deadlines.remove(&listing));
        let boxes = page
            .chain(place)
            .filter(|it| it.1.identity.is_box_at(place));
        let views = boxes.filter_map(|(at, it)| Some((at, it.usage().bytes, page.view(at)?)));
        let Some((at, bytes, view)) = { views }.find(|it| listed_for(it.2) == due) else {
            return 0;
        };
        if !self.has_expired(view) {
            // A use has moved its expiry.
            self.list_deadline(place, view);
            return 0;
        }
        self.evict_at(&mut page, at);
        memory.tables.shrink(self.visitor, page);
        bytes
    }

    pub(super) fn has_expired(&self, view: View<'_>) -> bool {
        expiry(view).is_some_and(|expiry| !self.memory.clock.is_before(expiry))
    }

    pub(super) fn list_deadline(&self, place: Handle, view: View<'_>) {
        if let Some(deadline) = expiry(view) {
            view.header().deadline.store(deadline.0, Relaxed);
            (self.memory).change_indexes(|it| _ = it.deadlines.insert((deadline, place)));
        }
    }

    pub(super) fn unlist_deadline(&self, place: Handle, view: View<'_>) {
        let deadline = listed_for(view);
        if deadline != Time::NEVER {
            (self.memory).change_indexes(|it| _ = it.deadlines.remove(&(deadline, place)));
        }
    }
}
