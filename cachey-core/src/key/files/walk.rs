//! Visits a file, or a folder and what is under it.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::OsString;
use std::fs::{self, DirEntry, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::digests::{DigestStore, digest};
use super::file_system::has_change_time;
use super::glob::{Glob, Selection};
use super::stamp::Stamp;
use crate::key::{CacheKey, Fingerprint, KeyWriter};

/// Which files a walk reads. It always reads one that claims to be empty, as those under /proc do.
#[derive(Clone, Copy)]
pub(super) enum Reading<'a> {
    Nothing,
    /// Those that were written so lately that a stamp would not show the next write.
    Unsettled,
    All(Option<&'a dyn DigestStore>),
}

/// What a walk found.
pub(super) struct Survey {
    /// Complete only after [`Reading::All`].
    pub(super) content: Fingerprint,
    /// Covers every name and stamp, which shows a change that was undone.
    pub(super) stamps: Fingerprint,
    /// The files that were read and whose stamps may not show a later write, with their digests.
    pub(super) unsettled: Vec<(PathBuf, Stamp, Fingerprint)>,
}

/// The metadata of what is at `path`, if anything is.
pub(super) fn stat(path: &Path) -> io::Result<Option<Metadata>> {
    match fs::metadata(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        outcome => outcome.map(Some),
    }
}

/// What is at a path, after links.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Found {
    Nothing,
    File,
    /// A folder, a pipe, a device, or what cannot be told.
    Other,
}

impl Found {
    pub(crate) fn at(path: &Path) -> Self {
        match stat(path) {
            // These pass for regular files, and may differ at every read.
            _ if path.starts_with("/proc") || path.starts_with("/sys") => Self::Other,
            Ok(None) => Self::Nothing,
            Ok(Some(metadata)) if metadata.is_file() => Self::File,
            _ => Self::Other,
        }
    }
}

/// Visits a tree depth first, in order of name, following links.
pub(super) struct Walk<'a> {
    root: &'a Path,
    glob: Option<&'a Glob>,
    reading: Reading<'a>,
    /// Read before any `stat`, so that a stamp cannot seem older than it was.
    began: SystemTime,
    content: KeyWriter,
    stamps: KeyWriter,
    unsettled: Vec<(PathBuf, Stamp, Fingerprint)>,
    /// The order in which whole folders were entered. Links can lead to one again, or into a loop.
    whole_folders: HashMap<PathBuf, usize>,
    /// The same for folders that are picked from, with the path by which each was first reached.
    narrowed_folders: HashMap<(PathBuf, Vec<usize>), PathBuf>,
    pending: Vec<Place>,
}

struct Place {
    path: PathBuf,
    kind: Kind,
    /// A folder's path without links, where it is known without asking the file system.
    canonical: Option<PathBuf>,
    selection: Selection,
    /// It is picked out of a folder whose other names do not count.
    is_picked: bool,
}

#[derive(Clone, Copy)]
enum Kind {
    File(Stamp),
    Folder(Stamp),
    Link,
    Special,
}

impl Kind {
    fn of(metadata: &Metadata) -> io::Result<Self> {
        Ok(match metadata.file_type() {
            kind if kind.is_file() => Self::File(Stamp::of(metadata)?),
            kind if kind.is_dir() => Self::Folder(Stamp::of(metadata)?),
            kind if kind.is_symlink() => Self::Link,
            _ => Self::Special,
        })
    }
}

impl<'a> Walk<'a> {
    pub(super) fn new(
        root: &'a Path,
        glob: Option<&'a Glob>,
        reading: Reading<'a>,
        began: SystemTime,
    ) -> Self {
        Self {
            root,
            glob,
            reading,
            began,
            content: KeyWriter::new(),
            stamps: KeyWriter::new(),
            unsettled: Vec::new(),
            whole_folders: HashMap::new(),
            narrowed_folders: HashMap::new(),
            pending: Vec::new(),
        }
    }

    /// `metadata` is the root's.
    pub(super) fn run(mut self, metadata: &Metadata) -> io::Result<Survey> {
        let narrowing = self.glob.filter(|_| metadata.is_dir());
        self.visit(&mut Place {
            path: self.root.to_owned(),
            kind: Kind::of(metadata)?,
            canonical: None,
            selection: narrowing.map_or(Selection::Whole, Glob::start),
            is_picked: false,
        })?;
        while let Some(mut place) = self.pending.pop() {
            self.visit(&mut place).map_err(|error| {
                io::Error::new(error.kind(), format!("{:?}: {error}", place.path))
            })?;
        }
        Ok(Survey {
            content: self.content.finish(None).fingerprint(),
            stamps: self.stamps.finish(None).fingerprint(),
            unsettled: self.unsettled,
        })
    }

    fn visit(&mut self, place: &mut Place) -> io::Result<()> {
        let (path, is_whole) = (&place.path, place.selection == Selection::Whole);
        if place.is_picked {
            self.note(&("picked", self.relative(path)));
        }
        // In a whole folder, a database's log is met anyway.
        let is_alone = place.is_picked || path == self.root || matches!(place.kind, Kind::Link);
        if let Kind::Link = place.kind {
            if is_whole {
                self.note(&("link", fs::read_link(path)?));
            }
            match fs::metadata(path) {
                Ok(target) => place.kind = Kind::of(&target)?,
                Err(error) => {
                    let flaw = broken_link(&error).ok_or(error)?;
                    if is_whole {
                        self.note(&flaw);
                    }
                    return Ok(());
                }
            }
        }
        match place.kind {
            Kind::Folder(stamp) => self.enter(place, stamp),
            _ if !is_whole => Ok(()),
            Kind::File(stamp) if is_alone => {
                self.file(path, stamp)?;
                self.write_ahead_log(path, stamp)
            }
            Kind::File(stamp) => self.file(path, stamp),
            // Reading a pipe or a device could block, or take what the function should get.
            Kind::Link | Kind::Special => Err(io::Error::other(
                "it is neither a regular file nor a folder",
            )),
        }
    }

