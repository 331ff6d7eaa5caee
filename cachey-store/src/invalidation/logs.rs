//! The marks of one cache's stores, taken together: reading them, judging by them and moving them.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};

use super::{
    Announcement, Dependencies, Heard, Log, Mark, Marks, Outdated, Subject, follower::Follower,
    random,
};
use crate::{Address, Error, store::Store, sync::Mutex};

type Subscriber = Box<dyn Fn(Heard) + Send + Sync>;

/// One follower for each store, nearest first. A `level` is an index into them.
#[derive(Default)]
pub(crate) struct Logs {
    pub(super) followers: Vec<Follower>,
    pub(super) subscriber: OnceLock<Subscriber>,
    pub(super) recalled: OnceLock<()>,
    token: OnceLock<u64>,
    ids_given: AtomicU64,
    /// How often a log's last reading has been found to be behind.
    doubts: AtomicU64,
    /// For each call that a refresh is about to announce, the version of its entry, and in how many
    /// of the nearest stores that was replaced.
    replaced: Mutex<HashMap<(Subject, u64), (u64, usize)>>,
}

/// How recent a reading of a log must be.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Freshness {
    /// The last will do, since the store has just failed.
    Any,
    /// What a listener heard a moment ago will do.
    Recent,
    /// The store is asked, and begins a log if it has none.
    Now,
}

/// The marks of every store, all of which memory has heard of.
pub(crate) struct View(Vec<(Arc<Marks>, Option<Error>)>);

impl View {
    pub(crate) fn marks(&self, level: usize) -> &Marks {
        &self.0[level].0
    }

    /// Why that store's marks could not be read, so that these are older ones.
    pub(crate) fn fault(&self, level: usize) -> Option<&Error> {
        self.0[level].1.as_ref()
    }
}

impl Logs {
    pub(crate) fn new(stores: impl Iterator<Item = Arc<dyn Store>>) -> Self {
        Self {
            followers: stores.map(Follower::new).collect(),
            ..Self::default()
        }
    }

    pub(crate) fn subscribe(self: &Arc<Self>, subscriber: Subscriber) {
        // Before any listener reads, and before there is a cache to tell.
        self.recall();
        if self.subscriber.set(subscriber).is_err() {
            return;
        }
        for level in 0..self.followers.len() {
            let logs = Arc::downgrade(self);
            let wake = move || logs.upgrade().map_or((), |logs| logs.wake(level));
            if let Some(log) = self.log(level) {
                log.listen(Box::new(wake));
            }
        }
    }

    /// The folder may hold a debt that another process has left.
    fn wake(&self, level: usize) {
        if self.folder().is_some() {
            let _ = self.catch_up(0, false);
        }
        let _ = self.catch_up(level, false);
    }

    pub(super) fn log(&self, level: usize) -> Option<&dyn Log> {
        self.followers.get(level)?.store.log()
    }

    pub(super) fn folder(&self) -> Option<&dyn Log> {
        self.log(0).filter(|_| self.followers[0].is_folder())
    }

    /// A child of `fork` has ids of its own.
    fn first_id(&self) -> u64 {
        self.token.get_or_init(random) ^ u64::from(std::process::id()) << 40
    }

    pub(super) fn next_id(&self) -> u64 {
        (self.first_id()).wrapping_add(self.ids_given.fetch_add(1, SeqCst))
    }

    pub(super) fn is_own(&self, id: u64) -> bool {
        id.wrapping_sub(self.first_id()) < self.ids_given.load(SeqCst)
    }

    pub(super) fn doubt(&self, level: usize) {
        self.log(level).inspect(|log| log.doubt());
        self.doubts.fetch_add(1, SeqCst);
    }

