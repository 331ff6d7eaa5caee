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
use super::scripts::random;
use super::settings::Redis;
use super::stream::{self, Stream};
use crate::Error;
use crate::invalidation::{Announcement, Batch, Log, Position};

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
    has_failed: bool,
    /// Stands in for the identity of a log that does not exist, which a read-only machine cannot
    /// begin. It changes whenever one could have come and gone unseen, and that makes a gap.
    absence: Option<u64>,
}

/// What the log held after a position.
struct Reading {
    after: Option<Position>,
    batch: Batch,
    asked: Instant,
}

impl Listener {
    pub(super) fn new(settings: &Redis, client: Arc<Client>) -> Arc<Self> {
        let key = Keyspace::new(&settings.namespace).log();
        Arc::new_cyclic(|this| Self {
            this: this.clone(),
            settings: settings.clone(),
            stream: Stream { client, key },
            opened: (Instant::now(), SystemTime::now()),
            wake: OnceLock::new(),
            state: PerProcess::default(),
            whole: PerProcess::default(),
        })
    }

    /// Begins a log if there is none, and it may.
    fn fetch(&self, stream: &Stream, after: Option<Position>) -> Result<Reading, Error> {
        let asked = Instant::now();
        let mut batch = stream.read(after)?;
        // The server may have entries back that were invalidated, so every machine must be told.
        let gap = (batch.as_ref().zip(after))
            .filter(|(batch, after)| was_rolled_back(batch, *after))
            .map(|_| Announcement::LOST);
        // A replica, or a user who may not write, refuses. It can still read.
        if (batch.is_none() || gap.is_some())
            && !self.settings.read_only
            && stream.append(gap, IfDown::Skip).is_ok()
        {
            batch = stream.read(None)?;
        }
        let mut batch = batch.unwrap_or_else(|| self.absent_log(after));
        let is_trimmed = batch.items.first().is_some_and(|it| it.0 == batch.start);
        let mut is_late = false;
        if after.is_none() {
            let now = stream.now().unwrap_or(0);
            let age = self
                .opened
                .0
                .elapsed()
                .max(self.opened.1.elapsed().unwrap_or_default());
            batch.opened_at = stream::count_before(now.saturating_sub(age.as_millis() as u64 + 1));
            is_late = age > MAX_SILENCE || self.state.lock().has_failed;
        }
        // After a late first contact, a log that began since may have replaced one that was emptied.
        if !is_trimmed && !is_late {
            batch.start = 0;
        }
        Ok(Reading {
            after,
            batch,
            asked,
        })
    }

    fn absent_log(&self, after: Option<Position>) -> Batch {
        let log = *self
            .state
            .lock()
            .absence
            .get_or_insert_with(|| random() | 1);
        let head = Position { log, count: 1 };
        Batch {
            head,
            start: head.count,
            first: head.count,
            continues: after == Some(head),
            items: Vec::new(),
            opened_at: 0,
        }
    }

    /// The thread's last answer, if it is recent and shows what this handle has announced.
    fn heard(&self) -> Option<Arc<Reading>> {
        let mut state = self.state.lock();
        // Also in a forked child, which has to start its own.
        if !state.has_thread && self.wake.get().is_some() {
            let timeout = self.settings.timeout + WAIT;
            let stream = Stream {
                client: Client::new(self.settings.endpoint.clone(), timeout),
                key: self.stream.key.clone(),
            };
            let this = self.this.clone();
            let thread = thread::Builder::new().name("cachey-redis-listen".into());
            state.has_thread = thread.spawn(move || listen(&this, &stream)).is_ok();
        }
        let heard = state.heard.as_ref()?;
        let is_behind = |(count, at)| heard.batch.head.count < count && heard.asked < at;
        let is_current =
            heard.asked.elapsed() < MAX_SILENCE && !state.appended.is_some_and(is_behind);
        is_current.then(|| Arc::clone(heard))
    }

    /// Waits for news, unless it has yet to get in touch, and passes it on.
    fn listen_once(&self, stream: &Stream, head: &mut Option<Position>) -> Result<(), Error> {
        let last = self.state.lock().heard.clone();
        let has_news = last.is_some() && stream.wait(*head, WAIT)?;
        if has_news || last.is_some_and(|last| last.asked.elapsed() > MAX_SILENCE) {
            self.state.lock().absence = None;
        }
        let reading = self.fetch(stream, *head)?;
        *head = Some(reading.batch.head);
        self.state.lock().heard = Some(Arc::new(reading));
        // Even with no news, in case passing on the last failed.
        self.wake.get().inspect(|wake| wake());
        Ok(())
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

/// Whether the log has lost `position` from its end, since trimming has not come that far.
fn was_rolled_back(batch: &Batch, position: Position) -> bool {
    !batch.continues && position.log == batch.head.log && position.count > batch.first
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
    fn answer(&self, after: Option<Position>) -> Option<Batch> {
        if after == Some(self.batch.head) {
            let (continues, items) = (true, Vec::new());
            return Some(Batch {
                continues,
                items,
                ..self.batch
            });
        }
        (after == self.after).then(|| self.batch.clone())
    }
}

impl Log for Listener {
    fn append(&self, announcement: Announcement) -> Result<(), Error> {
        self.settings.check_writable()?;
        // A refresh is a call, and must not wait for a server that is known to be down.
        let if_down = match announcement.cause {
            0 => IfDown::Try,
            _ => IfDown::Skip,
        };
        let count = self.stream.append(Some(announcement), if_down)?;
        let appended = &mut self.state.lock().appended;
        *appended = Some((count.max(appended.map_or(0, |it| it.0)), Instant::now()));
        Ok(())
    }

    fn read(&self, after: Option<Position>, begin: bool) -> Result<Option<Batch>, Error> {
        // A run asks the server. Were it stamped before an announcement that it follows, its result
        // would be thrown away.
        if let Some(batch) = self
            .heard()
            .filter(|_| !begin)
            .and_then(|it| it.answer(after))
        {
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

    fn source(&self) -> u64 {
        stream::identity(self.stream.key.as_bytes())
    }
}
