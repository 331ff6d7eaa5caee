//! What a stored result rests on besides its key.

use std::ffi::OsString;
use std::path::PathBuf;

use super::{Digest, Subject};

/// A file or folder, and what it held.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct FileDependency {
    /// As it was given.
    pub path: PathBuf,
    /// The pattern that narrowed a folder.
    pub glob: Option<String>,
    /// `None` when nothing was there.
    pub content: Option<Digest>,
}

/// An environment variable, and what it held.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct VariableDependency {
    /// As it was read.
    pub name: OsString,
    /// Of its value. `None` when it was not set.
    pub digest: Option<Digest>,
}

/// A subject, with what to call it.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct SubjectDependency {
    /// What would be announced.
    pub subject: Subject,
    /// The function's name, or where the tag was set.
    pub label: String,
    /// It belongs to another cache.
    pub is_foreign: bool,
}
