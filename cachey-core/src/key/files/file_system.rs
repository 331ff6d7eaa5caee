//! Where a write can leave a file's times as they were, and what can be done about it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{self, Path};
use std::sync::{Mutex, PoisonError};

use super::stamp::Stamp;

static BY_DEVICE: Mutex<BTreeMap<u64, bool>> = Mutex::new(BTreeMap::new());

/// Whether the change time in `stamp`, which is that of `path`, cannot be set back.
///
/// Some file systems have none, and repeat the modification time. Any plain write also leaves the
/// two equal, so it takes the kind of file system to tell. FUSE may be either, and shows a change
/// time of its own by any folder above the file in which the two differ.
pub(super) fn has_change_time(path: &Path, stamp: Stamp) -> bool {
    if stamp.has_two_times() {
        return true;
    }
    let devices = || BY_DEVICE.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(&known) = devices().get(&stamp.device()) {
        return known;
    }
    let Ok(file) = File::open(path) else {
        return false;
    };
    let has_one = !system::may_lack_change_time(&file) || has_two_times_above(path, stamp.device());
    devices().insert(stamp.device(), has_one);
    has_one
}

fn has_two_times_above(path: &Path, device: u64) -> bool {
    let path = path::absolute(path).unwrap_or_default();
    (path.ancestors())
        .filter_map(|folder| Stamp::of(&fs::metadata(folder).ok()?).ok())
        .any(|stamp| stamp.device() == device && stamp.has_two_times())
}

/// Makes the next write through a memory map advance the file's times, and says whether it will.
///
/// Only the first write to a clean page does so, and a page stays dirty until it is written back.
pub(super) use system::expose_mapped_writes;

#[cfg(any(target_os = "linux", target_os = "android"))]
#[allow(unsafe_code, reason = "system calls that the standard library lacks")]
mod system {
    use std::fs::File;
    use std::mem::MaybeUninit;
    use std::os::fd::AsRawFd;
    use std::time::Duration;

    // From `statfs(2)`.
    const EXFAT: u32 = 0x2011_bab0;
    const FAT: u32 = 0x4d44;
    const FUSE: u32 = 0x6573_5546;
    const OVERLAY: u32 = 0x794c_7630;
    const TMPFS: u32 = 0x0102_1994;

    /// The kernel writes a dirty page back after 30 s by default.
    const LONGEST_DIRTY: Duration = Duration::from_secs(120);
    const F_SETSIG: libc::c_int = 10;

    fn kind(file: &File) -> Option<u32> {
        let mut facts = MaybeUninit::<libc::statfs>::uninit();
        // SAFETY: the descriptor is open, and a call that succeeds fills `facts` in.
        unsafe {
            (libc::fstatfs(file.as_raw_fd(), facts.as_mut_ptr()) == 0)
                .then(|| facts.assume_init().f_type as u32)
        }
    }

    pub(super) fn may_lack_change_time(file: &File) -> bool {
        matches!(kind(file), Some(EXFAT | FAT | FUSE))
    }

    pub(in super::super) fn expose_mapped_writes(file: &File, age: Duration) -> bool {
        match kind(file) {
            // Its pages are never written back.
            Some(TMPFS) => has_no_writer(file),
            _ if age > LONGEST_DIRTY => true,
            #[cfg(target_os = "linux")]
            Some(kind) if kind != OVERLAY => {
                let flags = libc::SYNC_FILE_RANGE_WAIT_BEFORE | libc::SYNC_FILE_RANGE_WRITE;
                // SAFETY: it takes no pointer.
                unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, flags) == 0 }
            }
            // Only this slower call reaches the pages of the file under an overlay.
            _ => file.sync_data().is_ok(),
        }
    }

    /// A lease for reading is refused while the file is open or mapped for writing.
    fn has_no_writer(file: &File) -> bool {
        // SAFETY: none of these commands takes a pointer.
        let control = |command, value: libc::c_int| unsafe {
            libc::fcntl(file.as_raw_fd(), command, value) == 0
        };
        // A writer that comes meanwhile raises a signal, and the usual one would end the process.
        control(F_SETSIG, libc::SIGURG)
            && control(libc::F_SETLEASE, libc::F_RDLCK)
            && control(libc::F_SETLEASE, libc::F_UNLCK)
    }
}

#[cfg(not(any(target_os = "linux", target_os = "android")))]
mod system {
    use std::fs::File;
    use std::time::{Duration, UNIX_EPOCH};

    /// Those that do count whole seconds, as SFTP and FAT do.
    pub(super) fn may_lack_change_time(file: &File) -> bool {
        let modified = file.metadata().and_then(|metadata| metadata.modified());
        let since = modified
            .ok()
            .and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        since.is_none_or(|since| since.subsec_nanos() == 0)
    }

    /// Other systems advance the times when they write a page back.
    pub(in super::super) fn expose_mapped_writes(_: &File, _: Duration) -> bool {
        true
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::super::Snapshot;
    use super::*;

    /// No test can mount such a file system, so one that no other test uses is declared to be one.
    #[test]
    fn a_stamp_is_not_trusted_where_the_change_time_only_repeats_the_modification_time() {
        let file = tempfile::NamedTempFile::new_in("/dev/shm")
            .unwrap()
            .into_temp_path();
        fs::write(&file, "rows").unwrap();
        let stamp = Stamp::of(&fs::metadata(&file).unwrap()).unwrap();
        while !stamp.is_settled(std::time::SystemTime::now()) {
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
        let is_trusted = || {
            Snapshot::take(&file, None, None)
                .unwrap()
                .stamps()
                .unwrap()
                .are_settled
        };
        assert!(is_trusted());
        BY_DEVICE.lock().unwrap().insert(stamp.device(), false);
        assert!(!is_trusted());
    }
}
