//! The runtime of `cachey`. Use it through that crate: nothing here is stable by itself.

mod error;
mod key;
mod memory;
mod policy;
mod size;
mod sync;
mod tier;

pub use error::Error;
pub use key::{CacheKey, Fingerprint, InputFile, KeyWriter};
pub use size::{CacheSize, Seen};
#[cfg(feature = "disk")]
pub use tier::Disk;
#[cfg(feature = "redis")]
pub use tier::Redis;
pub use tier::Tier;
