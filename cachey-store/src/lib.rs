//! Tiers that outlive the process.

mod codec;
#[cfg(feature = "disk")]
pub(crate) mod disk;
pub(crate) mod envelope;
mod kind;
mod quarantine;
#[cfg(feature = "redis")]
pub(crate) mod redis;
mod store;
mod tiers;

pub use codec::Codec;
pub(crate) use codec::on_stack_for;
#[cfg(feature = "disk")]
pub use disk::{Disk, default_dir};
pub use kind::Tier;
#[cfg(feature = "redis")]
pub use redis::Redis;
pub(crate) use store::{Access, Address};
pub(crate) use tiers::{Claim, Lookup, Note, Stored, Tiers};
