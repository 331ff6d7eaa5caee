//! `#[memoize]` and `Cache`, in memory, through the public interface.

mod cache_api;
mod cells;
mod cycles;
mod entries;
mod environment;
mod futures;
mod meaning;
mod options;
mod scopes;
mod signatures;
mod strict_lints;
mod support;
mod threads;
mod user_code;
