//! One run's standing among the other runs of its entry, in any process.
//!
//! Listing `running/` takes as long as the folder has runs, which is the depth of a recursion. So it
//! is listed only when the entry's lock, or its mark of a contest, shows that there is another.

use std::{fs::File, io, path::PathBuf, sync::Arc, time::SystemTime};

use super::{
    folder::{self, EntryId, Folder},
    owner::Owner,
    running::{self, Lock, Target, TempFile},
};
use crate::Access;

pub(super) struct Standing {
    folder: Folder,
    id: EntryId,
    began: SystemTime,
    /// The temporary files of the runs that began before this one.
    earlier: Vec<PathBuf>,
    file: TempFile,
    lock: Option<Lock>,
    /// Dropped after the file.
    _contest: Option<Contest>,
}

/// Clears the mark of a contest once no run is left in it.
struct Contest(Folder);

impl Drop for Contest {
    fn drop(&mut self) {
        let _ = running::sweep(&self.0);
    }
}

impl Standing {
    /// `None` when it gives way to the holder of the lock.
    pub(super) fn begin(
        folder: &Folder,
        owner: &Arc<Owner>,
        id: EntryId,
        access: Access,
    ) -> io::Result<Option<Self>> {
        let (target, mark) = (Target::Entry(id), running::contested(folder, id));
        let mut lock = Lock::take(folder, owner, target);
        if lock.is_none() && access == Access::Share {
            return Ok(None);
        }
        let is_contested = lock.as_ref().is_none_or(|it| it.was_seized) || mark.exists();
        let mut earlier = Vec::new();
        if is_contested || !lock.as_ref().is_some_and(Lock::is_real) {
            match access {
                Access::Overwrite => {
                    drop(lock);
                    running::revoke(folder, |other| other == id)?;
                    lock = Lock::take(folder, owner, target);
                }
                Access::Share | Access::Alone => earlier = running::temporaries(folder, id)?,
                Access::Beside => {}
            }
        }
        let file = TempFile::begin(folder, owner, target)?;
        if is_contested {
            folder.options().create(true).open(mark)?;
        }
        Ok(Some(Self {
            folder: folder.clone(),
            id,
            began: SystemTime::now(),
            earlier,
            file,
            lock,
            _contest: is_contested.then(|| Contest(folder.clone())),
        }))
    }

    pub(super) fn owner(&self) -> &Arc<Owner> {
        self.file.owner()
    }

    /// Puts a result that was `made` at that time in place. False when the run has been revoked.
    pub(super) fn publish(
        &mut self,
        made: Option<SystemTime>,
        fill: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> io::Result<bool> {
        // An earlier run that ends later must not replace it. A copy from another tier may be older.
        let overtakes = made.is_some_and(|made| made >= self.began);
        let fill = |file: &mut File| {
            fill(file)?;
            let mut overtaken = self.earlier.iter().filter(|_| overtakes);
            overtaken.try_for_each(|path| folder::remove(path).map(drop))
        };
        let published = (self.file).publish(&self.folder, &self.folder.entry(self.id), fill)?;
        // Waiters need not sit through an eviction.
        self.lock = None;
        Ok(published)
    }
}
