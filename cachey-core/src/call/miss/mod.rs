//! A miss, as one state machine that knows no value's type. Its shells do the waiting, the I/O
//! and the running, each in its own way.

mod body;
mod claim;
mod landing;
mod machine;
mod output;
mod shortcut;
mod stale;
mod state;
mod stores;

pub(crate) use output::{AnyValue, Output};
pub use output::{SharedError, Value};
pub(crate) use shortcut::Shortcut;
pub(crate) use state::{Miss, Step, Stop};
