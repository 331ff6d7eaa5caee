//! Tables that are read without a lock. All of memory's `unsafe` is here, behind a safe interface.
//!
//! Each function has a [table]: a directory of [pages](page), found by the hash's top bits. A page is
//! the unit of [locking](locked), of growth and of sampling. Its version is its lock, and a reader checks
//! that before and after it copies a cell, so a number is read with no write to shared memory.
//!
//! Two things can be freed under a reader, and each has its protection:
//!
//! - Pages, directories and ghosts are read only during a [visit](visits), which runs no user code. They
//!   are freed seldom, so the freeing thread pays for the ordering, and a visit costs two plain stores.
//! - A [box](boxed) is read while its value is cloned, and is freed with each eviction. It counts its
//!   owners, and a hit spares that shared count by publishing a [hazard](hazards).

mod barrier;
mod boxed;
mod hazards;
mod locked;
#[cfg(all(test, cachey_loom))]
mod orderings;
mod page;
mod sync;
mod table;
mod visits;

pub(super) use boxed::{Boxed, View};
pub(super) use locked::{Content, Locked};
pub(crate) use page::Unfound;
pub(super) use page::{At, Found};
pub(super) use sync::{pause, prefetch};
pub(super) use table::Tables;
pub(super) use visits::{Published, Visitor};
