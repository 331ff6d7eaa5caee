//! Keys a value through `Serialize`.

use std::fmt;

use serde::ser::{self, Serialize};

use super::tag::Tag;
use super::{CacheKey, KeyWriter};

/// Keys a type of another crate by what it serializes, in that order: `Serde(&value)`.
///
/// Whatever `Serialize` leaves out is not in the key, and a `HashMap` inside gives a key that
/// varies with its order. If `Serialize` fails, the call runs and nothing is stored.
#[derive(Clone, Copy, Debug)]
pub struct Serde<T>(pub T);

#[diagnostic::do_not_recommend]
impl<T: Serialize> CacheKey for Serde<T> {
    fn write_key(&self, key: &mut KeyWriter) {
        key.tag(Tag::Serde);
        if self.0.serialize(Encoder(key)).is_err() {
            key.uncacheable();
        }
        key.tag(Tag::End);
    }
}

/// Writes each value as one item: a scalar, a text, or a group of items that ends with `End`.
struct Encoder<'a>(&'a mut KeyWriter);

#[derive(Debug)]
struct Refused;

impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the value cannot be keyed")
    }
}

impl std::error::Error for Refused {}

impl ser::Error for Refused {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self
    }
}

type Outcome<T = ()> = Result<T, Refused>;

impl Encoder<'_> {
    fn open(self, tag: Tag, names: &[&str]) -> Outcome<Self> {
        if !self.0.descend() {
            return Err(Refused);
        }
        self.0.tag(tag);
        names.iter().for_each(|name| str::write_key(name, self.0));
        Ok(self)
    }

    fn open_variant(self, tag: Tag, name: &str, index: u32, variant: &str) -> Outcome<Self> {
        let group = self.open(tag, &[name, variant])?;
        index.write_key(group.0);
        Ok(group)
    }

    fn item<T: Serialize + ?Sized>(&mut self, value: &T) -> Outcome {
        value.serialize(Encoder(self.0))
    }

    fn close(self) -> Outcome {
        self.0.ascend();
        self.0.tag(Tag::End);
        Ok(())
    }

    fn close_with<T: Serialize + ?Sized>(mut self, value: &T) -> Outcome {
        self.item(value)?;
        self.close()
    }
}

macro_rules! as_key {
    ($($method:ident: $type:ty),* $(,)?) => {$(
        fn $method(self, value: $type) -> Outcome {
            value.write_key(self.0);
            Ok(())
        }
    )*};
}

type Name = &'static str;

impl ser::Serializer for Encoder<'_> {
    type Ok = ();
    type Error = Refused;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    as_key! {
        serialize_u8: u8, serialize_u16: u16, serialize_u32: u32, serialize_u64: u64,
        serialize_i8: i8, serialize_i16: i16, serialize_i32: i32, serialize_i64: i64,
        serialize_u128: u128, serialize_i128: i128, serialize_f32: f32, serialize_f64: f64,
        serialize_bool: bool, serialize_char: char, serialize_str: &str, serialize_bytes: &[u8],
    }

    fn serialize_unit(self) -> Outcome {
        ().write_key(self.0);
        Ok(())
    }

    fn serialize_none(self) -> Outcome {
        self.open(Tag::SerdeOption, &[])?.close()
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Outcome {
        self.open(Tag::SerdeOption, &[])?.close_with(value)
    }

    fn serialize_seq(self, _: Option<usize>) -> Outcome<Self> {
        self.open(Tag::SerdeSequence, &[])
    }

    fn serialize_tuple(self, _: usize) -> Outcome<Self> {
        self.open(Tag::SerdeTuple, &[])
    }

    fn serialize_map(self, _: Option<usize>) -> Outcome<Self> {
        self.open(Tag::SerdeMap, &[])
    }

    fn serialize_unit_struct(self, name: Name) -> Outcome {
        self.serialize_tuple_struct(name, 0)?.close()
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: Name, value: &T) -> Outcome {
        self.serialize_tuple_struct(name, 1)?.close_with(value)
    }

    fn serialize_tuple_struct(self, name: Name, _: usize) -> Outcome<Self> {
        self.open(Tag::SerdeTupleStruct, &[name])
    }

    fn serialize_struct(self, name: Name, _: usize) -> Outcome<Self> {
        self.open(Tag::SerdeStruct, &[name])
    }

    fn serialize_unit_variant(self, name: Name, index: u32, variant: Name) -> Outcome {
        self.serialize_tuple_variant(name, index, variant, 0)?
            .close()
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        name: Name,
        index: u32,
        variant: Name,
        value: &T,
    ) -> Outcome {
        self.serialize_tuple_variant(name, index, variant, 1)?
            .close_with(value)
    }

    fn serialize_tuple_variant(
        self,
        name: Name,
        index: u32,
        variant: Name,
        _: usize,
    ) -> Outcome<Self> {
        self.open_variant(Tag::SerdeTupleVariant, name, index, variant)
    }

    fn serialize_struct_variant(
        self,
        name: Name,
        index: u32,
        variant: Name,
        _: usize,
    ) -> Outcome<Self> {
        self.open_variant(Tag::SerdeStructVariant, name, index, variant)
    }
}

macro_rules! groups {
    ($($group:ident { $(fn $method:ident($($field:ident)?);)* })*) => {$(
        impl ser::$group for Encoder<'_> {
            type Ok = ();
            type Error = Refused;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $($field: Name,)? value: &T) -> Outcome {
                $(str::write_key($field, self.0);)?
                self.item(value)
            })*

            fn end(self) -> Outcome {
                self.close()
            }
        }
    )*};
}

groups! {
    SerializeSeq { fn serialize_element(); }
    SerializeTuple { fn serialize_element(); }
    SerializeTupleStruct { fn serialize_field(); }
    SerializeTupleVariant { fn serialize_field(); }
    SerializeMap { fn serialize_key(); fn serialize_value(); }
    SerializeStruct { fn serialize_field(name); }
    SerializeStructVariant { fn serialize_field(name); }
}
