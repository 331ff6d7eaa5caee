//! The record of a finished result. Expiry is decided here and nowhere else.

use std::ffi::OsStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use crate::terms::{Outdated, Subject};

use super::dependencies::Dependencies;
use super::edge::Edge;
use super::environment::Environment;
use super::invalidations::{VOLATILE, revision};
use super::outside::outside;
use super::uncacheable::Uncacheable;
use crate::clock::{Clock, Time, nanos};
use crate::key::{DigestStore, Snapshot};

/// A function's options on time.
#[derive(Clone, Copy)]
pub(crate) struct Lifetimes {
    pub(crate) ttl: Option<Duration>,
    pub(crate) idle: Option<Duration>,
    /// How long past its `ttl` a result can still be of use.
    pub(crate) stale: Duration,
}

impl Lifetimes {
    pub(crate) const NONE: Self = Self {
        ttl: None,
        idle: None,
        stale: Duration::ZERO,
    };
}

/// A result that holds for ever has none.
pub(crate) struct Record {
    /// The revision at which none of its subjects had changed.
    pub(super) verified: AtomicU64,
    pub(crate) fresh_until: Time,
    pub(super) dependencies: Option<Arc<Dependencies>>,
    /// Its `bytes` include its list of dependencies, which it was the first to hold.
    pub(super) is_charged_for_list: bool,
    has_files: bool,
    pub(super) environment: Option<Box<Environment>>,
    /// Its own call, by which another process's invalidation finds it. No caller inherits it.
    own: Option<Box<Edge>>,
    /// It has or rests on a `ttl`, a tag or an `entry`.
    pub(super) is_volatile: bool,
    /// It was built on a stale value, and not even a `ttl` makes its callers fresher than it.
    pub(super) rests_on_stale: bool,
    bytes: u32,
    pub(super) stale_until: Time,
    /// In nanoseconds, and when it was last used.
    idle: Option<(u64, AtomicU64)>,
    /// After a failed revalidation, when the next may begin. Zero before that.
    retry_at: AtomicU64,
    /// When a revalidation in progress counts as hung. Zero before one has begun.
    pub(crate) overdue_at: AtomicU64,
    /// The refresh that made it, or zero.
    pub(super) cause: u64,
    pub(crate) uncacheable: Option<Box<Uncacheable>>,
}

impl Record {
    /// One that never expires. It held at revision `since`.
    pub(super) fn new(
        dependencies: Option<Arc<Dependencies>>,
        environment: Environment,
        own: Option<Edge>,
        since: u64,
        cause: u64,
    ) -> Self {
        let new_list = (dependencies.as_ref()).filter(|list| Arc::strong_count(list) == 1);
        let environment = (!environment.is_empty()).then(|| Box::new(environment));
        let bytes = size_of::<Self>()
            + 4 * size_of::<usize>()
            + new_list.map_or(0, |list| list.bytes())
            + environment.as_ref().map_or(0, |it| it.bytes())
            + size_of_val(own.as_slice());
        Self {
            verified: AtomicU64::new(since),
            fresh_until: Time::NEVER,
            is_charged_for_list: new_list.is_some(),
            has_files: dependencies.as_ref().is_some_and(|list| list.has_files),
            dependencies,
            environment,
            own: own.map(Box::new),
            is_volatile: false,
            rests_on_stale: false,
            bytes: bytes.try_into().unwrap_or(u32::MAX),
            stale_until: Time::NEVER,
            idle: None,
            retry_at: AtomicU64::new(0),
            overdue_at: AtomicU64::new(0),
            cause,
            uncacheable: None,
        }
    }

    pub(crate) fn refused(reason: Uncacheable) -> Arc<Self> {
        let mut record = Self::new(None, Environment::default(), None, 0, 0);
        record.uncacheable = Some(Box::new(reason));
        Arc::new(record)
    }

    #[cfg(all(test, not(any(cachey_shuttle, cachey_loom))))]
    pub(crate) fn expiring(at: Time) -> Arc<Self> {
        let mut record = Self::new(None, Environment::default(), None, 0, 0);
        (record.fresh_until, record.stale_until) = (at, at);
        Arc::new(record)
    }

    /// Sets when it expires: by the function's own `ttl`, or else at `inherited`, and never after
    /// the stale value that it was built on.
    pub(super) fn expire(
        &mut self,
        own: Lifetimes,
        inherited: Time,
        stale_input: Time,
        clock: &Clock,
    ) {
        let after = |duration| clock.now().after(duration);
        self.fresh_until = own.ttl.map_or(inherited, after).min(stale_input);
        self.stale_until = self.fresh_until.after(own.stale);
        self.rests_on_stale = stale_input != Time::NEVER;
        self.idle = own
            .idle
            .map(|idle| (nanos(idle), AtomicU64::new(clock.now().0)));
    }

    /// `None` if it has nothing to say.
    pub(super) fn shared(self) -> Option<Arc<Self>> {
        let is_needed = self.dependencies.is_some() || self.own.is_some() || self.can_change();
        is_needed.then(|| Arc::new(self))
    }

