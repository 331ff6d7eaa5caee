//! The budget, the counts of entries and the indexes, as one entry comes or goes.

use std::mem;

use super::Writer;
use crate::key::FunctionId;
use crate::memory::Kept;
use crate::memory::entry::{ENTRY_BYTES, Entry, Handle};
use crate::memory::raw::{At, Locked, View};
use crate::policy::{Departure, SizeClasses};
use crate::sync::atomic::Ordering::Relaxed;

/// A count's leading six bits. The total changes only when those do, since that takes a locked instruction.
fn rounded(entries: u64) -> isize {
    let dropped = (entries >> 5 | 1).ilog2();
    (entries >> dropped << dropped) as isize
}

impl Writer<'_> {
    /// Raises the credit to `bytes` from the budget's free room, or says how much more must leave.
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

    /// Takes a place among a function's entries, unless it has `most`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn reserve_vacancy(&mut self, function: FunctionId, most: Option<u64>) -> bool {
        let entries = &self.memory.holding(function).entries;
        if self.vacancy == Some(function) {
            // The limit may have been lowered.
            return most.is_none_or(|most| entries.load(Relaxed) <= most);
        }
        let grow = |entries| (entries < most.unwrap_or(u64::MAX)).then_some(entries + 1);
        let Ok(before) = entries.fetch_update(Relaxed, Relaxed, grow) else {
            return false;
        };
        self.note_residents(before, before + 1);
        self.replace_vacancy(Some(function));
        true
    }

    fn replace_vacancy(&mut self, vacancy: Option<FunctionId>) {
        if let Some(function) = mem::replace(&mut self.vacancy, vacancy) {
            let before = self.memory.holding(function).entries.fetch_sub(1, Relaxed);
            self.note_residents(before, before - 1);
        }
    }

    fn note_residents(&self, before: u64, after: u64) {
        let change = rounded(after) - rounded(before);
        if change != 0 {
            self.memory.totals.residents.fetch_add(change, Relaxed);
        }
    }

    /// Spends the vacancy, and its share of the credit.
    pub(super) fn charge(&mut self, place: Handle, kept @ &Kept { bytes, .. }: &Kept) {
        (self.credit, self.vacancy) = (self.credit - bytes, None);
        if let Some(view) = kept.view() {
            let boxed_bytes = &self.memory.holding(place.function()).boxed_bytes;
            boxed_bytes.fetch_add(bytes - ENTRY_BYTES, Relaxed);
            self.list_deadline(place, view);
            if bytes >= SizeClasses::LEAST_BYTES {
                self.memory.indexes.lock().sizes.add(place.0, bytes);
            }
        }
    }

    /// Removes a result or a placeholder. Says whether it was a live result.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn remove_at(&mut self, page: &mut Locked<'_>, at: At) -> bool {
        let entry = page.entry(at);
        let mut is_live = entry.identity.is_result();
        if is_live {
            self.credit += entry.usage().bytes;
            self.replace_vacancy(Some(page.function()));
            is_live = page.view(at).is_none_or(|it| self.discharge(it, &entry));
        }
        (self.released).add(page.remove(at), entry.identity.is_result());
        is_live
    }

    /// Says whether it was live.
    fn discharge(&mut self, view: View<'_>, entry: &Entry) -> bool {
        let (place, bytes) = (Handle(entry.identity.0[0]), entry.usage().bytes);
        let boxed_bytes = &self.memory.holding(place.function()).boxed_bytes;
        boxed_bytes.fetch_sub(bytes - ENTRY_BYTES, Relaxed);
        if bytes >= SizeClasses::LEAST_BYTES {
            self.memory.indexes.lock().sizes.remove(place.0, bytes);
        }
        self.unlist_deadline(place, view);
        let has_expired = self.has_expired(view);
        if has_expired {
            self.count_departure(place.function(), Departure::Expired, bytes);
        }
        !has_expired
    }

    pub(super) fn count_departure(&mut self, function: FunctionId, why: Departure, bytes: u64) {
        self.visitor.local.counts(function).departures[why as usize - 1].add(1);
        if self.memory.is_observed {
            self.released.note_departure(function, why, bytes);
        }
    }

    pub(super) fn return_credit(&mut self) {
        if self.credit != 0 {
            (self.memory.totals.free).fetch_add(mem::take(&mut self.credit), Relaxed);
        }
        self.replace_vacancy(None);
    }
}
