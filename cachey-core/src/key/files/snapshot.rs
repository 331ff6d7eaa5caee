//! The state of a file or folder at one moment.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::OsString;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::digests::{DigestStore, digest};
use super::stamp::Stamp;
use crate::key::{Fingerprint, KeyWriter};

pub(in crate::key) struct Snapshot {
    path: PathBuf,
    content: Fingerprint,
    /// Covers every stamp, which shows a change that was undone.
    stamps: Fingerprint,
    /// The stamps alone will show any later write.
    follows_stamps: bool,
}

impl Snapshot {
    pub(in crate::key) fn take(path: &Path, store: Option<&dyn DigestStore>) -> io::Result<Self> {
        Walk::new(Depth::Contents(store)).run(path)
    }

    pub(in crate::key) fn content(&self) -> Fingerprint {
        self.content
    }

    pub(in crate::key) fn is_current(&self) -> bool {
        if self.follows_stamps {
            Walk::new(Depth::Stamps)
                .run(&self.path)
                .is_ok_and(|now| now.stamps == self.stamps)
        } else {
            Self::take(&self.path, None)
                .is_ok_and(|now| (now.stamps, now.content) == (self.stamps, self.content))
        }
    }
}

/// How closely a walk looks at each file.
#[derive(Clone, Copy)]
enum Depth<'a> {
    Stamps,
    Contents(Option<&'a dyn DigestStore>),
}

/// Visits a tree depth first, in order of name, following links.
struct Walk<'a> {
    depth: Depth<'a>,
    /// Read before any `stat`, so that a stamp cannot seem older than it was.
    began: SystemTime,
    content: KeyWriter,
    stamps: KeyWriter,
    follows_stamps: bool,
    /// The order in which folders were entered. Links can lead to one again, or into a loop.
    folders: HashMap<PathBuf, usize>,
    pending: Vec<PathBuf>,
}

impl<'a> Walk<'a> {
    fn new(depth: Depth<'a>) -> Self {
        Self {
            depth,
            began: SystemTime::now(),
            content: KeyWriter::new(),
            stamps: KeyWriter::new(),
            follows_stamps: true,
            folders: HashMap::new(),
            pending: Vec::new(),
        }
    }

    fn run(mut self, root: &Path) -> io::Result<Snapshot> {
        self.visit(root, &fs::metadata(root)?)?;
        while let Some(path) = self.pending.pop() {
            self.visit_entry(&path)
                .map_err(|error| io::Error::new(error.kind(), format!("{path:?}: {error}")))?;
        }
        Ok(Snapshot {
            path: root.to_owned(),
            content: self.content.finish(None).fingerprint(),
            stamps: self.stamps.finish(None).fingerprint(),
            follows_stamps: self.follows_stamps,
        })
    }

    fn visit_entry(&mut self, path: &Path) -> io::Result<()> {
        let metadata = fs::symlink_metadata(path)?;
        if !metadata.is_symlink() {
            return self.visit(path, &metadata);
        }
        self.note(&("link", fs::read_link(path)?));
        match fs::metadata(path) {
            Ok(target) => self.visit(path, &target),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                self.note(&"dangling");
                Ok(())
            }
            Err(error) => Err(error),
        }
    }

    fn visit(&mut self, path: &Path, metadata: &fs::Metadata) -> io::Result<()> {
        let stamp = Stamp::of(metadata)?;
        self.stamps.part(&stamp);
        if metadata.is_dir() {
            self.enter(path)
        } else if !metadata.is_file() {
            // Reading a pipe or a device could block, or take what the function should get.
            Err(io::Error::other(
                "it is neither a regular file nor a folder",
            ))
        } else if let Depth::Contents(store) = self.depth {
            let digest = digest(path, stamp, stamp.is_settled(self.began), store)?;
            self.follows_stamps &= digest.follows_stamp;
            self.content.part(&("file", digest.content));
            Ok(())
        } else {
            Ok(())
        }
    }

    fn enter(&mut self, folder: &Path) -> io::Result<()> {
        let entered = self.folders.len();
        match self.folders.entry(fs::canonicalize(folder)?) {
            Entry::Occupied(earlier) => {
                let position = *earlier.get();
                self.note(&("again", position));
            }
            Entry::Vacant(first) => {
                first.insert(entered);
                let mut names = fs::read_dir(folder)?
                    .map(|entry| Ok(entry?.file_name()))
                    .collect::<io::Result<Vec<OsString>>>()?;
                names.sort_unstable();
                self.note(&("folder", &names));
                self.pending
                    .extend(names.iter().rev().map(|name| folder.join(name)));
            }
        }
        Ok(())
    }

    /// Records the shape of the tree, which both digests cover.
    fn note(&mut self, fact: &impl crate::key::CacheKey) {
        self.content.part(fact);
        self.stamps.part(fact);
    }
}
