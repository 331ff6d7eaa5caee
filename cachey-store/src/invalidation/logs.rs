//! The logs of one cache's stores: catching up with them, and judging entries by them.

use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, OnceLock};

use super::{
    Announcement, Batch, Bookmark, Dependencies, Heard, Log, Outdated, Position, Subject,
    index::Index, quarantine::Quarantine,
};
use crate::{Address, Error, Tier, store::Store, sync::Mutex};

type Subscriber = Box<dyn Fn(Heard) + Send + Sync>;

/// One for each store, nearest first. A `level` is an index into them.
#[derive(Default)]
pub(crate) struct Logs {
    followers: Vec<Follower>,
    token: OnceLock<u64>,
    subscriber: OnceLock<Subscriber>,
}

struct Follower {
    store: Arc<dyn Store>,
    index: Mutex<Index>,
    quarantine: Quarantine,
    /// How far this log has been copied into the next nearer one. Held while copying.
    copied: Mutex<Option<Copied>>,
}

#[derive(Clone, Copy)]
struct Copied {
    written: Option<Position>,
    /// Ahead of `written` after a failure. What lies between is in quarantine.
    tried: Option<Position>,
}

impl Logs {
    #[cfg(any(feature = "disk", feature = "redis"))]
    pub(crate) fn new(stores: impl Iterator<Item = Arc<dyn Store>>) -> Self {
        let follow = |store| Follower {
            store,
            index: Mutex::default(),
            quarantine: Quarantine::default(),
            copied: Mutex::default(),
        };
        Self {
            followers: stores.map(follow).collect(),
            ..Self::default()
        }
    }

    pub(crate) fn subscribe(self: &Arc<Self>, subscriber: Subscriber) {
        if self.subscriber.set(subscriber).is_err() {
            return;
        }
        for level in 0..self.followers.len() {
            let logs = Arc::downgrade(self);
            let wake = move || drop(logs.upgrade().map(|logs| logs.catch_up(level, false)));
            if let Some(log) = self.log(level) {
                log.listen(Box::new(wake));
            }
        }
    }

    fn log(&self, level: usize) -> Option<&dyn Log> {
        self.followers.get(level)?.store.log()
    }

    /// A child of `fork` is another author.
    fn author(&self) -> u64 {
        self.token.get_or_init(|| RandomState::new().hash_one(())) ^ u64::from(std::process::id())
    }

    /// How far the subscriber has been told.
    pub(crate) fn position(&self, level: usize) -> Option<Position> {
        self.followers[level].index.lock().head()
    }

    /// Reads what is new in one log, tells the subscriber, and copies it to the nearer store.
    pub(crate) fn catch_up(&self, level: usize, begin: bool) -> Result<(), Error> {
        let Some(log) = self.log(level) else {
            return Ok(());
        };
        // The index moves only once the subscriber knows, so that no run is stamped past what
        // memory has heard. With no lock held meanwhile, two threads may tell it the same thing.
        loop {
            let asked = self.position(level);
            let batch = log.read(asked, begin)?;
            self.tell(level, asked, batch.as_ref());
            if self.followers[level].index.lock().apply(asked, batch) {
                break;
            }
        }
        if level > 0 {
            self.copy_nearer(level, log.source());
        }
        Ok(())
    }

    fn tell(&self, level: usize, asked: Option<Position>, batch: Option<&Batch>) {
        let Some(subscriber) = self.subscriber.get() else {
            return;
        };
        let (has_gap, known) = match (asked, batch) {
            (None, Some(batch)) => (batch.opened_at < batch.start, batch.opened_at),
            (Some(_), Some(batch)) if batch.continues && batch.items.is_empty() => return,
            (Some(asked), Some(batch)) if batch.continues => {
                let now = self.position(level).filter(|now| now.log == asked.log);
                (false, now.unwrap_or(asked).count)
            }
            _ => (asked.is_some(), 0),
        };
        if has_gap {
            subscriber(Heard::Gap);
        }
        // Copies from a farther log are heard there.
        let (own, farther) = (self.author(), self.log(level + 1).map(Log::source));
        for &(count, item) in batch.iter().flat_map(|batch| &batch.items) {
            if count > known && item.author != own && Some(item.author) != farther {
                subscriber(item.heard);
            }
        }
    }

    /// Each process copies for itself from where the folder stood when it began. If it trusted a
    /// bookmark that another had moved since, it could fill the nearer store with an entry whose
    /// invalidation it had yet to hear, under a stamp that is past the copy.
    fn copy_nearer(&self, level: usize, source: u64) {
        let (farther, nearer) = (&self.followers[level], &self.followers[level - 1]);
        let Some(log) = nearer.store.log() else {
            return;
        };
        let mut copied = farther.copied.lock();
        let written = match *copied {
            Some(copied) if copied.tried == self.position(level) => return,
            Some(copied) => copied.written,
            None => match log.bookmark(source) {
                Some(bookmark) => bookmark.position,
                None => return,
            },
        };
        let index = farther.index.lock();
        let (position, mut items) = (index.head(), index.since(written));
        drop(index);
        items.iter_mut().for_each(|item| item.author = source);
        let heard: Vec<_> = items.iter().map(|item| item.heard).collect();
        let copy = || log.copy(&items, Bookmark { source, position });
        // A bookmark in the same log needs no moving past nothing.
        let is_idle = items.is_empty() && written.is_some() == position.is_some();
        let is_written = is_idle || nearer.quarantine.attempt(&heard, copy).is_ok();
        *copied = Some(Copied {
            written: if is_written { position } else { written },
            tried: position,
        });
    }

