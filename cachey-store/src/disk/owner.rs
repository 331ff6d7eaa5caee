//! How a process shows the others that it is still at work.
//!
//! It keeps one file in `running/` locked, and touches it while it holds any claim. The lock shows
//! at once that it has died. The heartbeat shows that it has stopped, and serves alone where
//! locking is unsupported or does not reach from one host to another. One file serves all of its
//! claims, so they use up no descriptors.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Read, Write},
    path::{Path, PathBuf},
    sync::{
        Arc, LazyLock, Weak,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread::{self, Thread},
    time::{Duration, SystemTime},
};

pub(super) use super::id::unique_id;
use super::{
    folder::{self, Folder, Id, present},
    parallel,
};

const BEAT: Duration = Duration::from_millis(500);
/// Several beats, plus the two-second timestamps of the coarsest file systems.
const STALLED_AFTER: Duration = Duration::from_secs(4);
/// Where there is no lock to tell by.
const DEAD_AFTER: Duration = Duration::from_secs(600);
/// Where there is no heartbeat either.
const FORGOTTEN_AFTER: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// NTFS allows 1,024 links to a file, ext3 32,000 and ext4 65,000.
const MOST_LOCKS: usize = if cfg!(windows) { 1_000 } else { 30_000 };

pub(super) type OwnerId = Id<8>;
/// Stands for the owner of a file that does not say whose it is.
pub(super) const NOBODY: OwnerId = Id([0; 8]);

/// Names the kernel that keeps this process's locks. Containers on one host share it.
static HOST: LazyLock<Id<8>> = LazyLock::new(|| {
    #[cfg(target_os = "linux")]
    let name = fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    #[cfg(all(unix, not(target_os = "linux")))]
    let name = rustix::system::uname().nodename().to_bytes().to_vec();
    // Windows has no network folder whose locks are local.
    #[cfg(not(unix))]
    let name = Vec::new();
    Id::of(blake3::hash(&name).into())
});

/// What an owner's file says.
#[derive(Clone, Copy)]
struct Identity {
    id: OwnerId,
    host: Id<8>,
    has_heartbeat: bool,
}

impl Identity {
    const LEN: usize = 25;

    fn to_bytes(self) -> Vec<u8> {
        let mut bytes = [&self.id.0[..], &self.host.0, &[self.has_heartbeat.into()]].concat();
        bytes.extend(Id::<8>::of(blake3::hash(&bytes).into()).0);
        bytes
    }

    /// `None` for a file that is cut short or damaged.
    fn read(file: &mut File) -> Option<Self> {
        let mut bytes = [0; Self::LEN];
        file.read_exact(&mut bytes).ok()?;
        let identity = Self {
            id: Id(*bytes.first_chunk()?),
            host: Id(*bytes[8..].first_chunk()?),
            has_heartbeat: bytes[16] != 0,
        };
        (identity.to_bytes() == bytes).then_some(identity)
    }
}

/// This process, as one opened folder knows it.
#[derive(Debug)]
pub(super) struct Owner {
    pub(super) id: OwnerId,
    pub(super) path: PathBuf,
    file: File,
    heart: Option<Thread>,
    has_resigned: AtomicBool,
}

impl Owner {
    pub(super) fn enter(folder: &Folder) -> io::Result<Arc<Self>> {
        for _ in 0..4 {
            let id = unique_id();
            let path = path_of(folder, id);
            let file = folder.options().create_new(true).open(&path)?;
            let is_locked = match file.try_lock_shared() {
                // Until it is locked, a sweep takes it for a dead owner's file.
                Err(TryLockError::WouldBlock) => continue,
                outcome => outcome.is_ok(),
            };
            let (introduce, introduced) = std::sync::mpsc::channel();
            let heart = thread::Builder::new().name("cachey-heartbeat".to_owned());
            let heart = (!is_locked || parallel::has_room_for_threads())
                .then(|| heart.spawn(move || introduced.recv().map(|owner| beat(&owner))));
            let owner = Arc::new(Self {
                id,
                path,
                file,
                heart: heart.and_then(Result::ok).map(|it| it.thread().clone()),
                has_resigned: AtomicBool::new(false),
            });
            let identity = Identity {
                id,
                host: *HOST,
                has_heartbeat: owner.heart.is_some(),
            };
            (&owner.file).write_all(&identity.to_bytes())?;
            if owner.is_serving() {
                let _ = introduce.send(Arc::downgrade(&owner));
                return Ok(owner);
            }
        }
        Err(io::Error::other("its files are removed as they are made"))
    }