    fn file(&mut self, path: &Path, stamp: Stamp) -> io::Result<()> {
        self.stamps.part(&stamp);
        let is_settled = stamp.is_settled(self.began) && has_change_time(path, stamp);
        let is_empty = stamp.length() == 0;
        let store = match self.reading {
            Reading::All(store) => store,
            Reading::Unsettled if !is_settled => None,
            _ if is_empty => None,
            _ => return Ok(()),
        };
        let digest = digest(path, stamp, is_settled, store)?;
        self.content.part(&("file", digest.content));
        if is_empty {
            self.stamps.part(&digest.content);
        } else if !digest.follows_stamp {
            self.unsettled
                .push((path.to_owned(), stamp, digest.content));
        }
        Ok(())
    }

    /// SQLite in WAL mode, and DuckDB, keep their latest commits in a file beside the database.
    fn write_ahead_log(&mut self, database: &Path, stamp: Stamp) -> io::Result<()> {
        /// A database is made of whole pages, so few other files cost a look.
        const SMALLEST_PAGE: u64 = 512;

        if stamp.length() == 0 || !stamp.length().is_multiple_of(SMALLEST_PAGE) {
            return Ok(());
        }
        let database = match database.is_symlink() {
            true => fs::canonicalize(database)?,
            false => database.to_owned(),
        };
        for ending in ["-wal", ".wal"] {
            let mut log = database.clone();
            log.as_mut_os_string().push(ending);
            // A reader leaves an empty one.
            if let Some(found) = (fs::metadata(&log).ok()).filter(|it| it.is_file() && it.len() > 0)
            {
                self.note(&ending);
                self.file(&log, Stamp::of(&found)?)?;
            }
        }
        Ok(())
    }

    fn enter(&mut self, folder: &mut Place, stamp: Stamp) -> io::Result<()> {
        let canonical = match folder.canonical.take() {
            Some(known) => known,
            None => fs::canonicalize(&folder.path)?,
        };
        if self.is_entered_again(folder, &canonical) {
            return Ok(());
        }
        let mut entries = fs::read_dir(&folder.path)?
            .map(|entry| entry.map(|entry| (entry.file_name(), entry)))
            .collect::<io::Result<Vec<(OsString, DirEntry)>>>()?;
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        let is_whole = folder.selection == Selection::Whole;
        if is_whole {
            self.stamps.part(&stamp);
            let names: Vec<_> = entries.iter().map(|(name, _)| name.clone()).collect();
            self.note(&("folder", &names));
        }
        for (name, entry) in entries.into_iter().rev() {
            let selection = match (&folder.selection, self.glob) {
                (Selection::Part(steps), Some(glob)) => glob.descend(steps, &name),
                _ => Selection::Whole,
            };
            if let Selection::Part(steps) = &selection
                && (steps.is_empty() || entry.file_type()?.is_file())
            {
                continue;
            }
            // Asking through the open folder takes no longer in a deep tree.
            let kind = Kind::of(&entry.metadata()?)?;
            self.pending.push(Place {
                path: folder.path.join(&name),
                kind,
                canonical: matches!(kind, Kind::Folder(_)).then(|| canonical.join(&name)),
                is_picked: !is_whole && selection == Selection::Whole,
                selection,
            });
        }
        Ok(())
    }

    /// Notes a folder that was entered before, in place of what it holds.
    fn is_entered_again(&mut self, folder: &Place, canonical: &Path) -> bool {
        let path = self.relative(&folder.path);
        if let Selection::Part(steps) = &folder.selection {
            let key = (canonical.to_owned(), steps.clone());
            let first = self.narrowed_folders.entry(key).or_insert(path.to_owned());
            let earlier = (first != path).then(|| first.clone());
            return earlier.is_some_and(|earlier| {
                self.note(&("again", path, earlier));
                true
            });
        }
        let entered = self.whole_folders.len();
        match self.whole_folders.entry(canonical.to_owned()) {
            Entry::Occupied(earlier) => {
                let position = *earlier.get();
                self.note(&("again", position));
                true
            }
            Entry::Vacant(first) => {
                first.insert(entered);
                false
            }
        }
    }

    fn relative<'p>(&self, path: &'p Path) -> &'p Path {
        path.strip_prefix(self.root).unwrap_or(path)
    }

    /// Records the shape of the tree, which both digests cover.
    fn note(&mut self, fact: &impl CacheKey) {
        self.content.part(fact);
        self.stamps.part(fact);
    }
}

/// How a link leads nowhere, if that is what `error` says.
fn broken_link(error: &io::Error) -> Option<&'static str> {
    match error.kind() {
        ErrorKind::NotFound => Some("dangling"),
        ErrorKind::NotADirectory => Some("through a file"),
        // `ErrorKind::FilesystemLoop` is not stable.
        #[cfg(unix)]
        _ if error.raw_os_error() == Some(libc::ELOOP) => Some("looping"),
        _ => None,
    }
}
