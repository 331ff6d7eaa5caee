//! Walks a value as serde sees it, to enforce the limits and to digest it with its types.
//!
//! The digest only ever compares a value with its own decoded copy, under a fresh random seed. It
//! is never stored, so a fast hash will do.

use std::{
    any::type_name,
    hash::{BuildHasher, Hash, Hasher},
    mem,
};

use foldhash::quality::RandomState;
use serde::ser::{self, Serialize, Serializer};

use super::{Unstorable, numbers::Numbers, pack::LEAST_PACKED};

#[derive(Debug, Eq, PartialEq)]
pub(super) struct Survey {
    digest: u64,
    /// The encoding takes at least this many bytes.
    pub(super) least_size: u64,
}

pub(super) fn survey<T: Serialize>(
    value: &T,
    seed: &RandomState,
    max_depth: usize,
    limit: u64,
) -> Result<Survey, Unstorable> {
    let mut walker = Walker {
        seed,
        hasher: seed.build_hasher(),
        depth: 0,
        max_depth,
        size: 0,
        limit,
        enclosing: "",
    };
    walker.enter(value).map_err(|refusal| *refusal.0)?;
    Ok(Survey {
        digest: walker.hasher.finish(),
        least_size: walker.size,
    })
}

/// Boxed, so that every step's result fits a register.
#[derive(Debug)]
struct Refusal(Box<Unstorable>);

impl From<Unstorable> for Refusal {
    #[cold]
    fn from(why: Unstorable) -> Self {
        Self(Box::new(why))
    }
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Refusal {}

impl ser::Error for Refusal {
    fn custom<T: std::fmt::Display>(cause: T) -> Self {
        Unstorable::custom(cause).into()
    }
}

type Step<T = ()> = Result<T, Refusal>;
type Name = &'static str;
type FastHasher = <RandomState as BuildHasher>::Hasher;

/// Serde's data model, with the numbers told apart by their own types.
#[derive(Clone, Copy)]
enum Kind {
    Scalar,
    Text,
    Bytes,
    Numbers,
    None,
    Some,
    Unit,
    Newtype,
    Variant,
    Sequence,
    Tuple,
    Map,
    Struct,
    Item,
    End,
}

struct Walker<'s> {
    seed: &'s RandomState,
    hasher: FastHasher,
    depth: usize,
    max_depth: usize,
    size: u64,
    limit: u64,
    /// The type whose `Serialize` impl is running.
    enclosing: Name,
}

impl<'s> Walker<'s> {
    #[inline]
    fn enter<T: Serialize + ?Sized>(&mut self, value: &T) -> Step {
        if self.depth > self.max_depth {
            return Err(Unstorable::TooDeep.into());
        }
        self.depth += 1;
        self.enclosing = type_name::<T>();
        typeid::of::<T>().hash(&mut self.hasher);
        value.serialize(&mut *self)?;
        self.depth -= 1;
        Ok(())
    }

    /// Notes a step that takes at least `size` bytes to encode.
    #[inline]
    fn step(&mut self, kind: Kind, size: usize) -> Step {
        self.hasher.write_u8(kind as u8);
        self.size += size as u64;
        if self.size > self.limit {
            return Err(Unstorable::TooLarge(self.limit).into());
        }
        Ok(())
    }

    #[inline]
    fn bytes(&mut self, kind: Kind, bytes: &[u8]) -> Step {
        self.step(kind, 1 + bytes.len())?;
        self.hasher.write_u32(length(bytes.len())?);
        self.hasher.write(bytes);
        Ok(())
    }

    #[inline]
    fn named(&mut self, kind: Kind, name: Name) -> Step<&mut Self> {
        name.hash(&mut self.hasher);
        self.step(kind, 0)?;
        Ok(self)
    }

    #[inline]
    fn variant(&mut self, name: Name, index: u32, variant: Name) -> Step<&mut Self> {
        self.hasher.write_u32(index);
        self.bytes(Kind::Variant, variant.as_bytes())?;
        self.named(Kind::Variant, name)
    }

