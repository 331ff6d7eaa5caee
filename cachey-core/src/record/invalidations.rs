//! What has been invalidated in a cache, and when.
//!
//! Nothing is enumerated. An invalidation notes its subject at the next revision, and a result
//! compares that with the revision at which it was last known to hold.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, PoisonError, RwLock, RwLockWriteGuard};

use cachey_terms::Subject;
use foldhash::fast::RandomState;

/// One for all caches, so that a hit compares one number whatever its result rests on.
static REVISION: AtomicU64 = AtomicU64::new(0);

static ANY_CACHE: LazyLock<Arc<Invalidations>> = LazyLock::new(|| Invalidations::new(0));

/// The table remembers one subject for each this many bytes of the cache's budget, within bounds.
const BUDGET_PER_SUBJECT: u64 = 4096;
const FEWEST_SUBJECTS: u64 = 200;
const MOST_SUBJECTS: u64 = 100_000;

#[inline]
pub(crate) fn revision() -> u64 {
    REVISION.load(SeqCst)
}

/// Call with the table locked, so that whoever sees the new revision finds the change.
fn next_revision() -> u64 {
    REVISION.fetch_add(1, SeqCst) + 1
}

/// Nothing else is locked while it is.
pub(crate) struct Invalidations(RwLock<Table>);

#[derive(Default)]
struct Table {
    changes: HashMap<Subject, Change, RandomState>,
    capacity: usize,
    /// Calls and tags have been forgotten up to this revision, and count as changed before it.
    floor: u64,
    /// The same for tags alone.
    gap: u64,
    /// Subjects whose invalidation has begun and not ended, each with its cause.
    in_progress: Vec<(Subject, u64)>,
}

#[derive(Clone, Copy, Default)]
struct Change {
    at: u64,
    /// The refresh that made it, or zero. It spares the results of that same refresh.
    cause: u64,
    /// The last revision with another cause.
    otherwise_at: u64,
}

/// While it lasts its subject counts as changed at every moment. So a run that overlaps the removal
/// from several tiers stores nothing, whichever of them it read.
pub(crate) struct Invalidating {
    table: Arc<Invalidations>,
    subject: Subject,
    cause: u64,
}

impl Invalidations {
    pub(crate) fn new(budget: u64) -> Arc<Self> {
        let capacity = (budget / BUDGET_PER_SUBJECT).clamp(FEWEST_SUBJECTS, MOST_SUBJECTS) as usize;
        Arc::new(Self(RwLock::new(Table {
            capacity,
            ..Table::default()
        })))
    }

    /// Those of all caches together, for a stored result that cannot name the cache it rests on.
    pub(super) fn of_any_cache() -> &'static Arc<Self> {
        &ANY_CACHE
    }

    pub(crate) fn begin(self: &Arc<Self>, subject: Subject, cause: u64) -> Invalidating {
        for table in [self, &ANY_CACHE] {
            let mut table = table.write();
            table.in_progress.push((subject, cause));
            next_revision();
        }
        Invalidating {
            table: Arc::clone(self),
            subject,
            cause,
        }
    }

    /// Some invalidations were missed, so every tag counts as changed, and if `calls`, every call.
    pub(crate) fn note_gap(&self, calls: bool) {
        let mut table = self.write();
        table.gap = next_revision();
        if calls {
            table.floor = table.gap;
        }
    }

    /// Whether a result that held at revision `since`, made by the refresh `cause`, no longer does.
    pub(crate) fn has_changed(&self, subject: Subject, since: u64, cause: u64) -> bool {
        let table = self.0.read().unwrap_or_else(PoisonError::into_inner);
        let is_spared = |by| by == cause && cause != 0;
        let has_changed = |subject| {
            let change = table.changes.get(&subject).copied().unwrap_or_default();
            let is_in_progress = |&(other, by): &(Subject, u64)| {
                (other == subject || other.coarsened() == subject) && !is_spared(by)
            };
            since
                < if is_spared(change.cause) {
                    change.otherwise_at
                } else {
                    change.at
                }
                || (since < table.floor && can_be_forgotten(subject))
                || (since < table.gap && subject.coarsened() == Subject::AnyTag)
                || table.in_progress.iter().any(is_in_progress)
        };
        has_changed(subject) || function_of(subject).is_some_and(has_changed)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Table> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Table {
    fn note(&mut self, subject: Subject, cause: u64) {
        let at = next_revision();
        if self.changes.len() >= self.capacity {
            self.forget_older_half();
        }
        for subject in [subject, subject.coarsened()] {
            let change = self.changes.entry(subject).or_default();
            let otherwise_at = if change.cause == cause {
                change.otherwise_at
            } else {
                change.at
            };
            *change = Change {
                at,
                cause,
                otherwise_at,
            };
        }
    }

    fn forget_older_half(&mut self) {
        let forgettable = self
            .changes
            .iter()
            .filter(|(subject, _)| can_be_forgotten(**subject));
        let mut revisions: Vec<u64> = forgettable.map(|(_, change)| change.at).collect();
        if revisions.len() < self.changes.len() / 2 {
            // The rest are functions, of which a program has only so many.
            self.capacity *= 2;
            return;
        }
        let middle = revisions.len() / 2;
        let floor = self.floor.max(*revisions.select_nth_unstable(middle).1);
        self.changes
            .retain(|subject, change| change.at > floor || !can_be_forgotten(*subject));
        self.floor = floor;
    }
}

impl Drop for Invalidating {
    fn drop(&mut self) {
        for table in [&self.table, &ANY_CACHE] {
            let mut table = table.write();
            table.note(self.subject, self.cause);
            let own = (self.subject, self.cause);
            if let Some(at) = table.in_progress.iter().position(|other| *other == own) {
                table.in_progress.swap_remove(at);
            }
        }
    }
}

fn can_be_forgotten(subject: Subject) -> bool {
    matches!(subject, Subject::Call(..) | Subject::Tag(_))
}

/// Invalidating a function invalidates each of its calls.
pub(super) fn function_of(subject: Subject) -> Option<Subject> {
    match subject {
        Subject::Call(name, _) | Subject::AnyCall(name) => Some(Subject::Function(name)),
        _ => None,
    }
}
