//! A digest of serde's view of a value, names and kinds of numbers included, and not the order of a
//! hash table.
//!
//! A saved task has one, which shows whether a later program's type gives the value back.
//! `docs/format.md` specifies that form, and saved files rest on every byte.

use cachey_core::stored::INPUT_FILE;
use cachey_core::walk::{Group, Kind, Numbers, Scalar, Sink, Step, Stop, Text};

/// BLAKE3 is fast only on large updates.
const BATCH: usize = 64 << 10;

#[derive(Default)]
pub(super) struct Digest {
    hasher: blake3::Hasher,
    /// Not hashed yet.
    bytes: Vec<u8>,
    /// How many unordered groups are open. Each needs its current item whole.
    unordered: usize,
    /// The other form keeps every order and layout that might mean something, and is fast on arrays.
    is_saved: bool,
    pub(super) strided_arrays: usize,
}

impl Digest {
    pub(super) fn saved() -> Self {
        Self {
            is_saved: true,
            ..Self::default()
        }
    }

    pub(super) fn finish(mut self) -> [u8; 32] {
        self.hasher.update(&self.bytes).finalize().into()
    }
}

impl Sink for Digest {
    /// Where its items start and the digest of each, if their order does not count.
    type Open = Option<(usize, Vec<[u8; 32]>)>;

    fn scalar(&mut self, scalar: Scalar, bits: u128) -> Step {
        self.bytes.push(scalar as u8);
        self.bytes.extend(&bits.to_le_bytes()[..scalar.width()]);
        Ok(())
    }

    fn text(&mut self, text: Text, bytes: &[u8]) -> Step {
        self.bytes.push(text as u8);
        self.bytes.extend((bytes.len() as u64).to_le_bytes());
        self.bytes.extend(bytes);
        Ok(())
    }

    fn numbers(&mut self, numbers: Numbers<'_>) -> Step<bool> {
        if !self.is_saved {
            self.strided_arrays += usize::from(!numbers.layout.is_empty());
            self.bytes.extend([b'A', numbers.code]);
            self.bytes.extend(blake3::hash(numbers.bytes).as_bytes());
            self.text(Text::Bytes, bytemuck::cast_slice(numbers.layout))?;
        }
        Ok(!self.is_saved)
    }

    #[cfg(feature = "ndarray")]
    #[inline]
    fn takes_arrays(&self) -> bool {
        !self.is_saved
    }

    fn open(&mut self, group: &Group) -> Step<Self::Open> {
        if !self.is_saved && group.name == Some(INPUT_FILE) {
            return Err(Stop::Unserializable("a path does not show its content".to_owned()).into());
        }
        let own_name = || group.rust_type.split('<').next().unwrap_or_default();
        let is_set = || own_name().ends_with("HashSet") || own_name().ends_with("DashSet");
        let tag = match (group.kind, group.name, group.variant) {
            (Kind::Option, ..) => b'O',
            (Kind::Sequence, ..) if is_set() => b'H',
            (Kind::Sequence, ..) => b'L',
            (Kind::Map, ..) => b'M',
            (Kind::Struct, _, None) => b'S',
            (Kind::Struct, _, Some(_)) => b'W',
            (_, None, _) => b'T',
            (_, _, None) => b'N',
            (_, _, Some(_)) => b'V',
        };
        self.bytes.push(tag);
        for name in group.names() {
            self.text(Text::Str, name.as_bytes())?;
        }
        let is_unordered = matches!(tag, b'M' | b'H') && (self.is_saved || group.is_hash_table());
        self.unordered += usize::from(is_unordered);
        Ok(is_unordered.then(|| (self.bytes.len(), Vec::new())))
    }

    fn end_item(&mut self, open: &mut Self::Open) {
        if let Some((start, digests)) = open {
            digests.push(blake3::hash(&self.bytes[*start..]).into());
            self.bytes.truncate(*start);
        } else if self.bytes.len() >= BATCH && self.unordered == 0 {
            self.hasher.update(&self.bytes);
            self.bytes.clear();
        }
    }

    fn close(&mut self, open: Self::Open, _: usize) -> Step {
        if let Some((_, mut digests)) = open {
            digests.sort_unstable();
            self.unordered -= 1;
            self.text(Text::Bytes, digests.as_flattened())?;
        }
        self.bytes.push(b'.');
        Ok(())
    }
}
