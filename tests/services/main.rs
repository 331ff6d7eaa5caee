//! Memoized calls to an upstream that is slow or failing.
//!
//! The tests hold each request until they let it end, poll futures by hand and move a sandbox's
//! clock, so none depends on how fast the machine is.

mod background;
mod counted;
mod counts;
mod entries;
mod errors;
mod expiry;
mod freeing;
mod invalidation;
mod revalidation;
mod sandbox;
mod stale;
mod status;
#[cfg(feature = "disk")]
mod stored;
mod support;
mod upstream;
mod waiting;
