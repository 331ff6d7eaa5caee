//! The stored tiers of `cachey`: bytes under an address, with no knowledge of Rust values or runs.
//!
//! Use it through that crate: nothing here is stable by itself.

#[cfg(feature = "bucket")]
mod bucket;
#[cfg(feature = "disk")]
mod disk;
mod encoding;
pub mod envelope;
mod invalidation;
mod outline;
mod payload;
#[cfg(feature = "redis")]
mod redis;
mod store;
mod stores;
mod sync;

#[cfg(feature = "bucket")]
pub use bucket::{
    Bucket,
    inspect::{BucketEntry, BucketHeader, BucketInspector},
};
pub use bytes::Bytes;
pub use cachey_core::terms::*;
#[cfg(feature = "disk")]
pub use disk::{Disk, default_dir, inspect};
pub use envelope::Header;
pub use invalidation::{Dependencies, Mark, Position};
#[cfg(feature = "bucket")]
pub use object_store;
pub use payload::{Declined, Encoded, Payload};
#[cfg(feature = "redis")]
pub use redis::{
    Redis,
    inspect::{RedisEntry, RedisHeader, clear_redis, list_redis},
};
pub use stores::{Accept, Claim, Lookup, Stores};
