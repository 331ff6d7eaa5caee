//! The little that is compiled for each stored type, and why a value may not be stored.

use std::{
    any::Any,
    fmt,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    marker::PhantomData,
    mem,
};

use serde::Serialize;
use serde::de::{DeserializeOwned, DeserializeSeed};

use super::{checksum::Checksum, digest::Digest, numbers::Array, pack::Pack, unpack::Unpack};
use cachey_core::Seen;
use cachey_core::stored::{Unserialized, taking_notes};
use cachey_core::walk::{Step, Stop, walk};

pub(crate) type AnyValue = dyn Any + Send + Sync;
pub(crate) type Decoded = Result<Box<AnyValue>, String>;

/// A type's serde impls. Each `usize` is the greatest depth.
#[derive(Clone, Copy)]
pub(super) struct Serial {
    pub(super) pack: for<'a> fn(&AnyValue, Pack<'a>, usize) -> Step<Pack<'a>>,
    pub(super) sum: fn(&AnyValue, Checksum, usize) -> Step<Checksum>,
    pub(super) digest: fn(&AnyValue, Digest, usize) -> Step<Digest>,
    /// Stands for the variant, if the type is an enum.
    pub(super) variant: fn(&AnyValue) -> u64,
    pub(super) unpack: fn(&[u8], usize) -> Decoded,
    pub(super) adopt: fn(Array) -> Decoded,
    /// Its `CacheSize` impl, if the function uses that.
    pub(super) heap_size: Option<fn(&AnyValue, &mut Seen) -> usize>,
}

impl Serial {
    pub(super) const fn of<V: Serialize + DeserializeOwned + Send + Sync + 'static>() -> Self {
        Self {
            pack: |value, sink, depth| walk(downcast::<V>(value), sink, depth),
            sum: |value, sink, depth| walk(downcast::<V>(value), sink, depth),
            digest: |value, sink, depth| walk(downcast::<V>(value), sink, depth),
            variant: |value| {
                let variant = mem::discriminant(downcast::<V>(value));
                BuildHasherDefault::<DefaultHasher>::new().hash_one(variant)
            },
            unpack: |message, depth| {
                let mut decoder = rmp_serde::Deserializer::from_read_ref(message);
                // It counts an empty container as a level, and fails on reaching its limit.
                decoder.set_max_depth(depth + 2);
                boxed(Unpack(PhantomData::<V>).deserialize(&mut decoder))
            },
            adopt: |array| boxed(V::deserialize(array)),
            heap_size: None,
        }
    }

    /// The value's heap bytes if they are known, and what it holds that serde does not show.
    pub(super) fn measure(&self, value: &AnyValue) -> (Option<usize>, Unserialized) {
        self.heap_size.map_or_else(Default::default, |heap_size| {
            let (size, notes) = taking_notes(|seen| heap_size(value, seen));
            (Some(size), notes)
        })
    }
}

pub(super) fn downcast<V: 'static>(value: &AnyValue) -> &V {
    value
        .downcast_ref()
        .expect("a codec is given values of its own type")
}

pub(super) fn boxed<V: Send + Sync + 'static>(value: Result<V, impl fmt::Display>) -> Decoded {
    Ok(Box::new(value.map_err(|error| error.to_string())?))
}

/// Why a value is not stored.
#[derive(Clone, Debug, Eq, PartialEq)]
pub(crate) enum Unstorable {
    Stopped(Stop),
    Lossy,
    /// With the part that would be lost, and what to do about it.
    Drops(&'static str),
    SlowerThanComputing,
    Undeserializable(String),
}

impl Unstorable {
    pub(crate) fn is_for_size(&self) -> bool {
        matches!(
            self,
            Self::SlowerThanComputing | Self::Stopped(Stop::TooLarge(_))
        )
    }

    /// What to write instead, if the fault is in the value's type and so will not pass.
    pub(crate) fn advice(&self) -> Option<&'static str> {
        match self {
            Self::Stopped(Stop::Unserializable(_)) => Some("Store it with `codec = TYPE`"),
            Self::Lossy => Some(
                "Use an enum with a tag, remove `deserialize_with`, or store it with `codec = TYPE`",
            ),
            Self::Drops(_) => Some("Or store it with `codec = TYPE`"),
            Self::Undeserializable(_) => Some(
                "`Deserialize` must read what `Serialize` writes: pair `deserialize_with` with \
                 `serialize_with`, and under `tag`, `untagged` or `flatten` hold a `u128` or an \
                 `IpAddr` as a `String`. Or store it with `codec = TYPE`",
            ),
            Self::Stopped(_) | Self::SlowerThanComputing => None,
        }
    }
}

impl fmt::Display for Unstorable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stopped(stop) => stop.fmt(f),
            Self::Lossy => f.write_str(
                "it would not come back the same, as happens to `Some(None)`, `Some(())` and \
                 an ambiguous untagged enum",
            ),
            Self::Drops(part) => write!(f, "it would not come back the same in {part}"),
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
