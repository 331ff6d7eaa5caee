//! Runs the built program on folders that real memoized functions filled.

#[cfg(all(feature = "bucket", unix))]
mod bucket;
mod clear;
mod folder;
mod forge;
mod functions;
mod input;
mod ls;
mod namespaces;
mod output;
mod program;
mod prune;
mod rebuild;
#[cfg(feature = "redis-tests")]
mod redis;
#[cfg(all(feature = "bucket", unix))]
#[expect(dead_code, reason = "the library's tests use the rest")]
#[path = "../../../tests/bucket/server.rs"]
mod s3;
mod sharing;
#[cfg(unix)]
mod terminal;
mod verify;
mod why;
