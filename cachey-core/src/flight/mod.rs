//! Single flight: one run for each key.
//!
//! The first caller of a key leads, and later ones wait for its value. The run is a placeholder in
//! memory's table, and this module is what that grows into when a second caller arrives. Removing
//! the placeholder calls the run off: a leader whose placeholder is gone stores nothing.

mod queue;
mod runner;
mod state;
mod wait;

pub(crate) use queue::{Ending, Patience, SharedResult};
pub(crate) use runner::{Progress, Runner, Thread};
pub(crate) use state::{Caller, Flight, Leader, Overlap, Role, Standing, Ticket, Waiter};
pub(crate) use wait::{Flights, Waited, wait, wait_async};
