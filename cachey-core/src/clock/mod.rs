//! Every reading of the time.

mod stopwatch;

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
#[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
pub(crate) use std::time::Instant;
use std::time::{Duration, SystemTime};

#[cfg(all(target_family = "wasm", target_os = "unknown"))]
pub(crate) use web_time::Instant;

pub(crate) use self::stopwatch::Stopwatch;

/// A browser or Node, where the standard library has no clock, thread, process or file.
pub(crate) const IS_WEB: bool = cfg!(all(target_family = "wasm", target_os = "unknown"));

/// Where a clock starts, which leaves room for stored results of decades ago.
const ORIGIN: u64 = 1 << 60;
/// For this long after a full reading, the time of day alone says what time it is.
const QUICK_READINGS: u64 = 1_000_000;
/// A smaller step between the two system clocks is only the delay between reading them.
const LEAST_JUMP: i128 = 1_000_000_000;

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
pub(crate) enum Clock {
    /// It goes on through a suspend, and never goes back.
    #[default]
    System,
    /// A sandbox's, with how far it has been advanced.
    Manual(Arc<AtomicU64>),
}

impl Clock {
    pub(crate) fn now(&self) -> Time {
        match self {
            Self::System => SYSTEM.read(),
            Self::Manual(advanced) => Time(
                ORIGIN
                    .saturating_add(advanced.load(SeqCst))
                    .min(u64::MAX - 1),
            ),
        }
    }

    /// For checking a deadline. It reads one system clock in place of two, and if it errs, is ahead.
    pub(crate) fn quick(&self) -> Time {
        match self {
            Self::System => SYSTEM.read_quickly(),
            Self::Manual(_) => self.now(),
        }
    }

    #[inline]
    pub(crate) fn is_before(&self, time: Time) -> bool {
        time == Time::NEVER || self.quick() < time
    }

    /// The time of day that a store keeps for `time`.
    pub(crate) fn to_date(&self, time: Time) -> Option<SystemTime> {
        let (date, now) = (time_of_day(), self.now());
        let distance = Duration::from_nanos(time.0.abs_diff(now.0));
        match time {
            Time::NEVER => None,
            time if time < now => {
                Some(date.checked_sub(distance).unwrap_or(SystemTime::UNIX_EPOCH))
            }
            _ => date.checked_add(distance),
        }
    }

    pub(crate) fn time_of(&self, date: Option<SystemTime>) -> Time {
        let Some(date) = date else { return Time::NEVER };
        let now = self.now();
        match date.duration_since(time_of_day()) {
            Ok(ahead) => now.after(ahead),
            Err(behind) => Time(now.0.saturating_sub(nanos(behind.duration()))),
        }
    }
}

static SYSTEM: LazyLock<SystemClock> = LazyLock::new(|| SystemClock {
    start: Instant::now(),
    jumps: Mutex::default(),
    last_date: AtomicU64::new(0),
    offset: AtomicU64::new(0),
});

/// The monotonic clock stops during a suspend, and the time of day can be set back. This follows
/// the first, and adds every jump ahead of the second.
struct SystemClock {
    start: Instant,
    jumps: Mutex<Jumps>,
    /// The time of day at the last full reading, and what to add to it.
    last_date: AtomicU64,
    offset: AtomicU64,
}

impl SystemClock {
    fn read(&self) -> Time {
        let mut jumps = self.jumps.lock().unwrap_or_else(PoisonError::into_inner);
        let date = date();
        let time = jumps.time_at(date, nanos(self.start.elapsed()));
        self.offset.store(time.0.wrapping_sub(date), SeqCst);
        self.last_date.store(date, SeqCst);
        time
    }

    fn read_quickly(&self) -> Time {
        let date = date();
        if date.wrapping_sub(self.last_date.load(SeqCst)) < QUICK_READINGS {
            Time(date.wrapping_add(self.offset.load(SeqCst)))
        } else {
            self.read()
        }
    }
}

#[derive(Default)]
struct Jumps {
    /// How far the time of day was ahead of the monotonic clock.
    lead: Option<i128>,
    total: u64,
}

impl Jumps {
    fn time_at(&mut self, date: u64, monotonic: u64) -> Time {
        let lead = i128::from(date) - i128::from(monotonic);
        let jump = lead - *self.lead.get_or_insert(lead);
        if jump.abs() >= LEAST_JUMP {
            self.lead = Some(lead);
            self.total = self.total.saturating_add(jump.try_into().unwrap_or(0));
        }
        Time((ORIGIN + monotonic).saturating_add(self.total))
    }
}

pub(crate) fn time_of_day() -> SystemTime {
    #[cfg(all(target_family = "wasm", target_os = "unknown"))]
    return web_time::web::SystemTimeExt::to_std(web_time::SystemTime::now());
    #[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
    SystemTime::now()
}

fn date() -> u64 {
    time_of_day()
        .duration_since(SystemTime::UNIX_EPOCH)
        .map_or(0, nanos)
}

/// Saturates after 584 years.
#[inline]
pub(crate) fn nanos(duration: Duration) -> u64 {
    u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: u64 = 60_000_000_000;
    const NOON: u64 = 30_000_000 * MINUTE;

    #[test]
    fn a_suspend_counts_as_time() {
        let mut jumps = Jumps::default();
        let before = jumps.time_at(NOON, 0);
        assert_eq!(
            jumps.time_at(NOON + 481 * MINUTE, MINUTE).0 - before.0,
            481 * MINUTE
        );
    }

    #[test]
    fn setting_the_date_back_does_not_turn_time_back() {
        let mut jumps = Jumps::default();
        let before = jumps.time_at(NOON, 0);
        assert_eq!(
            jumps.time_at(NOON - 49 * MINUTE, 11 * MINUTE).0 - before.0,
            11 * MINUTE
        );
        assert_eq!(
            jumps.time_at(NOON - 48 * MINUTE, 12 * MINUTE).0 - before.0,
            12 * MINUTE
        );
    }

    #[test]
    fn delays_between_the_two_readings_do_not_add_up() {
        let mut jumps = Jumps::default();
        let last = (0..1000)
            .map(|n| jumps.time_at(NOON + n * MINUTE + n % 2 * 1_000_000, n * MINUTE))
            .last();
        assert_eq!(last, Some(Time(ORIGIN + 999 * MINUTE)));
    }
}
