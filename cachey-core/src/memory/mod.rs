//! The results in memory, the keys that are running, and the one byte budget.
//!
//! # Hits
//!
//! A hit takes no lock: see [`raw`]. A number under a short key lives in its cell, and any other
//! result in a box. A hit notes its use in the cell, and skips even that for an entry that is already
//! as hot as can be recorded, so threads that share hot keys only read them.
//!
//! # Changes
//!
//! A miss [claims] its key with a placeholder cell, whose place its result later takes. A [writer]
//! locks one page at a time. A victim may be any function's entry: the writer chooses its [victims]
//! with no lock held, evicts each under its own page's, and keeps the room that it made as credit
//! until its entry is in. While results are [cheap](pace), it first tries the newcomer's page. What
//! leaves the cache is handed to the caller as [`Released`], so no `Clone`, `Drop` or waker runs under
//! any lock.
//!
//! # Lock order
//!
//! The lock of `resize`, the writer's own sampler, the learner; or the lock of the directories, then
//! a page; then a flight, the indexes, a refresh's set of keys, or what waits to be freed.

#[cfg(all(test, not(cachey_loom)))]
#[path = "tests/access.rs"]
mod access;
mod claims;
mod counts;
mod entry;
mod growing;
mod kept;
mod pace;
mod raw;
mod read;
mod released;
mod seat;
mod state;
#[cfg(all(test, not(any(cachey_shuttle, cachey_loom))))]
mod tests;
mod victims;
mod word;
mod writer;

pub(crate) use self::claims::Claimed;
pub(crate) use self::kept::{Kept, Weight};
pub(crate) use self::raw::Unfound;
pub(crate) use self::released::Released;
pub(crate) use self::state::Memory;
pub(crate) use self::writer::{Finished, Offer};
