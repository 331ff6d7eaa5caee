//! Tiers that outlive the process.

mod codec;
pub(crate) mod envelope;
mod kind;
mod quarantine;
mod store;
mod tiers;

pub use codec::Codec;
pub use kind::Tier;
pub(crate) use store::{Access, Address};
pub(crate) use tiers::{Claim, Lookup, Note, Stored, Tiers};
