//! The files of work in progress: locks and temporary files.
//!
//! A lock only saves work. It is a hard link to its holder's owner file, which makes it atomic and
//! lets others see the holder's health.
//!
//! A temporary file keeps results right. It is created before the body runs, and publishing renames it.
//! Invalidating deletes temporary files before entries, so an earlier run has nothing left to rename, and no
//! process ever waits for another.

use std::{
    collections::{HashMap, HashSet},
    fs::{self, File},
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    str::FromStr,
    sync::Arc,
};

use super::{
    folder::{self, EntryId, Folder, Id, present},
    owner::{self, Health, Owner, OwnerId, OwnerStatus},
};

/// What a lock or a temporary file is for.
#[derive(Clone, Copy, Debug)]
pub(super) enum Target {
    Entry(EntryId),
    /// The folder's own records, and eviction.
    Upkeep,
}

impl Target {
    fn file(self, folder: &Folder, suffix: &str) -> PathBuf {
        folder.running().join(match self {
            Self::Entry(id) => format!("{id}.{suffix}"),
            Self::Upkeep => format!("upkeep.{suffix}"),
        })
    }
}

/// The name of a file of ours in `running/`.
struct Name {
    text: String,
    entry: Option<EntryId>,
    kind: Kind,
}

#[derive(Clone, Copy, Eq, PartialEq)]
enum Kind {
    /// An owner's file, under one name or another.
    Owner,
    /// With its author.
    Temporary(OwnerId),
    Contested,
}

impl FromStr for Name {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let is_id = |part: &str| part.parse::<Id<8>>().is_ok();
        let (target, kind) = match text.split('.').collect::<Vec<_>>()[..] {
            [owner, "owner"] if is_id(owner) => ("upkeep", Kind::Owner),
            [target, "lock"] => (target, Kind::Owner),
            [target, deposed, "lock"] if is_id(deposed) => (target, Kind::Owner),
            [target, author, serial, "tmp"] if is_id(serial) => {
                (target, Kind::Temporary(author.parse()?))
            }
            [target, "contested"] => (target, Kind::Contested),
            _ => return Err(()),
        };
        Ok(Self {
            text: text.to_owned(),
            entry: (target != "upkeep").then(|| target.parse()).transpose()?,
            kind,
        })
    }
}

/// Held until dropped.
pub(super) struct Lock {
    /// `None` where locks cannot be made, and everybody works alone.
    path: Option<PathBuf>,
    owner: Arc<Owner>,
    /// It was taken from a holder that had stopped or died.
    pub(super) was_seized: bool,
}

impl Lock {
    /// `None` when a live process holds it.
    pub(super) fn take(folder: &Folder, owner: &Arc<Owner>, target: Target) -> Option<Self> {
        let path = target.file(folder, "lock");
        let mut was_seized = false;
        let path = match Self::link(folder, owner, target, &path, &mut was_seized) {
            Ok(true) => Some(path),
            Ok(false) => return None,
            Err(_) => None,
        };
        let owner = Arc::clone(owner);
        Some(Self {
            path,
            owner,
            was_seized,
        })
    }

    /// False where locks cannot be made.
    pub(super) fn is_real(&self) -> bool {
        self.path.is_some()
    }

    fn link(
        folder: &Folder,
        owner: &Owner,
        target: Target,
        path: &Path,
        was_seized: &mut bool,
    ) -> io::Result<bool> {
        let link = |path: &Path| match fs::hard_link(&owner.path, path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
            outcome => outcome.map(|()| true),
        };
        let holder = |path: &Path| OwnerStatus::of(path).map(|it| it.map(|it| (it.id, it.health)));
        for _ in 0..8 {
            if link(path)? {
                return Ok(true);
            }
            let deposed = match holder(path)? {
                Some((_, Health::Live)) => return Ok(false),
                Some((id, _)) if id == owner.id => return Ok(false),
                Some((id, _)) => id,
                None => continue,
            };
            *was_seized = true;
            // Only the one waiter that makes this link may replace that holder.
            let succession = target.file(folder, &format!("{deposed}.lock"));
            if link(&succession)? {
                if holder_of(path) == Some(deposed) {
                    fs::rename(&succession, path)?;
                    let _ = sweep(folder);
                    return Ok(true);
                }
            } else if let Some((_, Health::Live)) = holder(&succession)? {
                return Ok(false);
            }
            folder::remove(&succession)?;
        }
        Err(io::Error::other("the lock keeps changing hands"))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // It may have passed to another while this process was stopped.
        if let Some(path) = &self.path
            && holder_of(path).is_none_or(|it| [self.owner.id, owner::NOBODY].contains(&it))
            && folder::remove(path).is_err()
        {
            self.owner.resign();
        }
    }
}

