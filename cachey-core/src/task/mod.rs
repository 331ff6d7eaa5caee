//! Lazy values.
//!
//! A `Task` is a handle on a node of an immutable graph. `get` first makes a plan, walking back
//! from the last stage until it meets results, and then runs the missing stages forwards. A stage
//! joins the cache's run of its key only once its inputs are ready, so nothing is held while they
//! are computed. Nothing here recurses over the graph.

mod argument;
mod cost;
mod cutoff;
mod dot;
mod error;
mod evaluation;
mod handle;
mod link;
mod node;
mod plan;
mod probe;
mod product;
mod reader;
mod schedule;
mod stage;
mod work;

pub use error::TaskError;
pub use handle::{TaskHandle, WrapsTask};
pub use probe::{Abilities, Probe, probe_value};
pub use work::{key_stage, refused};
