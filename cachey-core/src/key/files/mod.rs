//! Values that stand for the content of files.

#![allow(dead_code, reason = "the call context is about to use the rest")]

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
#[allow(unused_imports, reason = "the call context is about to use it")]
pub(crate) use watch::{Watch, Watched};
