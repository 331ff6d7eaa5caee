//! How an invalidation reaches the stored results that rest on its subject, without finding them.
//!
//! Each store keeps marks, which invalidations move, and a capped log of the latest invalidations.
//! An entry records the marks that it rests on. It holds while they are the same, or the log shows
//! that it was spared. `docs/internals/invalidation-log.md` has the rules.

#![cfg_attr(
    not(all(feature = "disk", feature = "redis")),
    allow(dead_code, unused_imports, reason = "each store uses a part")
)]

mod debts;
mod dependencies;
mod follower;
mod index;
mod judge;
mod log;
mod logs;
mod marks;
mod memos;
mod news;
#[cfg(all(test, feature = "disk"))]
mod tests;

pub(crate) use cachey_core::terms::{
    FileDependency, Heard, NameHash, Outdated, Subject, SubjectDependency,
};
pub use dependencies::{Dependencies, Position};
pub(crate) use log::{Announcement, Base, Batch, Cursor, Log};
pub(crate) use logs::{Freshness, Logs, View};
pub use marks::Mark;
pub(crate) use marks::{Marks, Slot};
pub(crate) use memos::{Memo, Memos};

pub(crate) fn prefix<const N: usize>(bytes: &[u8]) -> [u8; N] {
    std::array::from_fn(|index| bytes[index])
}

/// `RandomState` is seeded by the operating system, and no program can seed it again.
pub(crate) fn random() -> u64 {
    use std::hash::{BuildHasher, RandomState};
    RandomState::new().hash_one(std::process::id())
}
