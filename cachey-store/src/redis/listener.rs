//! Keeps a process in step with the server's log of invalidations.
//!
//! A thread waits on the stream, through a client of its own so that its timeouts are never a
//! call's. While that thread is in touch, a hit reads the log from its last answer, with no request.

use std::sync::{Arc, OnceLock, Weak};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use super::client::{Client, IfDown};
use super::keys::Keyspace;
use super::per_process::PerProcess;
use super::settings::Redis;
use super::stream::{self, Contents, Stream};
use crate::Error;
use crate::invalidation::{Announcement, Base, Batch, Cursor, Log, Mark, Slot, random};

/// The longest that the thread waits for news before it checks that the log is still there.
const WAIT: Duration = Duration::from_secs(1);
/// An older answer means that the thread is cut off, or that the process was stopped.
const MAX_SILENCE: Duration = Duration::from_secs(2);
const RETRY_PAUSE: Duration = Duration::from_millis(200);

pub(super) struct Listener {
    this: Weak<Self>,
    settings: Redis,
    /// Through the client that calls use.
    stream: Stream,
    /// By both clocks, since one stops during a suspend and the other can be set back.
    opened: (Instant, SystemTime),
    wake: OnceLock<Box<dyn Fn() + Send + Sync>>,
    state: PerProcess<State>,
    /// Locked while a call reads the whole log, so that those which come meanwhile share a reading.
    whole: PerProcess<Option<Reading>>,
}

#[derive(Default)]
struct State {
    has_thread: bool,
    /// The thread's last answer, while it is in touch.
    heard: Option<Arc<Reading>>,
    /// This handle's last announcement: its count, and when the server confirmed it.
    appended: Option<(u64, Instant)>,
    /// No reading that was asked for before this will do.
    doubted: Option<Instant>,
    has_failed: bool,
    /// The user may not run `XREAD`.
    must_poll: bool,
    /// Stands in for the identity of a log that does not exist, which a read-only machine cannot
    /// begin. It changes whenever one could have come and gone unseen, and that makes a gap.
    absence: Option<u64>,
}

/// What the log held after a cursor.
struct Reading {
    after: Option<Cursor>,
    batch: Batch,
    asked: Instant,
}

impl Listener {
    pub(super) fn new(settings: &Redis, client: Arc<Client>) -> Arc<Self> {
        let key = Keyspace::new(&settings.namespace).log();
        Arc::new_cyclic(|this| Self {
            this: this.clone(),
            settings: settings.clone(),
            stream: Stream::new(client, key, settings.log_length),
            opened: (Instant::now(), SystemTime::now()),
            wake: OnceLock::new(),
            state: PerProcess::default(),
            whole: PerProcess::default(),
        })
    }

    fn fetch(&self, stream: &Stream, after: Option<Cursor>) -> Result<Reading, Error> {
        let asked = Instant::now();
        let mut contents = self.read_witnessed(stream, after)?;
        // Only a whole log can say that it has come into doubt, or out of it.
        if after.is_some_and(|after| after.check != doubt(&contents)) {
            contents = self.read_witnessed(stream, None)?;
        }
        let check = doubt(&contents);
        let mut batch = contents.batch.unwrap_or_else(|| self.absent_log(after));
        batch.head.check = check;
        if let Some(base) = &mut batch.base {
            let by_date = self.opened.1.elapsed().unwrap_or_default();
            let age = self.opened.0.elapsed().max(by_date);
            let own_clock = || {
                SystemTime::UNIX_EPOCH
                    .elapsed()
                    .map_or(0, |it| it.as_millis() as u64)
            };
            let now = contents.server.map_or_else(own_clock, |it| it.now_millis);
            base.opened_at = stream::count_before(now.saturating_sub(age.as_millis() as u64 + 1));
            base.is_late = age > MAX_SILENCE || self.state.lock().has_failed;
            (base.marks).set(
                Slot::Origin,
                Mark {
                    count: check,
                    id: 0,
                },
            );
        }
        Ok(Reading {
            after,
            batch,
            asked,
        })
    }

    /// If it may, it begins a log where there is none, and tells every machine of a restart.
    fn read_witnessed(&self, stream: &Stream, after: Option<Cursor>) -> Result<Contents, Error> {
        let is_unwitnessed = |it: &Contents| {
            (it.server.as_ref()).is_some_and(|server| {
                !server.is_replica && it.witness.is_none_or(|it| it.run != server.witness().run)
            })
        };
        let mut contents = stream.read(after)?;
        if is_unwitnessed(&contents) {
            contents.server = stream.server()?;
        }
        // A replica, or a user who may not write, refuses. It can still read.
        if (contents.batch.is_none() || is_unwitnessed(&contents))
            && !self.settings.read_only
            && (stream.witness(contents.witness, contents.server.as_ref())).is_ok()
        {
            contents = stream.read(after)?;
        }
        if contents.server.as_ref().is_some_and(|it| it.is_cut_off) {
            return Err(Error::new("the Redis replica has lost its primary"));
        }
        Ok(contents)
    }

    fn absent_log(&self, after: Option<Cursor>) -> Batch {
        let head = Cursor {
            log: *(self.state.lock().absence).get_or_insert_with(|| random() | 1),
            count: 1,
            check: 0,
        };
        let base = (after != Some(head)).then(|| Base {
            start: head.count,
            ..Base::default()
        });
        Batch {
            base,
            ..Batch::idle(head)
        }
    }

