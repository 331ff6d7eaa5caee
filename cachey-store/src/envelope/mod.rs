//! The frame around an encoded value, as `docs/format.md` specifies it.
//!
//! Every tier and `Task::save` use it. Format 2 is written, and formats 1 and 2 are read.

mod fields;
mod header;
mod prefix;
mod read;
#[cfg(feature = "bucket")]
mod streamed;
#[cfg(test)]
mod tests;
mod write;

#[cfg(any(feature = "disk", feature = "redis"))]
pub(crate) use self::prefix::{PREFIX_LEN, Prefix};
#[cfg(feature = "bucket")]
pub(crate) use self::streamed::Verifier;
pub use self::{
    fields::Flaw,
    header::Header,
    read::{load, open},
    write::Envelope,
};
#[cfg(feature = "disk")]
pub(crate) use self::{
    fields::{Fields, time, timestamp},
    read::{Checksum, read},
};
