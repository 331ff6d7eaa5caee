//! What the compiler was asked to build, and what it was given to build it with.

mod flags;
mod identity;
mod invocation;
mod libraries;
mod library;
mod lock_file;
mod manifest;
mod profiles;
mod units;

pub use invocation::Build;
pub(crate) use libraries::Libraries;
pub(crate) use library::{Library, LibraryId, Origin, read_unedited};
pub(crate) use manifest::Manifest;
