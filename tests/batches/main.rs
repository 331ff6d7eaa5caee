//! `batch`: each item is an entry, and the body gets only the missing ones.

mod dependencies;
mod interruptions;
mod items;
mod options;
mod overlaps;
#[cfg(feature = "disk")]
mod property;
#[cfg(feature = "redis")]
mod redis;
mod signatures;
#[cfg(feature = "disk")]
mod stored;
mod support;

#[cfg(feature = "disk")]
#[allow(dead_code, reason = "another test program uses the rest")]
#[path = "../stored/child.rs"]
mod child;
#[cfg(feature = "redis")]
#[allow(dead_code, reason = "another test program uses the rest")]
#[path = "../shared_tier/server.rs"]
mod server;
