//! What a result depends on: files, expiry, tags and the calls below it.

#[cfg(feature = "disk")]
mod differential;
mod expiry;
mod files;
mod graph;
mod invalidation;
mod lab;
mod limits;
#[cfg(feature = "disk")]
mod paths;
#[path = "../rerun/mod.rs"]
mod rerun;
mod scale;
mod threads;
