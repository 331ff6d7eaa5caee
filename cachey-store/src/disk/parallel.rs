//! Works through many files at once.
//!
//! It is about waiting rather than processors: on a network, or where each deletion is passed on to
//! the device, one file takes milliseconds.

use std::{
    iter, panic,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread,
};

const BATCH: usize = 64;
const MOST_THREADS: usize = 16;

/// What `work` gives for each item, in no particular order.
pub(super) fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let taken = AtomicUsize::new(0);
    let run = || {
        let batches = iter::from_fn(|| items.chunks(BATCH).nth(taken.fetch_add(1, Relaxed)));
        batches.flatten().map(&work).collect::<Vec<_>>()
    };
    thread::scope(|scope| {
        // This thread works too, so the job is done even if no other starts.
        let helpers: Vec<_> = (1..(items.len() / BATCH).min(MOST_THREADS))
            .filter_map(|_| thread::Builder::new().spawn_scoped(scope, run).ok())
            .collect();
        let mut results = run();
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|it| panic::resume_unwind(it)));
        }
        results
    })
}
