//! Reads an array of numbers: whole into a `Vec`, and one by one into anything else.

use std::{
    any::{self, Any, TypeId},
    mem::{self, ManuallyDrop},
};

use rmp_serde::decode::Error;
use serde::de::{self, DeserializeSeed, Deserializer, SeqAccess, Visitor};

use cachey_core::guarded::has_room_for;
use cachey_core::walk::{Numbers, Stop, for_each_number};

/// Serde buffers a tagged enum's content at 32 bytes a number, in a `Vec` that grows by doubling.
const BUFFERED_SIZE: usize = 64;

/// A `Vec` of one of the number types.
pub(super) struct Array {
    code: u8,
    vec: Box<dyn Storage>,
}

trait Storage: Any + Send {
    fn bytes(&mut self) -> &mut [u8];
}

impl<N: bytemuck::Pod + Send> Storage for Vec<N> {
    fn bytes(&mut self) -> &mut [u8] {
        bytemuck::cast_slice_mut(self)
    }
}

impl Array {
    /// Makes room for `len` bytes, which `fill` writes.
    pub(super) fn new(
        code: u8,
        len: u64,
        fill: &mut dyn FnMut(&mut [u8]) -> Result<(), Error>,
    ) -> Result<Self, Error> {
        for_each_number!(N, own => {
            if own == code && let Ok(len) = usize::try_from(len) && len.is_multiple_of(size_of::<N>()) {
                let vec = bytemuck::try_zeroed_vec::<N>(len / size_of::<N>());
                let mut vec = Box::new(vec.map_err(|()| out_of_memory())?);
                fill(Storage::bytes(&mut *vec))?;
                return Ok(Self { code, vec });
            }
        });
        Err(unknown())
    }

    pub(super) fn copy_of(code: u8, bytes: &[u8]) -> Result<Self, Error> {
        Self::new(code, bytes.len() as u64, &mut |room| {
            room.copy_from_slice(bytes);
            Ok(())
        })
    }

    /// The whole `Vec` at once, when that is what `V` would have built.
    pub(super) fn take_vec<'de, V: Visitor<'de>>(&mut self) -> Option<V::Value> {
        if !builds_vec::<V>() {
            return None;
        }
        let (wanted, vec): (_, &mut dyn Any) = (typeid::of::<V::Value>(), &mut *self.vec);
        for_each_number!(N, _code => {
            if wanted == TypeId::of::<Vec<N>>() {
                let vec = ManuallyDrop::new(mem::take(vec.downcast_mut::<Vec<N>>()?));
                // SAFETY: `Vec<N>` has no lifetimes, so equal ids mean that the types are the
                // same. The original is not dropped.
                return Some(unsafe { mem::transmute_copy::<Vec<N>, V::Value>(&vec) });
            }
        });
        None
    }
}

/// Another visitor that makes a `Vec` might change the numbers on the way.
#[inline]
pub(super) fn builds_vec<V>() -> bool {
    cfg!(target_endian = "little") && any::type_name::<V>().contains("::VecVisitor<")
}

/// Bytes per number.
pub(super) fn width(code: u8) -> Option<usize> {
    for_each_number!(N, own => {
        if own == code {
            return Some(size_of::<N>());
        }
    });
    None
}

macro_rules! forward_all_to_any {
    () => {
        fn is_human_readable(&self) -> bool {
            false
        }

        serde::forward_to_deserialize_any! {
            bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf
            option unit unit_struct newtype_struct seq tuple tuple_struct map struct enum
            identifier ignored_any
        }
    };
}

impl<'de> Deserializer<'de> for Array {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Error> {
        if let Some(vec) = self.take_vec::<V>() {
            return Ok(vec);
        }
        let width = width(self.code).ok_or_else(unknown)?;
        let rest = Numbers::plain(self.code, self.vec.bytes());
        if !has_room_for((rest.bytes.len() / width).saturating_mul(BUFFERED_SIZE)) {
            return Err(out_of_memory());
        }
        let mut elements = Elements { rest, width };
        let value = visitor.visit_seq(&mut elements)?;
        match elements.rest.bytes {
            [] => Ok(value),
            _ => Err(de::Error::custom("an array of numbers is too long")),
        }
    }

    forward_all_to_any!();
}

struct Elements<'a> {
    rest: Numbers<'a>,
    width: usize,
}

impl<'de> SeqAccess<'de> for Elements<'_> {
    type Error = Error;

    fn next_element_seed<S>(&mut self, seed: S) -> Result<Option<S::Value>, Error>
    where
        S: DeserializeSeed<'de>,
    {
        let Some((bytes, rest)) = self.rest.bytes.split_at_checked(self.width) else {
            return Ok(None);
        };
        self.rest.bytes = rest;
        let code = self.rest.code;
        seed.deserialize(Element(Numbers::plain(code, bytes)))
            .map(Some)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.rest.bytes.len() / self.width)
    }
}

/// Exactly one number.
struct Element<'a>(Numbers<'a>);

impl<'de> Deserializer<'de> for Element<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        for_each_number!(N, code => {
            if code == self.0.code && let Ok(bytes) = self.0.bytes.try_into() {
                return de::IntoDeserializer::into_deserializer(N::from_le_bytes(bytes))
                    .deserialize_any(visitor);
            }
        });
        Err(unknown())
    }

    forward_all_to_any!();
}

pub(super) fn unknown() -> Error {
    de::Error::custom("its encoding is unknown")
}

fn out_of_memory() -> Error {
    de::Error::custom(Stop::OutOfMemory)
}
