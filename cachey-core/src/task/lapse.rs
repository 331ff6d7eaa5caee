//! Results that their fingerprints do not stand for.
//!
//! Between stages a lapse travels with the value. An ordinary memoized function may read its task
//! on any thread, so it asks a process-wide record whether that task lapsed while it ran.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Mutex, PoisonError};

use crate::key::Fingerprint;

/// Past this the record starts afresh, and the calls then in progress store nothing.
const MOST_REMEMBERED: usize = 1 << 14;

/// Counts lapses. Written under the record's lock.
static CLOCK: AtomicU64 = AtomicU64::new(0);
static RECORD: Mutex<Record> = Mutex::new(Record {
    latest: BTreeMap::new(),
    forgotten: 0,
});

struct Record {
    latest: BTreeMap<Fingerprint, u64>,
    /// The time of the last lapse that was forgotten.
    forgotten: u64,
}

/// Why a result, and all that derives from it, must not be stored.
#[derive(Clone, Copy)]
pub(super) enum Lapse {
    Failure,
    ChangedFile,
    Uncacheable,
}

impl Lapse {
    pub(super) fn record(self, task: Fingerprint) {
        let mut record = RECORD.lock().unwrap_or_else(PoisonError::into_inner);
        let before = CLOCK.fetch_add(1, SeqCst);
        if record.latest.len() >= MOST_REMEMBERED {
            record.latest.clear();
            record.forgotten = before;
        }
        record.latest.insert(task, before + 1);
    }
}

impl fmt::Display for Lapse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Failure => "a stage failed",
            Self::ChangedFile => "an input file has changed since the task was built",
            Self::Uncacheable => "an argument cannot be keyed, or names a file that cannot be read",
        })
    }
}

/// A point in the order of lapses.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) struct Moment(u64);

impl Moment {
    pub(super) fn now() -> Self {
        Self(CLOCK.load(SeqCst))
    }

    /// Whether `task` has lapsed since, or may have.
    pub(super) fn precedes_lapse_of(self, task: Fingerprint) -> bool {
        if self == Self::now() {
            return false;
        }
        let record = RECORD.lock().unwrap_or_else(PoisonError::into_inner);
        *record.latest.get(&task).unwrap_or(&record.forgotten) > self.0
    }
}
