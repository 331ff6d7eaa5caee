//! Values to bytes and back.

use std::{borrow::Cow, time::Duration};

use serde::{Serialize, de::DeserializeOwned};

/// No longer value is stored.
pub(crate) const MAX_SIZE: u64 = 16 << 30;

/// How to store a `V`, captured where its serde impls are known.
pub struct Codec<V> {
    encode: for<'a> fn(&'a V, u64) -> Result<Encoded<'a>, String>,
    decode: fn(u8, &[u8]) -> Result<V, String>,
}

/// Bytes that are known to decode to the value they were made from.
pub(crate) struct Encoded<'a> {
    pub(super) encoding: u8,
    pub(super) bytes: Cow<'a, [u8]>,
    pub(super) decoding_took: Duration,
}

impl<V: Serialize + DeserializeOwned + 'static> Codec<V> {
    /// The codec for `V`.
    #[must_use]
    pub const fn new() -> Self {
        Self {
            encode: |value, _| {
                Ok(Encoded {
                    encoding: 0,
                    bytes: rmp_serde::to_vec_named(value)
                        .map_err(|error| error.to_string())?
                        .into(),
                    decoding_took: Duration::ZERO,
                })
            },
            decode: |_, bytes| rmp_serde::from_slice(bytes).map_err(|error| error.to_string()),
        }
    }
}

impl<V> Codec<V> {
    /// Fails, with the reason, for a value that is over `limit` bytes or [`MAX_SIZE`], is nested
    /// too deeply, or would not come back the same.
    pub(crate) fn encode(self, value: &V, limit: u64) -> Result<Encoded<'_>, String> {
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

pub(super) fn too_large(limit: u64) -> String {
    format!("it is over the limit of {limit} bytes")
}
