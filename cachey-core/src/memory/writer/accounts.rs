//! The budget, the counts of entries and the indexes, as one entry comes or goes.

use std::mem;

use super::Writer;
use crate::key::FunctionId;
use crate::memory::entry::{ENTRY_BYTES, Handle};
use crate::memory::raw::{At, Content, Locked, View};
use crate::policy::{Departure, SizeClasses};
use crate::sync::atomic::Ordering::Relaxed;

/// A count's leading six bits. The total changes only when those do, since that takes a locked instruction.
#[inline]
fn rounded(entries: u64) -> isize {
    let dropped = (entries >> 5 | 1).ilog2();
    (entries >> dropped << dropped) as isize
}

impl<'a> Writer<'a, '_> {
    /// Raises the credit to `bytes` from the budget's free room, or says how much more must leave.
    #[inline]
    pub(super) fn reserve(&mut self, bytes: u64) -> Result<(), u64> {
        let kept_free = self.memory.uncharged.load(Relaxed);
        let wanted = bytes.saturating_add(kept_free).saturating_sub(self.credit);
        if wanted > 0 {
            let lacking = bytes.saturating_sub(self.credit);
            let take = |free: u64| (free >= wanted).then(|| free - lacking);
            (self.memory.totals.free.fetch_update(Relaxed, Relaxed, take))
                .map_err(|free| wanted - free)?;
            self.credit += lacking;
        }
        Ok(())
    }

    #[inline]
    pub(super) fn has_vacancy(&self, function: FunctionId, most: u64) -> bool {
        let own = u64::from(self.vacancy == Some(function));
        most == u64::MAX || self.memory.holding(function).entries.load(Relaxed) - own < most
    }

    /// Counts a newcomer, unless its function has `most` entries.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn count_in(&mut self, function: FunctionId, most: u64) -> bool {
        if self.vacancy.take_if(|own| *own == function).is_some() {
            return true;
        }
        let entries = &self.memory.holding(function).entries;
        let before = entries.fetch_update(Relaxed, Relaxed, |it| (it < most).then_some(it + 1));
        before.is_ok_and(|before| {
            self.note_residents(before, before + 1);
            true
        })
    }

    #[inline]
    pub(super) fn count_out(&self, function: FunctionId, entries: u64) {
        let before = (self.memory.holding(function).entries).fetch_sub(entries, Relaxed);
        self.note_residents(before, before - entries);
    }

    #[inline]
    fn note_residents(&self, before: u64, after: u64) {
        let change = rounded(after) - rounded(before);
        if change != 0 {
            self.memory.totals.residents.fetch_add(change, Relaxed);
        }
    }

    /// The credit covers `bytes`.
    #[inline]
    pub(super) fn charge(&mut self, handle: Handle, bytes: u64, content: &Content) {
        self.credit -= bytes;
        if let Content::Boxed(boxed) = content {
            let boxed_bytes = &self.memory.holding(handle.function()).boxed_bytes;
            boxed_bytes.fetch_add(bytes - ENTRY_BYTES, Relaxed);
            self.list_deadline(handle, boxed.view());
            if bytes >= SizeClasses::LEAST_BYTES {
                self.memory.indexes.lock().sizes.add(handle.0, bytes);
            }
        }
    }

    /// Takes a result out of all but its function's count of entries. Says whether it was live.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn discharge(&mut self, page: &Locked<'_>, at: At, handle: Handle) -> bool {
        let bytes = page.entry(at).bytes();
        self.credit += bytes;
        (page.view(at)).is_none_or(|view| self.discharge_box(view, handle, bytes))
    }

    fn discharge_box(&mut self, view: View<'_>, handle: Handle, bytes: u64) -> bool {
        let function = handle.function();
        (self.memory.holding(function).boxed_bytes).fetch_sub(bytes - ENTRY_BYTES, Relaxed);
        if bytes >= SizeClasses::LEAST_BYTES {
            self.memory.indexes.lock().sizes.remove(handle.0, bytes);
        }
        self.unlist_deadline(handle, view);
        let has_expired = self.has_expired(view);
        if has_expired {
            self.visitor.local.counts.of(function).expirations.add(1);
            self.released
                .note_departure(function, Departure::Expired, bytes);
        }
        !has_expired
    }

    /// Says whether it was live.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn remove_at(&mut self, page: &mut Locked<'_>, at: At, handle: Handle) -> bool {
        let was_live = self.discharge(page, at, handle);
        self.released.add(page.remove(at));
        if let Some(earlier) = self.vacancy.replace(handle.function()) {
            self.count_out(earlier, 1);
        }
        was_live
    }

    #[inline]
    pub(in crate::memory) fn return_credit(&mut self) {
        if self.credit != 0 {
            (self.memory.totals.free).fetch_add(mem::take(&mut self.credit), Relaxed);
        }
        if let Some(function) = self.vacancy.take() {
            self.count_out(function, 1);
        }
    }
}