    #[inline]
    fn open<'w>(&'w mut self, kind: Kind, in_order: bool) -> Step<Compound<'w, 's>> {
        self.step(kind, 1)?;
        let unordered = (!in_order).then(|| {
            let outer = mem::replace(&mut self.hasher, self.seed.build_hasher());
            Box::new(Unordered { outer, sum: 0 })
        });
        Ok(Compound {
            walker: self,
            len: 0,
            unordered,
        })
    }
}

/// MessagePack counts in 32 bits, and `rmp_serde` cuts a longer length off without a word.
#[inline]
fn length(len: usize) -> Step<u32> {
    u32::try_from(len).map_err(|_| Unstorable::TooLong.into())
}

/// A hash table's copy has its items in another order. Any other collection must keep its own.
fn keeps_order(collection: &str) -> bool {
    collection.starts_with("&alloc::")
        || collection.starts_with("&[")
        || !["hash", "Hash", "Dash"]
            .iter()
            .any(|sign| collection.contains(sign))
}

struct Compound<'w, 's> {
    walker: &'w mut Walker<'s>,
    len: usize,
    unordered: Option<Box<Unordered>>,
}

/// Each item is hashed alone, and the hashes are added up.
struct Unordered {
    outer: FastHasher,
    sum: u64,
}

impl Compound<'_, '_> {
    #[inline]
    fn item<T: Serialize + ?Sized>(&mut self, value: &T) -> Step {
        self.walker.step(Kind::Item, 0)?;
        self.walker.enter(value)?;
        self.len += 1;
        if let Some(unordered) = &mut self.unordered {
            let item = mem::replace(&mut self.walker.hasher, self.walker.seed.build_hasher());
            unordered.sum = unordered.sum.wrapping_add(item.finish());
        }
        Ok(())
    }

    #[inline]
    fn close(self) -> Step {
        if let Some(unordered) = self.unordered {
            self.walker.hasher = unordered.outer;
            self.walker.hasher.write_u64(unordered.sum);
        }
        self.walker.hasher.write_u32(length(self.len)?);
        self.walker.step(Kind::End, 0)
    }
}

macro_rules! scalars {
    ($($tag:literal $method:ident($value:ident: $type:ty) => $bits:expr, $size:literal;)*) => {$(
        #[inline]
        fn $method(self, $value: $type) -> Step {
            self.step(Kind::Scalar, $size)?;
            ($tag as u8, $bits).hash(&mut self.hasher);
            Ok(())
        }
    )*};
}

impl<'w, 's> Serializer for &'w mut Walker<'s> {
    type Ok = ();
    type Error = Refusal;
    type SerializeSeq = Compound<'w, 's>;
    type SerializeTuple = Compound<'w, 's>;
    type SerializeTupleStruct = Compound<'w, 's>;
    type SerializeTupleVariant = Compound<'w, 's>;
    type SerializeMap = Compound<'w, 's>;
    type SerializeStruct = Compound<'w, 's>;
    type SerializeStructVariant = Compound<'w, 's>;

    scalars! {
        0 serialize_bool(value: bool) => value, 1;
        1 serialize_char(value: char) => value, 2;
        2 serialize_i8(value: i8) => value, 1;
        3 serialize_i16(value: i16) => value, 1;
        4 serialize_i32(value: i32) => value, 1;
        5 serialize_i64(value: i64) => value, 1;
        6 serialize_i128(value: i128) => value, 1;
        7 serialize_u8(value: u8) => value, 1;
        8 serialize_u16(value: u16) => value, 1;
        9 serialize_u32(value: u32) => value, 1;
        10 serialize_u64(value: u64) => value, 1;
        11 serialize_u128(value: u128) => value, 1;
        12 serialize_f32(value: f32) => value.to_bits(), 5;
        13 serialize_f64(value: f64) => value.to_bits(), 9;
    }

    #[inline]
    fn serialize_str(self, value: &str) -> Step {
        self.bytes(Kind::Text, value.as_bytes())
    }

    fn serialize_bytes(self, value: &[u8]) -> Step {
        self.bytes(Kind::Bytes, value)
    }

