//! The digest of a saved value, which shows whether a later program's type gives it back.
//!
//! It covers serde's view of the value, names and kinds of numbers included, and not the order of
//! a hash table. `docs/format.md` specifies it, and saved files rest on every byte.

use std::any::type_name;

use serde::ser::{self, Serialize, Serializer};

use crate::codec::on_stack_for;
use crate::key::Fingerprint;

/// BLAKE3 is fast only on large updates.
const BATCH: usize = 64 << 10;

type Refusal = serde::de::value::Error;
type Step<T = ()> = Result<T, Refusal>;
type Name = &'static str;

/// `encoding` is the value's own, which says how deep it is.
pub(super) fn digest<T: Serialize + Sync>(value: &T, encoding: u8) -> Step<Fingerprint> {
    let mut digester = Digester::default();
    on_stack_for(encoding, || digester.value(value)).map_err(ser::Error::custom)??;
    let Digester {
        mut hasher, bytes, ..
    } = digester;
    Ok(Fingerprint(hasher.update(&bytes).finalize().into()))
}

#[derive(Default)]
struct Digester {
    hasher: blake3::Hasher,
    /// Not hashed yet.
    bytes: Vec<u8>,
    /// How many unordered groups are open. Each needs its current item whole.
    unordered: usize,
    /// The type whose `Serialize` impl is running.
    current: Name,
}

impl Digester {
    fn value<T: Serialize + ?Sized>(&mut self, value: &T) -> Step {
        if self.bytes.len() >= BATCH && self.unordered == 0 {
            self.hasher.update(&self.bytes);
            self.bytes.clear();
        }
        self.current = type_name::<T>();
        value.serialize(self)
    }

    fn scalar(&mut self, tag: u8, bytes: &[u8]) -> Step {
        self.bytes.push(tag);
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }

    fn text(&mut self, tag: u8, bytes: &[u8]) -> Step {
        self.scalar(tag, &(bytes.len() as u64).to_le_bytes())?;
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }

    fn open(&mut self, tag: u8, names: &[Name]) -> Step<Group<'_>> {
        self.bytes.push(tag);
        for name in names {
            self.serialize_str(name)?;
        }
        let is_unordered = matches!(tag, b'M' | b'H');
        self.unordered += usize::from(is_unordered);
        Ok(Group {
            start: self.bytes.len(),
            digests: is_unordered.then(Vec::new),
            digester: self,
        })
    }

    /// Serde presents a hash set as a sequence, so only its type's name tells.
    fn open_sequence(&mut self, collection: Name) -> Step<Group<'_>> {
        let own_name = collection.split('<').next().unwrap_or_default();
        let is_hashed = own_name.ends_with("HashSet") || own_name.ends_with("DashSet");
        self.open(if is_hashed { b'H' } else { b'L' }, &[])
    }
}

struct Group<'a> {
    digester: &'a mut Digester,
    start: usize,
    /// Of each item, if their order does not count.
    digests: Option<Vec<[u8; 32]>>,
}

impl Group<'_> {
    fn item<T: Serialize + ?Sized>(&mut self, value: &T) -> Step {
        self.digester.value(value)?;
        if let Some(digests) = &mut self.digests {
            digests.push(blake3::hash(&self.digester.bytes[self.start..]).into());
            self.digester.bytes.truncate(self.start);
        }
        Ok(())
    }

    fn close(self) -> Step {
        if let Some(mut digests) = self.digests {
            digests.sort_unstable();
            self.digester.unordered -= 1;
            self.digester.text(b'b', digests.as_flattened())?;
        }
        self.digester.scalar(b'.', &[])
    }

    fn only<T: Serialize + ?Sized>(mut self, value: &T) -> Step {
        self.item(value)?;
        self.close()
    }
}

macro_rules! numbers {
    ($($tag:literal $method:ident($type:ty);)*) => {$(
        fn $method(self, number: $type) -> Step {
            self.scalar($tag, &number.to_le_bytes())
        }
    )*};
}

