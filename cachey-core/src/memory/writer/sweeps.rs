//! Changes to many entries. Other threads' calls go on meanwhile.

use std::mem;

use super::Writer;
use crate::key::FunctionId;
use crate::memory::released::Released;
use crate::memory::state::Memory;
use crate::memory::victims::Victims;
use crate::policy::Ghosts;
use crate::sync::atomic::Ordering::Relaxed;

impl Memory {
    /// Calls off those functions' runs, and returns how many live results they had. A run that
    /// begins meanwhile sees none of them.
    pub(crate) fn remove_functions(&self, functions: &[FunctionId]) -> (u64, Released<'_>) {
        self.write(|writer| {
            let live = writer.detach(|function| functions.contains(&function));
            writer.trim_all_ghosts();
            live
        })
    }

    /// The same for every function.
    pub(crate) fn clear(&self) -> Released<'_> {
        let clear = |writer: &mut Writer<'_, '_>| {
            writer.detach(|_| true);
            for (hash, ghosts) in Ghosts::every_part().zip(&self.ghosts) {
                if let Some(bytes) = self.with_ghosts(writer.visitor, hash, |it| Some(it.bytes())) {
                    ghosts.replace(None, &self.tables.visitors, bytes);
                }
            }
        };
        self.write(clear).1
    }

    /// Removes a function's results at one stroke, and calls off its runs but for those of `refresh`.
    pub(crate) fn remove_results(&self, function: FunctionId, refresh: u64) -> Released<'_> {
        let sweep = |writer: &mut Writer<'_, '_>| {
            self.tables.sweep(writer.visitor, function, |page| {
                for at in page.places() {
                    let entry = page.entry(at);
                    if entry.is_result() {
                        let handle = self.tables.seeds.handle_of(function, entry.identity);
                        writer.remove_at(page, at, handle);
                    } else if !page.flight(at).is_some_and(|it| it.is_of_refresh(refresh)) {
                        writer.released.add(page.remove(at));
                    }
                }
            });
        };
        self.write(sweep).1
    }

    pub(crate) fn remove_expired(&self) -> Released<'_> {
        let sweep = |writer: &mut Writer<'_, '_>| {
            // Those that expire meanwhile could keep it going for ever.
            let listed = self.indexes.lock().deadlines.len();
            writer.remove_expired(listed, 0);
            writer.trim_all_ghosts();
        };
        self.write(sweep).1
    }

    pub(crate) fn resize(&self, budget: u64) -> Released<'_> {
        let _resizing = self.resizing.lock();
        self.write(|writer| writer.resize(budget)).1
    }
}

impl Writer<'_, '_> {
    fn detach(&mut self, is_chosen: impl Fn(FunctionId) -> bool) -> u64 {
        let (tables, mut live) = (&self.memory.tables, 0);
        tables.detach(self.visitor, is_chosen, |function, page| {
            let mut results = 0;
            for at in page.places() {
                let entry = page.entry(at);
                if entry.is_result() {
                    let handle = tables.seeds.handle_of(function, entry.identity);
                    live += u64::from(self.discharge(page, at, handle));
                    results += 1;
                }
                self.released.add(page.remove(at));
            }
            self.count_out(function, results);
            self.return_credit();
        });
        live
    }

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
            let (left, mut victims) = (self.remove_expired(0, left), Victims::new());
            self.with_chooser(|chooser| {
                if !chooser.choose(left, f64::INFINITY, None, &mut victims) {
                    // The rest is room that another writer is about to use or give back.
                    chooser.choose_among_all(left, f64::INFINITY, None, &mut victims);
                    crate::sync::thread::yield_now();
                }
            });
            self.evict(&victims);
        }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        drop(self.clear());
    }
}
