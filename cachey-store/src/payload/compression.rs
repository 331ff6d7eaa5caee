//! LZ4 in independent blocks, so that a payload is written as a stream and any part is read alone.

use std::{
    io::{self, ErrorKind, Write},
    ops::Range,
    sync::Arc,
    time::{Duration, Instant},
};

use lz4_flex::block;

use super::Source;

/// The bytes of the payload in each block but the last. A shorter payload is never compressed.
const BLOCK_LEN: usize = 256 << 10;
/// The length of the number that precedes a block.
const COUNT_LEN: u64 = 4;
/// No LZ4 block is this many times shorter than its content.
const BEST_RATIO: u64 = 256;

/// Compresses what is written to it, if the first block shows that this pays.
pub(crate) struct Compressor<'a> {
    out: &'a mut dyn Write,
    mode: Mode,
    pending: Vec<u8>,
    scratch: Vec<u8>,
    /// Once this is spent, blocks are written as they are. An unoptimised build is slow at it.
    time_left: Duration,
    len: u64,
}

#[derive(Clone, Copy, Eq, PartialEq)]
enum Mode {
    Sampling,
    Plain,
    Blocks,
}

impl<'a> Compressor<'a> {
    /// With no `time` to spend, it passes everything through.
    pub(crate) fn new(out: &'a mut dyn Write, time: Option<Duration>) -> Self {
        Self {
            out,
            mode: time.map_or(Mode::Plain, |_| Mode::Sampling),
            pending: Vec::new(),
            scratch: Vec::new(),
            time_left: time.unwrap_or_default(),
            len: 0,
        }
    }

    /// Gives the number of bytes that it took in, and whether it compressed them.
    pub(crate) fn finish(mut self) -> io::Result<(u64, bool)> {
        if self.mode == Mode::Sampling {
            self.out.write_all(&self.pending)?;
        } else if !self.pending.is_empty() {
            self.write_block()?;
        }
        Ok((self.len, self.mode == Mode::Blocks))
    }

    fn write_block(&mut self) -> io::Result<()> {
        let mut block = &self.pending[..];
        if !self.time_left.is_zero() {
            let start = Instant::now();
            (self.scratch).resize(block::get_maximum_output_size(BLOCK_LEN), 0);
            let len = block::compress_into(block, &mut self.scratch).map_err(io::Error::other)?;
            self.time_left = self.time_left.saturating_sub(start.elapsed());
            // A smaller saving is not worth the time to decompress.
            if len <= block.len() / 4 * 3 {
                (block, self.mode) = (&self.scratch[..len], Mode::Blocks);
            }
        }
        if self.mode == Mode::Blocks {
            self.out.write_all(&(block.len() as u32).to_le_bytes())?;
        } else {
            self.mode = Mode::Plain;
        }
        self.out.write_all(block)?;
        self.pending.clear();
        Ok(())
    }
}

impl Write for Compressor<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut taken = bytes.len();
        if self.mode == Mode::Plain {
            self.out.write_all(bytes)?;
        } else {
            taken = taken.min(BLOCK_LEN - self.pending.len());
            self.pending.extend_from_slice(&bytes[..taken]);
            if self.pending.len() == BLOCK_LEN {
                self.write_block()?;
            }
        }
        self.len += taken as u64;
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Where the blocks of a compressed payload lie.
#[derive(Clone, Debug)]
pub(crate) struct Blocks {
    /// Of each block's count, and then of the end.
    offsets: Arc<[u64]>,
    len: u64,
}

impl Blocks {
    /// `None` unless the bytes in `stored` are blocks that can hold `len` bytes. What it allocates
    /// is in proportion to those bytes, whatever `len` claims.
    pub(crate) fn find(source: &Source, stored: Range<u64>, len: u64) -> io::Result<Option<Self>> {
        let (mut offsets, mut at, mut left) = (vec![stored.start], stored.start, len);
        while left > 0 && at + COUNT_LEN <= stored.end {
            let mut count = [0; COUNT_LEN as usize];
            source.copy_to(at, &mut count)?;
            let count = u64::from(u32::from_le_bytes(count));
            let content = left.min(BLOCK_LEN as u64);
            if count > content || count * BEST_RATIO < content {
                return Ok(None);
            }
            (at, left) = (at + COUNT_LEN + count, left - content);
            offsets.push(at);
        }
        let offsets = offsets.into();
        Ok((left == 0 && at == stored.end).then_some(Self { offsets, len }))
    }

    /// The caller has checked that the range is within the payload.
    pub(super) fn copy_to(
        &self,
        source: &Source,
        mut offset: u64,
        mut target: &mut [u8],
    ) -> io::Result<()> {
        let (mut stored, mut whole) = (Vec::new(), Vec::new());
        while !target.is_empty() {
            let (index, skip) = (offset / BLOCK_LEN as u64, offset % BLOCK_LEN as u64);
            let content = (self.len - (offset - skip)).min(BLOCK_LEN as u64) as usize;
            let start = self.offsets[index as usize] + COUNT_LEN;
            let count = (self.offsets[index as usize + 1] - start) as usize;
            let (part, rest) = target.split_at_mut(target.len().min(content - skip as usize));
            if count == content {
                source.copy_to(start + skip, part)?;
            } else {
                stored.resize(count, 0);
                source.copy_to(start, &mut stored)?;
                if part.len() == content {
                    decompress(&stored, part)?;
                } else {
                    whole.resize(content, 0);
                    decompress(&stored, &mut whole)?;
                    part.copy_from_slice(&whole[skip as usize..][..part.len()]);
                }
            }
            (offset, target) = (offset + part.len() as u64, rest);
        }
        Ok(())
    }
}

fn decompress(stored: &[u8], content: &mut [u8]) -> io::Result<()> {
    match block::decompress_into(stored, content) {
        Ok(len) if len == content.len() => Ok(()),
        _ => Err(io::Error::new(
            ErrorKind::InvalidData,
            "a compressed block is damaged",
        )),
    }
}
