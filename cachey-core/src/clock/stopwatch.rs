//! Timing a run. The system's clock takes longer to read than a small body takes to run, so the
//! processor's counter takes over once its rate has been measured against that clock.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{Instant, nanos};

/// The rate is measured between two readings that runs take anyway, at least this far apart.
const CALIBRATION_NANOS: u64 = 10_000_000;
/// A reading of both that took more ticks than this was interrupted.
const MOST_TICKS_PER_READING: u64 = 2000;
const RATE_FRACTION_BITS: u32 = 32;
/// Marks a reading of the system's clock.
const BY_CLOCK: u64 = 1 << 63;

/// Nanoseconds for each tick, in fixed point. Zero while the counter is not used.
static RATE: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy)]
pub(crate) struct Stopwatch(u64);

impl Stopwatch {
    #[inline]
    pub(crate) fn start() -> Self {
        match RATE.load(Relaxed) {
            0 => Self(read_clock() | BY_CLOCK),
            _ => Self(counter::read() & !BY_CLOCK),
        }
    }

    /// Since it was started.
    #[inline]
    pub(crate) fn nanos(self) -> u64 {
        if self.0 & BY_CLOCK != 0 {
            return read_clock().saturating_sub(self.0 & !BY_CLOCK);
        }
        // Another core's counter can be a little behind, and a suspend can reset it.
        let ticks = (counter::read() & !BY_CLOCK).saturating_sub(self.0);
        ((u128::from(ticks) * u128::from(RATE.load(Relaxed))) >> RATE_FRACTION_BITS) as u64
    }
}

#[inline(never)]
fn read_clock() -> u64 {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    let read = || nanos(ORIGIN.elapsed());
    if RATE.load(Relaxed) != 0 || !counter::is_steady() {
        return read();
    }
    let (before, time, after) = (counter::read(), read(), counter::read());
    if after.wrapping_sub(before) <= MOST_TICKS_PER_READING {
        calibrate(time, before.midpoint(after));
    }
    time
}

fn calibrate(time: u64, ticks: u64) {
    static FIRST: std::sync::OnceLock<(u64, u64)> = std::sync::OnceLock::new();
    let (first_time, first_ticks) = *FIRST.get_or_init(|| (time, ticks));
    let span = time.saturating_sub(first_time);
    if span >= CALIBRATION_NANOS && ticks > first_ticks {
        let rate = (u128::from(span) << RATE_FRACTION_BITS) / u128::from(ticks - first_ticks);
        // A rate outside 0.5 to 10 GHz means that the machine slept between the readings.
        if ((1 << RATE_FRACTION_BITS) / 10..2 << RATE_FRACTION_BITS).contains(&rate) {
            RATE.store(rate as u64, Relaxed);
        }
    }
}

#[cfg(all(target_arch = "x86_64", not(any(miri, target_env = "sgx"))))]
#[allow(unsafe_code, unused_unsafe, reason = "`cpuid` is safe from Rust 1.94")]
mod counter {
    use std::arch::x86_64::{__cpuid, _rdtsc};
    use std::sync::LazyLock;

    #[inline]
    pub(super) fn read() -> u64 {
        // SAFETY: every such processor has the instruction.
        unsafe { _rdtsc() }
    }

    /// Whether it keeps one rate in every power state, which the manuals call invariant.
    pub(super) fn is_steady() -> bool {
        const POWER_LEAF: u32 = 0x8000_0007;
        // SAFETY: every such processor has the instruction, and answers for any leaf.
        static IS_STEADY: LazyLock<bool> = LazyLock::new(|| unsafe {
            __cpuid(0x8000_0000).eax >= POWER_LEAF && __cpuid(POWER_LEAF).edx >> 8 & 1 == 1
        });
        *IS_STEADY
    }
}

#[cfg(not(all(target_arch = "x86_64", not(any(miri, target_env = "sgx")))))]
mod counter {
    pub(super) fn read() -> u64 {
        0
    }

    pub(super) fn is_steady() -> bool {
        false
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn it_agrees_with_the_clock_before_and_after_the_counter_takes_over() {
        for _ in 0..4 {
            let (around, stopwatch, within) = (Instant::now(), Stopwatch::start(), Instant::now());
            std::thread::sleep(Duration::from_millis(12));
            let (least, took, most) = (within.elapsed(), stopwatch.nanos(), around.elapsed());
            assert!((nanos(least) / 1000 * 999..=nanos(most) / 1000 * 1001).contains(&took));
        }
    }
}
