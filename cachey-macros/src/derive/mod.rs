//! `#[derive(CacheKey)]` and `#[derive(CacheSize)]`.

mod bounds;
mod input;
mod key;
mod size;

pub(crate) use key::derive as cache_key;
pub(crate) use size::derive as cache_size;
