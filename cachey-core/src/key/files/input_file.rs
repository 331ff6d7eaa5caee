//! The public face of a file that a result depends on.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

#[cfg(feature = "serde")]
use serde::{Serialize, Serializer, ser};

use crate::key::tag::Tag;
use crate::key::{CacheKey, KeyWriter};

/// A path and what it holds now: a file's bytes, or the names and bytes of everything under a
/// folder.
///
/// As an argument, it is part of the key. The content is looked at on each call, and a file that
/// has not changed costs a `stat`. If the path is missing, unreadable or not a regular file or
/// folder, or if it changes while the function runs, the result is returned and not stored.
///
/// When the body of a memoized function makes one, that call and its callers depend on the file
/// from then on, and on its absence if it is missing.
///
/// ```
/// use cachey::{InputFile, memoize};
///
/// #[memoize]
/// fn lines(file: &InputFile) -> usize {
///     std::fs::read_to_string(file).map_or(0, |text| text.lines().count())
/// }
///
/// assert!(lines(&InputFile::new("Cargo.toml")) > 0);
/// ```
///
/// It also comes from a `PathBuf`, from `str::parse` and from serde, which sees it as its path.
#[derive(Clone)]
pub struct InputFile(Arc<Inner>);

struct Inner {
    path: PathBuf,
    glob: Option<String>,
    /// `matching` was called on it.
    is_narrowed: AtomicBool,
    /// Its path was handed out, so anything under it may have been read.
    is_opened: AtomicBool,
}

impl InputFile {
    /// The newtype as which it is serialized, so that a serializer of ours can tell it from a path.
    #[cfg(feature = "serde")]
    pub(crate) const SERDE_NAME: &str = "CacheyInputFile";

    /// The public constructors are in `context`, since the running call must hear of them.
    pub(crate) fn unwatched(path: PathBuf, glob: Option<String>) -> Self {
        Self(Arc::new(Inner {
            path,
            glob,
            is_narrowed: AtomicBool::new(false),
            is_opened: AtomicBool::new(false),
        }))
    }

    /// The path, as it was given.
    ///
    /// ```
    /// let file = cachey::InputFile::new("data/rates.csv");
    /// assert_eq!(file.path().extension().unwrap(), "csv");
    /// ```
    pub fn path(&self) -> &Path {
        self.0.is_opened.store(true, Relaxed);
        &self.0.path
    }

    /// The path, for our own use, which does not count as opening it.
    pub(crate) fn name(&self) -> &Path {
        &self.0.path
    }

    pub(crate) fn glob(&self) -> Option<&str> {
        self.0.glob.as_deref()
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        let counts = 2 * size_of::<usize>();
        let glob = self.0.glob.as_ref().map_or(0, String::capacity);
        counts + size_of::<Inner>() + self.0.path.capacity() + glob
    }

    pub(crate) fn note_narrowed(&self) {
        self.0.is_narrowed.store(true, Relaxed);
    }

    /// Lets its watch serve for another of the same name, unless it has been narrowed.
    pub(crate) fn stand_in(&self) -> bool {
        let can = !self.was_only_narrowed();
        self.0.is_opened.fetch_or(can, Relaxed);
        can
    }

    pub(super) fn was_only_narrowed(&self) -> bool {
        self.0.is_narrowed.load(Relaxed) && !self.0.is_opened.load(Relaxed)
    }

    /// As text, since `Path` takes `a/` for `a` and the file system does not.
    pub(crate) fn identity(&self) -> (&std::ffi::OsStr, Option<&str>) {
        (self.name().as_os_str(), self.glob())
    }
}

impl AsRef<Path> for InputFile {
    fn as_ref(&self) -> &Path {
        self.path()
    }
}

/// Compares the paths and patterns as written, and reads no file.
impl PartialEq for InputFile {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for InputFile {}

impl fmt::Debug for InputFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("InputFile");
        fields.field("path", &self.name());
        if let Some(glob) = self.glob() {
            fields.field("matching", &glob);
        }
        fields.finish()
    }
}

#[diagnostic::do_not_recommend]
impl CacheKey for InputFile {
    fn write_key(&self, key: &mut KeyWriter) {
        let name = Name(self.name());
        match self.glob() {
            Some(glob) => key.labelled(Tag::InputFile, &(name, glob)),
            None => key.labelled(Tag::InputFile, &name),
        }
        key.read_later(self);
    }
}

/// Keyed as a path, but not collected as a plain one.
struct Name<'a>(&'a Path);

impl CacheKey for Name<'_> {
    fn write_key(&self, key: &mut KeyWriter) {
        key.text(Tag::Path, self.0.as_os_str().as_encoded_bytes());
    }
}

/// A format for people gets the path alone, which reads back as the whole folder.
#[cfg(feature = "serde")]
impl Serialize for InputFile {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_newtype_struct(Self::SERDE_NAME, &AsText(self))
    }
}

#[cfg(feature = "serde")]
struct AsText<'a>(&'a InputFile);

#[cfg(feature = "serde")]
impl Serialize for AsText<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let path = self.0.name().to_str().filter(|path| !path.contains('\0'));
        let path =
            path.ok_or_else(|| ser::Error::custom("the path is not UTF-8, or holds a NUL"))?;
        match self.0.glob().filter(|_| !serializer.is_human_readable()) {
            // A stored result must come back as it was. No real path holds a NUL.
            Some(glob) => serializer.serialize_str(&format!("{path}\0{glob}")),
            None => serializer.serialize_str(path),
        }
    }
}

#[cfg(feature = "serde")]
pub(crate) fn split_serialized(text: &str) -> Result<(PathBuf, Option<String>), String> {
    match text.split_once('\0') {
        Some((path, glob)) => {
            super::Glob::parse(glob).map(|_| (path.into(), Some(glob.to_owned())))
        }
        None => Ok((text.into(), None)),
    }
}