    /// Catches up with all that bears on an entry just read from `level`, and judges it.
    ///
    /// Also gives the positions of the nearer logs, with which a copy of it is stamped.
    pub(crate) fn check(
        &self,
        level: usize,
        address: &Address,
        entry: &Dependencies,
        fault: &mut dyn FnMut(Error),
    ) -> Result<Vec<Option<Position>>, Outdated> {
        let mut is_read = true;
        for other in (0..self.followers.len()).rev() {
            // A farther store that is down does not stop a nearer one from serving.
            if let Err(error) = self.catch_up(other, other < level)
                && other == level
            {
                fault(error);
                is_read = false;
            }
        }
        let nearer = (0..level).map(|nearer| self.position(nearer)).collect();
        let follower = &self.followers[level];
        if let Some(barred) = follower.quarantine.find(subjects(address, entry)) {
            return Err(blame(barred, address, entry));
        } else if self.log(level).is_none() {
            return Ok(nearer);
        }
        let index = follower.index.lock();
        // This process reads the disk's log itself, so a stamp past its end means that it was cut.
        let is_cut = |stamp: &Position| {
            follower.store.tier() == Tier::Disk
                && index.head().is_some_and(|it| it.count < stamp.count)
        };
        let stamp = entry.stamp.filter(|stamp| !is_cut(stamp));
        let is_announced = |&subject: &Subject| index.is_announced(subject, stamp, entry.cause);
        if let Some(subject) = subjects(address, entry).find(is_announced) {
            return Err(blame(subject, address, entry));
        }
        let is_covered = is_read && index.covers(stamp);
        drop(index);
        if entry.is_volatile && (!is_covered || follower.quarantine.has_gap()) {
            return Err(Outdated::Gap);
        }
        Ok(nearer)
    }

    /// What has been announced of a run's subjects since it was stamped.
    pub(crate) fn announced_since(
        &self,
        level: usize,
        stamp: Position,
        address: &Address,
        run: &Dependencies,
    ) -> Option<Outdated> {
        let index = self.followers[level].index.lock();
        let subject =
            subjects(address, run).find(|&it| index.is_announced(it, Some(stamp), run.cause));
        subject.map(|subject| blame(subject, address, run))
    }

    /// Whether invalidating the call or its function failed in that store.
    pub(crate) fn is_barred(&self, level: usize, address: &Address) -> bool {
        let own = Subject::own(address).into_iter();
        self.followers[level].quarantine.find(own).is_some()
    }

    pub(crate) fn bar(&self, level: usize, subject: Subject) {
        let quarantine = &self.followers[level].quarantine;
        quarantine.bar(&[Heard::Subject(subject)]);
    }

    /// Announces `subject` in every store, and has `remove` take its own entries out of each.
    /// Gives the number removed.
    pub(crate) fn announce(
        &self,
        subject: Subject,
        cause: u64,
        remove: impl Fn(&dyn Store) -> Result<u64, Error>,
    ) -> Result<u64, Error> {
        let heard = Heard::Subject(subject);
        let in_store = |(level, follower): (usize, &Follower)| {
            let item = Announcement {
                heard,
                author: self.author(),
                cause,
            };
            let removed = follower.quarantine.attempt(&[heard], || {
                // The log alone outdates the entries, so it comes before the slower removal.
                let appended = self.log(level).map_or(Ok(()), |log| log.append(item));
                remove(&*follower.store).and_then(|removed| appended.map(|()| removed))
            })?;
            if level > 0 {
                // The copy is made now, or it would come later and outdate the next result.
                let _ = self.catch_up(level, false);
            }
            Ok(removed)
        };
        // Farthest first, so that no store is refilled from one that is yet to hear.
        let outcomes: Vec<_> = self
            .followers
            .iter()
            .enumerate()
            .rev()
            .map(in_store)
            .collect();
        outcomes.into_iter().sum()
    }
}

fn subjects(address: &Address, entry: &Dependencies) -> impl Iterator<Item = Subject> {
    let others = entry.subjects.iter().map(|it| it.subject);
    Subject::own(address).into_iter().chain(others)
}

fn blame(subject: Subject, address: &Address, entry: &Dependencies) -> Outdated {
    match entry.subjects.iter().find(|it| it.subject == subject) {
        Some(it) if !Subject::own(address).contains(&subject) => {
            Outdated::Dependency(subject, it.label.clone())
        }
        _ => Outdated::Itself,
    }
}
