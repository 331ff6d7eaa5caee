//! Writes MessagePack as `rmp-serde` would with named fields, and arrays of numbers as extensions.

use std::any::TypeId;

use rmp::{Marker, encode};

use super::checksum::Checksum;
use crate::walk::{Group, Kind, Numbers, Scalar, Sink, Step, Stop, Text};

/// Takes the value's checksum in the same walk. Writing to a `Vec` cannot fail.
pub(super) struct Pack<'s> {
    pub(super) bytes: Vec<u8>,
    pub(super) checksum: Checksum<'s>,
    pub(super) limit: u64,
}

impl Pack<'_> {
    /// Stops at the limit. Gives `len` in the 32 bits that MessagePack counts in.
    #[inline]
    fn fit(&self, len: usize) -> Step<u32> {
        if self.bytes.len() as u64 + len as u64 > self.limit {
            return Err(Stop::TooLarge(self.limit).into());
        }
        count(len)
    }
}

#[inline]
fn count(len: usize) -> Step<u32> {
    u32::try_from(len).map_err(|_| Stop::TooLong.into())
}

impl<'s> Sink for Pack<'s> {
    /// With where its length goes, if that was not known in advance.
    type Open = (<Checksum<'s> as Sink>::Open, Option<usize>);

    #[inline]
    fn enter(&mut self, id: TypeId) {
        self.checksum.enter(id);
    }

    #[inline]
    fn scalar(&mut self, scalar: Scalar, bits: u128) -> Step {
        use Scalar::*;
        let out = &mut self.bytes;
        match scalar {
            U8 | U16 | U32 | U64 => _ = encode::write_uint(out, bits as u64),
            I8 | I16 | I32 | I64 => _ = encode::write_sint(out, bits as i64),
            U128 | I128 => _ = encode::write_bin(out, &bits.to_be_bytes()),
            F32 => _ = encode::write_f32(out, f32::from_bits(bits as u32)),
            F64 => _ = encode::write_f64(out, f64::from_bits(bits as u64)),
            Bool => _ = encode::write_bool(out, bits != 0),
            Char => {
                let letter = char::from_u32(bits as u32).unwrap_or_default();
                _ = encode::write_str(out, letter.encode_utf8(&mut [0; 4]));
            }
        }
        self.fit(0)?;
        self.checksum.scalar(scalar, bits)
    }

    #[inline]
    fn text(&mut self, text: Text, bytes: &[u8]) -> Step {
        let len = self.fit(bytes.len())?;
        _ = match text {
            Text::Str => encode::write_str_len(&mut self.bytes, len),
            Text::Bytes => encode::write_bin_len(&mut self.bytes, len),
        };
        self.bytes.extend_from_slice(bytes);
        self.fit(0)?;
        self.checksum.text(text, bytes)
    }

    fn numbers(&mut self, numbers: Numbers<'_>) -> Step<bool> {
        let len = self.fit(numbers.bytes.len())?;
        _ = encode::write_ext_meta(&mut self.bytes, len, numbers.code.cast_signed());
        self.bytes.extend_from_slice(numbers.bytes);
        self.fit(0)?;
        self.checksum.numbers(numbers)
    }

    #[inline]
    fn open(&mut self, group: &Group) -> Step<Self::Open> {
        let out = &mut self.bytes;
        if let Some((_, variant)) = group.variant {
            if group.kind != Kind::Unit {
                _ = encode::write_map_len(out, 1);
            }
            _ = encode::write_str(out, variant);
        }
        let is_map = matches!(group.kind, Kind::Map | Kind::Struct);
        match (group.kind, group.len.map(count).transpose()?) {
            (Kind::Option | Kind::Newtype, Some(1)) => {}
            (Kind::Unit, _) if group.variant.is_some() => {}
            (Kind::Option | Kind::Unit, _) if group.name.is_none() => _ = encode::write_nil(out),
            (_, Some(len)) if is_map => _ = encode::write_map_len(out, len),
            (_, Some(len)) => _ = encode::write_array_len(out, len),
            (_, None) => {
                let marker = if is_map {
                    Marker::Map32
                } else {
                    Marker::Array32
                };
                out.extend([marker.to_u8(), 0, 0, 0, 0]);
            }
        }
        let blank = group.len.is_none().then(|| out.len() - 4);
        Ok((self.checksum.open(group)?, blank))
    }

    #[inline]
    fn end_item(&mut self, (open, _): &mut Self::Open) {
        self.checksum.end_item(open);
    }

    #[inline]
    fn close(&mut self, (open, blank): Self::Open, len: usize) -> Step {
        if let Some(at) = blank {
            self.bytes[at..at + 4].copy_from_slice(&count(len)?.to_be_bytes());
        }
        self.fit(0)?;
        self.checksum.close(open, len)
    }
}
