//! Whether a result may be used: the record that travels with it through memory, waiters and stores.

mod reads;
mod validity;

pub(crate) use reads::Reads;
pub(crate) use validity::{Record, Uncacheable};
