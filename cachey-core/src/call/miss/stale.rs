//! What a call gets while its upstream is slow or failing.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};

use super::call::{Answer, Audience, Call};
use super::run::Ran;
use super::search::{Body, Copier, Search};
use crate::Tier;
use crate::cache::{Count, Loaded, STALL};
use crate::call::errors::SharedError;
use crate::call::options::Failure;
use crate::clock::nanos;
use crate::context::Source;
use crate::flight::Ending;
use crate::memory::{Kept, Weight};
use crate::record::Record;

/// After a failed revalidation, the next waits this long, or a tenth of the stale time if less.
const RETRY_SPACING: Duration = Duration::from_secs(1);
/// Two processes work out one stored date by different clocks, and so not quite alike.
const SAME_DATE: Duration = Duration::from_millis(100);

/// A value past its `ttl` that can still be of use.
pub(super) struct Stale {
    kept: Kept,
    copy: Copier,
    record: Arc<Record>,
    tier: Tier,
    /// An earlier process began to revalidate it in the background, and did not get to the end.
    was_left: bool,
}

impl Call {
    #[inline]
    pub(super) fn stale(&self) -> Option<&Stale> {
        self.notes.as_ref()?.stale.as_ref()
    }

    fn stale_within(&self, window: Duration) -> Option<&Stale> {
        let is_within = |it: &Record| it.is_valid() && it.is_within(window, &self.shared.clock);
        self.stale().filter(|stale| is_within(&stale.record))
    }

    /// Whether the stale value is better than waiting for another's run. Once a run has failed,
    /// the next is likely to as well.
    pub(super) fn prefers_stale(&self) -> bool {
        let options = self.options();
        let if_error = options.stale_if_error.fixed().unwrap_or_default();
        self.stale_within(options.stale_while_revalidate).is_some()
            || (self.stale_within(if_error)).is_some_and(|it| it.record.retry_at().is_some())
    }

    /// Callers with a stale value never wait, so they would not notice a run that hangs. This is true
    /// for one of them each time that the stale value has gone unreplaced for too long.
    pub(super) fn is_revalidation_overdue(&self) -> bool {
        let Some(stale) = self.stale().filter(|_| self.prefers_stale()) else {
            return false;
        };
        let default = || STALL.max(self.function.typical_run() * 4);
        let now = self.shared.clock.quick();
        let next = now.after(self.shared.max_wait.unwrap_or_else(default));
        let postpone = |due| (due <= now.0).then_some(next.0);
        let due = (stale.record.overdue_at).fetch_update(Relaxed, Relaxed, postpone);
        due.is_ok_and(|due| due != 0)
    }

    /// Holds on to memory's value. Serves it if a retry would come too soon.
    pub(super) fn recall_stale(&mut self, kept: Kept, how: Search) -> Option<Answer> {
        let record = Arc::clone(kept.record().filter(|_| !kept.is::<SharedError>())?);
        let retry_at = record.retry_at();
        if (self.stale()).is_none_or(|stale| !Arc::ptr_eq(&stale.record, &record)) {
            self.notes().stale = Some(Stale {
                kept,
                copy: how.copy,
                record,
                tier: Tier::Memory,
                was_left: false,
            });
        }
        (self.shared.clock.is_before(retry_at?)).then(|| self.serve_stale())?
    }

    /// A value without an edge to its own call does not show its invalidation, so only what memory
    /// still holds is trusted.
    pub(super) fn drop_unusable_stale(&mut self) {
        let is_held =
            |it: &Stale| it.tier != Tier::Memory || self.shared.memory.has(self.slot(), &it.record);
        if self.stale().is_some()
            && !self
                .stale_within(self.options().stale())
                .is_some_and(is_held)
        {
            self.notes().stale = None;
        }
    }

    /// Ends this flight with a store's stale value in memory, where its waiters then find it.
    pub(super) fn keep_stale(&mut self, loaded: Loaded, how: Search) {
        self.notes().has_loaded_stale = true;
        let Some(record) = loaded.record else { return };
        let weight = Weight {
            // `size` runs only once, and that is for the fresh value.
            bytes: loaded.stored_bytes.saturating_mul(2),
            nanos: nanos(loaded.cost),
        };
        let kept = Kept::new(self.key.bytes(), loaded.value, weight, Some(&record));
        self.offer(Some(kept.clone()), false);
        self.notes().stale = Some(Stale {
            was_left: how.body == Body::Background && self.mark_revalidation(&record),
            kept,
            copy: how.copy,
            record,
            tier: loaded.tier,
        });
    }

