//! Wraps a deserializer so that the extensions written by `pack` read as sequences again.

use std::{any::type_name, fmt};

use serde::de::{
    Deserialize, DeserializeSeed, Deserializer, EnumAccess, Error, MapAccess, SeqAccess,
    VariantAccess, Visitor,
};

use super::abridged;
use super::blocks::{self, Reference};
use super::checksum::LEAST_ROWS;
use super::numbers::{Array, builds_vec};
use cachey_core::walk::Name;

/// Wraps a deserializer, a seed or an access.
pub(super) struct Unpack<T>(pub(super) T);

/// `SEQUENCE` says whether a sequence may come next. `rmp_serde` presents an extension as a
/// newtype, so that is what a newtype means then.
struct Visit<V, const SEQUENCE: bool>(V);

type Names = &'static [&'static str];

macro_rules! requests {
    ($sequence:literal, $error:ty: $($method:ident($($argument:ident: $type:ty),*);)*) => {$(
        #[inline]
        fn $method<V>(self, $($argument: $type,)* visitor: V) -> Result<V::Value, $error>
        where
            V: Visitor<'de>,
        {
            let parts = abridged::parts();
            let value = self.0.$method($($argument,)* Visit::<V, $sequence>(visitor));
            note_built::<V>(parts);
            value
        }
    )*};
}

/// These have nothing inside them, so their visitors need no wrapping.
macro_rules! leaf_requests {
    ($($method:ident)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
            self.0.$method(visitor)
        }
    )*};
}

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Unpack<D> {
    type Error = D::Error;

    leaf_requests! {
        deserialize_bool deserialize_char deserialize_str deserialize_string
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128
        deserialize_f32 deserialize_f64 deserialize_unit deserialize_identifier
    }

    requests! { true, D::Error:
        deserialize_any(); deserialize_ignored_any(); deserialize_seq();
        deserialize_tuple(len: usize); deserialize_bytes(); deserialize_byte_buf();
    }

    requests! { false, D::Error:
        deserialize_option(); deserialize_map();
        deserialize_unit_struct(name: Name);
        deserialize_tuple_struct(name: Name, len: usize);
        deserialize_enum(name: Name, variants: Names);
    }

    #[inline]
    fn deserialize_struct<V>(
        self,
        name: Name,
        fields: Names,
        visitor: V,
    ) -> Result<V::Value, D::Error>
    where
        V: Visitor<'de>,
    {
        let parts = abridged::parts();
        let value = self
            .0
            .deserialize_struct(name, fields, Visit::<V, false>(visitor));
        note_built::<V>(parts);
        #[cfg(feature = "ndarray")]
        if name == "Array"
            && let layout @ [_, ..] = &blocks::take_layout()[..]
        {
            let mut array = value?;
            let restored = super::ndarray::restore(&mut array, layout).map(|()| array);
            return restored.ok_or_else(|| Error::custom("an array does not fit its layout"));
        }
        value
    }

    #[inline]
    fn deserialize_newtype_struct<V>(self, _: Name, visitor: V) -> Result<V::Value, D::Error>
    where
        V: Visitor<'de>,
    {
        let parts = abridged::parts();
        // Only as the item of a sequence does a derived newtype show which type its field is read as.
        let value = if abridged::is_watching() && abridged::is_derived(type_name::<V>()) {
            visitor.visit_seq(Unpack(Only(Some(self.0))))
        } else {
            visitor.visit_newtype_struct(self)
        };
        note_built::<V>(parts);
        value
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

/// `parts` was taken before `V` ran.
#[inline]
fn note_built<'de, V: Visitor<'de>>(parts: usize) {
    if abridged::parts() != parts {
        abridged::built(type_name::<V::Value>(), type_name::<V>());
    }
}

/// A sequence of one item.
struct Only<D>(Option<D>);

impl<'de, D: Deserializer<'de>> SeqAccess<'de> for Only<D> {
    type Error = D::Error;

    fn next_element_seed<S>(&mut self, seed: S) -> Result<Option<S::Value>, D::Error>
    where
        S: DeserializeSeed<'de>,
    {
        self.0.take().map(|item| seed.deserialize(item)).transpose()
    }
}

macro_rules! leaves {
    ($($method:ident($($argument:ident: $type:ty)?);)*) => {$(
        #[inline]
        fn $method<E: Error>(self, $($argument: $type)?) -> Result<V::Value, E> {
            self.0.$method($($argument)?)
        }
    )*};
}

macro_rules! containers {
    ($($method:ident($access:ident);)*) => {$(
        #[inline]
        fn $method<A: $access<'de>>(self, access: A) -> Result<V::Value, A::Error> {
            self.0.$method(Unpack(access))
        }
    )*};
}

