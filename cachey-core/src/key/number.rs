//! Scalars, alone and packed.

use super::tag::Tag;
use super::{CacheKey, KeyWriter};

/// One scalar as it is encoded.
#[derive(Clone, Copy)]
pub struct Number {
    pub(super) tag: Tag,
    width: usize,
    bytes: [u8; 16],
}

impl Number {
    #[inline]
    fn new<const WIDTH: usize>(tag: Tag, little_endian: [u8; WIDTH]) -> Self {
        let mut bytes = [0; 16];
        bytes[..WIDTH].copy_from_slice(&little_endian);
        Self {
            tag,
            width: WIDTH,
            bytes,
        }
    }

    #[inline]
    pub(super) fn bytes(&self) -> &[u8] {
        &self.bytes[..self.width]
    }
}

/// A slice of scalars whose memory is already their encoding.
pub struct Numbers<'a> {
    pub(super) tag: Tag,
    pub(super) bytes: &'a [u8],
}

macro_rules! scalars {
    ($($scalar:ty as $encoded:ty => $tag:ident),* $(,)?) => {$(
        #[diagnostic::do_not_recommend]
        impl CacheKey for $scalar {
            #[cfg_attr(not(debug_assertions), inline(always))]
            fn write_key(&self, key: &mut KeyWriter) {
                key.tag(Tag::$tag);
                key.raw(&(*self as $encoded).to_le_bytes());
            }

            #[inline]
            fn __as_number(&self) -> Option<Number> {
                Some(Number::new(Tag::$tag, (*self as $encoded).to_le_bytes()))
            }

            #[inline]
            fn __as_numbers(items: &[Self]) -> Option<Numbers<'_>> {
                let as_encoded =
                    cfg!(target_endian = "little") && size_of::<Self>() == size_of::<$encoded>();
                as_encoded.then(|| Numbers { tag: Tag::$tag, bytes: bytemuck::cast_slice(items) })
            }
        }
    )*};
}

scalars! {
    u8 as u8 => U8,
    u16 as u16 => U16,
    u32 as u32 => U32,
    u64 as u64 => U64,
    u128 as u128 => U128,
    usize as u64 => Usize,
    i8 as i8 => I8,
    i16 as i16 => I16,
    i32 as i32 => I32,
    i64 as i64 => I64,
    i128 as i128 => I128,
    isize as i64 => Isize,
    f32 as f32 => F32,
    f64 as f64 => F64,
    bool as u8 => Bool,
    char as u32 => Char,
}
