//! Making an `InputFile`, which the running call then depends on.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::str::FromStr;

#[cfg(feature = "serde")]
use serde::{Deserialize, Deserializer, de};

use super::watch::declarers;
use crate::Error;
use crate::key::{Glob, InputFile};
use crate::record::link_outside;

impl InputFile {
    /// A relative path is resolved at each use, as the function would resolve it.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self::make(path.as_ref().to_owned(), None)
    }

    /// Every `InputFile` that a user gets comes from here.
    fn make(path: PathBuf, glob: Option<String>) -> Self {
        link_outside();
        let file = Self::unwatched(path, glob);
        declarers().for_each(|reads| reads.watch(&file));
        file
    }

    /// Narrows a folder to the files that match `glob`. Others may then change freely.
    ///
    /// ```
    /// let tables = cachey::InputFile::new("data").matching("*.{csv,tsv}")?;
    /// assert_eq!(tables.path(), std::path::Path::new("data"));
    /// # Ok::<(), cachey::Error>(())
    /// ```
    ///
    /// As in a `.gitignore`, a pattern with no `/` matches names at any depth, one with a `/` starts
    /// at the folder, and a folder that matches counts whole. `*`, `?` and `[a-z]` match within a
    /// name, `**` matches any number of folders, and `{a,b}` matches either.
    ///
    /// # Errors
    ///
    /// When the pattern is malformed or leads out of the folder, or the folder is narrowed already.
    pub fn matching(&self, glob: impl AsRef<str>) -> Result<InputFile, Error> {
        let glob = glob.as_ref();
        let checked = match self.glob() {
            Some(earlier) => Err(format!("it is already narrowed to {earlier:?}")),
            None => Glob::parse(glob),
        };
        checked.map_err(|why| {
            let path = self.name();
            Error::new(format_args!("cannot narrow {path:?} to {glob:?}: {why}"))
        })?;
        self.note_narrowed();
        Ok(Self::make(self.name().to_owned(), Some(glob.to_owned())))
    }
}

impl From<PathBuf> for InputFile {
    fn from(path: PathBuf) -> Self {
        Self::make(path, None)
    }
}

impl FromStr for InputFile {
    type Err = Infallible;

    fn from_str(path: &str) -> Result<Self, Infallible> {
        Ok(Self::new(path))
    }
}

#[cfg(feature = "serde")]
impl<'de> Deserialize<'de> for InputFile {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(Self::SERDE_NAME, FromText)
    }
}

#[cfg(feature = "serde")]
struct FromText;

#[cfg(feature = "serde")]
impl<'de> de::Visitor<'de> for FromText {
    type Value = InputFile;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a path")
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, text: D) -> Result<InputFile, D::Error> {
        text.deserialize_str(self)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<InputFile, E> {
        let (path, glob) = crate::key::split_serialized(text).map_err(E::custom)?;
        Ok(InputFile::make(path, glob))
    }
}
