//! What `stat` says about a file, and when that is enough to know its content.
//!
//! Timestamps advance in ticks, so a second write within the tick of the first leaves them as they
//! were. Once that tick is over, every write shows. Git's index has the same problem, which it calls
//! "racily clean".

use std::fs::Metadata;
use std::io;
use std::time::{Duration, SystemTime};

use crate::key::{CacheKey, KeyWriter};

/// Over the kernel clock's tick (at most 10 ms on Linux, 16 ms on Windows) and exFAT's 10 ms.
const FINE_TICK: Duration = Duration::from_millis(50);
/// Over FAT's two seconds, and the one second of ext3, HFS+ and many network file systems.
const COARSE_TICK: Duration = Duration::from_millis(2_100);

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(super) struct Stamp {
    /// Device and inode.
    identity: (u64, u64),
    length: u64,
    modified: SystemTime,
    /// When the inode last changed. Unlike `modified`, a program cannot set it back.
    changed: Option<SystemTime>,
}

impl Stamp {
    pub(super) fn of(metadata: &Metadata) -> io::Result<Self> {
        let (identity, changed) = inode(metadata);
        Ok(Self {
            identity,
            length: metadata.len(),
            modified: metadata.modified()?,
            changed,
        })
    }

    pub(super) fn length(&self) -> u64 {
        self.length
    }

    pub(super) fn device(&self) -> u64 {
        self.identity.0
    }

    pub(super) fn has_two_times(&self) -> bool {
        self.changed.is_some_and(|changed| changed != self.modified)
    }

    /// The time since its last change.
    pub(super) fn age(&self, now: SystemTime) -> Duration {
        (self
            .changed
            .and_then(|changed| now.duration_since(changed).ok()))
        .unwrap_or_default()
    }

    /// Whether any write after `now` is sure to give another stamp.
    pub(super) fn is_settled(&self, now: SystemTime) -> bool {
        let Some(changed) = self.changed else {
            return false;
        };
        let is_past = |time| now.duration_since(time).is_ok_and(|age| age > tick(time));
        // FAT has no change time of its own, so the modification time has to be out of its tick
        // too. One that is far ahead was set by hand, and the next write replaces it.
        let is_far_ahead = self
            .modified
            .duration_since(now)
            .is_ok_and(|lead| lead > COARSE_TICK);
        is_past(changed) && (is_past(self.modified) || is_far_ahead)
    }
}

/// A file system that counts whole seconds shows it by leaving out the fraction.
fn tick(time: SystemTime) -> Duration {
    match time.duration_since(SystemTime::UNIX_EPOCH) {
        Ok(since) if since.subsec_nanos() != 0 => FINE_TICK,
        _ => COARSE_TICK,
    }
}

#[cfg(unix)]
fn inode(metadata: &Metadata) -> ((u64, u64), Option<SystemTime>) {
    use std::os::unix::fs::MetadataExt;

    let changed = || {
        // A file system without a change time reports zero.
        let seconds = u64::try_from(metadata.ctime())
            .ok()
            .filter(|&seconds| seconds > 0)?;
        let since = Duration::new(seconds, u32::try_from(metadata.ctime_nsec()).ok()?);
        SystemTime::UNIX_EPOCH.checked_add(since)
    };
    ((metadata.dev(), metadata.ino()), changed())
}

/// The standard library shows no change time here, so no stamp settles and files are always read.
#[cfg(not(unix))]
fn inode(_: &Metadata) -> ((u64, u64), Option<SystemTime>) {
    ((0, 0), None)
}

#[diagnostic::do_not_recommend]
impl CacheKey for Stamp {
    fn write_key(&self, key: &mut KeyWriter) {
        (self.identity, self.length, self.modified, self.changed).write_key(key);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(milliseconds: u64) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_millis(milliseconds)
    }

    fn stamp(modified: u64, changed: u64) -> Stamp {
        Stamp {
            identity: (1, 1),
            length: 1,
            modified: at(modified),
            changed: Some(at(changed)),
        }
    }

    #[test]
    fn a_fine_stamp_settles_soon() {
        assert!(!stamp(9_123, 9_123).is_settled(at(9_140)));
        assert!(stamp(9_123, 9_123).is_settled(at(9_200)));
    }

    #[test]
    fn a_stamp_in_whole_seconds_waits_out_a_two_second_tick() {
        assert!(!stamp(8_000, 8_000).is_settled(at(9_999)));
        assert!(!stamp(8_000, 1_230).is_settled(at(9_999)));
        assert!(stamp(8_000, 8_000).is_settled(at(10_200)));
    }

    #[test]
    fn the_modification_time_alone_settles_nothing() {
        assert!(!stamp(1_123, 9_123).is_settled(at(9_124)));
        assert!(
            !Stamp {
                changed: None,
                ..stamp(1_123, 0)
            }
            .is_settled(at(99_000))
        );
    }

    #[test]
    fn a_change_time_ahead_of_the_clock_is_not_trusted() {
        assert!(!stamp(99_123, 99_123).is_settled(at(9_000)));
        assert!(stamp(99_123, 1_123).is_settled(at(9_000)));
    }
}
