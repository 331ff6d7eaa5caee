//! Values to bytes and back: MessagePack with named fields, and arrays of numbers as they lie in
//! memory.
//!
//! No serde format is lossless for every type, so encoding also decodes, and compares the two.

#[allow(
    unsafe_code,
    reason = "two casts between types that were checked to be the same"
)]
mod numbers;
mod pack;
mod survey;
#[cfg(test)]
mod tests;
mod unpack;

use std::{
    borrow::Cow,
    fmt, mem,
    time::{Duration, Instant},
};

use foldhash::quality::RandomState;
use serde::{Serialize, de::DeserializeOwned};

use self::{numbers::Numbers, pack::Pack, unpack::Unpack};

/// No longer value is stored.
const MAX_SIZE: u64 = 16 << 30;
/// Counts every container, `Some` and newtype around a value. It lets in whatever `serde_json`
/// parses, and keeps an unoptimised decoder well inside a 2 MiB stack.
const MAX_DEPTH: usize = 128;

/// The encoding of everything but a bare array of numbers, whose encoding is its element's code.
const MESSAGE_PACK: u8 = 0;

/// How to store a `V`, captured where its serde impls are known.
pub struct Codec<V> {
    encode: for<'a> fn(&'a V, u64) -> Result<Encoded<'a>, Unstorable>,
    decode: fn(u8, &[u8]) -> Result<V, String>,
}

/// Bytes that are known to decode to the value they were made from.
pub(crate) struct Encoded<'a> {
    pub(super) encoding: u8,
    pub(super) bytes: Cow<'a, [u8]>,
    pub(super) decoding_took: Duration,
}

/// Why a value is not stored.
#[derive(Clone, Debug, Eq, PartialEq)]
pub(crate) enum Unstorable {
    /// With the limit in bytes.
    TooLarge(u64),
    TooLong,
    TooDeep,
    Lossy,
    SlowerThanComputing,
    Unserializable(String),
    Undeserializable(String),
}

impl fmt::Display for Unstorable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooLarge(limit) => write!(f, "it is over the limit of {limit} bytes"),
            Self::TooLong => f.write_str("it holds a string or collection of 2^32 items or more"),
            Self::TooDeep => write!(f, "it is nested more than {MAX_DEPTH} levels deep"),
            Self::Lossy => f.write_str(
                "it would not come back the same, as happens to `Some(None)`, `Some(())` and \
                 an ambiguous untagged enum",
            ),
            Self::SlowerThanComputing => {
                f.write_str("it is over 1 MiB, and slower to read back than to compute")
            }
            Self::Unserializable(cause) => write!(f, "it cannot be serialized: {cause}"),
            Self::Undeserializable(cause) => write!(f, "it cannot be read back: {cause}"),
        }
    }
}

impl std::error::Error for Unstorable {}

impl serde::ser::Error for Unstorable {
    fn custom<T: fmt::Display>(cause: T) -> Self {
        Self::Unserializable(cause.to_string())
    }
}

impl<V: Serialize + DeserializeOwned + 'static> Codec<V> {
    /// The codec for `V`.
    #[must_use]
    pub const fn new() -> Self {
        Self { encode, decode }
    }
}

impl<V> Codec<V> {
    /// `limit` is in bytes, and [`MAX_SIZE`] applies as well.
    pub(crate) fn encode(self, value: &V, limit: u64) -> Result<Encoded<'_>, Unstorable> {
        (self.encode)(value, limit.min(MAX_SIZE))
    }

    pub(crate) fn decode(self, encoding: u8, bytes: &[u8]) -> Result<V, String> {
        (self.decode)(encoding, bytes)
    }
}

impl<V: Serialize + DeserializeOwned + 'static> Default for Codec<V> {
    fn default() -> Self {
        Self::new()
    }
}

impl<V> Clone for Codec<V> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<V> Copy for Codec<V> {}

fn encode<V>(value: &V, limit: u64) -> Result<Encoded<'_>, Unstorable>
where
    V: Serialize + DeserializeOwned + 'static,
{
    let fit = |bytes: &[u8]| match bytes.len() as u64 {
        len if len > limit => Err(Unstorable::TooLarge(limit)),
        _ => Ok(()),
    };
    if let Some(Numbers { code, bytes }) = Numbers::of_value(value) {
        return fit(bytes).map(|()| Encoded {
            encoding: code,
            bytes: bytes.into(),
            decoding_took: Duration::ZERO,
        });
    }

    // The survey comes first, since it alone stops at the limits.
    let seed = RandomState::default();
    let original = survey::survey(value, &seed, limit)?;
    let mut bytes = Vec::with_capacity(original.least_size.try_into().unwrap_or(0));
    Pack(value)
        .serialize(&mut rmp_serde::Serializer::new(&mut bytes).with_struct_map())
        .map_err(serde::ser::Error::custom)?;
    fit(&bytes)?;

    let start = Instant::now();
    let copy: V = decode(MESSAGE_PACK, &bytes).map_err(Unstorable::Undeserializable)?;
    let decoding_took = start.elapsed();
    // Serde never says which variant of an untagged enum it is given. At the top, Rust can.
    if mem::discriminant(&copy) != mem::discriminant(value)
        || survey::survey(&copy, &seed, limit) != Ok(original)
    {
        return Err(Unstorable::Lossy);
    }
    Ok(Encoded {
        encoding: MESSAGE_PACK,
        bytes: bytes.into(),
        decoding_took,
    })
}

fn decode<V: DeserializeOwned>(encoding: u8, bytes: &[u8]) -> Result<V, String> {
    let value = if encoding == MESSAGE_PACK {
        let mut decoder = rmp_serde::Deserializer::from_read_ref(bytes);
        // It counts an array of numbers as a level, and fails on reaching its limit.
        decoder.set_max_depth(MAX_DEPTH + 2);
        V::deserialize(Unpack(&mut decoder))
    } else {
        V::deserialize(Numbers {
            code: encoding,
            bytes,
        })
    };
    value.map_err(|error| error.to_string())
}
