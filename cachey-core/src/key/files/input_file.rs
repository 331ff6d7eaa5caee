//! The public face of a file argument.

use std::path::{Path, PathBuf};

use crate::key::tag::Tag;
use crate::key::{CacheKey, KeyWriter};

/// An argument that stands for a path and what it holds now: a file's bytes, or the names and
/// bytes of everything under a folder.
///
/// The content is looked at on each call, not when the value is made. A file that has not changed
/// costs a `stat`. If the path is missing, unreadable or not a regular file or folder, or if it
/// changes while the function runs, the function's result is returned and not stored.
#[derive(Clone, Debug)]
pub struct InputFile {
    path: PathBuf,
}

impl InputFile {
    /// Touches no file. A relative path is resolved at each call, as the function would resolve it.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self {
            path: path.as_ref().to_owned(),
        }
    }
}

impl AsRef<Path> for InputFile {
    fn as_ref(&self) -> &Path {
        &self.path
    }
}

#[diagnostic::do_not_recommend]
impl CacheKey for InputFile {
    fn write_key(&self, key: &mut KeyWriter) {
        key.labelled(Tag::InputFile, &self.path);
        key.read_later(&self.path);
    }
}
