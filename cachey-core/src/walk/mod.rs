//! The one serializer. It reduces serde's thirty methods to a few events, which a [`Sink`] turns
//! into a key, an encoding or a digest.

mod event;
#[cfg(feature = "ndarray")]
#[allow(unsafe_code, reason = "it uses that cast")]
mod ndarray;
#[allow(
    unsafe_code,
    reason = "a cast between types that were checked to be the same"
)]
mod numbers;

use std::any::type_name;

use serde::ser::{self, Serialize, Serializer};

pub use self::event::{Group, Kind, MAX_DEPTH, Name, Scalar, Sink, Step, Stop, Text};
#[cfg(feature = "ndarray")]
pub use self::ndarray::for_each_dimension;
use self::numbers::Erased;
pub use self::numbers::{Numbers, Shared, for_each_number};

/// Shows `value` to `sink`. Each container, `Some` and newtype counts toward `max_depth`.
pub fn walk<T, S>(value: &T, sink: S, max_depth: usize) -> Step<S>
where
    T: Serialize + ?Sized,
    S: Sink,
{
    let mut walker = Walker {
        sink,
        depth: 0,
        max_depth,
        current: "",
    };
    walker.enter(value)?;
    Ok(walker.sink)
}

struct Walker<S> {
    sink: S,
    depth: usize,
    max_depth: usize,
    /// The type whose `Serialize` impl is running.
    current: Name,
}

impl<S: Sink> Walker<S> {
    #[inline]
    fn enter<T: Serialize + ?Sized>(&mut self, value: &T) -> Step {
        if self.depth > self.max_depth {
            return Err(Stop::TooDeep.into());
        }
        self.depth += 1;
        self.current = type_name::<T>();
        self.sink.enter(typeid::of::<T>());
        #[cfg(feature = "ndarray")]
        if self.sink.takes_arrays() && is_ndarray(self.current) && self.array(Erased::new(value))? {
            self.depth -= 1;
            return Ok(());
        }
        value.serialize(&mut *self)?;
        self.depth -= 1;
        Ok(())
    }

    #[inline]
    fn open(&mut self, kind: Kind, len: Option<usize>, name: Label) -> Step<Items<'_, S>> {
        let group = Group {
            kind,
            len,
            name: name.0,
            variant: name.1,
            rust_type: self.current,
        };
        Ok(Items {
            open: self.sink.open(&group)?,
            walker: self,
            len: 0,
        })
    }

    /// Names the collection behind `items`, and gives their number if it is known.
    fn collecting<I: IntoIterator>(&mut self, items: I) -> (Option<usize>, I::IntoIter) {
        self.current = type_name::<I>();
        self.sink.enter(typeid::of::<I>());
        let items = items.into_iter();
        let (least, most) = items.size_hint();
        (most.filter(|&most| most == least), items)
    }
}

#[cfg(feature = "ndarray")]
#[inline]
fn is_ndarray(name: Name) -> bool {
    let name = name.strip_prefix('&').unwrap_or(name);
    [
        "ndarray::",
        "alloc::sync::Arc<ndarray::",
        "alloc::boxed::Box<ndarray::",
    ]
    .iter()
    .any(|start| name.starts_with(start))
}

#[cfg(feature = "ndarray")]
impl<S: Sink> Walker<S> {
    /// Shows the fields that `ndarray` would, but the elements whole. False if it is no such array.
    fn array(&mut self, value: Erased<'_>) -> Step<bool> {
        use ser::SerializeStruct;

        let shown = ndarray::show(value, &mut |shape, len, numbers| {
            // Elements that do not fill the shape in C order are given a shape that they do fill.
            let stand_in = self.sink.stand_in_len(numbers);
            let mut shape = shape.to_vec();
            if stand_in.is_some() || !numbers.layout.is_empty() {
                shape.fill(1);
                shape[0] = stand_in.unwrap_or(len);
            }
            let mut fields = self.serialize_struct("Array", 3)?;
            fields.serialize_field("v", &1_u8)?;
            fields.serialize_field("dim", &shape)?;
            fields.walker.sink.field("data")?;
            fields.walker.sink.numbers(numbers)?;
            fields.close()
        });
        Ok(shown.transpose()?.is_some())
    }
}

/// A group's name and variant.
struct Label(Option<Name>, Option<(u32, Name)>);

const UNNAMED: Label = Label(None, None);

struct Items<'w, S: Sink> {
    walker: &'w mut Walker<S>,
    open: S::Open,
    len: usize,
}

impl<S: Sink> Items<'_, S> {
    #[inline]
    fn item<T: Serialize + ?Sized>(&mut self, value: &T) -> Step {
        self.walker.enter(value)?;
        self.len += 1;
        self.walker.sink.end_item(&mut self.open);
        Ok(())
    }

    #[inline]
    fn close(self) -> Step {
        self.walker.sink.close(self.open, self.len)
    }

    #[inline]
    fn only<T: Serialize + ?Sized>(mut self, value: &T) -> Step {
        self.item(value)?;
        self.close()
    }
}

