//! The digest of a tag, in which an integer is its value, whatever its type.
//!
//! It is made from the finished encoding, so that writing a number into any other key checks nothing.

use super::tag::Tag;
use super::{Fingerprint, Key};

const UNSIGNED: [(Tag, usize); 6] = [
    (Tag::U8, 1),
    (Tag::U16, 2),
    (Tag::U32, 4),
    (Tag::U64, 8),
    (Tag::U128, 16),
    (Tag::Usize, 8),
];
const SIGNED: [(Tag, usize); 6] = [
    (Tag::I8, 1),
    (Tag::I16, 2),
    (Tag::I32, 4),
    (Tag::I64, 8),
    (Tag::I128, 16),
    (Tag::Isize, 8),
];
/// The other items of a fixed length.
const FIXED: [(Tag, usize); 7] = [
    (Tag::F32, 4),
    (Tag::F64, 8),
    (Tag::Bool, 1),
    (Tag::Char, 4),
    (Tag::Digest, 32),
    (Tag::Derived, 16),
    (Tag::Phantom, 16),
];

impl Key {
    /// `None` if it holds no integer, or is too long to be kept whole.
    pub(crate) fn fingerprint_in_any_width(&self) -> Option<Fingerprint> {
        let widener = Widener {
            input: self.encoding()?,
            hasher: blake3::Hasher::new(),
            has_integer: false,
        };
        widener.finish()
    }
}

/// Unordered items stay in order: of two numbers, the first byte to differ is the same in any width.
struct Widener<'a> {
    input: &'a [u8],
    hasher: blake3::Hasher,
    has_integer: bool,
}

impl<'a> Widener<'a> {
    fn finish(mut self) -> Option<Fingerprint> {
        let is_between = |tag, first: Tag, last: Tag| (first as u8..=last as u8).contains(&tag);
        while let Some(&[tag]) = self.take(1) {
            self.item(tag)?;
            if is_between(tag, Tag::Str, Tag::Fingerprint) {
                let length = self.count()?;
                self.copy(length)?;
            } else if is_between(tag, Tag::Tuple, Tag::Heap) || tag == Tag::Derived as u8 {
                let count = self.count()?;
                self.unpack(count)?;
            }
        }
        (self.has_integer).then(|| Fingerprint(self.hasher.finalize().into()))
    }

    /// Writes the tag, and what follows it if that has a fixed length.
    fn item(&mut self, tag: u8) -> Option<()> {
        let width_in = |table: &[(Tag, usize)]| {
            let found = table.iter().find(|(other, _)| *other as u8 == tag);
            found.map(|(_, width)| *width)
        };
        let Some(width) = width_in(&UNSIGNED).or(width_in(&SIGNED)) else {
            self.hasher.update(&[tag]);
            return self.copy(width_in(&FIXED).unwrap_or(0)).map(drop);
        };
        self.has_integer = true;
        let bytes = self.take(width)?;
        let is_negative = width_in(&SIGNED).is_some() && bytes[width - 1].cast_signed() < 0;
        let (tag, fill) = match is_negative {
            true => (Tag::I128, u8::MAX),
            false => (Tag::U128, 0),
        };
        (self.hasher.update(&[tag as u8]).update(bytes)).update(&[fill; 16][width..]);
        Some(())
    }

    /// Writes packed scalars as the parts that scalars of several types would be.
    fn unpack(&mut self, count: usize) -> Option<()> {
        if self.input.first() != Some(&(Tag::Packed as u8)) {
            return Some(());
        }
        let tag = self.take(2)?[1];
        for _ in 0..count {
            self.item(tag)?;
            self.hasher.update(&[Tag::End as u8]);
        }
        Some(())
    }

    fn count(&mut self) -> Option<usize> {
        match self.copy(1)?[0] {
            u8::MAX => (u64::from_le_bytes(self.copy(8)?.try_into().ok()?).try_into()).ok(),
            small => Some(small.into()),
        }
    }

    fn copy(&mut self, length: usize) -> Option<&'a [u8]> {
        self.take(length)
            .inspect(|bytes| _ = self.hasher.update(bytes))
    }

    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.input.split_off(..length)
    }
}
