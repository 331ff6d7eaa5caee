//! Every reading of the time.

use std::sync::LazyLock;
use std::time::Duration;
pub(crate) use std::time::{Instant, SystemTime};

static START: LazyLock<Instant> = LazyLock::new(Instant::now);

/// A moment by a [`Clock`], in nanoseconds.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) struct Time(pub(crate) u64);

impl Time {
    pub(crate) const NEVER: Self = Self(u64::MAX);

    pub(crate) fn after(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(nanos(duration)))
    }
}

/// What results expire by.
#[derive(Clone, Default)]
pub(crate) struct Clock;

impl Clock {
    pub(crate) fn now(&self) -> Time {
        Time(nanos(START.elapsed()))
    }

    #[inline]
    pub(crate) fn is_before(&self, time: Time) -> bool {
        time == Time::NEVER || self.now() < time
    }

    /// The time of day that a store keeps for `time`.
    pub(crate) fn to_date(&self, time: Time) -> Option<SystemTime> {
        let left = Duration::from_nanos(time.0.saturating_sub(self.now().0));
        SystemTime::now()
            .checked_add(left)
            .filter(|_| time != Time::NEVER)
    }

    pub(crate) fn time_of(&self, date: Option<SystemTime>) -> Time {
        let left = |date: SystemTime| date.duration_since(SystemTime::now()).unwrap_or_default();
        date.map_or(Time::NEVER, |date| self.now().after(left(date)))
    }
}

/// Saturates after 584 years.
#[inline]
pub(crate) fn nanos(duration: Duration) -> u64 {
    u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX)
}