impl<'de, V: Visitor<'de>, const SEQUENCE: bool> Visitor<'de> for Visit<V, SEQUENCE> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.expecting(f)
    }

    leaves! {
        visit_bool(value: bool); visit_char(value: char); visit_none(); visit_unit();
        visit_i8(value: i8); visit_i16(value: i16); visit_i32(value: i32);
        visit_i64(value: i64); visit_i128(value: i128);
        visit_u8(value: u8); visit_u16(value: u16); visit_u32(value: u32);
        visit_u64(value: u64); visit_u128(value: u128);
        visit_f32(value: f32); visit_f64(value: f64);
        visit_str(value: &str); visit_borrowed_str(value: &'de str); visit_string(value: String);
        visit_bytes(value: &[u8]); visit_borrowed_bytes(value: &'de [u8]);
        visit_byte_buf(value: Vec<u8>);
    }

    containers! {
        visit_some(Deserializer); visit_map(MapAccess);
        visit_enum(EnumAccess);
    }

    #[inline]
    fn visit_seq<A: SeqAccess<'de>>(self, access: A) -> Result<V::Value, A::Error> {
        if SEQUENCE && access.size_hint() >= Some(LEAST_ROWS) {
            abridged::count_part();
        }
        self.0.visit_seq(Unpack(access))
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<V::Value, D::Error> {
        if SEQUENCE {
            let (code, bytes) = <(i8, &[u8])>::deserialize(inner)?;
            if code.cast_unsigned() == blocks::MAPPED && !builds_vec::<V>() {
                return self.0.visit_borrowed_bytes(bytes);
            }
            array(code.cast_unsigned(), bytes)
                .and_then(|array| array.deserialize_any(self.0))
                .map_err(Error::custom)
        } else {
            self.0.visit_newtype_struct(Unpack(inner))
        }
    }
}

/// The numbers that an extension holds or refers to.
fn array(kind: u8, bytes: &[u8]) -> Result<Array, rmp_serde::decode::Error> {
    if !matches!(kind, blocks::COPIED | blocks::MAPPED) {
        return Array::copy_of(kind, bytes);
    }
    let (array, is_stand_in) = blocks::copy(Reference::parse(bytes)?)?;
    if is_stand_in {
        abridged::count_part();
    }
    Ok(array)
}

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for Unpack<S> {
    type Value = S::Value;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<S::Value, D::Error> {
        let parts = abridged::parts();
        let value = self.0.deserialize(Unpack(deserializer));
        if abridged::parts() != parts {
            abridged::delivered(type_name::<S::Value>());
        }
        value
    }
}

macro_rules! seeded {
    ($($method:ident -> $value:ty;)*) => {
        type Error = A::Error;

        $(
            #[inline]
            fn $method<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<$value, A::Error> {
                self.0.$method(Unpack(seed))
            }
        )*

        fn size_hint(&self) -> Option<usize> {
            self.0.size_hint()
        }
    };
}

impl<'de, A: SeqAccess<'de>> SeqAccess<'de> for Unpack<A> {
    seeded! { next_element_seed -> Option<S::Value>; }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Unpack<A> {
    seeded! { next_key_seed -> Option<S::Value>; next_value_seed -> S::Value; }
}

impl<'de, A: EnumAccess<'de>> EnumAccess<'de> for Unpack<A> {
    type Error = A::Error;
    type Variant = Unpack<A::Variant>;

    fn variant_seed<S>(self, seed: S) -> Result<(S::Value, Self::Variant), A::Error>
    where
        S: DeserializeSeed<'de>,
    {
        let (name, variant) = self.0.variant_seed(seed)?;
        Ok((name, Unpack(variant)))
    }
}

impl<'de, A: VariantAccess<'de>> VariantAccess<'de> for Unpack<A> {
    type Error = A::Error;

    fn unit_variant(self) -> Result<(), A::Error> {
        self.0.unit_variant()
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, A::Error> {
        self.0.newtype_variant_seed(Unpack(seed))
    }

    requests! { false, A::Error: tuple_variant(len: usize); struct_variant(fields: Names); }
}
