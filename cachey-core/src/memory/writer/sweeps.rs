//! Changes to many entries.

use std::mem;

use super::Writer;
use crate::key::FunctionId;
use crate::memory::claims::flight_at;
use crate::memory::entry::Handle;
use crate::memory::raw::Locked;
use crate::memory::released::Released;
use crate::memory::state::Memory;
use crate::policy::Ghosts;
use crate::sync::atomic::Ordering::Relaxed;

impl Memory {
    /// Removes the chosen functions' results, and calls off their runs but for those of the refresh
    /// that is `spared`. A run that begins meanwhile sees none of them. Says how many were live.
    pub(crate) fn remove_functions(
        &self,
        is_chosen: &dyn Fn(FunctionId) -> bool,
        spared: Option<u64>,
    ) -> (u64, Released) {
        self.write(|writer| {
            let (mut live, visitor) = (0, writer.visitor);
            let thin = &mut |page: &mut Locked<'_>| {
                for at in page.places(0) {
                    if spared.is_none() || flight_at(page, at).is_none_or(|it| it.refresh != spared)
                    {
                        live += u64::from(writer.remove_at(page, at));
                    }
                }
                writer.return_credit();
            };
            self.tables.sweep(visitor, is_chosen, thin);
            writer.trim_all_ghosts();
            live
        })
    }

    pub(crate) fn clear(&self) -> Released {
        let (visitor, (_, released)) = (self.visitor(), self.remove_functions(&|_| true, None));
        for (hash, ghosts) in Ghosts::every_part().zip(&self.ghosts) {
            let bytes = self.with_ghosts(&visitor, Handle(hash), |it| Some(it.bytes()));
            ghosts.replace(None, &self.tables.visitors, bytes.unwrap_or(0));
        }
        released
    }

    pub(crate) fn remove_expired(&self) -> Released {
        let sweep = |writer: &mut Writer<'_>| {
            // Those that expire meanwhile could keep it going for ever.
            let listed = self.indexes.lock().deadlines.len();
            writer.remove_expired(listed, 0);
            writer.trim_all_ghosts();
        };
        self.write(sweep).1
    }

    pub(crate) fn resize(&self, budget: u64) -> Released {
        let _resizing = self.resizing.lock();
        self.write(|writer| writer.resize(budget)).1
    }
}

impl Writer<'_> {
    /// A smaller budget is paid for as an entry would be, so no entry is ever over it.
    fn resize(&mut self, budget: u64) {
        let totals = &self.memory.totals;
        if let Some(gain) = budget.checked_sub(self.memory.budget()) {
            totals.free.fetch_add(gain, Relaxed);
            return totals.budget.store(budget, Relaxed);
        }
        loop {
            let owed = self.memory.budget() - budget;
            let lacking = owed.saturating_sub(self.credit);
            let take = |free: u64| Some(free.saturating_sub(lacking));
            let free = (totals.free.fetch_update(Relaxed, Relaxed, take)).unwrap_or(0);
            let credit = mem::take(&mut self.credit) + free.min(lacking);
            self.credit = credit.saturating_sub(owed);
            let left = owed.saturating_sub(credit);
            totals.budget.store(budget + left, Relaxed);
            if left == 0 {
                return self.trim_all_ghosts();
            }
            let left = self.remove_expired(0, left);
            let victims = self.chooser().choose_any(left);
            self.evict(&victims);
        }
    }
}
