//! Whether a result may be used: the record that travels with it through memory, waiters and stores.

mod dependencies;
mod invalidations;
mod reads;
mod stored;
mod uncacheable;
mod validity;

pub(crate) use dependencies::{Edge, Label};
pub(crate) use invalidations::{Invalidating, Invalidations, revision};
pub(crate) use reads::{Origin, Reads};
pub(crate) use uncacheable::Uncacheable;
pub(crate) use validity::{Lifetimes, Record};
