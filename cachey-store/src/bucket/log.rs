//! The log of invalidations, in a store that has neither appends nor a dependable conditional write.
//!
//! No object is ever changed. A writer merges the histories that it finds, adds its own items, writes
//! the whole under a new name, and deletes the ones that it merged. Writers that did not see each
//! other leave two objects, which every reader merges alike.

use std::cmp::Reverse;
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant, SystemTime};
use std::{process, thread};

use object_store::{ObjectStoreExt, path::Path};

use super::client::{Client, Direction, present};
use super::history::{History, hash};
use super::{Bucket, layout::Layout};
use crate::invalidation::{Announcement, Batch, Cursor, Log, random};
use crate::{Error, sync::Mutex};

/// How often a running process looks for others' invalidations.
const POLL: Duration = Duration::from_secs(10);
/// A reading this old shows that the process was stopped, so a lookup makes its own.
const TOO_OLD: Duration = Duration::from_secs(30);
/// What a first reading finds is taken to be older than the cache, if it ends this soon.
const PROMPT: Duration = Duration::from_secs(1);
/// How often an object may be replaced between its listing and its reading.
const ATTEMPTS: usize = 20;

pub(super) struct BucketLog {
    this: Weak<Self>,
    client: Arc<Client>,
    layout: Layout,
    settings: Bucket,
    opened: Instant,
    /// Held during requests, so that readings never go back and callers share one.
    turn: Mutex<()>,
    latest: Mutex<Option<Arc<Reading>>>,
    /// No reading that began before this will do.
    doubted: Mutex<Option<Instant>>,
    /// The same, for one that is to be fresh.
    last_request: Mutex<Option<Instant>>,
    wake: OnceLock<Box<dyn Fn() + Send + Sync>>,
    /// The process in which a thread polls.
    poller: Mutex<u32>,
}

struct Reading {
    /// The objects that it was merged from, in order.
    names: Vec<Path>,
    history: Arc<History>,
    /// The second clock runs while the machine sleeps.
    began: (Instant, SystemTime),
    /// Whether the first reading was not prompt.
    is_late: bool,
}

impl BucketLog {
    pub(super) fn new(bucket: &Bucket, client: Arc<Client>) -> Arc<Self> {
        Arc::new_cyclic(|this| Self {
            this: this.clone(),
            client,
            layout: Layout::new(bucket),
            settings: bucket.clone(),
            opened: Instant::now(),
            turn: Mutex::default(),
            latest: Mutex::default(),
            doubted: Mutex::default(),
            last_request: Mutex::default(),
            wake: OnceLock::new(),
            poller: Mutex::default(),
        })
    }

    /// Only after this does a wish for a fresh reading cost a request. A function that is too quick
    /// for the bucket does without.
    pub(super) fn allow_fresh_reading(&self) {
        set_to_now(&self.last_request);
    }

    fn latest(&self) -> Option<Arc<Reading>> {
        self.latest.lock().clone()
    }

    /// A reading that began after this was called.
    fn read_now(&self, may_begin: bool) -> Result<Arc<Reading>, Error> {
        // Whoever has the turn may be finding out that the bucket is still silent.
        self.client.pause(Direction::Read)?;
        let asked = Instant::now();
        let _turn = self.turn.lock();
        let reading = match self.latest().filter(|it| it.began.0 >= asked) {
            Some(reading) => reading,
            None => (self.client.check(Direction::Read)).and_then(|()| self.fetch())?,
        };
        let is_needed = may_begin && !self.settings.read_only && !reading.history.exists();
        // The upload that follows reports a refusal.
        if is_needed
            && self.client.check(Direction::Write).is_ok()
            && self.write(&reading, &[]).is_ok()
        {
            // Another machine may have begun one too.
            return self.fetch();
        }
        Ok(reading)
    }

    fn fetch(&self) -> Result<Arc<Reading>, Error> {
        let (last, began) = (self.latest(), (Instant::now(), SystemTime::now()));
        let mut is_loss_confirmed = last.as_ref().is_none_or(|it| it.names.is_empty());
        for _ in 0..ATTEMPTS {
            let mut names = self.client.list(self.layout.marks())?;
            names.retain(Layout::is_history);
            names.sort_unstable();
            // A folder's listing can miss both an object and the one that replaces it meanwhile.
            if names.is_empty() && !std::mem::replace(&mut is_loss_confirmed, true) {
                continue;
            }
            let history = match last.as_ref().filter(|it| it.names == names) {
                Some(unchanged) => Some(Arc::clone(&unchanged.history)),
                None => self.merge(&names)?.map(Arc::new),
            };
            if let Some(history) = history {
                let is_late = last.map_or(self.opened.elapsed() > PROMPT, |it| it.is_late);
                return Ok(self.keep(Reading {
                    names,
                    history,
                    began,
                    is_late,
                }));
            }
        }
        let name = &self.settings.provider.name;
        Err(Error::new(format_args!(
            "the marks in {name} change too often to be read"
        )))
    }