fn holder_of(lock: &Path) -> Option<OwnerId> {
    Some(owner::read_id(&mut File::open(lock).ok()?))
}

/// A file to be filled and renamed into place. Dropping it deletes it.
pub(super) struct TempFile {
    path: PathBuf,
    owner: Arc<Owner>,
    is_used: bool,
    published: bool,
}

impl TempFile {
    pub(super) fn begin(folder: &Folder, owner: &Arc<Owner>, target: Target) -> io::Result<Self> {
        let path = target.file(folder, &format!("{}.{}.tmp", owner.id, owner::unique_id()));
        folder.options().create_new(true).open(&path)?;
        Ok(Self {
            path,
            owner: Arc::clone(owner),
            is_used: false,
            published: false,
        })
    }

    pub(super) fn owner(&self) -> &Arc<Owner> {
        &self.owner
    }

    /// False when the temporary file has been revoked.
    pub(super) fn publish(
        &mut self,
        folder: &Folder,
        target: &Path,
        fill: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> io::Result<bool> {
        let Some(mut file) = present(folder.options().open(&self.path))? else {
            return Ok(false);
        };
        // An attempt on a full disk may have left some bytes.
        if std::mem::replace(&mut self.is_used, true) {
            file.set_len(0)?;
        }
        // No `fsync`: after a power cut, the checksum tells whether the bytes arrived.
        fill(&mut file)?;
        drop(file);
        // The target's folder may be new, or have been removed as empty.
        for _ in 0..4 {
            let rename = || present(fs::rename(&self.path, target));
            self.published = match rename() {
                Err(refusal) if folder.set_aside(target, &refusal) => rename()?.is_some(),
                outcome => outcome?.is_some(),
            };
            if self.published || !self.path.exists() {
                return Ok(self.published);
            }
            present(folder.create_dir(target.parent().unwrap_or(target)))?;
        }
        Err(ErrorKind::NotFound.into())
    }
}

impl Drop for TempFile {
    fn drop(&mut self) {
        if !self.published {
            let _ = folder::remove(&self.path);
        }
    }
}

/// Deletes the temporary files and locks of the chosen entries, whichever process made them.
pub(super) fn revoke(folder: &Folder, chosen: impl Fn(EntryId) -> bool) -> io::Result<()> {
    for name in folder::list::<Name>(&folder.running())? {
        if name.entry.is_some_and(&chosen) && name.kind != Kind::Contested {
            folder::remove(&folder.running().join(name.text))?;
        }
    }
    Ok(())
}

/// The temporary files of an entry's runs, whichever process made them.
pub(super) fn temporaries(folder: &Folder, id: EntryId) -> io::Result<Vec<PathBuf>> {
    let names = folder::list::<Name>(&folder.running())?.into_iter();
    let names = names.filter(|it| it.entry == Some(id) && matches!(it.kind, Kind::Temporary(_)));
    Ok(names.map(|name| folder.running().join(name.text)).collect())
}

/// A file that is present while the entry may have a run that does not hold its lock.
pub(super) fn contested(folder: &Folder, id: EntryId) -> PathBuf {
    Target::Entry(id).file(folder, "contested")
}

/// Deletes what dead processes and finished contests left behind.
pub(super) fn sweep(folder: &Folder) -> io::Result<()> {
    let mut dead_authors = HashMap::new();
    let names = folder::list::<Name>(&folder.running())?;
    let temporaries = names
        .iter()
        .filter(|it| matches!(it.kind, Kind::Temporary(_)));
    let running: HashSet<_> = temporaries.map(|it| it.entry).collect();
    for name in names {
        let path = folder.running().join(name.text);
        if name.kind == Kind::Contested {
            if !running.contains(&name.entry) {
                folder::remove(&path)?;
            }
        } else if let Kind::Temporary(author) = name.kind {
            let is_dead = *dead_authors.entry(author).or_insert_with(|| {
                let status = OwnerStatus::of(&owner::path_of(folder, author));
                status.is_ok_and(|status| status.is_none_or(|it| it.health == Health::Dead))
            });
            // An entry that was set aside may still be mapped.
            if is_dead
                && let Err(error) = folder::remove(&path)
                && author != owner::NOBODY
            {
                return Err(error);
            }
        } else if let Ok(Some(status)) = OwnerStatus::of(&path)
            && status.health == Health::Dead
        {
            folder::remove(&path)?;
        }
    }
    Ok(())
}
