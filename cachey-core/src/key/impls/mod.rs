//! `CacheKey` for the types of other crates.

mod collections;
mod pointers;
mod values;
