//! Writes MessagePack as `rmp-serde` would with named fields, and arrays of numbers as extensions.

use std::{any::TypeId, collections::BTreeMap, io::Write};

use rmp::{Marker, encode};
use serde::ser::Error;

use super::blocks::{self, ALIGNMENT, LEAST_MAPPED, Lent, Reference};
use super::checksum::{self, Checksum, LEAST_ROWS};
use super::numbers::Array;
use cachey_core::walk::{Group, Kind, Numbers, Scalar, Sink, Step, Stop, Text};

/// Once a value's arrays come to more than this, each that has [`LEAST_BLOCK`] bytes is a block.
const MOST_INLINE: u64 = 64 << 10;
const LEAST_BLOCK: usize = 256;
/// More than any scalar or header takes.
const HEADROOM: usize = 64;

/// Takes the value's checksum in the same walk. Writing to a `Vec` cannot fail.
pub(super) struct Pack<'a> {
    pub(super) bytes: Vec<u8>,
    pub(super) checksum: Checksum,
    /// On all but the mapped blocks.
    limit: u64,
    pub(super) rows: Option<Rows>,
    blocks: Blocks<'a>,
    pub(super) lent: BTreeMap<u64, Lent>,
    pub(super) has_stand_ins: bool,
    pub(super) strided_arrays: usize,
    /// The bytes of all arrays, of those that are blocks, and of those that will be mapped.
    arrays_len: u64,
    pub(super) blocks_len: u64,
    pub(super) mapped_len: u64,
}

/// What to do with the blocks. An array is borrowed only while it is shown, so the value is walked
/// once for the check and again to write them.
pub(super) enum Blocks<'a> {
    StandIns,
    Copies,
    Written(&'a mut dyn Write),
}

/// Where the [rows](LEAST_ROWS) are in the message.
pub(super) struct Rows {
    pub(super) header: usize,
    /// Their start, and then the end of every [`LEAST_ROWS`].
    pub(super) marks: Vec<usize>,
    pub(super) end: usize,
    pub(super) len: usize,
}

impl<'a> Pack<'a> {
    pub(super) fn new(blocks: Blocks<'a>, checksum: Checksum, limit: u64) -> Self {
        Self {
            bytes: Vec::new(),
            checksum,
            limit,
            rows: None,
            blocks,
            lent: BTreeMap::new(),
            has_stand_ins: false,
            strided_arrays: 0,
            arrays_len: 0,
            blocks_len: 0,
            mapped_len: 0,
        }
    }

    /// The bytes so far that a hit will have to read.
    #[inline]
    pub(super) fn copied_len(&self) -> u64 {
        self.bytes.len() as u64 + self.blocks_len - self.mapped_len
    }

    /// Makes room for `len` bytes more, and gives that in the 32 bits that MessagePack counts in.
    #[inline]
    fn fit(&mut self, len: usize) -> Step<u32> {
        if self.copied_len() + len as u64 > self.limit {
            return Err(Stop::TooLarge(self.limit).into());
        }
        let count = count(len)?;
        if self.bytes.capacity() - self.bytes.len() < len + HEADROOM {
            self.grow(len + HEADROOM)?;
        }
        Ok(count)
    }

    /// Doubles a small buffer, and adds a quarter to a large one.
    #[cold]
    fn grow(&mut self, least: usize) -> Step {
        let len = self.bytes.len();
        let more = least.max(len.min(64 << 10)).max(len / 4);
        Ok((self.bytes.try_reserve_exact(more)).map_err(|_| Stop::OutOfMemory)?)
    }

    fn extension(&mut self, kind: u8, bytes: &[u8]) -> Step {
        let len = self.fit(bytes.len())?;
        _ = encode::write_ext_meta(&mut self.bytes, len, kind.cast_signed());
        self.bytes.extend_from_slice(bytes);
        self.fit(0).map(drop)
    }

