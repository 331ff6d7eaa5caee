//! A slice of numbers that comes back from disk without being read.

use std::{fmt, marker::PhantomData, ops::Deref};

use bytes::Bytes;
use serde::de::{self, SeqAccess, Visitor, value::SeqAccessDeserializer};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::blocks::{self, Reference};
use cachey_core::walk::Shared;
use cachey_core::{CacheKey, CacheSize, KeyWriter, Seen};

/// An immutable shared slice of `u8` to `u64`, `i8` to `i64`, `f32` or `f64`.
///
/// Cloning one copies nothing. A large one, anywhere in a `persist` result, comes back from disk
/// mapped instead of copied, and stays valid after its entry is gone. It is keyed and serialized as
/// a `Vec` is, and charged for its whole length.
///
/// ```
/// # use cachey::Mapped;
/// let weights = Mapped::from(vec![0.5_f32; 1_000_000]);
/// let same = weights.clone();
/// assert_eq!((same[7], same.as_ptr()), (0.5, weights.as_ptr()));
/// ```
pub struct Mapped<T> {
    /// A whole number of `T`s, aligned for them unless there are none.
    bytes: Bytes,
    /// Whether it is what a `Codec` wrote, from an entry on this machine's own disk.
    #[cfg_attr(not(feature = "arrow"), expect(dead_code))]
    pub(super) is_trusted: bool,
    element: PhantomData<T>,
}

/// The types that a `Mapped` can hold. It cannot be named outside this crate.
#[diagnostic::on_unimplemented(
    message = "a `Mapped` holds `u8` to `u64`, `i8` to `i64`, `f32` or `f64`, and not `{Self}`"
)]
pub trait Element: bytemuck::Pod + Send + Sync {
    /// As in the stored format.
    const CODE: u8;
}

macro_rules! elements {
    ($($code:literal $type:ty),*) => {$(
        impl Element for $type {
            const CODE: u8 = $code;
        }
    )*};
}

elements!(1 u8, 2 u16, 3 u32, 4 u64, 5 i8, 6 i16, 7 i32, 8 i64, 9 f32, 10 f64);

impl<T: Element> Mapped<T> {
    /// `None` if the bytes are not aligned, or not a whole number of `T`s.
    pub(super) fn new(bytes: Bytes, is_trusted: bool) -> Option<Self> {
        let fits = bytes.is_empty() || bytemuck::try_cast_slice::<u8, T>(&bytes).is_ok();
        fits.then_some(Self {
            bytes,
            is_trusted,
            element: PhantomData,
        })
    }
}

impl Mapped<u8> {
    pub(super) fn pop(&mut self) -> Option<u8> {
        let last = *self.bytes.last()?;
        self.bytes.truncate(self.bytes.len() - 1);
        Some(last)
    }
}

impl<T: Element> From<Vec<T>> for Mapped<T> {
    fn from(mut numbers: Vec<T>) -> Self {
        struct Owner<T>(Vec<T>);

        impl<T: Element> AsRef<[u8]> for Owner<T> {
            fn as_ref(&self) -> &[u8] {
                bytemuck::cast_slice(&self.0)
            }
        }

        numbers.shrink_to_fit();
        Self {
            bytes: Bytes::from_owner(Owner(numbers)),
            is_trusted: false,
            element: PhantomData,
        }
    }
}

impl<T: Element> Deref for Mapped<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        bytemuck::try_cast_slice(&self.bytes).unwrap_or_default()
    }
}

impl<T: Element> AsRef<[T]> for Mapped<T> {
    fn as_ref(&self) -> &[T] {
        self
    }
}

impl<T> Clone for Mapped<T> {
    fn clone(&self) -> Self {
        let bytes = self.bytes.clone();
        Self { bytes, ..*self }
    }
}

impl<T: Element> Default for Mapped<T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<T: Element + fmt::Debug> fmt::Debug for Mapped<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        <[T]>::fmt(self, f)
    }
}

impl<T: Element + PartialEq> PartialEq for Mapped<T> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl<T: Element + Eq> Eq for Mapped<T> {}

#[diagnostic::do_not_recommend]
impl<T: Element + CacheKey> CacheKey for Mapped<T> {
    fn write_key(&self, key: &mut KeyWriter) {
        <[T]>::write_key(self, key);
    }
}

#[diagnostic::do_not_recommend]
impl<T> CacheSize for Mapped<T> {
    fn heap_size(&self, seen: &mut Seen) -> usize {
        if cachey_core::stored::is_first(seen, self.bytes.as_ptr()) {
            self.bytes.len()
        } else {
            0
        }
    }
}

impl<T: Element + Serialize> Serialize for Mapped<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(Shared(&self.bytes, self))
    }
}

impl<'de, T: Element + Deserialize<'de>> Deserialize<'de> for Mapped<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if blocks::is_reading() {
            deserializer.deserialize_any(MappedVisitor(PhantomData))
        } else {
            Vec::deserialize(deserializer).map(Self::from)
        }
    }
}

struct MappedVisitor<T>(PhantomData<T>);

impl<'de, T: Element + Deserialize<'de>> Visitor<'de> for MappedVisitor<T> {
    type Value = Mapped<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array of numbers")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, numbers: A) -> Result<Mapped<T>, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(numbers)).map(Mapped::from)
    }

    /// A block comes as its reference, which also survives the buffering of a tagged enum.
    fn visit_bytes<E: de::Error>(self, reference: &[u8]) -> Result<Mapped<T>, E> {
        let read = || {
            let reference = Reference::parse(reference)?;
            let shared = blocks::share(&reference)?.filter(|_| reference.code == T::CODE);
            match shared.and_then(|bytes| Mapped::new(bytes, false)) {
                Some(mapped) => Ok(mapped),
                None => Vec::deserialize(blocks::copy(reference)?.0).map(Mapped::from),
            }
        };
        read().map_err(E::custom)
    }
}
