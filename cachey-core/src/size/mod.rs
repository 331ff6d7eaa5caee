//! How many bytes a value holds.

mod cache_size;
mod collections;
mod layout;
mod measure;
mod pointers;
mod seen;
#[cfg(feature = "serde")]
mod serialized;
pub mod skipped;
mod third_party;
mod unserialized;
mod values;

pub use cache_size::CacheSize;
pub(crate) use cache_size::footprint;
pub use measure::Measure;
pub use seen::{Seen, is_first, taking_notes};
#[cfg(feature = "serde")]
pub use serialized::{serde_heap_size, serde_size};
pub use unserialized::Unserialized;
