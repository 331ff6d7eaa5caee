//! How many bytes a value holds.

mod cache_size;
mod collections;
mod layout;
mod pointers;
mod seen;
mod values;

pub use cache_size::CacheSize;
pub use seen::Seen;