    fn is_large(&self, numbers: Numbers<'_>) -> bool {
        let len = numbers.bytes.len();
        len >= LEAST_BLOCK && self.arrays_len + len as u64 > MOST_INLINE
    }

    fn stands_in(&self, numbers: Numbers<'_>) -> bool {
        matches!(self.blocks, Blocks::StandIns) && numbers.owner.is_none() && self.is_large(numbers)
    }

    fn block(&mut self, numbers: Numbers<'_>) -> Step {
        let Numbers {
            code, bytes, owner, ..
        } = numbers;
        let (offset, len) = (
            self.blocks_len.next_multiple_of(ALIGNMENT),
            bytes.len() as u64,
        );
        let padding = &[0; ALIGNMENT as usize][..(offset - self.blocks_len) as usize];
        self.blocks_len = offset + len;
        self.mapped_len += if owner.is_some() && len >= LEAST_MAPPED {
            len
        } else {
            0
        };
        self.strided_arrays += usize::from(!numbers.layout.is_empty());
        self.fit(0)?;

        let mut layout = numbers.layout.to_vec();
        if self.stands_in(numbers) {
            self.has_stand_ins = true;
            layout.clear();
            self.checksum
                .numbers(Numbers::plain(code, &blocks::stand_in(offset)))?;
        } else if let Blocks::Written(out) = &mut self.blocks {
            let written = out.write_all(padding).and_then(|()| out.write_all(bytes));
            written.map_err(Box::<Stop>::custom)?;
        } else {
            let lent = match owner {
                Some(owner) => Lent::Shared(owner.clone()),
                None => Lent::Copied(Array::copy_of(code, bytes).map_err(|_| Stop::OutOfMemory)?),
            };
            self.lent.insert(offset, lent);
            self.checksum.numbers(numbers)?;
        }
        let kind = owner.map_or(blocks::COPIED, |_| blocks::MAPPED);
        self.extension(
            kind,
            &Reference {
                code,
                offset,
                len,
                layout,
            }
            .to_bytes(),
        )
    }
}

#[inline]
fn count(len: usize) -> Step<u32> {
    u32::try_from(len).map_err(|_| Stop::TooLong.into())
}

impl Sink for Pack<'_> {
    /// With where its length goes, if that was not known in advance.
    type Open = (checksum::Open, Option<usize>);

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
        if self.is_large(numbers) || numbers.owner.is_some() || !numbers.layout.is_empty() {
            self.block(numbers)?;
        } else {
            self.extension(numbers.code, numbers.bytes)?;
            self.checksum.numbers(numbers)?;
        }
        self.arrays_len += numbers.bytes.len() as u64;
        Ok(true)
    }

    #[cfg(feature = "ndarray")]
    #[inline]
    fn takes_arrays(&self) -> bool {
        true
    }

    #[cfg(feature = "ndarray")]
    fn stand_in_len(&self, numbers: Numbers<'_>) -> Option<usize> {
        let width = super::numbers::width(numbers.code)?;
        self.stands_in(numbers)
            .then(|| blocks::stand_in(0).len() / width)
    }

    #[inline]
    fn open(&mut self, group: &Group) -> Step<Self::Open> {
        let (header, out) = (self.bytes.len(), &mut self.bytes);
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
        let open = self.checksum.open(group)?;
        if let checksum::Open::Rows = open {
            self.rows = Some(Rows {
                header,
                marks: vec![out.len()],
                end: 0,
                len: 0,
            });
        }
        Ok((open, blank))
    }

    #[inline]
    fn end_item(&mut self, (open, _): &mut Self::Open) {
        self.checksum.end_item(open);
        if let (checksum::Open::Rows, Some(rows)) = (open, &mut self.rows) {
            rows.len += 1;
            rows.end = self.bytes.len();
            if rows.len.is_multiple_of(LEAST_ROWS) {
                rows.marks.push(rows.end);
            }
        }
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
