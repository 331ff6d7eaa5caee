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

/// What `work` gives for each item, in no particular order.
pub(super) fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let taken = AtomicUsize::new(0);
    let run = || {
        let batches = iter::from_fn(|| items.chunks(BATCH).nth(taken.fetch_add(1, Relaxed)));
        batches.flatten().map(&work).collect::<Vec<_>>()
    };
    let threads = Some(items.len() / BATCH).filter(|&wanted| wanted > 1 && has_room_for_threads());
    thread::scope(|scope| {
        // This thread works too, so the job is done even if no other starts.
        let helpers: Vec<_> = (1..threads.unwrap_or(1).min(MOST_THREADS))
            .filter_map(|_| thread::Builder::new().spawn_scoped(scope, run).ok())
            .collect();
        let mut results = run();
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|it| panic::resume_unwind(it)));
        }
        results
    })
}
