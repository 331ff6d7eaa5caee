//! Forcing appended records to the device, once for all who wait.

use std::{
    fs::File,
    io,
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use crate::sync::Mutex;

/// A burst of refreshes is flushed this often. Each flush takes milliseconds, and a refresh is a call.
const BURST_PERIOD: Duration = Duration::from_secs(1);

/// `done` is locked before `pending`.
#[derive(Debug, Default)]
pub(super) struct Flusher {
    pending: Mutex<Pending>,
    /// The writes that are on the device. Held while flushing.
    done: Mutex<u64>,
}

#[derive(Debug, Default)]
struct Pending {
    writes: u64,
    files: Vec<Arc<File>>,
    /// One of them has not been flushed before, and so neither has its name.
    has_new_file: bool,
    flushed: Option<Instant>,
}

impl Flusher {
    /// Takes note of a write to `file`.
    pub(super) fn note(&self, file: &Arc<File>) {
        let pending = &mut *self.pending.lock();
        pending.writes += 1;
        if !(pending.files.last()).is_some_and(|last| Arc::ptr_eq(last, file)) {
            // The log keeps two segments, and an earlier one has been summed up and flushed.
            pending.files.drain(..pending.files.len().saturating_sub(1));
            pending.files.push(Arc::clone(file));
            pending.has_new_file = true;
        }
    }

    pub(super) fn is_in_burst(&self) -> bool {
        (self.pending.lock().flushed).is_some_and(|at| at.elapsed() < BURST_PERIOD)
    }

    /// Returns once every write so far is on the device. The files are in `dir`.
    pub(super) fn flush(&self, dir: &Path) -> io::Result<()> {
        self.flush_with(|files, has_new_file| {
            files.iter().try_for_each(|file| file.sync_data())?;
            if has_new_file {
                dir.ancestors().take(2).for_each(flush_names);
            }
            Ok(())
        })
    }

    fn flush_with(
        &self,
        flush: impl FnOnce(&[Arc<File>], bool) -> io::Result<()>,
    ) -> io::Result<()> {
        let wanted = self.pending.lock().writes;
        let mut done = self.done.lock();
        if *done >= wanted {
            return Ok(());
        }
        let mut pending = self.pending.lock();
        let (writes, files) = (pending.writes, pending.files.clone());
        let has_new_file = std::mem::take(&mut pending.has_new_file);
        pending.flushed = Some(Instant::now());
        drop(pending);
        flush(
            &files[usize::from(!has_new_file && files.len() > 1)..],
            has_new_file,
        )
        .inspect_err(|_| self.pending.lock().has_new_file |= has_new_file)?;
        *done = writes;
        Ok(())
    }
}

/// Windows and some file systems cannot, and need not.
pub(super) fn flush_names(dir: &Path) {
    let _ = File::open(dir).and_then(|dir| dir.sync_all());
}

#[cfg(test)]
impl Flusher {
    pub(super) fn is_flushed(&self) -> bool {
        *self.done.lock() == self.pending.lock().writes
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
    use std::{sync::Barrier, thread};

    use super::*;

    #[test]
    fn invalidations_that_come_during_a_flush_share_the_next() {
        const WAITERS: usize = 8;
        let (flusher, file) = (Flusher::default(), Arc::new(tempfile::tempfile().unwrap()));
        let (flushes, meet) = (AtomicU64::new(0), Barrier::new(WAITERS + 1));
        let count = |_: &[Arc<File>], _| {
            flushes.fetch_add(1, SeqCst);
            Ok(())
        };
        flusher.note(&file);
        thread::scope(|scope| {
            for _ in 0..WAITERS {
                scope.spawn(|| {
                    meet.wait();
                    flusher.note(&file);
                    meet.wait();
                    flusher.flush_with(count).unwrap();
                    assert_eq!(flushes.load(SeqCst), 2, "it came after the first began");
                });
            }
            let slow = |files: &[Arc<File>], is_new| {
                meet.wait();
                meet.wait();
                count(files, is_new)
            };
            flusher.flush_with(slow).unwrap();
        });
    }
}
