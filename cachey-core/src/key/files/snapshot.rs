//! The state of a file or folder at one moment.

use std::io;
use std::path::{self, Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::digests::{self, DigestStore};
use super::glob::Glob;
use super::walk::{Found, Reading, Survey, Walk, stat};
use crate::clock::time_of_day;
use crate::key::Fingerprint;

/// What a path held, or that it held nothing.
#[derive(Debug)]
pub(crate) struct Snapshot {
    path: PathBuf,
    glob: Option<String>,
    content: Content,
    /// A run wrote it, and this is how that run left it.
    is_output: bool,
    /// Those with which the content was last seen. A snapshot from a store starts with none.
    stamps: Mutex<Option<Stamps>>,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
enum Content {
    Absent,
    Digest(Fingerprint),
    Unreadable,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Stamps {
    pub(super) digest: Fingerprint,
    /// They alone will show any later write.
    pub(super) are_settled: bool,
}

impl Snapshot {
    /// Absence is a state, and no error.
    pub(crate) fn take(
        path: &Path,
        glob: Option<&str>,
        digests: Option<&dyn DigestStore>,
    ) -> io::Result<Self> {
        let (content, stamps) = read(path, glob, digests)?;
        Ok(Self::new(path, glob, content, stamps))
    }

    /// What a stored result says that the path held.
    pub(crate) fn recorded(path: &Path, glob: Option<&str>, content: Option<Fingerprint>) -> Self {
        Self::new(
            path,
            glob,
            content.map_or(Content::Absent, Content::Digest),
            None,
        )
    }

    /// Stands in where [`take`](Self::take) failed. It is never untouched, and never the same.
    pub(crate) fn unreadable(path: &Path, glob: Option<&str>) -> Self {
        Self::new(path, glob, Content::Unreadable, None)
    }

    /// Holds the place of a file that a run is about to write.
    pub(crate) fn to_be_written(path: &Path) -> Self {
        Self::unreadable(path, None).into_output()
    }

    pub(super) fn into_output(mut self) -> Self {
        self.is_output = true;
        self
    }

    pub(crate) fn is_output(&self) -> bool {
        self.is_output
    }

    fn new(path: &Path, glob: Option<&str>, content: Content, stamps: Option<Stamps>) -> Self {
        Self {
            path: path.to_owned(),
            glob: glob.map(str::to_owned),
            content,
            is_output: false,
            stamps: Mutex::new(stamps),
        }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn glob(&self) -> Option<&str> {
        self.glob.as_deref()
    }

    /// `None` when nothing was there, or nothing readable.
    pub(crate) fn content(&self) -> Option<Fingerprint> {
        match self.content {
            Content::Digest(digest) => Some(digest),
            Content::Absent | Content::Unreadable => None,
        }
    }

    pub(crate) fn is_readable(&self) -> bool {
        self.content != Content::Unreadable
    }

    /// The memory that it takes.
    pub(crate) fn bytes(&self) -> usize {
        size_of::<Self>() + self.path.capacity() + self.glob.as_ref().map_or(0, String::capacity)
    }

    /// Whether nothing has been written since the content was last seen, not even the same bytes.
    pub(crate) fn is_untouched(&self) -> bool {
        match self.stamps() {
            Some(stamps) if stamps.are_settled => self.has_stamps(stamps),
            Some(stamps) => read(&self.path, self.glob(), None).is_ok_and(|(content, now)| {
                content == self.content && now.is_some_and(|now| now.digest == stamps.digest)
            }),
            None => self.has_same_content(None),
        }
    }

    /// Whether the path holds what it did. An unchanged file costs one `stat`, and a file that was
    /// only touched is read once.
    pub(crate) fn has_same_content(&self, digests: Option<&dyn DigestStore>) -> bool {
        if self.content == Content::Absent {
            return Found::at(&self.path) == Found::Nothing;
        } else if (self.stamps())
            .is_some_and(|stamps| stamps.are_settled && self.has_stamps(stamps))
        {
            return true;
        }
        match read(&self.path, self.glob(), digests) {
            Ok((content, stamps)) if content == self.content => {
                *self.lock() = stamps;
                true
            }
            _ => false,
        }
    }

    pub(super) fn stamps(&self) -> Option<Stamps> {
        *self.lock()
    }

    fn lock(&self) -> MutexGuard<'_, Option<Stamps>> {
        self.stamps.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn has_stamps(&self, stamps: Stamps) -> bool {
        let now = survey(&self.path, self.glob(), Reading::Nothing);
        now.is_ok_and(|now| now.is_some_and(|now| now.stamps == stamps.digest))
    }
}

/// `None` when nothing is at the path.
pub(super) fn survey(
    path: &Path,
    glob: Option<&str>,
    reading: Reading<'_>,
) -> io::Result<Option<Survey>> {
    let (began, glob) = (time_of_day(), parse(glob)?);
    let walk = |root| Walk::new(path, glob.as_ref(), reading, began).run(&root);
    stat(path)?.map(walk).transpose()
}

fn read(
    path: &Path,
    glob: Option<&str>,
    store: Option<&dyn DigestStore>,
) -> io::Result<(Content, Option<Stamps>)> {
    let (began, parsed) = (time_of_day(), parse(glob)?);
    let Some(root) = stat(path)? else {
        return Ok((Content::Absent, None));
    };
    let walk = |reading| Walk::new(path, parsed.as_ref(), reading, began).run(&root);
    let found = |content, digest, are_settled| {
        let stamps = Stamps {
            digest,
            are_settled,
        };
        Ok((Content::Digest(content), Some(stamps)))
    };
    // A folder's own digest is remembered too, since it may hold more files than can be.
    let name =
        |stamps| path::absolute(path).map(|path| Fingerprint::of(&("folder", path, glob, stamps)));
    if root.is_dir() {
        let stamps = walk(Reading::Nothing)?.stamps;
        if let Some(content) = digests::recall(name(stamps)?, store) {
            return found(content, stamps, true);
        }
    }
    let survey = walk(Reading::All(store))?;
    let is_settled = survey.unsettled.is_empty();
    if root.is_dir() && is_settled {
        digests::remember(name(survey.stamps)?, survey.content, store);
    }
    found(survey.content, survey.stamps, is_settled)
}

fn parse(glob: Option<&str>) -> io::Result<Option<Glob>> {
    glob.map(Glob::parse).transpose().map_err(io::Error::other)
}
