//! Keys a value through `Serialize`.

use serde::Serialize;

use super::tag::Tag;
use super::{CacheKey, KeyWriter};
use crate::walk::{Group, Kind, Scalar, Sink, Step, Stop, Text, walk};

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
        // The writer has a limit of its own.
        if walk(&self.0, Encoder(key), usize::MAX).is_err() {
            key.uncacheable();
        }
        key.tag(Tag::End);
    }
}

/// Writes each value as one item: a scalar, a text, or a group of items that ends with `End`.
struct Encoder<'a>(&'a mut KeyWriter);

impl Sink for Encoder<'_> {
    /// Whether it needs an `End`.
    type Open = bool;
    const IS_HUMAN_READABLE: bool = true;

    fn scalar(&mut self, scalar: Scalar, bits: u128) -> Step {
        macro_rules! same_name {
            ($($name:ident)*) => { match scalar { $(Scalar::$name => Tag::$name,)* } };
        }
        let tag = same_name!(U8 U16 U32 U64 U128 I8 I16 I32 I64 I128 F32 F64 Bool Char);
        self.0.tag(tag);
        self.0.raw(&bits.to_le_bytes()[..scalar.width()]);
        Ok(())
    }

    fn text(&mut self, text: Text, bytes: &[u8]) -> Step {
        match text {
            Text::Str => self.0.text(Tag::Str, bytes),
            Text::Bytes => bytes.write_key(self.0),
        }
        Ok(())
    }

    fn open(&mut self, group: &Group) -> Step<bool> {
        let tag = match (group.kind, group.name, group.variant) {
            (Kind::Unit, None, _) => {
                ().write_key(self.0);
                return Ok(false);
            }
            (Kind::Option, ..) => Tag::SerdeOption,
            (Kind::Sequence, ..) => Tag::SerdeSequence,
            (Kind::Map, ..) => Tag::SerdeMap,
            (Kind::Struct, _, None) => Tag::SerdeStruct,
            (Kind::Struct, _, Some(_)) => Tag::SerdeStructVariant,
            (_, None, _) => Tag::SerdeTuple,
            (_, _, None) => Tag::SerdeTupleStruct,
            (_, _, Some(_)) => Tag::SerdeTupleVariant,
        };
        if !self.0.descend() {
            return Err(Stop::TooDeep.into());
        }
        self.0.tag(tag);
        group.names().for_each(|name| str::write_key(name, self.0));
        if let Some((index, _)) = group.variant {
            index.write_key(self.0);
        }
        Ok(true)
    }

    fn close(&mut self, needs_end: bool, _: usize) -> Step {
        if needs_end {
            self.0.ascend();
            self.0.tag(Tag::End);
        }
        Ok(())
    }
}
