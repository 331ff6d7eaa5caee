//! Blocking requests with a time limit, which leave a bucket alone for a while after it fails.
//!
//! The requests run on a runtime of our own, and callers wait on a plain channel. So it does not
//! matter what executor a caller is in.

use std::io::{self, ErrorKind};
use std::process;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use futures_util::{Stream, StreamExt, stream};
use object_store::{ObjectStore, path::Path};
use tokio::runtime::{self, Handle};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::AbortHandle;

use super::{Bucket, cause, provider::Provider};
use crate::{Error, sync::Mutex};

const FIRST_PAUSE: Duration = Duration::from_secs(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(600);
/// How many items of a stream may wait for its reader.
const READ_AHEAD: usize = 32;
/// Few enough for one request, so that each request has its own time limit.
const REMOVALS_AT_ONCE: usize = 250;

pub(super) type Answer<T> = object_store::Result<T>;

/// A key that may not write can still read, so the two fail apart.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum Direction {
    Read,
    Write,
}

pub(super) struct Client {
    provider: Mutex<Provider>,
    timeout: Duration,
    /// By direction.
    outages: Mutex<[Option<Outage>; 2]>,
}

struct Outage {
    error: Error,
    pause: Duration,
    until: Instant,
}

impl Outage {
    fn first_current(outages: &[Option<Self>]) -> Result<(), Error> {
        let current = (outages.iter().flatten()).find(|it| Instant::now() < it.until);
        current.map_or(Ok(()), |outage| Err(outage.error.clone()))
    }
}

/// A request under way. Dropping it calls it off.
pub(super) struct Pending<'a, T> {
    client: &'a Client,
    direction: Direction,
    items: mpsc::Receiver<(Option<Answer<T>>, Option<OwnedSemaphorePermit>)>,
    task: AbortHandle,
}

impl Client {
    pub(super) fn new(bucket: &Bucket) -> Self {
        Self {
            provider: Mutex::new(bucket.provider.clone()),
            timeout: bucket.timeout,
            outages: Mutex::default(),
        }
    }

    pub(super) fn store(&self) -> Arc<dyn ObjectStore> {
        self.provider.lock().for_this_process()
    }

    /// How long a request may take that moves this many bytes.
    pub(super) fn allowance(&self, bytes: u64) -> Duration {
        self.timeout + Duration::from_micros(bytes)
    }

    /// Gives the last failure again, during the pause that follows it.
    pub(super) fn pause(&self, direction: Direction) -> Result<(), Error> {
        Outage::first_current(&self.outages.lock()[..=direction as usize])
    }

    /// The same, for a caller that is about to make a request. After a pause, one such caller tries
    /// while the others go on without the bucket.
    pub(super) fn check(&self, direction: Direction) -> Result<(), Error> {
        let outages = &mut self.outages.lock()[..=direction as usize];
        Outage::first_current(outages)?;
        for outage in outages.iter_mut().flatten() {
            outage.until = Instant::now() + self.timeout;
        }
        Ok(())
    }