    /// A share for a claim to hold. The heart beats while there is one.
    pub(super) fn engage(self: &Arc<Self>) -> Arc<Self> {
        let share = Arc::clone(self);
        self.touch();
        self.heart.iter().for_each(Thread::unpark);
        share
    }

    /// Whether its file can take another link. A claim holds two shares.
    pub(super) fn has_room(self: &Arc<Self>) -> bool {
        Arc::strong_count(self) / 2 < MOST_LOCKS
    }

    /// Has nobody wait for it again, as on a lock that could not be removed.
    pub(super) fn resign(&self) {
        self.has_resigned.store(true, Relaxed);
        let _ = self.file.set_len(0);
    }

    /// Whether it can take more claims.
    pub(super) fn is_serving(&self) -> bool {
        !self.has_resigned.load(Relaxed)
            && fs::metadata(&self.path).is_ok_and(|file| file.len() == Identity::LEN as u64)
    }

    fn touch(&self) {
        // At worst another process repeats a computation.
        let _ = self.file.set_modified(SystemTime::now());
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        let _ = folder::remove(&self.path);
        self.heart.iter().for_each(Thread::unpark);
    }
}

fn beat(owner: &Weak<Owner>) {
    while owner.strong_count() > 0 {
        // The one share is the store's own, so no claim is held.
        if owner.strong_count() == 1 {
            thread::park();
        }
        thread::sleep(BEAT);
        owner.upgrade().inspect(|owner| owner.touch());
    }
}

pub(super) fn path_of(folder: &Folder, id: OwnerId) -> PathBuf {
    folder.running().join(format!("{id}.owner"))
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Health {
    Live,
    /// Not worth waiting for, but it may yet resume.
    Stalled,
    Dead,
}

/// How an owner is doing, by its file under any of its names. It holds a dead owner's lock.
pub(super) struct OwnerStatus {
    pub(super) id: OwnerId,
    pub(super) health: Health,
    _file: File,
}

impl OwnerStatus {
    pub(super) fn of(path: &Path) -> io::Result<Option<Self>> {
        let Some(mut file) = present(File::open(path))? else {
            return Ok(None);
        };
        // A beat from the future counts by its distance too: clocks get set back.
        let silence = file.metadata()?.modified()?.elapsed();
        let silence = silence.unwrap_or_else(|early| early.duration());
        let identity = Identity::read(&mut file);
        let has_heartbeat = identity.is_none_or(|it| it.has_heartbeat);
        let lock = file.try_lock();
        let is_held = matches!(lock, Err(TryLockError::WouldBlock));
        let longest_silence = if has_heartbeat {
            DEAD_AFTER
        } else {
            FORGOTTEN_AFTER
        };
        // On some mounts another host's lock looks free from here.
        let is_released = lock.is_ok() && identity.is_none_or(|it| it.host == *HOST);
        let shows_life = silence <= STALLED_AFTER || (is_held && !has_heartbeat);
        let health = if is_released || (!is_held && silence > longest_silence) {
            Health::Dead
        } else if identity.is_some() && shows_life {
            Health::Live
        } else {
            Health::Stalled
        };
        Ok(Some(Self {
            id: identity.map_or(NOBODY, |it| it.id),
            health,
            _file: file,
        }))
    }
}

pub(super) fn read_id(file: &mut File) -> OwnerId {
    Identity::read(file).map_or(NOBODY, |it| it.id)
}
