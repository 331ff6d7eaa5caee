//! Whether a result may be used: the record that travels with it through memory, waiters and stores.

mod dependencies;
mod edge;
mod environment;
mod files;
mod invalidations;
mod outside;
mod reads;
mod stored;
mod uncacheable;
mod validity;

pub(crate) use edge::{Edge, Label};
pub(crate) use files::lacks_paths;
pub(crate) use invalidations::{Invalidating, Invalidations, revision};
pub(crate) use outside::link_outside;
pub(crate) use reads::{BatchReads, Origin, Reads};
pub(crate) use uncacheable::Uncacheable;
pub(crate) use validity::{Lifetimes, Record};
