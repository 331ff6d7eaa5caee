//! Values that stand for the content of files.

mod digests;
mod file_system;
mod glob;
mod input_file;
mod snapshot;
mod stamp;
mod walk;
mod watch;

pub(crate) use digests::DigestStore;
pub(crate) use glob::{Glob, glob_picks};
pub use input_file::InputFile;
#[cfg(feature = "serde")]
pub(crate) use input_file::split_serialized;
pub(crate) use snapshot::Snapshot;
pub(crate) use walk::Found;
pub(crate) use watch::{Watch, Watched};
