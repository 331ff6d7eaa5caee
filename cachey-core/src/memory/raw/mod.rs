//! A hash table that is read without a lock. All of the memory tier's `unsafe` is in [`table`],
//! [`reader`], [`editor`], [`boxed`] and [`mod@prefetch`], behind a safe interface.
//!
//! A reader takes a [hazard](hazards) and marks it with its key's hash, which protects every box and
//! array of that key's shard. Having found a box, it narrows the hazard to that box alone, and only
//! then runs user code.
//!
//! A writer removes what is to go, passes a fence, and looks at every hazard. The fence and the
//! reader's compare-and-swap are both sequentially consistent, so either the reader cannot find what
//! was removed, or the writer sees its hazard. The writer waits out a search, which lasts for a few
//! instructions. It does not wait for a box in use: that becomes an orphan, which the last reader to
//! leave it frees. So at most one box for each hazard outlives its removal. A value that lives in the
//! table has nothing to free, and its writer looks at no hazard.

mod array;
mod boxed;
mod editor;
mod group;
mod hazards;
#[cfg(all(test, cachey_loom))]
mod orderings;
mod prefetch;
mod reader;
mod sync;
mod table;

pub(crate) use array::Unfound;
pub(super) use array::{SHARDS, shard_of};
pub(super) use boxed::{Boxed, View};
pub(super) use editor::{Editor, Garbage, Located, Value};
pub(super) use group::Cell;
pub(super) use prefetch::prefetch;
pub(super) use reader::{Guard, Held, Search};
pub(super) use table::Table;
