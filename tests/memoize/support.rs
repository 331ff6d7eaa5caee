use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use cachey::Cache;

/// Long enough never to pass on a loaded machine unless something hangs.
pub const AGES: Duration = Duration::from_secs(60);

/// A cache whose waiters never start a run of their own, so that counts of runs are exact.
pub fn patient_cache(budget: u64) -> Cache {
    Cache::builder(budget).max_wait(Duration::MAX).build()
}

/// Counts runs of a body.
#[derive(Default)]
pub struct Runs(AtomicU64);

impl Runs {
    pub const fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    /// Counts one, and returns its number, from 1.
    pub fn next(&self) -> u64 {
        self.0.fetch_add(1, SeqCst) + 1
    }

    pub fn count(&self) -> u64 {
        self.0.load(SeqCst)
    }
}

/// Opens once, and stays open.
#[derive(Default)]
pub struct Gate(Mutex<bool>, Condvar);

impl Gate {
    pub const fn new() -> Self {
        Self(Mutex::new(false), Condvar::new())
    }

    pub fn open(&self) {
        *self.0.lock().unwrap() = true;
        self.1.notify_all();
    }

    pub fn wait(&self) {
        let (open, _) = self
            .1
            .wait_timeout_while(self.0.lock().unwrap(), AGES, |open| !*open)
            .unwrap();
        assert!(*open, "the gate never opened");
    }
}

/// Fails, rather than hanging the test run, if `work` does not end.
pub fn without_hanging<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (sender, receiver) = std::sync::mpsc::channel();
    std::thread::spawn(move || sender.send(work()));
    receiver
        .recv_timeout(AGES)
        .expect("the work hung or panicked")
}