    /// Notes in the folder that the result which expired at this date is being revalidated, and says
    /// whether that had been noted before. It blocks.
    fn mark_revalidation(&self, record: &Record) -> bool {
        let date = self.shared.clock.to_date(record.fresh_until);
        let date = date.and_then(|date| date.duration_since(SystemTime::UNIX_EPOCH).ok());
        let (Some(marks), Some(date)) = (self.shared.digests(self.function), date.map(nanos))
        else {
            return false;
        };
        let call = self.function.fingerprint(&self.key);
        let place = blake3::derive_key("cachey revalidation of a call", &call.0);
        let earlier = marks
            .recall(&place)
            .and_then(|it| it.first_chunk().copied());
        if earlier.is_some_and(|it| u64::from_le_bytes(it).abs_diff(date) < nanos(SAME_DATE)) {
            return true;
        }
        marks.remember(&place, &bytemuck::cast([date.to_le(), 0, 0, 0]));
        false
    }

    /// A copy of the stale value, if the caller need not wait for the revalidation that it has claimed.
    /// A program that is too short to see one through would otherwise never get a new value.
    pub(super) fn answer_meanwhile(&self) -> Option<Answer> {
        let stale = self.stale_within(self.options().stale_while_revalidate);
        self.copy_stale(stale.filter(|it| self.is_claimed() && !it.was_left)?, true)
    }

    pub(super) fn serve_stale(&mut self) -> Option<Answer> {
        let stale = self.notes.as_mut()?.stale.take()?;
        (self.copy_stale(&stale, true)).inspect(|_| self.give_up(Ending::Left))
    }

    fn copy_stale(&self, stale: &Stale, is_hit: bool) -> Option<Answer> {
        let Stale { kept, tier, .. } = stale;
        let value = (stale.copy)(kept)?;
        if self.audience != Audience::Nobody {
            stale.record.note_use(&self.shared.clock);
            self.shared.count(self.function, Count::StaleHit);
            if is_hit {
                self.shared.note_hit(self.function, *tier, kept.nanos);
            }
        }
        Some(Answer::of(value, kept, Source::Stale(*tier)))
    }

    /// Gives up the claim of a value that is not to be stored. That value is still newer than the
    /// stale one, which no tier may serve after it. It may reach the stores.
    #[cold]
    pub(crate) fn refuse(&mut self) {
        if self.stale().is_some() && self.is_current() {
            match self.function.is_persisted() {
                // A store that fails is not read for this key again.
                true => drop(self.shared.invalidate(self.function, &self.key)),
                false => _ = self.shared.forget(self.slot()),
            }
        }
        self.give_up(Ending::Failed);
    }

    /// Ends a run that returned an error. Gives the stale value, if that is the answer instead. It may
    /// read files.
    #[inline(never)]
    pub(crate) fn fail(&mut self, ran: &Ran, failure: Failure) -> Option<Answer> {
        if self.is_claimed() {
            self.shared.count(self.function, Count::Error);
        }
        self.drop_unusable_stale();
        let (options, clock) = (self.options(), &self.shared.clock);
        let window = options.stale_while_revalidate.max(failure.stale_if_error);
        let stale = (self.stale_within(window))
            .filter(|stale| self.is_current() && stale.record.changed_file(None).is_none());
        let Some(stale @ Stale { record, .. }) = stale else {
            match failure.shared.filter(|_| !self.replaces()) {
                Some(error) => self.keep_error(ran, error),
                None => self.end_unstored(ran),
            }
            return None;
        };
        let spacing = (options.error_ttl).unwrap_or(RETRY_SPACING.min(window / 10));
        record.retry_after((clock.now().after(spacing)).min(record.fresh_until.after(window)));
        record.overdue_at.store(0, Relaxed);
        // The error of a run that should have been in the background is not for its caller.
        let stands_in = stale.was_left || self.stale_within(failure.stale_if_error).is_some();
        // A call whose body ran is a miss already.
        let Some(answer) = stands_in.then(|| self.copy_stale(stale, false)).flatten() else {
            self.end_unstored(ran);
            return None;
        };
        self.release_lease();
        // The waiters will now find the old value, so none need take over from this run.
        let leader = self.claim.take()?.leader;
        drop((self.shared.memory).with_flight(leader.ticket, |it| it.dismiss(&leader)));
        Some(answer)
    }
}
