//! How many bytes a value holds.

mod cache_size;
mod collections;
mod layout;
mod measure;
mod pointers;
mod seen;
mod third_party;
mod values;

pub use cache_size::CacheSize;
pub use measure::Measure;
pub use seen::Seen;