    /// Makes one request that moves few bytes.
    pub(super) fn ask<T: Send + 'static>(
        &self,
        direction: Direction,
        request: impl Future<Output = Answer<T>> + Send + 'static,
    ) -> Result<T, Error> {
        self.begin(direction, request)?.finish(self.timeout)
    }

    pub(super) fn begin<T: Send + 'static>(
        &self,
        direction: Direction,
        request: impl Future<Output = Answer<T>> + Send + 'static,
    ) -> Result<Pending<'_, T>, Error> {
        self.follow(direction, || stream::once(request))
    }

    /// `make` is called on the runtime, since a store may spawn a task as soon as it is asked.
    pub(super) fn follow<T: Send + 'static, S: Stream<Item = Answer<T>> + Send>(
        &self,
        direction: Direction,
        make: impl FnOnce() -> S + Send + 'static,
    ) -> Result<Pending<'_, T>, Error> {
        let (sender, items) = mpsc::channel();
        let task = self.runtime()?.spawn(async move {
            let room = Arc::new(Semaphore::new(READ_AHEAD));
            let mut stream = std::pin::pin!(make());
            while let Some(item) = stream.next().await {
                let permit = Arc::clone(&room).acquire_owned().await.ok();
                let _ = sender.send((Some(item), permit));
            }
            let _ = sender.send((None, None));
        });
        Ok(Pending {
            client: self,
            direction,
            items,
            task: task.abort_handle(),
        })
    }

    pub(super) fn list(&self, folder: Path) -> Result<Vec<Path>, Error> {
        let (store, mut paths) = (self.store(), Vec::new());
        let objects = self.follow(Direction::Read, move || store.list(Some(&folder)))?;
        objects.for_each(|object| paths.push(object.location))?;
        Ok(paths)
    }

    pub(super) fn remove(&self, paths: &[Path], mut progress: impl FnMut()) -> Result<(), Error> {
        for paths in paths.chunks(REMOVALS_AT_ONCE).map(<[_]>::to_vec) {
            let store = self.store();
            let remove = move || store.delete_stream(stream::iter(paths).map(Ok).boxed());
            let removals = self.follow(Direction::Write, || remove().map(present))?;
            removals.for_each(|_| progress())?;
        }
        Ok(())
    }

    /// One for the process, since a store's connections belong to the runtime that made them and
    /// several caches may share the store. A child of `fork` has none of its parent's threads.
    pub(super) fn runtime(&self) -> Result<Handle, Error> {
        static RUNTIME: Mutex<Option<(u32, &runtime::Runtime)>> = Mutex::new(None);
        let mut current = RUNTIME.lock();
        if let Some((_, runtime)) = current.filter(|&(maker, _)| maker == process::id()) {
            return Ok(runtime.handle().clone());
        }
        let mut builder = runtime::Builder::new_multi_thread();
        let builder = builder.worker_threads(2).thread_name("cachey-bucket");
        let runtime = builder.enable_all().build();
        let runtime = runtime.map_err(|it| Error::io("cannot start the bucket's threads", &it))?;
        let (_, runtime) = current.insert((process::id(), Box::leak(Box::new(runtime))));
        Ok(runtime.handle().clone())
    }

    fn fail(&self, direction: Direction, cause: &io::Error) -> Error {
        let action = match direction {
            Direction::Read => "read from",
            Direction::Write => "write to",
        };
        let name = self.provider.lock().name.clone();
        let error = Error::io(format_args!("cannot {action} {name}"), cause);
        // A bucket that is silent to a write would make the next read wait too.
        let first = match cause.kind() {
            ErrorKind::TimedOut => Direction::Read,
            _ => direction,
        };
        for outage in &mut self.outages.lock()[first as usize..=direction as usize] {
            let now = Instant::now();
            let pause = match outage {
                // Requests that were under way together are one failure.
                Some(last) if last.until > now + self.timeout => continue,
                Some(last) => (last.pause * 2).min(LONGEST_PAUSE),
                None => FIRST_PAUSE,
            };
            *outage = Some(Outage {
                error: error.clone(),
                pause,
                until: now + self.timeout + pause,
            });
        }
        error
    }
}

impl<T> Pending<'_, T> {
    /// The stream's next item.
    pub(super) fn next(&self, limit: Duration) -> Result<Option<T>, Error> {
        let cause = match self.items.recv_timeout(limit) {
            Ok((item, _permit)) => match item.transpose() {
                Ok(item) => {
                    self.client.outages.lock()[self.direction as usize] = None;
                    return Ok(item);
                }
                Err(error) => cause::of_request(&error),
            },
            Err(mpsc::RecvTimeoutError::Timeout) => {
                io::Error::new(ErrorKind::TimedOut, "it is silent or too slow")
            }
            Err(mpsc::RecvTimeoutError::Disconnected) => {
                io::Error::other("its client panicked, as it does on a malformed endpoint or key")
            }
        };
        Err(self.client.fail(self.direction, &cause))
    }

    /// The answer to a single request.
    pub(super) fn finish(self, limit: Duration) -> Result<T, Error> {
        (self.next(limit)?).ok_or_else(|| Error::new("the bucket gave no answer"))
    }

    /// Visits every item of a stream whose items move few bytes.
    pub(super) fn for_each(self, mut visit: impl FnMut(T)) -> Result<(), Error> {
        while let Some(item) = self.next(self.client.timeout)? {
            visit(item);
        }
        Ok(())
    }
}

impl<T> Drop for Pending<'_, T> {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// That an object is absent is an answer, and no failure.
pub(super) fn present<T>(answer: Answer<T>) -> Answer<Option<T>> {
    match answer {
        Err(error) if cause::is_absence(&error) => Ok(None),
        answer => answer.map(Some),
    }
}
