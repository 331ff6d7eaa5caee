//! Single flight: one run for each key.
//!
//! The first caller of a key leads, and later ones wait for its value. The run is a placeholder in
//! memory's table, and this module is what that grows into when a second caller arrives. Removing
//! the placeholder calls the run off: a leader whose placeholder is gone stores nothing.

mod queue;
mod runner;
mod state;

pub(crate) use queue::{Ending, Patience, Queue, Waiter};
pub(crate) use runner::{Blocked, Progress, Runner, Thread, note_pending_wait};
pub(crate) use state::{Flight, Leader, Overlap, Standing, Ticket};
