//! The runtime of `cachey`. Use it through that crate: nothing here is stable by itself.

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;
#[cfg(feature = "arrow")]
mod arrow_arrays;
#[cfg(feature = "arrow")]
mod arrow_rows;
mod batch;
mod cache;
mod call;
mod clock;
mod closure;
mod context;
mod flight;
#[doc(hidden)]
pub mod guarded;
mod key;
mod limits;
mod memory;
#[cfg(all(test, cachey_shuttle))]
mod model;
mod offload;
mod policy;
mod pool;
mod record;
mod scoped;
mod size;
mod sync;
mod task;
pub mod terms;
mod undeclared;
#[cfg(feature = "serde")]
#[doc(hidden)]
pub mod walk;

pub use cache::{Cache, Event, FunctionStats, Sandbox, Stats, TierStats, settings};
pub use call::Entry;
pub use closure::Closure;
pub use context::{
    CallContext, Status, bypass, bypass_async, refresh, refresh_async, tag, untracked,
    untracked_async, with_status, with_status_async,
};
pub use key::{CacheKey, Fingerprint, InputFile, KeyWriter};
pub use size::{CacheSize, Seen};
pub use task::{TaskError, TaskHandle, WrapsTask};
pub use terms::{Error, Tier};
#[cfg(feature = "serde")]
pub use {key::Serde, size::serde_size};

/// What the implementation of a cache's stores needs.
pub mod stored {
    #[cfg(feature = "arrow")]
    pub use crate::arrow_rows::own_rows;
    pub use crate::cache::{
        Client, Hearer, Loaded, Lookup, Publication, Published, Purpose, Request, Stores, Token,
        Usable, ValueCodec, offer_stores,
    };
    pub use crate::size::{Unserialized, is_first, taking_notes};

    /// The clock that also works on the web.
    pub type Instant = crate::clock::Instant;

    /// The newtype as which an `InputFile` is serialized.
    #[cfg(feature = "serde")]
    pub const INPUT_FILE: &str = crate::InputFile::SERDE_NAME;
}
