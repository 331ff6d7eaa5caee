//! The parts of a key that fit no word.

use super::places::Frozen;
use crate::key::{CacheKey, KeyWriter};

/// Collects them. Which way each goes follows from the types and the places in the rest of the key,
/// so bytes that were borrowed are never compared with bytes that were written.
pub struct Content<'w, 'a> {
    /// A first run of plain bytes, which needs no copy if it is all there is.
    borrowed: Option<&'a [u8]>,
    /// Apart from the writer, whose address escapes, so that the compiler can settle it.
    is_written: bool,
    /// `None` in a trial, which only finds out whether there is any content.
    writer: Option<&'w mut Option<KeyWriter>>,
}

pub(super) enum Collected<'w, 'a> {
    Bytes(&'a [u8]),
    Written(&'w mut KeyWriter),
}

impl<'w, 'a> Content<'w, 'a> {
    #[inline]
    pub(super) fn new(writer: Option<&'w mut Option<KeyWriter>>) -> Self {
        Self {
            borrowed: None,
            is_written: false,
            writer,
        }
    }

    #[inline]
    pub(super) fn is_absent(&self) -> bool {
        self.borrowed.is_none() && !self.is_written
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn write<T: CacheKey + ?Sized>(&mut self, value: &T) {
        self.is_written = true;
        if let Some(writer) = &mut self.writer {
            write(writer, value);
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn add<T: Frozen + ?Sized>(&mut self, value: &'a T) {
        match value.bytes() {
            Some(bytes) if self.borrowed.is_none() => self.borrowed = Some(bytes),
            _ => self.write(value),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn collected(self) -> Collected<'w, 'a> {
        let Some(writer) = self.writer.filter(|_| self.is_written) else {
            return Collected::Bytes(self.borrowed.unwrap_or_default());
        };
        if let Some(bytes) = self.borrowed {
            write(writer, bytes);
        }
        Collected::Written(writer.get_or_insert_with(KeyWriter::new))
    }
}

#[inline]
fn write<T: CacheKey + ?Sized>(writer: &mut Option<KeyWriter>, value: &T) {
    writer.get_or_insert_with(KeyWriter::new).part(value);
}