    #[inline]
    fn serialize_none(self) -> Step {
        self.step(Kind::None, 1)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Step {
        self.step(Kind::Some, 0)?;
        self.enter(value)
    }

    fn serialize_unit(self) -> Step {
        self.step(Kind::Unit, 1)
    }

    fn serialize_unit_struct(self, name: Name) -> Step {
        self.named(Kind::Struct, name)?.serialize_unit()
    }

    #[inline]
    fn serialize_unit_variant(self, name: Name, index: u32, variant: Name) -> Step {
        self.variant(name, index, variant)?.step(Kind::Unit, 0)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: Name, value: &T) -> Step {
        self.named(Kind::Newtype, name)?.enter(value)
    }

    fn serialize_newtype_variant<T>(self, name: Name, index: u32, variant: Name, value: &T) -> Step
    where
        T: Serialize + ?Sized,
    {
        self.variant(name, index, variant)?.enter(value)
    }

    fn serialize_seq(self, len: Option<usize>) -> Step<Compound<'w, 's>> {
        length(len.unwrap_or(0))?;
        self.open(Kind::Sequence, keeps_order(self.enclosing))
    }

    #[inline]
    fn serialize_tuple(self, _: usize) -> Step<Compound<'w, 's>> {
        self.open(Kind::Tuple, true)
    }

    fn serialize_tuple_struct(self, name: Name, len: usize) -> Step<Compound<'w, 's>> {
        self.named(Kind::Struct, name)?.serialize_tuple(len)
    }

    fn serialize_tuple_variant(
        self,
        name: Name,
        index: u32,
        variant: Name,
        len: usize,
    ) -> Step<Compound<'w, 's>> {
        self.variant(name, index, variant)?.serialize_tuple(len)
    }

    /// `flatten` and `tag` bring a `HashMap` here with no trace of its type.
    fn serialize_map(self, _: Option<usize>) -> Step<Compound<'w, 's>> {
        self.open(Kind::Map, false)
    }

    #[inline]
    fn serialize_struct(self, name: Name, _: usize) -> Step<Compound<'w, 's>> {
        self.named(Kind::Struct, name)?.open(Kind::Struct, true)
    }

    fn serialize_struct_variant(
        self,
        name: Name,
        index: u32,
        variant: Name,
        _: usize,
    ) -> Step<Compound<'w, 's>> {
        self.variant(name, index, variant)?.open(Kind::Struct, true)
    }

    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Step {
        typeid::of::<I>().hash(&mut self.hasher);
        if let Some(Numbers { bytes, .. }) = Numbers::of_sequence(&items)
            && bytes.len() >= LEAST_PACKED
        {
            return self.bytes(Kind::Numbers, bytes);
        }
        let mut items = items.into_iter();
        length(items.size_hint().0)?;
        let mut sequence = self.open(Kind::Sequence, keeps_order(type_name::<I>()))?;
        items.try_for_each(|item| sequence.item(&item))?;
        sequence.close()
    }

    fn collect_map<K, V, I>(self, entries: I) -> Step
    where
        K: Serialize,
        V: Serialize,
        I: IntoIterator<Item = (K, V)>,
    {
        typeid::of::<I>().hash(&mut self.hasher);
        let mut map = self.open(Kind::Map, keeps_order(type_name::<I>()))?;
        for (key, value) in entries {
            ser::SerializeMap::serialize_entry(&mut map, &key, &value)?;
        }
        map.close()
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

macro_rules! compounds {
    ($($compound:ident::$method:ident($($field:ident)?) $({ $($more:item)* })?;)*) => {$(
        impl ser::$compound for Compound<'_, '_> {
            type Ok = ();
            type Error = Refusal;

            $($($more)*)?

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $($field: Name,)? value: &T) -> Step {
                $(self.walker.bytes(Kind::Text, $field.as_bytes())?;)?
                self.item(value)
            }

            #[inline]
            fn end(self) -> Step {
                self.close()
            }
        }
    )*};
}

compounds! {
    SerializeSeq::serialize_element();
    SerializeTuple::serialize_element();
    SerializeTupleStruct::serialize_field();
    SerializeTupleVariant::serialize_field();
    SerializeStruct::serialize_field(field);
    SerializeStructVariant::serialize_field(field);
    SerializeMap::serialize_value() {
        fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Step {
            self.walker.enter(key)
        }
    };
}
