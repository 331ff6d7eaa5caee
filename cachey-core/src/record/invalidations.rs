//! What has been invalidated in a cache, and when.
//!
//! Nothing is enumerated. An invalidation notes its subject at the next revision, and a result
//! compares that with the revision at which it was last known to hold.
//!
//! Functions are few, and are remembered for good. Old calls and tags are forgotten. A call then
//! leaves a mark on its own function, and a tag on one slot of a fixed table.

use std::collections::HashMap;
use std::mem;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use crate::terms::{NameHash, Subject};
use foldhash::fast::RandomState;

/// One for all caches, so that a hit compares one number whatever its result rests on.
static REVISION: AtomicU64 = AtomicU64::new(0);

static ANY_CACHE: LazyLock<Arc<Invalidations>> = LazyLock::new(|| Invalidations::new(0));

/// Never invalidated by name, so only a gap in what the cache has heard changes it.
pub(super) const VOLATILE: Subject = Subject::Tag([0; 16]);

/// The table remembers one call or tag for each this many bytes of the cache's budget, within bounds.
const BUDGET_PER_SUBJECT: u64 = 4096;
const FEWEST_SUBJECTS: u64 = 200;
const MOST_SUBJECTS: u64 = 100_000;
/// Slots for forgotten tags, for each call or tag that is remembered.
const SLOTS_PER_SUBJECT: usize = 8;

#[inline]
pub(crate) fn revision() -> u64 {
    REVISION.load(SeqCst)
}

/// Call with the table locked, so that whoever sees the new revision finds the change.
fn next_revision() -> u64 {
    REVISION.fetch_add(1, SeqCst) + 1
}

pub(crate) struct Invalidations {
    /// Nothing else is locked while it is.
    table: RwLock<Table>,
    pub(super) orphaned: Arc<AtomicU64>,
    /// Whether `Table::followed` has anything.
    follows_any: AtomicBool,
}

#[derive(Default)]
struct Table {
    /// Single calls and tags, up to half of `capacity` in each. None is in both.
    recent: HashMap<Subject, Change, RandomState>,
    older: HashMap<Subject, Change, RandomState>,
    capacity: usize,
    /// Functions, and the subjects that stand for many.
    lasting: HashMap<Subject, Change, RandomState>,
    /// The last revisions of what was forgotten. The tags' are by hash.
    forgotten_calls: HashMap<NameHash, ForgottenCalls, RandomState>,
    forgotten_tags: Vec<u64>,
    /// The same for the tags that a store has forgotten, by their group there.
    tag_groups: Vec<u64>,
    /// When every tag last changed, and when everything did.
    all_tags: u64,
    everything: u64,
    latest: Latest,
    /// Subjects whose invalidation has begun and not ended, each with its cause.
    in_progress: Vec<(Subject, u64)>,
    /// The functions of which another process has replaced a call.
    followed: HashMap<NameHash, Followed, RandomState>,
}

/// Which of a function's results in memory have an edge to their own call.
#[derive(Clone, Copy, Eq, PartialEq)]
enum Followed {
    NewResults,
    AllResults,
}

#[derive(Clone, Copy, Default)]
struct Change {
    at: u64,
    /// The refresh that made it, or zero. It spares the results of that same refresh.
    cause: u64,
    /// The last revision with another cause.
    otherwise_at: u64,
    /// The last at which another process made it.
    heard_at: u64,
}

/// The last change of any function or call, for results that do not say what they called.
#[derive(Default)]
struct Latest {
    at: u64,
    /// Present if it was a call of this function.
    call_of: Option<NameHash>,
    /// The last revision at which it was anything else.
    otherwise_at: u64,
}

#[derive(Clone, Copy, Default)]
struct ForgottenCalls {
    at: u64,
    heard_at: u64,
}