    fn keep(&self, reading: Reading) -> Arc<Reading> {
        Arc::clone(self.latest.lock().insert(Arc::new(reading)))
    }

    /// `None` if one of them has just been replaced.
    fn merge(&self, names: &[Path]) -> Result<Option<History>, Error> {
        let mut histories = Vec::new();
        for name in names {
            let (store, path) = (self.client.store(), name.clone());
            let get = async move { store.get(&path).await?.bytes().await };
            let Some(bytes) = (self.client).ask(Direction::Read, async { present(get.await) })?
            else {
                return Ok(None);
            };
            let unreadable = || History::unreadable(name.filename().unwrap_or_default());
            histories.push(History::decode(&bytes).unwrap_or_else(unreadable));
        }
        // The longest keeps its marks, and of equals the oldest, since most results rest on those.
        histories.sort_by_key(|history| Reverse(history.last().count));
        let merge = |mut merged: History, other| {
            merged.merge(&other);
            merged
        };
        Ok(Some(
            histories.into_iter().reduce(merge).unwrap_or_default(),
        ))
    }

    fn write(&self, found: &Reading, items: &[Announcement]) -> Result<(), Error> {
        let mut history = match found.history.exists() {
            true => History::clone(&found.history),
            false => History::new(random()),
        };
        items.iter().for_each(|&item| history.push(item));
        let (store, name) = (self.client.store(), self.layout.new_history(random()));
        let (path, bytes) = (name.clone(), history.encode());
        let put = async move { store.put(&path, bytes.into()).await };
        self.client.ask(Direction::Write, put)?;
        self.keep(Reading {
            names: vec![name],
            history: Arc::new(history),
            ..*found
        });
        // One that stays adds nothing to a merge, and the next writer tries again.
        let _ = self.client.remove(&found.names, || ());
        Ok(())
    }

    /// Without the thread, a lookup makes a reading whenever the last is too old.
    fn keep_polling(&self) {
        let id = process::id();
        if self.wake.get().is_none() || std::mem::replace(&mut *self.poller.lock(), id) == id {
            return;
        }
        let this = self.this.clone();
        let poll = move || {
            while let Some(log) = this.upgrade() {
                if let (Ok(_), Some(wake)) = (log.read_now(false), log.wake.get()) {
                    wake();
                }
                drop(log);
                thread::sleep(POLL);
            }
        };
        let _ = (thread::Builder::new().name("cachey-marks".to_owned())).spawn(poll);
    }
}

impl Log for BucketLog {
    fn append(&self, items: &[Announcement]) -> Result<(), Error> {
        self.settings.check_writable()?;
        let _turn = self.turn.lock();
        // A refresh is a call, and must not wait for a bucket that is known to be down.
        if items.iter().all(|item| item.cause != 0) {
            self.client.check(Direction::Write)?;
        }
        self.write(&*self.fetch()?, items)
    }

    /// A bucket with no history reads as an empty one with no identity. To a folder that knew of
    /// another, that is a change in everything.
    fn read(&self, after: Option<Cursor>, fresh: bool) -> Result<Option<Batch>, Error> {
        self.keep_polling();
        let last_request = self.last_request.lock().filter(|_| fresh);
        let earliest = last_request.max(*self.doubted.lock());
        let will_do = |reading: &Arc<Reading>| {
            let is_recent = reading.began.1.elapsed().is_ok_and(|age| age < TOO_OLD);
            let must_begin = fresh && !self.settings.read_only && !reading.history.exists();
            is_recent && earliest < Some(reading.began.0) && !must_begin
        };
        let reading = match self.latest().filter(will_do) {
            Some(reading) => reading,
            None => self.read_now(fresh)?,
        };
        Ok(Some(reading.history.since(after, reading.is_late)))
    }

    fn listen(&self, wake: Box<dyn Fn() + Send + Sync>) {
        self.wake.get_or_init(|| wake);
        self.keep_polling();
    }

    fn doubt(&self) {
        set_to_now(&self.doubted);
    }

    fn source(&self) -> u64 {
        let Bucket {
            provider,
            namespace,
            ..
        } = &self.settings;
        hash(&[provider.identity.as_bytes(), &[0], namespace.as_bytes()])
    }

    fn is_read_only(&self) -> bool {
        self.settings.read_only
    }

    fn may_take_debts(&self) -> bool {
        !self.settings.read_only && self.client.pause(Direction::Write).is_ok()
    }

    /// A merge gives items new marks and keeps them all, and a lost history outdates everything.
    fn may_go_back(&self) -> bool {
        false
    }
}

/// The clock is read under the lock, so that the time never goes back.
fn set_to_now(time: &Mutex<Option<Instant>>) {
    let mut time = time.lock();
    *time = Some(Instant::now());
}
