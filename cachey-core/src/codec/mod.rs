//! Values to bytes and back: MessagePack with named fields, and arrays of numbers as they lie in
//! memory.
//!
//! No serde format is lossless for every type, so encoding also decodes, and compares the two.

mod checksum;
mod digest;
#[cfg(all(test, feature = "disk"))]
mod golden;
#[allow(
    unsafe_code,
    reason = "a cast between types that were checked to be the same"
)]
mod numbers;
mod pack;
#[cfg(test)]
mod tests;
mod unpack;

use std::{
    any::Any,
    borrow::Cow,
    fmt, io, mem, panic, thread,
    time::{Duration, Instant},
};

use cachey_store::Payload;
use foldhash::quality::RandomState;
use serde::{Serialize, de::DeserializeOwned};

use self::{checksum::Checksum, digest::Digest, pack::Pack, unpack::Unpack};
use crate::guarded::guarded;
use crate::key::Fingerprint;
use crate::walk::{MAX_DEPTH, Numbers, Step, Stop, walk};

/// No longer value is stored.
const MAX_SIZE: u64 = 16 << 30;
/// A deeper value is not trusted to the caller's stack: unoptimised, decoding one level of a
/// middling struct takes over 12 KiB of it.
const SHALLOW_DEPTH: usize = 16;
const DEEP_STACK: usize = MAX_DEPTH * (128 << 10);

// The encodings. That of a bare array of numbers is its element's code.
const SHALLOW: u8 = 0;
const DEEP: u8 = 128;

/// A smaller value is stored however cheap it was.
const ALWAYS_WORTH_STORING: u64 = 1 << 20;
/// Bytes per second read and checksummed, from the page cache.
const READ_SPEED: f64 = 1e9;
const PANICKED: &str = "its serde code panicked";

type AnyValue = dyn Any + Send + Sync;

/// How to store the values of one type, which it does not name. It never panics.
#[derive(Clone, Copy)]
pub struct ValueCodec {
    encode: for<'a> fn(&'a AnyValue, u64) -> Result<Encoded<'a>, Unstorable>,
    decode: fn(u8, &[u8]) -> Result<Box<AnyValue>, String>,
}

impl ValueCodec {
    /// The codec for `V`.
    #[must_use]
    pub const fn of<V: Serialize + DeserializeOwned + Send + Sync + 'static>() -> Self {
        Self {
            encode: |value, limit| encode::<V>(value.downcast_ref().expect("it is a `V`"), limit),
            decode: |encoding, bytes| Ok(Box::new(decode::<V>(encoding, bytes)?)),
        }
    }

    /// Gives the reason instead if the value is over `limit` bytes, would not come back the same,
    /// or is not worth storing at its `cost`.
    pub(crate) fn encode(
        self,
        value: &AnyValue,
        cost: Duration,
        limit: u64,
    ) -> Result<cachey_store::Encoded<'_>, String> {
        let worthwhile =
            |time: Duration| ALWAYS_WORTH_STORING.max((time.as_secs_f64() * READ_SPEED) as u64);
        // As a limit, it spares a large, cheap value the work of encoding.
        let limit = limit.min(worthwhile(cost)).min(MAX_SIZE);
        let refusal = match guarded(|| (self.encode)(value, limit)) {
            Some(Ok(it))
                if it.bytes.len() as u64 <= worthwhile(cost.saturating_sub(it.decoding_took)) =>
            {
                return Ok(cachey_store::Encoded::from_bytes(it.encoding, it.bytes));
            }
            Some(Err(refusal)) if refusal != Stop::TooLarge(worthwhile(cost)).into() => refusal,
            Some(_) => Unstorable::SlowerThanComputing,
            None => Stop::Unserializable(PANICKED.to_owned()).into(),
        };
        Err(refusal.to_string())
    }

    pub(crate) fn decode(self, payload: &Payload) -> Result<Box<AnyValue>, String> {
        let bytes = payload
            .bytes(0..payload.len)
            .map_err(|error| error.to_string())?;
        guarded(|| (self.decode)(payload.encoding, &bytes))
            .unwrap_or_else(|| Err(PANICKED.to_owned()))
    }
}

/// How to store a `V`, captured where its serde impls are known.
pub struct Codec<V> {
    encode: for<'a> fn(&'a V, u64) -> Result<Encoded<'a>, Unstorable>,
    decode: fn(u8, &[u8]) -> Result<V, String>,
}

/// Bytes that are known to decode to the value they were made from.
pub(crate) struct Encoded<'a> {
    pub(crate) encoding: u8,
    pub(crate) bytes: Cow<'a, [u8]>,
    pub(super) decoding_took: Duration,
}

/// Why a value is not stored.
#[derive(Clone, Debug, Eq, PartialEq)]
pub(crate) enum Unstorable {
    Stopped(Stop),
    Lossy,
    SlowerThanComputing,
    Undeserializable(String),
}