    /// Catches up with every log. The rest of judging needs no I/O, for any number of results.
    pub(crate) fn view(&self, freshness: impl Fn(usize) -> Freshness) -> View {
        let read = |level: usize| {
            let fault = match freshness(level) {
                Freshness::Any => None,
                freshness => self.catch_up(level, freshness == Freshness::Now).err(),
            };
            (self.followers[level].marks(), fault)
        };
        // A shared store's marks are taken before those of the stores that may fill it. The folder's
        // come last, since the others are copied into it.
        let first = usize::from(self.followers.first().is_some_and(Follower::is_folder));
        let doubts = self.doubts.load(SeqCst);
        let mut levels: Vec<_> = (first..self.followers.len()).map(read).collect();
        if first == 1 {
            levels.insert(0, read(0));
        }
        // An entry must be judged by all that the marks of its copy will be past.
        if first == 1 && self.doubts.load(SeqCst) != doubts {
            for (level, (_, fault)) in levels.iter_mut().enumerate().skip(1) {
                if fault.is_none() && freshness(level) != Freshness::Any {
                    *fault = self.catch_up(level, false).err();
                }
            }
        }
        View(levels)
    }

    /// Whether an entry that was read from `level` before the last [`view`](Self::view) still holds.
    pub(crate) fn judge_entry(
        &self,
        level: usize,
        address: &Address,
        entry: &Dependencies,
    ) -> Result<(), Outdated> {
        let follower = &self.followers[level];
        // A debt ends just after the index gains its mark, and begins just before it loses one.
        follower.debts.lock().judge(address, entry)?;
        follower.index.lock().judge_entry(address, entry)?;
        follower.debts.lock().judge(address, entry)
    }

    /// The marks with which to store a run in `level`, unless something that it rests on has been
    /// invalidated there since the view `before`.
    pub(crate) fn judge_run(
        &self,
        level: usize,
        before: &View,
        address: &Address,
        run: &Dependencies,
    ) -> Result<Vec<Mark>, Outdated> {
        (self.followers[level].index.lock()).judge_run(before.marks(level), address, run)
    }

    /// Whether that store has yet to be told of an invalidation of the call or its function.
    pub(crate) fn is_barred(&self, level: usize, address: &Address) -> bool {
        self.followers[level].debts.lock().covers_call(address)
    }

    /// Has the next announcement of this call and cause say that the `levels` nearest stores no
    /// longer hold its old entry.
    pub(crate) fn note_replaced(&self, address: &Address, cause: u64, levels: usize) {
        let replaced = (Announcement::version(&address.version), levels);
        (self.replaced.lock()).insert((Subject::call(address), cause), replaced);
    }

    /// Moves the marks of `subject` in every store. One that cannot be told is owed it.
    pub(crate) fn announce(&self, subject: Subject, cause: u64) -> Result<(), Error> {
        let replaced = self.replaced.lock().remove(&(subject, cause));
        self.announce_replaced(subject, cause, replaced.unwrap_or_default())
    }

    /// Announces a call whose entry has just been removed from the `levels` nearest stores.
    pub(crate) fn announce_removed(&self, address: &Address, levels: usize) -> Result<(), Error> {
        let replaced = (Announcement::version(&address.version), levels);
        self.announce_replaced(Subject::call(address), 0, replaced)
    }

    fn announce_replaced(
        &self,
        subject: Subject,
        cause: u64,
        (version, levels): (u64, usize),
    ) -> Result<(), Error> {
        let id = self.next_id();
        let in_store = |level: usize, is_owed_farther: bool| {
            let Some(log) = self.log(level) else {
                return Ok(());
            };
            let item = [Announcement {
                heard: Heard::Subject(subject),
                id,
                cause,
                replaced: match is_owed_farther && !self.followers[level].is_folder() {
                    true => Announcement::OWED_FARTHER,
                    false if level < levels => version,
                    false => 0,
                },
            }];
            if let Err(error) = log.append(&item) {
                self.owe(level, &item, false);
                return Err(error);
            }
            // This process is to know the mark in case the store loses it. And a copy is made now,
            // or it would come later and outdate the next result.
            // What is owed is delivered now too, since the store takes writes again.
            let is_owed = !self.followers[level].debts.lock().is_empty();
            if self.catch_up(level, is_owed).is_err() {
                self.owe(level, &item, false);
            }
            Ok(())
        };
        // Farthest first, so that no store is refilled from one that is yet to hear.
        let mut errors = Vec::new();
        for level in (0..self.followers.len()).rev() {
            errors.extend(in_store(level, !errors.is_empty()).err());
        }
        // A store that is only read must not hide another's failure.
        let worst = errors.into_iter().min_by_key(Error::is_read_only);
        worst.map_or(Ok(()), Err)
    }
}
