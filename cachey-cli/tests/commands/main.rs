//! Runs the built program on folders that real memoized functions filled.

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
mod sharing;
#[cfg(unix)]
mod terminal;
mod verify;
mod why;
