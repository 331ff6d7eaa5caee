//! Memoization that keeps what saves the most time per byte, and recomputes when the code or the
//! inputs that it can see have changed.
//!
//! [`#[memoize]`](memoize) keys a function by its arguments and its code, times each run, measures
//! each result, and puts it in one [`Cache`] that all your functions share.
//!
//! ```
//! use cachey::{Cache, CacheKey, CacheSize, memoize};
//!
//! static CACHE: Cache = Cache::new(1 << 30);
//!
//! #[derive(CacheKey)]
//! struct Query {
//!     above: f64,
//! }
//!
//! #[derive(Clone, CacheSize)]
//! struct Summary {
//!     matches: Vec<f64>,
//! }
//!
//! #[memoize(cache = CACHE)]
//! fn summarize(values: &[f64], query: &Query) -> Summary {
//!     let matches = values.iter().copied().filter(|value| *value > query.above);
//!     Summary { matches: matches.collect() }
//! }
//!
//! for _ in 0..3 {
//!     assert_eq!(summarize(&[1.0, 5.0], &Query { above: 2.0 }).matches, [5.0]);
//! }
//! assert_eq!((CACHE.stats().misses, CACHE.stats().hits), (1, 2));
//! ```
//!
//! Begin with the [guide](manual::guide). The rest of the [`manual`] covers [every option](manual::attribute),
//! [results on disk](manual::persistence), [services](manual::services) and [testing](manual::testing).
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `disk` (default) | `Disk`, which keeps `persist` results between runs |
//! | `rayon-core` (default) | Tells when a thread is a `rayon` worker, so that it [does not wait](manual::waiting) for work that needs it |
//! | `serde` (with any stored tier) | `Serde`, `serde_size`, `Codec`, `Mapped`, `Task::save` and `Task::load` |
//! | `redis` | `Redis`, which shares them between machines |
//! | `bucket` | `Bucket`, which shares them through S3 or other object storage, however large they are |
//! | `tokio` | Spawns the runs of async `background` functions on the caller's runtime |
//! | `metrics` | Reports [counts](manual::services#metrics) through the `metrics` crate |
//! | `rayon` | Runs a task's independent stages in parallel |
//! | `bytes`, `chrono`, `indexmap`, `jiff`, `ndarray`, `rust_decimal`, `serde_json`, `smallvec`, `time`, `url`, `uuid` | [Keys and sizes](manual::keys#types-of-other-crates) for that crate's types |
//! | `arrow` | Keys and sizes for Arrow's arrays and tables, and `ArrowIpc`, which stores tables |

#![cfg_attr(docsrs, feature(doc_cfg))]

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;
mod builder;
mod cache;
mod closure;
mod environment;
#[cfg(any(doc, doctest))]
pub mod manual;
mod refresh;
mod stores;
mod task;

pub use builder::Builder;
pub use cache::{Cache, GLOBAL};
pub use cachey_core::{
    CacheKey, CacheSize, CallContext, Closure, Entry, Error, Event, Fingerprint, FunctionStats,
    InputFile, KeyWriter, Sandbox, Seen, Stats, Status, TaskError, Tier, TierStats, bypass,
    bypass_async, tag, untracked, untracked_async, with_status, with_status_async,
};
#[cfg(feature = "serde")]
pub use cachey_core::{Serde, serde_size};
pub use cachey_macros::{CacheKey, CacheSize, memoize, unversioned};
#[cfg(feature = "arrow")]
#[cfg_attr(docsrs, doc(cfg(feature = "arrow")))]
pub use cachey_persist::ArrowIpc;
#[cfg(feature = "serde")]
pub use cachey_persist::{Codec, Mapped};
#[cfg(feature = "disk")]
#[cfg_attr(docsrs, doc(cfg(feature = "disk")))]
pub use cachey_store::Disk;
#[cfg(feature = "redis")]
#[cfg_attr(docsrs, doc(cfg(feature = "redis")))]
pub use cachey_store::Redis;
#[cfg(feature = "bucket")]
#[cfg_attr(docsrs, doc(cfg(feature = "bucket")))]
pub use cachey_store::{Bucket, object_store};
pub use refresh::{refresh, refresh_async};
pub use task::Task;
