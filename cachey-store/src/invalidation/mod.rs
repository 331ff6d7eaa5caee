//! How an invalidation reaches the stored results that rest on its subject, without finding them.
//!
//! Each store has a log of subjects. An entry is stamped with the position that its store's log had
//! when its run began, and is outdated once one of its subjects is announced after that.

mod dependencies;
mod index;
mod log;
mod logs;
mod quarantine;
mod subject;
#[cfg(all(test, feature = "disk"))]
mod tests;

pub use dependencies::{Dependencies, FileDependency, SubjectDependency};
#[allow(unused_imports, reason = "each store uses a part")]
pub(crate) use log::{Announcement, Batch, Bookmark, Log};
pub use log::{Heard, Position};
pub(crate) use logs::Logs;
pub use logs::Outdated;
#[cfg(feature = "disk")]
pub(crate) use subject::prefix;
pub use subject::{NameHash, Subject};
