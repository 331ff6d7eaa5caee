//! An encoded value, on its way into a store and out of one.

mod compression;
mod encoded;
#[cfg(feature = "disk")]
mod file;
mod source;

use std::{
    io::{self, ErrorKind, Write},
    ops::Range,
};

use bytes::Bytes;

pub use self::encoded::{Declined, Encoded};
#[cfg(feature = "disk")]
pub(crate) use self::file::OpenFile;
pub(crate) use self::{
    compression::{Blocks, Compressor},
    encoded::over_limit,
    source::{ALIGNMENT, Source, allocate},
};

/// A stored value whose checksum holds. A large one is read from its file only as it is asked for.
///
/// Cloning it copies nothing.
#[derive(Clone, Debug)]
pub struct Payload {
    /// As in [`Encoded`].
    pub encoding: u8,
    /// In bytes, without any compression.
    pub len: u64,
    pub(crate) is_mapped: bool,
    pub(crate) source: Source,
    pub(crate) start: u64,
    /// Set if it is compressed.
    pub(crate) blocks: Option<Blocks>,
}

impl Payload {
    /// For bytes that are at hand.
    pub fn new(encoding: u8, bytes: Bytes) -> Self {
        Self {
            encoding,
            len: bytes.len() as u64,
            is_mapped: false,
            source: Source::Memory(bytes),
            start: 0,
            blocks: None,
        }
    }

    /// A part of it, placed as if the whole began at a multiple of 64 bytes.
    ///
    /// A large part of an uncompressed file is mapped, and outlasts the entry's removal.
    pub fn bytes(&self, range: Range<u64>) -> io::Result<Bytes> {
        let Range { start, end } = self.check(range)?;
        if self.blocks.is_none()
            && let Some(bytes) = self
                .source
                .share(self.start + start..self.start + end, start)?
        {
            return Ok(bytes);
        }
        allocate(end - start, start, |target| self.copy_to(start, target))
    }

    /// Whether it is read from an entry in a folder that no other machine writes to.
    pub fn is_in_local_file(&self) -> bool {
        match &self.source {
            Source::Memory(_) => false,
            #[cfg(feature = "disk")]
            Source::File(file) => file.is_local_entry(),
        }
    }

    /// Fills `target` from `offset` on, and keeps nothing else in memory.
    pub fn copy_to(&self, offset: u64, target: &mut [u8]) -> io::Result<()> {
        self.check(offset..offset.saturating_add(target.len() as u64))?;
        match &self.blocks {
            Some(blocks) => blocks.copy_to(&self.source, offset, target),
            None => self.source.copy_to(self.start + offset, target),
        }
    }

    fn check(&self, range: Range<u64>) -> io::Result<Range<u64>> {
        if range.start > range.end || range.end > self.len {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        Ok(range)
    }

    /// The same bytes, for another store.
    pub fn encoded(&self) -> Encoded<'_> {
        const STEP: u64 = 256 << 10;
        let write = |out: &mut dyn Write| {
            (0..self.len).step_by(STEP as usize).try_for_each(|start| {
                out.write_all(&self.bytes(start..self.len.min(start + STEP))?)
            })
        };
        Encoded {
            encoding: self.encoding,
            len: self.len,
            is_mapped: self.is_mapped,
            write: Box::new(write),
        }
    }
}
