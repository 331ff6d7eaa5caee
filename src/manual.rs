//! Compiles and runs every Rust block of the README and the manual.

#[doc = include_str!("../README.md")]
mod readme {}

#[cfg(feature = "redis")]
#[doc = include_str!("../docs/sharing.md")]
mod sharing {}

#[doc = include_str!("../docs/from-cached.md")]
mod from_cached {}

#[cfg(feature = "disk")]
#[doc = include_str!("../docs/persistence.md")]
mod persistence {}

#[cfg(all(feature = "arrow", feature = "disk"))]
#[doc = include_str!("../docs/large-data.md")]
mod large_data {}

#[doc = include_str!("../docs/keys.md")]
mod keys {}

#[doc = include_str!("../docs/attribute.md")]
mod attribute {}

#[doc = include_str!("../docs/cache.md")]
mod cache {}

#[doc = include_str!("../docs/pipelines.md")]
mod pipelines {}

#[doc = include_str!("../docs/scoring.md")]
mod scoring {}

#[doc = include_str!("../docs/invalidation.md")]
mod invalidation {}
