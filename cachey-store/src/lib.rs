//! The stored tiers of `cachey`: bytes under an address, with no knowledge of Rust values or runs.
//!
//! Use it through that crate: nothing here is stable by itself.

mod address;
#[cfg(feature = "disk")]
mod disk;
mod encoding;
pub mod envelope;
mod error;
mod invalidation;
mod outline;
mod payload;
#[cfg(feature = "redis")]
mod redis;
mod store;
mod stores;
mod sync;
mod tier;

pub use address::{Address, Code, Digest};
pub use bytes::Bytes;
#[cfg(feature = "disk")]
pub use disk::{Disk, default_dir, inspect};
pub use envelope::Header;
pub use error::Error;
pub use invalidation::{
    Dependencies, FileDependency, Heard, NameHash, Outdated, Position, Subject, SubjectDependency,
};
pub use outline::{ArgumentOutline, Difference, Outline, StageOutline};
pub use payload::{Declined, Encoded, Payload};
#[cfg(feature = "redis")]
pub use redis::{
    Redis,
    inspect::{RedisEntry, RedisHeader, clear_redis, list_redis},
};
pub use store::{Access, DigestStore};
pub use stores::{Accept, Claim, Lookup, Note, Refusal, Stores};
pub use tier::Tier;
