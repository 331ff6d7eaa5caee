//! Values to bytes and back: through serde, as MessagePack and raw arrays, or by a user's [`Codec`].

mod abridged;
#[cfg(feature = "arrow")]
#[allow(
    unsafe_code,
    reason = "what has a right checksum is not validated again"
)]
mod arrow;
mod blocks;
mod check;
mod checksum;
mod custom;
mod digest;
mod erased;
#[cfg(test)]
mod golden;
mod item;
mod mapped;
#[cfg(feature = "ndarray")]
#[allow(
    unsafe_code,
    reason = "a cast between types that were checked to be the same"
)]
mod ndarray;
#[allow(
    unsafe_code,
    reason = "a cast between types that were checked to be the same"
)]
mod numbers;
mod pack;
mod serial;
#[cfg(test)]
mod tests;
mod unpack;

use std::{
    io::{self, BufWriter, Write},
    time::Duration,
};

use cachey_core::stored::ValueCodec;
use cachey_store::{Encoded, Payload};
use serde::{Serialize, de::DeserializeOwned};

#[cfg(feature = "arrow")]
pub use self::arrow::ArrowIpc;
use self::digest::Digest;
pub(crate) use self::erased::AnyValue;
use self::erased::{Decoded, Serial, Unstorable, boxed, downcast};
pub use self::{custom::Codec, item::ItemCodec, mapped::Mapped};
use cachey_core::CacheSize;
use cachey_core::guarded::guarded;
use cachey_core::walk::Stop;

/// No longer value is stored.
const MAX_SIZE: u64 = 16 << 30;
/// The encoding of what a [`Codec`] wrote.
const CUSTOM: u8 = 65;

/// A smaller value is stored however cheap it was.
const ALWAYS_WORTH_STORING: u64 = 1 << 20;
/// Bytes per second read and checksummed, from the page cache.
const READ_SPEED: f64 = 1e9;
const PANICKED: &str = "its serde code panicked";
const CODEC_PANICKED: &str = "its codec panicked";

/// How to store the values of one type, which it does not name. It never panics.
pub struct Format(Kind);

enum Kind {
    Serde(Serial),
    Custom {
        write: fn(&AnyValue, &mut dyn Write) -> io::Result<()>,
        read: fn(Mapped<u8>) -> Decoded,
    },
}

impl Format {
    /// Stores a `V` through serde.
    #[must_use]
    pub const fn serde<V: Serialize + DeserializeOwned + Send + Sync + 'static>() -> &'static Self {
        &const { Self(Kind::Serde(Serial::of::<V>())) }
    }

    /// The same, and it also looks at what serde does not show.
    #[must_use]
    pub const fn measured<V>() -> &'static Self
    where
        V: CacheSize + Serialize + DeserializeOwned + Send + Sync + 'static,
    {
        &const {
            Self(Kind::Serde(Serial {
                heap_size: Some(|value, seen| downcast::<V>(value).heap_size(seen)),
                ..Serial::of::<V>()
            }))
        }
    }

    /// Stores a `V` as `C` says.
    #[must_use]
    pub const fn custom<C: Codec<V>, V: Send + Sync + 'static>() -> &'static Self {
        &const {
            Self(Kind::Custom {
                write: |value, out| C::write(downcast::<V>(value), out),
                read: |bytes| boxed(C::read(bytes)),
            })
        }
    }

    pub(crate) fn of(codec: ValueCodec) -> &'static Self {
        (codec.0.downcast_ref()).expect("a build that has stores makes its codecs here")
    }

    /// Gives the reason instead if the value is over `limit` bytes, would not come back the same,
    /// or is not worth storing at its `cost`. What will be mapped is always worth storing.
    pub(crate) fn encode<'a>(
        &'a self,
        value: &'a AnyValue,
        cost: Duration,
        limit: u64,
    ) -> Result<Encoded<'a>, Unstorable> {
        let serial = match &self.0 {
            Kind::Serde(serial) => serial,
            Kind::Custom { write, .. } => {
                return Ok(Encoded {
                    encoding: CUSTOM,
                    len: 0,
                    is_mapped: true,
                    write: Box::new(move |out| write_custom(*write, value, out)),
                });
            }
        };
        let worthwhile =
            |time: Duration| ALWAYS_WORTH_STORING.max((time.as_secs_f64() * READ_SPEED) as u64);
        let limit = limit.min(MAX_SIZE);
        // As a limit, it spares a large, cheap value the work of encoding.
        match guarded(|| serial::encode(serial, value, limit.min(worthwhile(cost)))) {
            Some(Ok((it, _))) if it.len > limit => Err(Stop::TooLarge(limit).into()),
            Some(Ok((it, hit))) if hit.copied <= worthwhile(cost.saturating_sub(hit.decoding)) => {
                Ok(it)
            }
            Some(Err(refusal)) if refusal != Stop::TooLarge(worthwhile(cost)).into() => {
                Err(refusal)
            }
            Some(_) => Err(Unstorable::SlowerThanComputing),
            None => Err(Stop::Unserializable(PANICKED.to_owned()).into()),
        }
    }

    pub(crate) fn decode(&self, payload: &Payload) -> Decoded {
        match (&self.0, payload.encoding == CUSTOM) {
            (Kind::Serde(serial), false) => {
                guarded(|| serial::decode(serial, payload)).ok_or(PANICKED)?
            }
            (Kind::Custom { read, .. }, true) => {
                let bytes = payload.bytes(0..payload.len).map_err(|it| it.to_string())?;
                guarded(|| Mapped::new(bytes, payload.is_in_local_file()).map(read))
                    .flatten()
                    .ok_or(CODEC_PANICKED)?
            }
            _ => Err("it was stored with another codec".to_owned()),
        }
    }

    /// Equal only for values that no function can tell apart, in any process. The order of a
    /// `HashMap` or `HashSet` does not count, unless `flatten` or `tag` hides what it is.
    ///
    /// `None` if the value holds something that cannot be compared, such as an `InputFile`.
    pub(crate) fn digest(&self, value: &AnyValue) -> Option<[u8; 32]> {
        let mut hasher = blake3::Hasher::new();
        guarded(|| match &self.0 {
            Kind::Custom { write, .. } => write_custom(*write, value, &mut hasher).ok(),
            Kind::Serde(serial) => {
                let digest = serial::digest(serial, value, Digest::default).ok()?;
                let (_, unserialized) = serial.measure(value);
                (unserialized.strided_arrays <= digest.strided_arrays).then_some(())?;
                hasher
                    .update(&digest.finish())
                    .update(&unserialized.digest()?);
                hasher.update(&(serial.variant)(value).to_le_bytes());
                Some(())
            }
        })??;
        Some(hasher.finalize().into())
    }

    /// What a saved task keeps in place of a code version.
    pub(crate) fn saved_digest(&self, value: &AnyValue) -> Option<[u8; 32]> {
        let Kind::Serde(serial) = &self.0 else {
            return None;
        };
        guarded(|| {
            serial::digest(serial, value, Digest::saved)
                .ok()
                .map(Digest::finish)
        })?
    }
}

fn write_custom(
    write: fn(&AnyValue, &mut dyn Write) -> io::Result<()>,
    value: &AnyValue,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(64 << 10, out);
    guarded(|| write(value, &mut out)).unwrap_or_else(|| Err(io::Error::other(CODEC_PANICKED)))?;
    out.flush()
}