    /// Whether the result can be served with no I/O. If so, this is a use of it.
    #[inline]
    pub(crate) fn take_hit(&self, clock: &Clock) -> bool {
        !self.has_files && self.is_valid() && self.is_fresh(clock) && self.note_use(clock)
    }

    #[inline]
    pub(crate) fn note_use(&self, clock: &Clock) -> bool {
        if let Some((_, used)) = &self.idle {
            used.fetch_max(clock.quick().0, Relaxed);
        }
        true
    }

    #[inline]
    pub(crate) fn is_fresh(&self, clock: &Clock) -> bool {
        clock.is_before(self.fresh_until.min(self.idle_until()))
    }

    /// Whether it is past its `ttl` by less than `window`, or not at all.
    pub(crate) fn is_within(&self, window: Duration, clock: &Clock) -> bool {
        !window.is_zero() && clock.is_before(self.fresh_until.after(window).min(self.idle_until()))
    }

    #[inline]
    pub(super) fn idle_until(&self) -> Time {
        (self.idle.as_ref()).map_or(Time::NEVER, |(idle, used)| {
            Time(used.load(Relaxed).saturating_add(*idle))
        })
    }

    /// When memory may free the result. A use can move it later.
    pub(crate) fn expires(&self) -> Option<Time> {
        Some(self.stale_until.min(self.idle_until())).filter(|time| *time != Time::NEVER)
    }

    /// Whether none of its tags and calls has been invalidated, and no variable has changed.
    #[inline]
    pub(crate) fn is_valid(&self) -> bool {
        (self.verified.load(Relaxed) == revision() && self.environment.is_none())
            || self.still_holds()
    }

    #[inline(never)]
    fn still_holds(&self) -> bool {
        (self.verified.load(Relaxed) == revision() || self.invalidated().is_none())
            && self.changed_variable().is_none()
    }

    pub(crate) fn invalidated(&self) -> Option<Edge> {
        let (now, since) = (revision(), self.verified.load(Relaxed));
        let changed = (self.own.as_deref())
            .filter(|own| {
                own.cache
                    .has_own_call_changed(own.subject, since, self.cause)
            })
            .cloned()
            .or_else(|| self.dependencies.as_ref()?.changed_edge(since, self.cause));
        if changed.is_none() {
            self.verified.fetch_max(now, Relaxed);
        }
        changed
    }

    pub(super) fn changed_variable(&self) -> Option<Arc<OsStr>> {
        let environment = self.environment.as_deref()?;
        (outside().changed_variable)(environment)
    }

    #[inline]
    pub(crate) fn has_files(&self) -> bool {
        self.has_files
    }

    /// A file that no longer holds what it did. It blocks.
    pub(crate) fn changed_file(&self, digests: Option<&dyn DigestStore>) -> Option<Arc<Snapshot>> {
        let list = self.dependencies.as_deref().filter(|_| self.has_files)?;
        (outside().changed_file)(list, digests)
    }

    /// Why it must not outlive the process, and what to write.
    pub(crate) fn untracked(&self) -> Option<&str> {
        self.environment.as_ref()?.untracked.as_deref()
    }

    /// Whether a run with the same key may rightly give another result.
    pub(crate) fn can_change(&self) -> bool {
        self.has_files
            || self.environment.is_some()
            || self.is_volatile
            || self.fresh_until != Time::NEVER
            || self.idle.is_some()
            || self.uncacheable.is_some()
    }

    /// For the log. `own` is the call itself. It blocks.
    pub(crate) fn why_outdated(&self, own: Subject, clock: &Clock) -> Option<String> {
        let invalidated = self.invalidated().map(|edge| match edge.subject {
            VOLATILE => Outdated::Gap,
            subject if subject == own => Outdated::Itself,
            subject => Outdated::Dependency(subject, edge.label.text()),
        });
        invalidated
            .map(|why| why.to_string())
            .or_else(|| (!self.is_fresh(clock)).then(|| "the entry expired".to_owned()))
            .or_else(|| {
                Some(format!(
                    "the variable {:?} changed",
                    self.changed_variable()?
                ))
            })
            .or_else(|| Some(format!("{:?} changed", self.changed_file(None)?.path())))
    }

    /// `None` unless a revalidation has failed.
    pub(crate) fn retry_at(&self) -> Option<Time> {
        Some(self.retry_at.load(Relaxed))
            .filter(|at| *at != 0)
            .map(Time)
    }

    pub(crate) fn retry_after(&self, time: Time) {
        self.retry_at.store(time.0, Relaxed);
    }

    /// What it takes from the budget.
    pub(crate) fn bytes(&self) -> u64 {
        self.bytes.into()
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        let list = self
            .dependencies
            .as_ref()
            .filter(|_| self.is_charged_for_list);
        if let Some(list) = list.filter(|list| Arc::strong_count(list) > 1) {
            list.orphan();
        }
    }
}