impl<'a> Serializer for &'a mut Digester {
    type Ok = ();
    type Error = Refusal;
    type SerializeMap = Group<'a>;
    type SerializeSeq = Group<'a>;
    type SerializeStruct = Group<'a>;
    type SerializeStructVariant = Group<'a>;
    type SerializeTuple = Group<'a>;
    type SerializeTupleStruct = Group<'a>;
    type SerializeTupleVariant = Group<'a>;

    numbers! {
        1 serialize_u8(u8); 2 serialize_u16(u16); 3 serialize_u32(u32); 4 serialize_u64(u64);
        5 serialize_i8(i8); 6 serialize_i16(i16); 7 serialize_i32(i32); 8 serialize_i64(i64);
        9 serialize_f32(f32); 10 serialize_f64(f64);
        11 serialize_u128(u128); 12 serialize_i128(i128);
    }

    fn serialize_bool(self, value: bool) -> Step {
        self.scalar(b'?', &[value.into()])
    }

    fn serialize_char(self, value: char) -> Step {
        self.scalar(b'c', &u32::from(value).to_le_bytes())
    }

    fn serialize_str(self, value: &str) -> Step {
        self.text(b's', value.as_bytes())
    }

    fn serialize_bytes(self, value: &[u8]) -> Step {
        self.text(b'b', value)
    }

    fn serialize_none(self) -> Step {
        self.open(b'O', &[])?.close()
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Step {
        self.open(b'O', &[])?.only(value)
    }

    fn serialize_unit(self) -> Step {
        self.serialize_tuple(0)?.close()
    }

    fn serialize_tuple(self, _: usize) -> Step<Group<'a>> {
        self.open(b'T', &[])
    }

    fn serialize_seq(self, _: Option<usize>) -> Step<Group<'a>> {
        self.open_sequence(self.current)
    }

    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Step {
        let mut group = self.open_sequence(type_name::<I>())?;
        items.into_iter().try_for_each(|item| group.item(&item))?;
        group.close()
    }

    fn serialize_map(self, _: Option<usize>) -> Step<Group<'a>> {
        self.open(b'M', &[])
    }

    fn serialize_unit_struct(self, name: Name) -> Step {
        self.open(b'N', &[name])?.close()
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: Name, value: &T) -> Step {
        self.open(b'N', &[name])?.only(value)
    }

    fn serialize_tuple_struct(self, name: Name, _: usize) -> Step<Group<'a>> {
        self.open(b'N', &[name])
    }

    fn serialize_struct(self, name: Name, _: usize) -> Step<Group<'a>> {
        self.open(b'S', &[name])
    }

    fn serialize_unit_variant(self, name: Name, _: u32, variant: Name) -> Step {
        self.open(b'V', &[name, variant])?.close()
    }

    fn serialize_newtype_variant<T>(self, name: Name, _: u32, variant: Name, value: &T) -> Step
    where
        T: Serialize + ?Sized,
    {
        self.open(b'V', &[name, variant])?.only(value)
    }

    fn serialize_tuple_variant(self, of: Name, _: u32, name: Name, _: usize) -> Step<Group<'a>> {
        self.open(b'V', &[of, name])
    }

    fn serialize_struct_variant(self, of: Name, _: u32, name: Name, _: usize) -> Step<Group<'a>> {
        self.open(b'W', &[of, name])
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

macro_rules! items {
    ($($group:ident $method:ident($($field:ident)?) $($key:ident)?;)*) => {$(
        impl ser::$group for Group<'_> {
            type Ok = ();
            type Error = Refusal;

            $(fn $key<T: Serialize + ?Sized>(&mut self, key: &T) -> Step {
                self.digester.value(key)
            })?

            fn $method<T: Serialize + ?Sized>(&mut self, $($field: Name,)? value: &T) -> Step {
                $(self.digester.serialize_str($field)?;)?
                self.item(value)
            }

            fn end(self) -> Step {
                self.close()
            }
        }
    )*};
}

items! {
    SerializeMap serialize_value() serialize_key;
    SerializeSeq serialize_element();
    SerializeStruct serialize_field(field);
    SerializeStructVariant serialize_field(field);
    SerializeTuple serialize_element();
    SerializeTupleStruct serialize_field();
    SerializeTupleVariant serialize_field();
}
