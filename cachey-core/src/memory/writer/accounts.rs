//! Adding and removing one entry, with all that counts it.

use std::mem;

use super::Writer;
use crate::memory::entry::Entry;
use crate::memory::raw::{Located, Value};
use crate::memory::state::Editor;
use crate::policy::{Departure, SizeClasses};
use crate::sync::atomic::Ordering::Relaxed;

/// A shard reports its number of entries once that has changed by more than one in so many.
const ENTRIES_PER_REPORT: usize = 32;

impl<'a> Writer<'a, '_> {
    /// Raises the credit to `bytes` from the budget's free room, or says how much more must leave.
    /// A shard is locked, so the budget stands still.
    #[inline]
    pub(super) fn reserve(&mut self, bytes: u64) -> Result<(), u64> {
        let lacking = bytes.saturating_sub(self.credit);
        if lacking > 0 {
            let budget = self.memory.budget();
            let take = |used: u64| used.checked_add(lacking).filter(|used| *used <= budget);
            (self
                .memory
                .totals
                .bytes
                .fetch_update(Relaxed, Relaxed, take))
            .map_err(|used| lacking - budget.saturating_sub(used))?;
            self.credit = bytes;
        }
        Ok(())
    }

    /// The credit and the old entry together cover the charge.
    #[inline]
    pub(super) fn put(
        &mut self,
        shard: &mut Editor<'a>,
        hash: u64,
        entry: Entry,
        value: Value,
        old: Option<&Located>,
    ) {
        if let Some(old) = old {
            self.discharge(shard, old);
        }
        let bytes = entry.bytes();
        if let Value::Boxed(boxed) = &value {
            self.list_deadline(hash, Some(boxed.view()));
        }
        if bytes >= SizeClasses::LEAST_BYTES {
            self.memory.indexes.lock().sizes.add(hash, bytes);
        }
        shard.put(hash, entry, value, old, &mut self.released.garbage);
        let counts = self.local.counts.of(entry.function());
        counts.entries.add(1);
        counts.bytes.add(bytes);
        shard.state().bytes += bytes;
        self.credit -= bytes;
        self.report_entries(shard);
    }

    /// Not each time, since the total takes a locked instruction.
    #[inline]
    fn report_entries(&mut self, shard: &mut Editor<'a>) {
        let (len, reported) = (shard.len(), &mut shard.state().reported);
        if len.abs_diff(*reported) > len / ENTRIES_PER_REPORT {
            self.entries += len as isize - mem::replace(reported, len) as isize;
        }
    }

    /// Returns whether it was live.
    #[inline]
    pub(super) fn remove_found(&mut self, shard: &mut Editor<'a>, found: &Located) -> bool {
        let was_live = self.discharge(shard, found);
        shard.remove(found, &mut self.released.garbage);
        self.report_entries(shard);
        was_live
    }

    /// Takes an entry out of the accounts and the indexes. Returns whether it was live.
    #[inline]
    fn discharge(&mut self, shard: &mut Editor<'a>, found: &Located) -> bool {
        let (function, bytes) = (found.entry().function(), found.entry().bytes());
        let counts = self.local.counts.of(function);
        counts.entries.subtract(1);
        counts.bytes.subtract(bytes);
        shard.state().bytes -= bytes;
        self.credit += bytes;
        if !found.entry().is_boxed() {
            return true;
        }
        if bytes >= SizeClasses::LEAST_BYTES {
            self.memory.indexes.lock().sizes.remove(found.hash(), bytes);
        }
        self.unlist_deadline(found.hash(), shard.view(found));
        let has_expired = self.has_expired(shard, found);
        if has_expired {
            counts.expirations.add(1);
            self.released
                .departed
                .push((function, Departure::Expired, bytes));
        }
        !has_expired
    }

    #[inline]
    pub(super) fn publish_totals(&mut self) {
        let totals = &self.memory.totals;
        if self.credit != 0 {
            totals.bytes.fetch_sub(mem::take(&mut self.credit), Relaxed);
        }
        if self.entries != 0 {
            totals
                .entries
                .fetch_add(mem::take(&mut self.entries), Relaxed);
        }
    }

    #[inline]
    pub(super) fn residents(&self) -> usize {
        (self.memory.totals.entries.load(Relaxed) + self.entries).max(0) as usize
    }
}
