//! The threads on which sync bodies revalidate. There are none while there is no work.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;

use crate::guarded::guarded;

/// Most bodies that go stale wait for a service, so there are more threads than cores.
const MOST_THREADS: usize = 32;
/// As for a main thread, where the body may have been written to run.
const STACK: usize = 8 << 20;

type Job = Box<dyn FnOnce() + Send>;

#[derive(Clone, Default)]
pub(crate) struct Workers(Arc<Mutex<Jobs>>);

#[derive(Default)]
struct Jobs {
    waiting: VecDeque<Job>,
    threads: usize,
}

impl Workers {
    /// Where no thread can be started, the caller does the work.
    pub(crate) fn run(&self, job: Job) {
        let mut jobs = self.lock();
        jobs.waiting.push_back(job);
        if jobs.threads == MOST_THREADS {
            return;
        }
        jobs.threads += 1;
        drop(jobs);
        let (workers, thread) = (
            self.clone(),
            thread::Builder::new().name("cachey-background".to_owned()),
        );
        if thread
            .stack_size(STACK)
            .spawn(move || workers.work())
            .is_err()
        {
            self.work();
        }
    }

    fn work(&self) {
        loop {
            let mut jobs = self.lock();
            let Some(job) = jobs.waiting.pop_front() else {
                return jobs.threads -= 1;
            };
            drop(jobs);
            guarded(job);
        }
    }

    fn lock(&self) -> MutexGuard<'_, Jobs> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
