//! Arguments that stand for the content of files.

mod digests;
mod input_file;
mod snapshot;
mod stamp;

pub(crate) use digests::DigestStore;
pub use input_file::InputFile;
pub(super) use snapshot::Snapshot;
