//! `Task` and `#[memoize(lazy)]`. Every test holds with and without the `rayon` feature.

mod costs;
#[cfg(feature = "disk")]
mod cutoff;
mod drawing;
mod failures;
mod files;
mod lab;
mod nesting;
#[cfg(feature = "rayon")]
mod parallel;
mod results;
#[cfg(feature = "serde")]
mod saving;
mod scale;
mod scopes;
mod sharing;
mod signatures;
#[cfg(feature = "disk")]
mod stored;
