//! The runtime of `cachey`. Use it through that crate: nothing here is stable by itself.

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;
mod cache;
mod call;
mod error;
mod flight;
mod guarded;
mod key;
mod memory;
#[cfg(all(test, cachey_shuttle))]
mod model;
mod policy;
mod size;
mod sync;
mod task;
mod tier;

pub use cache::{Builder, Cache, Event, FunctionStats, GLOBAL, Stats, TierStats};
pub use call::{Entry, bypass, bypass_async, refresh, refresh_async};
pub use error::Error;
pub use key::{CacheKey, Fingerprint, InputFile, KeyWriter, Serde};
pub use size::{CacheSize, Seen};
pub use task::{Task, TaskError};
#[cfg(feature = "disk")]
pub use tier::Disk;
#[cfg(feature = "redis")]
pub use tier::Redis;
pub use tier::Tier;
