//! How an invalidation reaches the stored results that rest on its subject, without finding them.
//!
//! Each store has a log of subjects. An entry is stamped with the position that its store's log had
//! when its run began, and is outdated once one of its subjects is announced after that.

mod dependencies;
mod index;
mod log;
mod logs;
mod quarantine;
#[cfg(all(test, feature = "disk"))]
mod tests;

pub(crate) use cachey_terms::{FileDependency, Heard, Outdated, Subject, SubjectDependency};
pub use dependencies::Dependencies;
pub use log::Position;
#[allow(unused_imports, reason = "each store uses a part")]
pub(crate) use log::{Announcement, Batch, Bookmark, Log};
pub(crate) use logs::Logs;

pub(crate) fn prefix<const N: usize>(bytes: &[u8]) -> [u8; N] {
    std::array::from_fn(|index| bytes[index])
}
