//! The runtime of `cachey`. Use it through that crate: nothing here is stable by itself.

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;
#[cfg(feature = "arrow")]
mod arrow_arrays;
mod cache;
mod call;
mod clock;
mod codec;
mod context;
mod flight;
mod guarded;
mod key;
mod memory;
#[cfg(all(test, cachey_shuttle))]
mod model;
mod offload;
mod policy;
mod record;
mod scoped;
mod size;
mod sync;
mod task;
mod walk;

pub use cache::{Builder, Cache, Event, FunctionStats, GLOBAL, Sandbox, Stats, TierStats};
#[cfg(feature = "disk")]
pub use cachey_store::Disk;
#[cfg(feature = "redis")]
pub use cachey_store::Redis;
pub use cachey_store::{Error, Tier};
pub use call::Entry;
#[cfg(feature = "arrow")]
pub use codec::ArrowIpc;
pub use codec::{Codec, Mapped};
pub use context::{
    CallContext, bypass, bypass_async, refresh, refresh_async, tag, untracked, untracked_async,
};
pub use key::{CacheKey, Fingerprint, InputFile, KeyWriter, Serde};
pub use size::{CacheSize, Seen, serde_size};
pub use task::{Task, TaskError};
