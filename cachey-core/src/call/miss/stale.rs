//! What a call gets while its upstream is slow or failing.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};

use super::call::{Answer, Audience, Call};
use super::run::Ran;
use super::search::{Body, Search};
use crate::Tier;
use crate::cache::{Count, Loaded, STALL};
use crate::call::options::Failure;
use crate::call::shape::AnyValue;
use crate::call::table::{Terms, ValueType};
use crate::clock::nanos;
use crate::context::Source;
use crate::flight::Ending;
use crate::memory::Weight;
use crate::record::Record;

/// After a failed revalidation, the next waits this long, or a tenth of the stale time if less.
const RETRY_SPACING: Duration = Duration::from_secs(1);
/// Two processes work out one stored date by different clocks, and so not quite alike.
const SAME_DATE: Duration = Duration::from_millis(100);

/// A value past its `ttl` that can still be of use.
pub(super) struct Stale {
    value: AnyValue,
    record: Arc<Record>,
    cost: Duration,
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

    /// Takes a copy of the value that has this record. Serves it if a retry would come too soon.
    pub(super) fn recall_stale(
        &mut self,
        record: Arc<Record>,
        values: &ValueType,
    ) -> Option<Answer> {
        if (self.stale()).is_none_or(|stale| !Arc::ptr_eq(&stale.record, &record)) {
            let is_same = &mut |found: &Arc<Record>| Arc::ptr_eq(found, &record);
            let (value, cost) = (values.peek)(self.table(), is_same)?;
            self.notes().stale = Some(Stale {
                value,
                record,
                cost,
                tier: Tier::Memory,
                was_left: false,
            });
        }
        let retry_at = self.stale()?.record.retry_at()?;
        (self.shared.clock.is_before(retry_at)).then(|| self.serve_stale())?
    }

    /// A value without an edge to its own call does not show its invalidation, so only what memory
    /// still holds is trusted.
    pub(super) fn drop_unusable_stale(&mut self) {
        let is_held = |stale: &Stale| {
            let held = self.table().record();
            stale.tier != Tier::Memory || held.is_some_and(|held| Arc::ptr_eq(&held, &stale.record))
        };
        if self.stale().is_some()
            && !self
                .stale_within(self.options().stale())
                .is_some_and(is_held)
        {
            self.notes().stale = None;
        }
    }

    /// Ends this flight with a store's stale value in memory, so that its waiters get that too.
    pub(super) fn keep_stale(&mut self, loaded: Loaded, how: Search) {
        self.notes().has_loaded_stale = true;
        let Some(record) = loaded.record else { return };
        let terms = Terms {
            weight: Weight {
                // `size` runs only once, and that is for the fresh value.
                bytes: loaded.stored_bytes.saturating_mul(2).max(1),
                nanos: nanos(loaded.cost),
            },
            record: Some(&record),
            max_entries: self.options().max_entries,
        };
        if let Some(copy) = (how.values.copy)(&*loaded.value)
            && let Some(leader) = self.release()
        {
            (how.values.seed)(self.table(), &leader, copy, terms);
        }
        self.notes().stale = Some(Stale {
            was_left: how.body == Body::Background && self.mark_revalidation(&record),
            value: loaded.value,
            record,
            cost: loaded.cost,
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
    pub(super) fn answer_meanwhile(&self, values: &ValueType) -> Option<Answer> {
        let stale = self.stale_within(self.options().stale_while_revalidate);
        let stale = stale.filter(|stale| self.is_claimed() && !stale.was_left)?;
        let value = (values.copy)(&*stale.value)?;
        self.count_stale(stale, true);
        Some(Answer {
            value,
            record: Some(Arc::clone(&stale.record)),
            source: Source::Stale(stale.tier),
        })
    }

    pub(super) fn serve_stale(&mut self) -> Option<Answer> {
        self.take_stale(true)
    }

    fn take_stale(&mut self, is_hit: bool) -> Option<Answer> {
        let stale = self.notes.as_mut()?.stale.take()?;
        self.give_up(Ending::Left);
        self.count_stale(&stale, is_hit);
        Some(Answer {
            value: stale.value,
            record: Some(stale.record),
            source: Source::Stale(stale.tier),
        })
    }

    fn count_stale(&self, stale: &Stale, is_hit: bool) {
        if self.audience != Audience::Nobody {
            stale.record.note_use(&self.shared.clock);
            self.shared.count(self.function, Count::StaleHit);
            if is_hit {
                self.shared.note_hit(self.function, stale.tier, stale.cost);
            }
        }
    }

    /// Gives up the claim of a value that is not to be stored. That value is still newer than the
    /// stale one, which no tier may serve after it. It may reach the stores.
    #[cold]
    pub(crate) fn refuse(&mut self) {
        if self.stale().is_some() && self.is_current() {
            match self.function.is_persisted() {
                // A store that fails is not read for this key again.
                true => drop(self.shared.invalidate(self.function, &self.key)),
                false => _ = self.shared.forget(self.function.slot(self.key.bytes())),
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
        let Some(Stale {
            record, was_left, ..
        }) = stale
        else {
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
        if !was_left && self.stale_within(failure.stale_if_error).is_none() {
            self.end_unstored(ran);
            return None;
        }
        // The waiters will now find the old value, so none need take over from this run.
        let leader = self.release()?;
        self.table().dismiss(&leader);
        // A call whose body ran is a miss already.
        self.take_stale(false)
    }
}
