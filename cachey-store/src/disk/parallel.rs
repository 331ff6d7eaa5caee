//! Works through many files at once.
//!
//! It is about waiting rather than processors: on a network, or where each deletion is passed on to
//! the device, one file takes milliseconds.

use std::{
    iter, panic,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread,
};

/// Each thread has this many items or more, and takes them `STEP` at a time.
const BATCH: usize = 64;
const STEP: usize = 8;
const MOST_THREADS: usize = 16;

/// False under a tight limit on address space. glibc reserves 64 MiB of that for each thread and
/// never gives it back, and the program may need it.
pub(super) fn has_room_for_threads() -> bool {
    #[cfg(target_os = "linux")]
    if (rustix::process::getrlimit(rustix::process::Resource::As).current).is_some() {
        let wanted = (2 * MOST_THREADS as u64) << 26;
        return usize::try_from(wanted).is_ok_and(|len| memmap2::MmapMut::map_anon(len).is_ok());
    }
    true
}

/// What `work` gives for each item, in their order.
pub(super) fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let threads = (items.len() / BATCH).min(MOST_THREADS);
    if threads < 2 || !has_room_for_threads() {
        return items.iter().map(work).collect();
    }
    let taken = AtomicUsize::new(0);
    let run = || {
        let next = || (items.chunks(STEP).enumerate()).nth(taken.fetch_add(1, Relaxed));
        let steps = iter::from_fn(next).map(|(at, step)| (at, step.iter().map(&work).collect()));
        steps.collect::<Vec<(usize, Vec<R>)>>()
    };
    let mut steps = thread::scope(|scope| {
        // This thread works too, so the job is done even if no other starts.
        let helpers: Vec<_> = (1..threads)
            .filter_map(|_| thread::Builder::new().spawn_scoped(scope, run).ok())
            .collect();
        let mut steps = run();
        for helper in helpers {
            steps.extend(helper.join().unwrap_or_else(|it| panic::resume_unwind(it)));
        }
        steps
    });
    steps.sort_unstable_by_key(|&(at, _)| at);
    steps.into_iter().flat_map(|(_, results)| results).collect()
}
