//! Results that their fingerprints do not stand for.
//!
//! Between stages a lapse travels with the value. An ordinary memoized function may read its task
//! on any thread, or through an equal task, so it watches the task's fingerprint while it runs.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::key::Fingerprint;

/// Never locked together with anything else.
static WATCHED: Mutex<BTreeMap<Fingerprint, Watched>> = Mutex::new(BTreeMap::new());

#[derive(Default)]
struct Watched {
    watches: usize,
    lapses: u64,
}

fn watched() -> MutexGuard<'static, BTreeMap<Fingerprint, Watched>> {
    WATCHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Why a result, and all that derives from it, must not be stored.
#[derive(Clone, Copy)]
pub(super) enum Lapse {
    Failure,
    ChangedFile,
    Uncacheable,
    /// One of the others, in an input that was read on another thread.
    Input,
}

impl fmt::Display for Lapse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Failure => "a stage failed",
            Self::ChangedFile => "an input file has changed since the task was built",
            Self::Uncacheable => "an argument cannot be keyed, or names a file that cannot be read",
            Self::Input => "an earlier stage failed, or its input file has changed",
        })
    }
}

/// Tells whoever is watching `task` that a result of it has lapsed.
pub(super) fn report(task: Fingerprint) {
    if let Some(watched) = watched().get_mut(&task) {
        watched.lapses += 1;
    }
}

pub(super) struct Watch {
    task: Fingerprint,
    earlier_lapses: u64,
}

impl Watch {
    pub(super) fn new(task: Fingerprint) -> Self {
        let mut all = watched();
        let watched = all.entry(task).or_default();
        watched.watches += 1;
        Self {
            task,
            earlier_lapses: watched.lapses,
        }
    }

    pub(super) fn has_seen_lapse(&self) -> bool {
        watched()[&self.task].lapses != self.earlier_lapses
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let mut all = watched();
        match all.get_mut(&self.task) {
            Some(watched) if watched.watches > 1 => watched.watches -= 1,
            _ => drop(all.remove(&self.task)),
        }
    }
}
