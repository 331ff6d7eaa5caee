//! The files of work in progress: locks and drafts.
//!
//! A lock only saves work. It is a hard link to its holder's owner file, which makes it atomic and
//! lets others see the holder's health.
//!
//! A draft keeps results right. It is created before the body runs, and publishing renames it.
//! Invalidating deletes drafts before entries, so an earlier run has nothing left to rename, and no
//! process ever waits for another.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    str::FromStr,
    sync::Arc,
};

use super::{
    folder::{self, EntryId, Folder, Id, present},
    owner::{self, Health, Owner, OwnerId, Probe},
};

/// What a lock or a draft is for.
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
    /// Set for a draft. Every other file is an owner's, under one name or another.
    author: Option<OwnerId>,
}

impl FromStr for Name {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let is_id = |part: &str| part.parse::<Id<8>>().is_ok();
        let (target, author) = match text.split('.').collect::<Vec<_>>()[..] {
            [owner, "owner"] if is_id(owner) => ("upkeep", None),
            [target, "lock"] => (target, None),
            [target, deposed, "lock"] if is_id(deposed) => (target, None),
            [target, author, draft, "tmp"] if is_id(draft) => (target, Some(author.parse()?)),
            _ => return Err(()),
        };
        Ok(Self {
            text: text.to_owned(),
            entry: (target != "upkeep").then(|| target.parse()).transpose()?,
            author,
        })
    }
}

/// Held until dropped.
pub(super) struct Lock {
    /// `None` where locks cannot be made, and everybody works alone.
    path: Option<PathBuf>,
    owner: Arc<Owner>,
}

impl Lock {
    /// `None` when a live process holds it.
    pub(super) fn take(folder: &Folder, owner: &Arc<Owner>, target: Target) -> Option<Self> {
        let path = target.file(folder, "lock");
        let path = match Self::link(folder, owner, target, &path) {
            Ok(true) => Some(path),
            Ok(false) => return None,
            Err(_) => None,
        };
        let owner = Arc::clone(owner);
        Some(Self { path, owner })
    }

    fn link(folder: &Folder, owner: &Owner, target: Target, path: &Path) -> io::Result<bool> {
        let link = |path: &Path| match fs::hard_link(&owner.path, path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
            outcome => outcome.map(|()| true),
        };
        let holder = |path: &Path| Probe::of(path).map(|it| it.map(|it| (it.id, it.health)));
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
            && holder_of(path).is_none_or(|holder| holder == self.owner.id)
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
    published: bool,
}

impl TempFile {
    pub(super) fn begin(folder: &Folder, owner: &Arc<Owner>, target: Target) -> io::Result<Self> {
        let path = target.file(folder, &format!("{}.{}.tmp", owner.id, owner::unique_id()));
        folder.options().create_new(true).open(&path)?;
        Ok(Self {
            path,
            owner: Arc::clone(owner),
            published: false,
        })
    }

    pub(super) fn owner(&self) -> &Arc<Owner> {
        &self.owner
    }

    /// False when the draft has been revoked.
    pub(super) fn publish(
        &mut self,
        folder: &Folder,
        target: &Path,
        fill: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> io::Result<bool> {
        let Some(mut file) = present(folder.options().open(&self.path))? else {
            return Ok(false);
        };
        // No `fsync`: after a power cut, the checksum tells whether the bytes arrived.
        fill(&mut file)?;
        drop(file);
        // The target's folder may be new, or have been removed as empty.
        for _ in 0..4 {
            self.published = present(fs::rename(&self.path, target))?.is_some();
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

/// Deletes the drafts and locks of the chosen entries, whichever process made them.
pub(super) fn revoke(folder: &Folder, chosen: impl Fn(EntryId) -> bool) -> io::Result<()> {
    for name in folder::list::<Name>(&folder.running())? {
        if name.entry.is_some_and(&chosen) {
            folder::remove(&folder.running().join(name.text))?;
        }
    }
    Ok(())
}

/// Deletes what dead processes left behind.
pub(super) fn sweep(folder: &Folder) -> io::Result<()> {
    let mut dead_authors = HashMap::new();
    for name in folder::list::<Name>(&folder.running())? {
        let path = folder.running().join(name.text);
        if let Some(author) = name.author {
            let is_dead = *dead_authors.entry(author).or_insert_with(|| {
                let probe = Probe::of(&owner::path_of(folder, author));
                probe.is_ok_and(|probe| probe.is_none_or(|it| it.health == Health::Dead))
            });
            if is_dead {
                folder::remove(&path)?;
            }
        } else if let Ok(Some(probe)) = Probe::of(&path)
            && probe.health == Health::Dead
        {
            folder::remove(&path)?;
        }
    }
    Ok(())
}
