//! What the compiler was asked to build, and what it was given to build it with.

mod flags;
mod identity;
mod invocation;
mod libraries;
mod lock_file;
mod manifest;
mod profiles;
mod units;

pub use invocation::Build;
pub(crate) use libraries::{Libraries, Library, LibraryId, Origin, read_unedited};
pub(crate) use manifest::Manifest;
