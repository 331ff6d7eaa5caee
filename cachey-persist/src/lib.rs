//! Joins the runtime of `cachey` to its stores: values as bytes, and the stored half of a miss.
//!
//! Use it through that crate: nothing here is stable by itself.

mod codec;
mod earlier;
mod facts;
mod lookup;
mod polling;
mod publication;
pub mod saved;
mod tiers;

#[cfg(feature = "arrow")]
pub use codec::ArrowIpc;
pub use codec::{Codec, Format, ItemCodec, Mapped};
pub use tiers::Tiers;
