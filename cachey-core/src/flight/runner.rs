//! Who runs a body, and the evidence that it is getting anywhere.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Wake, Waker};
use std::time::Duration;

use crate::clock::Instant;

/// The threads that are blocked on another's flight from inside a body of their own.
static BLOCKED: Mutex<Vec<Thread>> = Mutex::new(Vec::new());

crate::sync::thread_local! {
    /// Zero until it is first needed.
    static THREAD: Cell<u64> = const { Cell::new(0) };
    /// How often a future on this thread was left waiting for a flight.
    static PENDING_WAITS: Cell<u64> = const { Cell::new(0) };
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A number that tells it from other threads, above the system's number for it.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) struct Thread(pub(crate) u64);

impl Thread {
    #[inline]
    pub(crate) fn current() -> Self {
        match THREAD.with(Cell::get) {
            0 => Self::register(),
            known => Self(known),
        }
    }

    #[cold]
    fn register() -> Self {
        static THREADS: AtomicU32 = AtomicU32::new(1);
        #[cfg(target_os = "linux")]
        #[allow(unsafe_code, reason = "the standard library does not give it")]
        // SAFETY: the call takes no argument, and cannot fail.
        let system_id = unsafe { libc::syscall(libc::SYS_gettid) } as u32;
        #[cfg(not(target_os = "linux"))]
        let system_id = 1_u32;
        let thread = u64::from(THREADS.fetch_add(1, Relaxed)) << 32 | u64::from(system_id);
        THREAD.with(|own| own.set(thread));
        Self(thread)
    }

    fn activity(self) -> Activity {
        if lock(&BLOCKED).contains(&self) {
            return Activity::WaitsForFlight;
        }
        // Only Linux says. The state follows the name, which is in brackets and may hold anything.
        let status =
            std::fs::read(format!("/proc/self/task/{}/stat", self.0 as u32)).unwrap_or_default();
        match status.rsplit(|byte| *byte == b')').next() {
            Some([b' ', b'R' | b'D', ..]) => Activity::Computes,
            _ => Activity::Sleeps,
        }
    }
}

/// Marks this thread as waiting for a flight while it lasts.
pub(crate) struct Blocked(Thread);

impl Blocked {
    pub(crate) fn new() -> Self {
        lock(&BLOCKED).push(Thread::current());
        Self(Thread::current())
    }
}

impl Drop for Blocked {
    fn drop(&mut self) {
        lock(&BLOCKED).retain(|thread| *thread != self.0);
    }
}

/// The same for the futures that are being polled around a waiter.
pub(crate) fn note_pending_wait() {
    PENDING_WAITS.with(|count| count.set(count.get() + 1));
}

/// What a leader is doing, from the most alive to the least.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub(super) enum Activity {
    Computes,
    /// It waits for something that cannot be seen, such as a socket or a pool.
    Sleeps,
    WaitsForFlight,
    /// A future that was woken and has not been polled.
    Abandoned,
}

#[derive(Clone)]
pub(crate) enum Runner {
    Thread(Thread),
    /// It may move between threads, and share one with its waiters.
    Future(Arc<Progress>),
}

impl Runner {
    #[inline]
    pub(crate) fn this_thread() -> Self {
        Self::Thread(Thread::current())
    }

    /// Whether this thread is inside it now.
    pub(super) fn is_beneath_this_call(&self) -> bool {
        let thread = match self {
            Self::Thread(thread) => Some(*thread),
            Self::Future(progress) => lock(&progress.0).polled_by,
        };
        thread == Some(Thread::current())
    }

    /// A future counts as abandoned once it has been ready for `grace`.
    pub(super) fn activity(&self, grace: Duration) -> Activity {
        let progress = match self {
            Self::Thread(thread) => return thread.activity(),
            Self::Future(progress) => lock(&progress.0),
        };
        let (thread, woken, is_waiting) = (
            progress.polled_by,
            progress.woken,
            progress.waits_for_flight,
        );
        drop(progress);
        match thread {
            Some(thread) => thread.activity(),
            None if woken.is_some_and(|at| at.elapsed() >= grace) => Activity::Abandoned,
            None if is_waiting => Activity::WaitsForFlight,
            None => Activity::Sleeps,
        }
    }
}

impl PartialEq for Runner {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Thread(one), Self::Thread(other)) => one == other,
            (Self::Future(one), Self::Future(other)) => Arc::ptr_eq(one, other),
            _ => false,
        }
    }
}

/// Stands between a leading future and its waker.
#[derive(Default)]
pub(crate) struct Progress(Mutex<Polls>);

#[derive(Default)]
struct Polls {
    waker: Option<Waker>,
    woken: Option<Instant>,
    polled_by: Option<Thread>,
    waits_for_flight: bool,
}

/// One poll of a leading future.
pub(crate) struct InPoll {
    /// To poll it with.
    pub(crate) waker: Waker,
    progress: Arc<Progress>,
    pending_waits: u64,
}

impl Progress {
    pub(crate) fn begin_poll(self: &Arc<Self>, waker: &Waker) -> InPoll {
        let polls = Polls {
            waker: Some(waker.clone()),
            polled_by: Some(Thread::current()),
            ..Polls::default()
        };
        let earlier = std::mem::replace(&mut *lock(&self.0), polls);
        drop(earlier);
        InPoll {
            waker: Waker::from(Arc::clone(self)),
            progress: Arc::clone(self),
            pending_waits: PENDING_WAITS.with(Cell::get),
        }
    }
}

impl Drop for InPoll {
    fn drop(&mut self) {
        let mut polls = lock(&self.progress.0);
        polls.polled_by = None;
        polls.waits_for_flight = PENDING_WAITS.with(Cell::get) != self.pending_waits;
    }
}

impl Wake for Progress {
    fn wake(self: Arc<Self>) {
        let mut polls = lock(&self.0);
        polls.woken.get_or_insert_with(Instant::now);
        // One wake-up is enough until the next poll, which brings a waker again.
        let waker = polls.waker.take();
        drop(polls);
        waker.into_iter().for_each(Waker::wake);
    }
}
