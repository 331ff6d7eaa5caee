//! `#[memoize(scoped)]`: tables that last one call, on one thread.
//!
//! They need no lock, timer, size or record. A scoped body enters no context, so what it reads counts
//! for the memoized call around it, and one read is enough for every later hit in that call.

mod arguments;
mod call;
mod content;
mod identity;
mod places;
mod session;
mod table;

pub use arguments::{argument, expression};
pub use call::{Call, body};
pub use identity::NO_IDENTITY;
