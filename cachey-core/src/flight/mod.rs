//! Single flight: one computation per key.
//!
//! The first caller of a key leads; later ones wait for its value. A flight exists only while
//! someone leads or waits. Removing it is how a run is called off: a leader whose flight is gone
//! stores nothing.
//!
//! A shard's lock is held around a change to the memory tier, so that storing a value and calling
//! its run off cannot interleave. It is never held while a user's code or a waker runs.

mod queue;
mod runner;
mod shard;
mod table;
mod wait;

pub(crate) use queue::{Ending, Patience, SharedResult};
pub(crate) use runner::{InPoll, Progress, Runner, is_pool_worker};
pub(crate) use shard::{Caller, Leader, Overlap, Role, Waiter};
pub(crate) use table::Flights;
pub(crate) use wait::Waited;