macro_rules! scalars {
    ($($method:ident($type:ty) => $scalar:ident $($bits:ident)?;)*) => {$(
        #[inline]
        fn $method(self, value: $type) -> Step {
            self.sink.scalar(Scalar::$scalar, value$(.$bits())? as u128)
        }
    )*};
}

/// Defines methods that open a group. Those with a `$compound` leave it to the caller to fill.
macro_rules! groups {
    ($($method:ident($($argument:ident: $type:ty),*) $(-> $compound:ident)? = $group:tt $(.$end:ident)?;)*) => {$(
        $(type $compound = Items<'w, S>;)?

        #[inline]
        fn $method(self, $($argument: $type),*) -> Step$(<Self::$compound>)? {
            let (kind, len, label) = $group;
            self.open(kind, len, label)$(?.$end())?
        }
    )*};
}

impl<'w, S: Sink> Serializer for &'w mut Walker<S> {
    type Ok = ();
    type Error = Box<Stop>;

    scalars! {
        serialize_u8(u8) => U8; serialize_u16(u16) => U16; serialize_u32(u32) => U32;
        serialize_u64(u64) => U64; serialize_u128(u128) => U128;
        serialize_i8(i8) => I8; serialize_i16(i16) => I16; serialize_i32(i32) => I32;
        serialize_i64(i64) => I64; serialize_i128(i128) => I128;
        serialize_f32(f32) => F32 to_bits; serialize_f64(f64) => F64 to_bits;
        serialize_bool(bool) => Bool; serialize_char(char) => Char;
    }

    groups! {
        serialize_none() = (Kind::Option, Some(0), UNNAMED).close;
        serialize_unit() = (Kind::Unit, Some(0), UNNAMED).close;
        serialize_seq(len: Option<usize>) -> SerializeSeq = (Kind::Sequence, len, UNNAMED);
        serialize_map(len: Option<usize>) -> SerializeMap = (Kind::Map, len, UNNAMED);
        serialize_tuple(len: usize) -> SerializeTuple = (Kind::Tuple, Some(len), UNNAMED);
        serialize_unit_struct(name: Name) = (Kind::Unit, Some(0), Label(Some(name), None)).close;
        serialize_tuple_struct(name: Name, len: usize) -> SerializeTupleStruct
            = (Kind::Tuple, Some(len), Label(Some(name), None));
        serialize_struct(name: Name, len: usize) -> SerializeStruct
            = (Kind::Struct, Some(len), Label(Some(name), None));
        serialize_unit_variant(name: Name, index: u32, variant: Name)
            = (Kind::Unit, Some(0), Label(Some(name), Some((index, variant)))).close;
        serialize_tuple_variant(name: Name, index: u32, variant: Name, len: usize)
            -> SerializeTupleVariant
            = (Kind::Tuple, Some(len), Label(Some(name), Some((index, variant))));
        serialize_struct_variant(name: Name, index: u32, variant: Name, len: usize)
            -> SerializeStructVariant
            = (Kind::Struct, Some(len), Label(Some(name), Some((index, variant))));
    }

    #[inline]
    fn serialize_str(self, value: &str) -> Step {
        self.sink.text(Text::Str, value.as_bytes())
    }

    fn serialize_bytes(self, value: &[u8]) -> Step {
        self.sink.text(Text::Bytes, value)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Step {
        self.open(Kind::Option, Some(1), UNNAMED)?.only(value)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: Name, value: &T) -> Step {
        let label = Label(Some(name), None);
        self.open(Kind::Newtype, Some(1), label)?.only(value)
    }

    fn serialize_newtype_variant<T>(self, name: Name, index: u32, variant: Name, value: &T) -> Step
    where
        T: Serialize + ?Sized,
    {
        let label = Label(Some(name), Some((index, variant)));
        self.open(Kind::Newtype, Some(1), label)?.only(value)
    }

    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Step {
        if let Some(numbers) = Numbers::of_sequence(Erased::new(&items))
            && self.sink.numbers(numbers)?
        {
            return Ok(());
        }
        let (len, mut items) = self.collecting(items);
        let mut sequence = self.serialize_seq(len)?;
        items.try_for_each(|item| sequence.item(&item))?;
        sequence.close()
    }

    fn collect_map<K, V, I>(self, entries: I) -> Step
    where
        K: Serialize,
        V: Serialize,
        I: IntoIterator<Item = (K, V)>,
    {
        let (len, entries) = self.collecting(entries);
        let mut map = self.serialize_map(len)?;
        for (key, value) in entries {
            ser::SerializeMap::serialize_entry(&mut map, &key, &value)?;
        }
        map.close()
    }

    fn is_human_readable(&self) -> bool {
        self.sink.is_human_readable()
    }
}

macro_rules! compounds {
    ($($compound:ident::$method:ident($($field:ident)?) $($key:ident)?;)*) => {$(
        impl<S: Sink> ser::$compound for Items<'_, S> {
            type Ok = ();
            type Error = Box<Stop>;

            $(fn $key<T: Serialize + ?Sized>(&mut self, key: &T) -> Step {
                self.walker.enter(key)
            })?

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $($field: Name,)? value: &T) -> Step {
                $(self.walker.sink.field($field)?;)?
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
    SerializeMap::serialize_value() serialize_key;
}
