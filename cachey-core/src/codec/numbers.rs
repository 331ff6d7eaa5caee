//! Arrays of numbers as little-endian bytes, which are copied whole instead of one by one.
//!
//! Serde offers no hook for this, so the types are recognised by their `TypeId`.

use std::{
    any::{self, Any, TypeId},
    mem::{self, ManuallyDrop},
    ptr,
    sync::Arc,
};

use rmp_serde::decode::Error;
use serde::de::{self, DeserializeSeed, Deserializer, SeqAccess, Visitor};

/// Elsewhere arrays are written as MessagePack, and read one number at a time.
const IS_NATIVE: bool = cfg!(target_endian = "little");

/// Runs the statements once for each element type. The codes are part of the stored format.
macro_rules! for_each_number {
    ($number:ident, $code:ident => $body:block) => {
        for_each_number!($number, $code => $body
            1 u8, 2 u16, 3 u32, 4 u64, 5 i8, 6 i16, 7 i32, 8 i64, 9 f32, 10 f64)
    };
    ($number:ident, $code:ident => $body:block $($value:literal $type:ty),+) => {
        $({
            type $number = $type;
            let $code: u8 = $value;
            $body
        })+
    };
}

#[derive(Clone, Copy)]
pub(super) struct Numbers<'a> {
    /// Names the element type.
    pub(super) code: u8,
    pub(super) bytes: &'a [u8],
}

impl<'a> Numbers<'a> {
    /// For a whole value that is nothing but such an array.
    pub(super) fn of_value(value: &'a dyn Any) -> Option<Self> {
        for_each_number!(N, code => {
            let slice = (value.downcast_ref::<Vec<N>>().map(Vec::as_slice))
                .or_else(|| value.downcast_ref::<Arc<Vec<N>>>().map(|it| it.as_slice()))
                .or_else(|| value.downcast_ref::<Arc<[N]>>().map(|it| &**it))
                .or_else(|| value.downcast_ref::<Box<[N]>>().map(|it| &**it));
            if let Some(slice) = slice {
                return Self::new(code, slice);
            }
        });
        None
    }

    /// For what a `Vec` or a slice hands to `Serializer::collect_seq`, if one MessagePack
    /// extension can hold it.
    pub(super) fn of_sequence<I>(sequence: &'a I) -> Option<Self> {
        // SAFETY: the id is that of the pointer's target, which is borrowed for `'a`.
        let numbers = unsafe { Self::of_erased(typeid::of::<I>(), ptr::from_ref(sequence).cast()) };
        numbers.filter(|numbers| u32::try_from(numbers.bytes.len()).is_ok())
    }

    /// Not generic, so that it is compiled once.
    ///
    /// # Safety
    ///
    /// `value` points to a value that is valid for `'a`, of the type `id` but for its lifetimes.
    #[inline]
    unsafe fn of_erased(id: TypeId, value: *const ()) -> Option<Self> {
        for_each_number!(N, code => {
            if id == TypeId::of::<&Vec<N>>() {
                // SAFETY: it is a `&Vec<N>`, whose one lifetime outlasts `'a`.
                return Self::new(code, unsafe { *value.cast::<&Vec<N>>() });
            } else if id == TypeId::of::<&[N]>() {
                // SAFETY: it is a `&[N]`, whose one lifetime outlasts `'a`.
                return Self::new(code, unsafe { *value.cast::<&[N]>() });
            }
        });
        None
    }

    fn new<N: bytemuck::Pod>(code: u8, slice: &'a [N]) -> Option<Self> {
        let bytes = bytemuck::cast_slice(slice);
        IS_NATIVE.then_some(Self { code, bytes })
    }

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
        if !IS_NATIVE || !any::type_name::<V>().contains("::VecVisitor<") {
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
