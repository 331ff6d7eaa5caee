//! Listing entries by their expiry, and removing those that are due.

use super::Writer;
use crate::clock::Time;
use crate::memory::entry::Entry;
use crate::memory::raw::{Located, View, shard_of};
use crate::memory::state::Editor;
use crate::policy::Departure;
use crate::sync::atomic::Ordering::Relaxed;

/// When a box's record lets memory free it.
pub(in crate::memory) fn expiry(view: Option<View<'_>>) -> Option<Time> {
    view?.header().record.as_ref()?.expires()
}

impl<'a> Writer<'a, '_> {
    #[inline]
    pub(super) fn is_any_due(&self) -> bool {
        let next = Time(self.memory.totals.next_deadline.load(Relaxed));
        !self.memory.clock.is_before(next)
    }

    /// Looks at `fewest` entries that are due, and at more until `bytes` have left. Returns how many
    /// of those bytes have not.
    #[inline]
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
        let Some(listing @ (_, hash)) = memory.indexes.lock().deadlines.first().copied() else {
            return 0;
        };
        let mut shard = memory.table.lock(shard_of(hash));
        memory.change_indexes(|indexes| _ = indexes.deadlines.remove(&listing));
        let Some(found) = shard.find_hash(hash, Entry::is_boxed) else {
            return 0;
        };
        if !self.has_expired(&shard, &found) {
            // Its expiry has moved, or it is not the entry that was listed.
            self.unlist_deadline(hash, shard.view(&found));
            self.list_deadline(hash, shard.view(&found));
            return 0;
        }
        self.remove_found(&mut shard, &found);
        self.remember(&mut shard, hash, found.entry().stamp, Departure::Expired);
        found.entry().bytes()
    }

    #[inline]
    pub(super) fn has_expired(&self, shard: &Editor<'a>, found: &Located) -> bool {
        expiry(shard.view(found)).is_some_and(|expiry| !self.memory.clock.is_before(expiry))
    }

    pub(super) fn list_deadline(&self, hash: u64, view: Option<View<'_>>) {
        if let (Some(view), Some(deadline)) = (view, expiry(view)) {
            view.header().deadline.store(deadline.0, Relaxed);
            self.memory
                .change_indexes(|indexes| _ = indexes.deadlines.insert((deadline, hash)));
        }
    }

    pub(super) fn unlist_deadline(&self, hash: u64, view: Option<View<'_>>) {
        let deadline = view.map_or(Time::NEVER, |view| {
            Time(view.header().deadline.load(Relaxed))
        });
        if deadline != Time::NEVER {
            self.memory
                .change_indexes(|indexes| _ = indexes.deadlines.remove(&(deadline, hash)));
        }
    }
}
