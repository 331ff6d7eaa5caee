//! Values that stand for the content of files.

mod digests;
mod glob;
mod input_file;
mod snapshot;
mod stamp;
mod walk;
mod watch;

pub(crate) use digests::DigestStore;
pub use input_file::InputFile;
pub(crate) use snapshot::Snapshot;
pub(crate) use watch::{Watch, Watched};
