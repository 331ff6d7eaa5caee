//! Reads an array of numbers: whole into a `Vec`, and one by one into anything else.

use std::{
    any::{self, TypeId},
    mem::{self, ManuallyDrop},
};

use rmp_serde::decode::Error;
use serde::de::{self, DeserializeSeed, Deserializer, SeqAccess, Visitor};

use crate::walk::{Numbers, for_each_number};

impl Numbers<'_> {
    /// Bytes per number, if the code is known and the bytes are a whole number of them.
    fn width(self) -> Option<usize> {
        for_each_number!(N, code => {
            if code == self.code {
                return Some(size_of::<N>()).filter(|&width| self.bytes.len().is_multiple_of(width));
            }
        });
        None
    }

    /// The whole `Vec` at once, when that is what `V` would have built.
    pub(super) fn to_vec<'de, V: Visitor<'de>>(self) -> Option<V::Value> {
        // Another visitor that makes a `Vec` might change the numbers on the way.
        if cfg!(target_endian = "big") || !any::type_name::<V>().contains("::VecVisitor<") {
            return None;
        }
        let wanted = typeid::of::<V::Value>();
        for_each_number!(N, code => {
            if code == self.code && wanted == TypeId::of::<Vec<N>>() {
                let vec = ManuallyDrop::new(bytemuck::pod_collect_to_vec::<u8, N>(self.bytes));
                // SAFETY: `Vec<N>` has no lifetimes, so equal ids mean that the types are the
                // same. The original is not dropped.
                return Some(unsafe { mem::transmute_copy::<Vec<N>, V::Value>(&vec) });
            }
        });
        None
    }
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

impl<'de> Deserializer<'de> for Numbers<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let width = self.width().ok_or_else(unknown)?;
        if let Some(vec) = self.to_vec::<V>() {
            return Ok(vec);
        }
        let mut elements = Elements { rest: self, width };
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
        seed.deserialize(Element(Numbers { code, bytes })).map(Some)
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

fn unknown() -> Error {
    de::Error::custom("its encoding is unknown")
}