    /// The thread's last answer, if it is recent and shows what this handle has announced.
    fn heard(&self) -> Option<Arc<Reading>> {
        let mut state = self.state.lock();
        // Also in a forked child, which has to start its own.
        if !state.has_thread && self.wake.get().is_some() {
            let client = Client::new(self.settings.endpoint.clone(), self.settings.timeout + WAIT);
            let stream = Stream::new(client, self.stream.key.clone(), self.settings.log_length);
            let this = self.this.clone();
            let thread = thread::Builder::new().name("cachey-redis-listen".into());
            state.has_thread = thread.spawn(move || listen(&this, &stream)).is_ok();
        }
        let heard = state.heard.as_ref()?;
        let is_behind = |(count, at)| heard.batch.head.count < count && heard.asked < at;
        let is_current = heard.asked.elapsed() < MAX_SILENCE
            && !state.appended.is_some_and(is_behind)
            && state.doubted.is_none_or(|at| at < heard.asked);
        is_current.then(|| Arc::clone(heard))
    }

    /// Waits for news, unless it has yet to get in touch, and passes it on.
    fn listen_once(&self, stream: &Stream, head: &mut Option<Cursor>) -> Result<(), Error> {
        let last = self.state.lock().heard.clone();
        if let Some(last) = last {
            let has_news = self.wait(stream, last.batch.head)?;
            if has_news || last.asked.elapsed() > MAX_SILENCE {
                self.state.lock().absence = None;
            }
            // An old primary goes on answering for some seconds after a failover.
            if !has_news {
                stream.client.follow_failover();
            }
        }
        let reading = self.fetch(stream, *head)?;
        *head = Some(reading.batch.head);
        self.state.lock().heard = Some(Arc::new(reading));
        // Even with no news, in case passing on the last failed, or something is still owed.
        self.wake.get().inspect(|wake| wake());
        Ok(())
    }

    /// Whether something is known to have come after `head`.
    fn wait(&self, stream: &Stream, head: Cursor) -> Result<bool, Error> {
        if self.state.lock().must_poll {
            thread::sleep(RETRY_PAUSE);
            return Ok(false);
        }
        Ok(stream.wait(head, WAIT)?.unwrap_or_else(|| {
            self.state.lock().must_poll = true;
            log::warn!(
                target: "cachey",
                "this user may not run XREAD, so other machines' invalidations are heard up to {RETRY_PAUSE:?} late"
            );
            false
        }))
    }

    fn lose_touch(&self, error: &Error) {
        let mut state = self.state.lock();
        let is_new = state.heard.take().is_some() || !state.has_failed;
        state.has_failed = true;
        if is_new {
            state.absence = None;
            drop(state);
            log::warn!(target: "cachey", "not hearing other machines' invalidations: {error}");
        }
    }
}

/// Zero, unless the server may have lost the end of the log and nobody has been able to say so there.
fn doubt(contents: &Contents) -> u64 {
    match (&contents.server, contents.witness) {
        (Some(server), Some(last)) if server.may_lack_the_end(last) => server.witness().run,
        _ => 0,
    }
}

/// Ends once the cache has been dropped.
fn listen(listener: &Weak<Listener>, stream: &Stream) {
    let mut head = None;
    while let Some(listener) = listener.upgrade() {
        if let Err(error) = listener.listen_once(stream, &mut head) {
            listener.lose_touch(&error);
            thread::sleep(RETRY_PAUSE);
        }
    }
}

impl Reading {
    fn answer(&self, after: Option<Cursor>) -> Option<Batch> {
        if after == Some(self.batch.head) {
            return Some(Batch::idle(self.batch.head));
        }
        (after == self.after).then(|| self.batch.clone())
    }
}

impl Log for Listener {
    fn append(&self, items: &[Announcement]) -> Result<(), Error> {
        self.settings.check_writable()?;
        // A refresh is a call, and must not wait for a server that is known to be down.
        let if_down = match items.iter().all(|it| it.cause != 0) {
            true => IfDown::Skip,
            false => IfDown::Try,
        };
        let count = self.stream.client.on_primary(if_down, |has_moved| {
            // What was removed from an old primary may still be in the new.
            let repeat = |&item: &Announcement| Announcement {
                replaced: match has_moved && item.replaced != Announcement::OWED_FARTHER {
                    true => 0,
                    false => item.replaced,
                },
                ..item
            };
            (self.stream).append(&items.iter().map(repeat).collect::<Vec<_>>(), if_down)
        })?;
        let appended = &mut self.state.lock().appended;
        *appended = Some((count.max(appended.map_or(0, |it| it.0)), Instant::now()));
        Ok(())
    }

    fn read(&self, after: Option<Cursor>, fresh: bool) -> Result<Option<Batch>, Error> {
        // A run asks the server. With marks from before an announcement that it follows, its result
        // would be thrown away.
        let heard = self.heard().filter(|_| !fresh);
        if let Some(batch) = heard.and_then(|it| it.answer(after)) {
            return Ok(Some(batch));
        }
        if after.is_some() {
            return Ok(Some(self.fetch(&self.stream, after)?.batch));
        }
        let arrived = Instant::now();
        let mut whole = self.whole.lock();
        if whole.as_ref().is_none_or(|it| it.asked < arrived) {
            *whole = Some(self.fetch(&self.stream, None)?);
        }
        Ok(whole.as_ref().map(|it| it.batch.clone()))
    }

    fn listen(&self, wake: Box<dyn Fn() + Send + Sync>) {
        self.wake.get_or_init(|| wake);
        self.heard();
    }

    fn doubt(&self) {
        let mut state = self.state.lock();
        state.doubted = Some(Instant::now());
    }

    fn source(&self) -> u64 {
        stream::identity(self.stream.key.as_bytes())
    }

    fn is_read_only(&self) -> bool {
        self.settings.read_only
    }

    fn capacity(&self) -> usize {
        self.stream.capacity()
    }
}