impl fmt::Display for Unstorable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stopped(stop) => stop.fmt(f),
            Self::Lossy => f.write_str(
                "it would not come back the same, as happens to `Some(None)`, `Some(())` and \
                 an ambiguous untagged enum",
            ),
            Self::SlowerThanComputing => {
                f.write_str("it is over 1 MiB, and slower to read back than to compute")
            }
            Self::Undeserializable(cause) => write!(f, "it cannot be read back: {cause}"),
        }
    }
}

impl From<Stop> for Unstorable {
    fn from(stop: Stop) -> Self {
        Self::Stopped(stop)
    }
}

impl<V: Serialize + DeserializeOwned + Send + Sync + 'static> Codec<V> {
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

impl<V: Serialize + DeserializeOwned + Send + Sync + 'static> Default for Codec<V> {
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
    V: Serialize + DeserializeOwned + Sync + 'static,
{
    if let Some(Numbers { code, bytes }) = Numbers::of_value(value) {
        if bytes.len() as u64 > limit {
            return Err(Stop::TooLarge(limit).into());
        }
        return Ok(Encoded {
            encoding: code,
            bytes: bytes.into(),
            decoding_took: Duration::ZERO,
        });
    }
    match encode_checked(value, SHALLOW, limit) {
        Err(Unstorable::Stopped(Stop::TooDeep)) => {
            on_deep_stack(|| encode_checked(value, DEEP, limit))
                .map_err(|error| Stop::Unserializable(error.to_string()))?
        }
        outcome => outcome,
    }
}

fn encode_checked<V>(value: &V, encoding: u8, limit: u64) -> Result<Encoded<'static>, Unstorable>
where
    V: Serialize + DeserializeOwned,
{
    let seed = RandomState::default();
    let pack = Pack {
        bytes: Vec::new(),
        checksum: Checksum::new(&seed),
        limit,
    };
    let packed = walk(value, pack, depth_of(encoding)).map_err(|stop| *stop)?;
    let bytes = packed.bytes;

    let start = Instant::now();
    let copy: V = decode_here(encoding, &bytes).map_err(Unstorable::Undeserializable)?;
    let decoding_took = start.elapsed();
    let copied = walk(&copy, Checksum::new(&seed), depth_of(encoding)).map(|it| it.finish());
    // Serde never says which variant of an untagged enum it is given. At the top, Rust can.
    if mem::discriminant(&copy) != mem::discriminant(value)
        || copied != Ok(packed.checksum.finish())
    {
        return Err(Unstorable::Lossy);
    }
    Ok(Encoded {
        encoding,
        bytes: bytes.into(),
        decoding_took,
    })
}

fn decode<V: DeserializeOwned + Send>(encoding: u8, bytes: &[u8]) -> Result<V, String> {
    on_stack_for(encoding, || decode_here(encoding, bytes)).map_err(|error| error.to_string())?
}

fn decode_here<V: DeserializeOwned>(encoding: u8, bytes: &[u8]) -> Result<V, String> {
    let value = if let SHALLOW | DEEP = encoding {
        let mut decoder = rmp_serde::Deserializer::from_read_ref(bytes);
        // It counts an empty container as a level, and fails on reaching its limit.
        decoder.set_max_depth(depth_of(encoding) + 2);
        V::deserialize(Unpack(&mut decoder))
    } else {
        let code = encoding;
        V::deserialize(Numbers { code, bytes })
    };
    value.map_err(|error| error.to_string())
}

fn depth_of(encoding: u8) -> usize {
    if encoding == DEEP {
        MAX_DEPTH
    } else {
        SHALLOW_DEPTH
    }
}

/// What a saved task keeps in place of a code version. `encoding` is the value's own.
pub(crate) fn saved_digest<T: Serialize + Sync>(value: &T, encoding: u8) -> Step<Fingerprint> {
    on_stack_for(encoding, || {
        walk(value, Digest::default(), MAX_DEPTH).map(Digest::finish)
    })
    .map_err(|error| Stop::Unserializable(error.to_string()))?
}

/// Runs `work` on a stack that has room to walk a value of this encoding.
fn on_stack_for<T: Send>(encoding: u8, work: impl FnOnce() -> T + Send) -> io::Result<T> {
    if encoding == DEEP {
        on_deep_stack(work)
    } else {
        Ok(work())
    }
}

fn on_deep_stack<T: Send>(work: impl FnOnce() -> T + Send) -> io::Result<T> {
    thread::scope(|scope| {
        let builder = thread::Builder::new().name("cachey-codec".to_owned());
        let worker = builder.stack_size(DEEP_STACK).spawn_scoped(scope, work)?;
        Ok(worker
            .join()
            .unwrap_or_else(|panic| panic::resume_unwind(panic)))
    })
}
