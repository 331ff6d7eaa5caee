//! The threads on which sync bodies revalidate. There are none while there is no work.
//!
//! Each function has its own, so that one whose upstream hangs holds up no other.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use crate::clock::Instant;
use crate::guarded::guarded;
use crate::key::FunctionId;

/// A revalidation that has taken this long may never end, so another may start.
pub(crate) const STALL: Duration = Duration::from_secs(20);
/// Most bodies that go stale wait for a service, so there are more threads than cores.
const MOST_THREADS: usize = 32;
/// Stalled ones do not count, up to this many in all.
const MOST_WITH_STALLED: usize = 256;
/// As for a main thread, where the body may have been written to run.
const STACK: usize = 8 << 20;

type Job = Box<dyn FnOnce() + Send>;

#[derive(Clone, Default)]
pub(crate) struct Workers(Arc<Mutex<HashMap<FunctionId, Jobs>>>);

#[derive(Default)]
struct Jobs {
    waiting: VecDeque<Job>,
    /// When each thread took up its latest job.
    busy_since: Vec<Instant>,
}

impl Jobs {
    fn has_room(&self, now: Instant) -> bool {
        let live = (self.busy_since.iter()).filter(|&&since| now - since < STALL);
        live.count() < MOST_THREADS && self.busy_since.len() < MOST_WITH_STALLED
    }
}

impl Workers {
    /// Where no thread can be started, the caller does the work.
    pub(crate) fn run(&self, function: FunctionId, job: Job) {
        let mut all = self.lock();
        let (jobs, now) = (all.entry(function).or_default(), Instant::now());
        jobs.waiting.push_back(job);
        if !jobs.has_room(now) {
            return;
        }
        jobs.busy_since.push(now);
        drop(all);
        let thread = thread::Builder::new().name("cachey-background".to_owned());
        let workers = self.clone();
        let work = move || workers.work(function, now);
        if thread.stack_size(STACK).spawn(work).is_err() {
            self.work(function, now);
        }
    }

    fn work(&self, function: FunctionId, mut since: Instant) {
        loop {
            let mut all = self.lock();
            let jobs = all.entry(function).or_default();
            if let Some(own) = jobs.busy_since.iter().position(|&it| it == since) {
                jobs.busy_since.swap_remove(own);
            }
            let Some(job) = jobs.waiting.pop_front() else {
                return;
            };
            since = Instant::now();
            jobs.busy_since.push(since);
            drop(all);
            guarded(job);
        }
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<FunctionId, Jobs>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stalled_threads_make_room_for_others_up_to_a_limit() {
        let start = Instant::now();
        let busy = |threads| Jobs {
            waiting: VecDeque::new(),
            busy_since: vec![start; threads],
        };
        assert!(busy(MOST_THREADS - 1).has_room(start) && !busy(MOST_THREADS).has_room(start));
        assert!(busy(MOST_THREADS).has_room(start + STALL));
        assert!(!busy(MOST_WITH_STALLED).has_room(start + STALL));
    }
}