/// While it lasts its subject counts as changed at every moment. So a run that overlaps the removal
/// from several tiers stores nothing, whichever of them it read.
pub(crate) struct Invalidating {
    table: Arc<Invalidations>,
    subject: Subject,
    cause: u64,
    is_heard: bool,
}

impl Invalidations {
    pub(crate) fn new(budget: u64) -> Arc<Self> {
        let capacity = (budget / BUDGET_PER_SUBJECT).clamp(FEWEST_SUBJECTS, MOST_SUBJECTS) as usize;
        Arc::new(Self {
            table: RwLock::new(Table {
                capacity,
                ..Table::default()
            }),
            orphaned: Arc::default(),
            follows_any: AtomicBool::new(false),
        })
    }

    /// Those of all caches together, for a stored result that cannot name the cache it rests on.
    pub(super) fn of_any_cache() -> &'static Arc<Self> {
        &ANY_CACHE
    }

    /// The bytes of this cache's lists of dependencies that outlive the entries which paid for them.
    pub(crate) fn orphaned(&self) -> Arc<AtomicU64> {
        Arc::clone(&self.orphaned)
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
            is_heard: false,
        }
    }

    /// The same for one that another process made.
    pub(crate) fn begin_heard(self: &Arc<Self>, subject: Subject) -> Invalidating {
        let mut invalidating = self.begin(subject, 0);
        invalidating.is_heard = true;
        invalidating
    }

    /// Whether the results of this function must have an edge to their own call.
    #[inline]
    pub(crate) fn follows_calls_of(&self, function: NameHash) -> bool {
        self.follows_any.load(SeqCst) && self.followed(function).is_some()
    }

    #[inline(never)]
    fn followed(&self, function: NameHash) -> Option<Followed> {
        self.read().followed.get(&function).copied()
    }

    /// Has them all get one from now on. The first time, `forget` must remove those that have none.
    pub(crate) fn follow_calls_of(&self, function: NameHash, forget: impl FnOnce()) {
        if self.followed(function) == Some(Followed::AllResults) {
            return;
        }
        (self.write().followed.entry(function)).or_insert(Followed::NewResults);
        self.follows_any.store(true, SeqCst);
        forget();
        self.write().followed.insert(function, Followed::AllResults);
    }

    /// Some invalidations were missed, so every tag and all that is volatile counts as changed.
    pub(crate) fn note_gap(&self) {
        for table in [self, &ANY_CACHE] {
            let mut table = table.write();
            let at = next_revision();
            table.all_tags = at;
            table.lasting.entry(VOLATILE).or_default().at = at;
        }
    }

    /// Some tags of this group have changed.
    pub(crate) fn note_tag_group(&self, group: u16) {
        for table in [self, &ANY_CACHE] {
            let mut table = table.write();
            let at = next_revision();
            table.tag_groups.resize(Subject::TAG_GROUPS.into(), 0);
            table.tag_groups[usize::from(group % Subject::TAG_GROUPS)] = at;
            table
                .lasting
                .entry(Subject::AnyTag)
                .or_default()
                .note(at, 0);
        }
    }

    pub(crate) fn note_everything(&self) {
        for table in [self, &ANY_CACHE] {
            let mut table = table.write();
            table.everything = next_revision();
        }
    }

    /// Whether a result that held at revision `since`, made by the refresh `cause`, no longer does.
    pub(crate) fn has_changed(&self, subject: Subject, since: u64, cause: u64) -> bool {
        let table = self.read();
        let forgotten = match subject {
            Subject::Call(name, _) => table.forgotten_calls(name).at,
            Subject::Unknown(name) => table.last_change_but_calls_of(name),
            _ if is_real_tag(subject) => table.all_tags.max(table.forgotten_tag(subject)),
            _ => 0,
        };
        since < forgotten.max(table.everything) || table.remembers_change(subject, since, cause)
    }

    /// The same for a result's own call. This process removes the entries that it invalidates, so
    /// the calls of its own that it has forgotten do not count.
    pub(super) fn has_own_call_changed(&self, call: Subject, since: u64, cause: u64) -> bool {
        let table = self.read();
        matches!(call, Subject::Call(name, _) if since < table.forgotten_calls(name).heard_at)
            || table.remembers_change(call, since, cause)
    }

    fn read(&self) -> RwLockReadGuard<'_, Table> {
        self.table.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Table> {
        self.table.write().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Table {
    fn remembers_change(&self, subject: Subject, since: u64, cause: u64) -> bool {
        let is_spared = |by| by == cause && cause != 0;
        [subject]
            .into_iter()
            .chain(function_of(subject))
            .any(|subject| {
                let change = match is_single(subject) {
                    true => self.recent.get(&subject).or(self.older.get(&subject)),
                    false => self.lasting.get(&subject),
                };
                let change = change.copied().unwrap_or_default();
                let at = match is_spared(change.cause) {
                    true => change.otherwise_at,
                    false => change.at,
                };
                let is_in_progress = |&(other, by): &(Subject, u64)| {
                    !is_spared(by) && reached_by(other).any(|reached| reached == subject)
                };
                since < at || self.in_progress.iter().any(is_in_progress)
            })
    }

    fn forgotten_calls(&self, name: NameHash) -> ForgottenCalls {
        self.forgotten_calls.get(&name).copied().unwrap_or_default()
    }

    fn forgotten_tag(&self, tag: Subject) -> u64 {
        let group = (tag.tag_group()).and_then(|group| self.tag_groups.get(usize::from(group)));
        let here = self.slot(tag).map_or(0, |slot| self.forgotten_tags[slot]);
        here.max(group.copied().unwrap_or(0))
    }

    fn last_change_but_calls_of(&self, function: NameHash) -> u64 {
        let is_other = |&(subject, _): &(Subject, u64)| {
            !is_real_tag(subject) && call_of(subject) != Some(function)
        };
        match self.latest.call_of == Some(function) {
            _ if self.in_progress.iter().any(is_other) => u64::MAX,
            true => self.latest.otherwise_at,
            false => self.latest.at,
        }
    }

    /// A tag is a digest already.
    fn slot(&self, tag: Subject) -> Option<usize> {
        let Subject::Tag([a, b, c, d, ..]) = tag else {
            return None;
        };
        (u32::from_le_bytes([a, b, c, d]) as usize).checked_rem(self.forgotten_tags.len())
    }

    fn note(&mut self, subject: Subject, cause: u64, is_heard: bool) {
        let at = next_revision();
        if self.recent.len() >= self.capacity / 2 {
            self.forget_older_half();
        }
        if subject == Subject::AnyTag {
            self.all_tags = at;
        } else if !is_real_tag(subject) {
            if self.latest.call_of != call_of(subject) {
                self.latest.otherwise_at = self.latest.at;
            }
            (self.latest.at, self.latest.call_of) = (at, call_of(subject));
        }
        for subject in reached_by(subject) {
            let change = match is_single(subject) {
                true => (self.recent.entry(subject))
                    .or_insert_with(|| self.older.remove(&subject).unwrap_or_default()),
                false => self.lasting.entry(subject).or_default(),
            };
            change.note(at, cause);
            if is_heard {
                change.heard_at = at;
            }
        }
    }

    fn forget_older_half(&mut self) {
        let recent = mem::take(&mut self.recent);
        for (subject, change) in mem::replace(&mut self.older, recent) {
            if let Subject::Call(name, _) = subject {
                let calls = self.forgotten_calls.entry(name).or_default();
                calls.at = calls.at.max(change.at);
                calls.heard_at = calls.heard_at.max(change.heard_at);
                continue;
            }
            (self.forgotten_tags).resize(self.capacity * SLOTS_PER_SUBJECT, 0);
            if let Some(slot) = self.slot(subject) {
                self.forgotten_tags[slot] = self.forgotten_tags[slot].max(change.at);
            }
        }
    }
}

impl Change {
    fn note(&mut self, at: u64, cause: u64) {
        if self.cause != cause {
            self.otherwise_at = self.at;
        }
        (self.at, self.cause) = (at, cause);
    }
}

impl Drop for Invalidating {
    fn drop(&mut self) {
        for table in [&self.table, &ANY_CACHE] {
            let mut table = table.write();
            table.note(self.subject, self.cause, self.is_heard);
            let own = (self.subject, self.cause);
            if let Some(at) = table.in_progress.iter().position(|other| *other == own) {
                table.in_progress.swap_remove(at);
            }
        }
    }
}

/// One that a user set, or all of those.
pub(super) fn is_real_tag(subject: Subject) -> bool {
    subject.coarsened() == Subject::AnyTag && subject != VOLATILE
}

fn is_single(subject: Subject) -> bool {
    match subject {
        Subject::Call(..) => true,
        Subject::Tag(_) => is_real_tag(subject),
        _ => false,
    }
}

/// The subject, and any that stands for it among others.
fn reached_by(subject: Subject) -> impl Iterator<Item = Subject> {
    let coarsened = is_single(subject).then(|| subject.coarsened());
    [subject].into_iter().chain(coarsened)
}

fn call_of(subject: Subject) -> Option<NameHash> {
    match subject {
        Subject::Call(name, _) => Some(name),
        _ => None,
    }
}

/// Invalidating a function invalidates each of its calls.
pub(super) fn function_of(subject: Subject) -> Option<Subject> {
    match subject {
        Subject::Call(name, _) | Subject::AnyCall(name) => Some(Subject::Function(name)),
        _ => None,
    }
}

#[cfg(all(test, not(any(cachey_shuttle, cachey_loom))))]
mod tests {
    use super::*;

    const F: NameHash = NameHash([1; 8]);
    const G: NameHash = NameHash([2; 8]);

    fn call(function: NameHash, number: u16) -> Subject {
        Subject::Call(function, u128::from(number).to_le_bytes())
    }

    /// It is alone in its group.
    fn tag(number: u16) -> Subject {
        Subject::Tag(u128::from(number).to_le_bytes())
    }

    /// Which of `subjects` count as changed after `action`.
    fn changed<const N: usize>(
        subjects: [Subject; N],
        action: impl Fn(&Arc<Invalidations>),
    ) -> [bool; N] {
        let (table, since) = (Invalidations::new(0), revision());
        action(&table);
        subjects.map(|subject| table.has_changed(subject, since, 0))
    }

    #[test]
    fn forgotten_calls_cost_only_what_rests_on_their_function() {
        let many =
            |table: &Arc<Invalidations>| (0..1000).for_each(|n| drop(table.begin(call(F, n), 0)));
        let subjects = [call(F, 0), call(G, 0), tag(1), VOLATILE];
        assert_eq!(changed(subjects, many), [true, false, false, false]);
    }

    #[test]
    fn a_group_that_a_store_has_forgotten_costs_only_its_tags() {
        let subjects = [tag(7), Subject::AnyTag, tag(8), call(F, 0), VOLATILE];
        let found = changed(subjects, |table| table.note_tag_group(7));
        assert_eq!(found, [true, true, false, false, false]);
    }

    #[test]
    fn an_unknown_dependency_is_any_function_but_for_its_own_calls() {
        let after = |invalidated: &[Subject]| {
            let all = |table: &Arc<Invalidations>| {
                invalidated.iter().for_each(|it| drop(table.begin(*it, 0)))
            };
            changed([Subject::Unknown(F)], all)[0]
        };
        assert!(!after(&[call(F, 1), tag(1), call(F, 2)]));
        assert!(after(&[call(G, 1), call(F, 1), call(F, 2)]));
        assert!(after(&[Subject::Function(F)]));
    }
}
