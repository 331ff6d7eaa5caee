//! How a process shows the others that it is still at work.
//!
//! It keeps one file in `running/` locked, and touches it while it holds any claim. The lock shows
//! at once that it has died. The heartbeat shows that it has stopped, and serves alone where
//! locking is unsupported. One file serves all of its claims, so they use up no descriptors.

use std::{
    fs::{File, TryLockError},
    io::{self, Read, Write},
    path::{Path, PathBuf},
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread::{self, Thread},
    time::{Duration, SystemTime},
};

use super::folder::{self, Folder, Id, present};

const BEAT: Duration = Duration::from_millis(500);
/// Several beats, plus the two-second timestamps of the coarsest file systems.
const STALLED_AFTER: Duration = Duration::from_secs(4);
/// Where there is no lock to tell by.
const DEAD_AFTER: Duration = Duration::from_secs(600);

pub(super) type OwnerId = Id<8>;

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
            let mut file = folder.options().create_new(true).open(&path)?;
            if let Err(error) = file.write_all(&id.0) {
                folder::remove(&path)?;
                return Err(error);
            }
            // Until it is locked, a sweep takes it for a dead owner's file.
            if matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)) || !path.exists() {
                continue;
            }
            let (introduce, introduced) = std::sync::mpsc::channel();
            let heart = thread::Builder::new().name("cachey-heartbeat".to_owned());
            // glibc reserves 64 MiB of address space for a thread, which the body may need. Without
            // a heartbeat, another process may repeat a long run.
            let has_room = memmap2::MmapMut::map_anon(1 << 30).is_ok();
            let heart =
                has_room.then(|| heart.spawn(move || introduced.recv().map(|owner| beat(&owner))));
            let owner = Arc::new(Self {
                id,
                path,
                file,
                heart: heart.transpose()?.map(|heart| heart.thread().clone()),
                has_resigned: AtomicBool::new(false),
            });
            let _ = introduce.send(Arc::downgrade(&owner));
            return Ok(owner);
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

    /// Stops the heartbeat for good, so that nobody waits on a lock that could not be removed.
    pub(super) fn resign(&self) {
        self.has_resigned.store(true, Relaxed);
    }

    /// Whether it can take more claims.
    pub(super) fn is_serving(&self) -> bool {
        !self.has_resigned.load(Relaxed) && self.path.exists()
    }

    fn touch(&self) {
        if !self.has_resigned.load(Relaxed) {
            // At worst another process repeats a computation.
            let _ = self.file.set_modified(SystemTime::now());
        }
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

/// Differs between processes even when the program seeds its random numbers, or forks.
pub(super) fn unique_id() -> Id<8> {
    use std::hash::{BuildHasher, RandomState};
    let salt = (std::process::id(), SystemTime::now());
    Id(RandomState::new().hash_one(salt).to_le_bytes())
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

/// A look at an owner's file, under any of its names. It holds a dead owner's lock.
pub(super) struct Probe {
    pub(super) id: OwnerId,
    pub(super) health: Health,
    _file: File,
}

impl Probe {
    pub(super) fn of(path: &Path) -> io::Result<Option<Self>> {
        let Some(mut file) = present(File::open(path))? else {
            return Ok(None);
        };
        // A beat from the future counts by its distance too: clocks get set back.
        let silence = file.metadata()?.modified()?.elapsed();
        let silence = silence.unwrap_or_else(|early| early.duration());
        let health = match file.try_lock() {
            Ok(()) => Health::Dead,
            Err(TryLockError::Error(_)) if silence > DEAD_AFTER => Health::Dead,
            Err(_) if silence > STALLED_AFTER => Health::Stalled,
            Err(_) => Health::Live,
        };
        Ok(Some(Self {
            id: read_id(&mut file),
            health,
            _file: file,
        }))
    }
}

/// Zero for a file that does not say whose it is.
pub(super) fn read_id(file: &mut File) -> OwnerId {
    let mut id = [0; 8];
    Id(file.read_exact(&mut id).map_or([0; 8], |()| id))
}
