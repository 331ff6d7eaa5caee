//! Writing an envelope, without holding its payload.

use std::{
    fs::File,
    io::{self, BufWriter, Seek, SeekFrom, Write},
    time::Duration,
};

use super::{
    header::{Header, PADDING},
    prefix::{CHECKSUM_END, LZ4_BLOCKS, PREFIX_LEN, Prefix, UNCOMPRESSED},
};
use crate::payload::{ALIGNMENT, Compressor, Encoded};

/// Compressing may take half as long as computing did, or this long.
const LEAST_COMPRESSION_TIME: Duration = Duration::from_millis(100);
/// Enough for BLAKE3 to use its widest instructions.
const BUFFER_LEN: usize = 64 << 10;

/// An envelope that is yet to be written.
#[derive(Clone, Copy)]
pub struct Envelope<'a> {
    /// What it says about the value.
    pub header: &'a Header,
    /// The value.
    pub value: &'a Encoded<'a>,
}

impl Envelope<'_> {
    /// Writes it from the file's position on, and gives its length and its checksum. The file must
    /// end there, and be open for reading too.
    pub fn write_to(&self, mut file: &File) -> io::Result<(u64, [u8; 32])> {
        let start = file.stream_position()?;
        let (expected, head) = self.head(start)?;
        let mut hasher = blake3::Hasher::new();
        hasher.update(&head[CHECKSUM_END..]);
        file.write_all(&head)?;
        let mut out = BufWriter::with_capacity(BUFFER_LEN, Hashing(file, &mut hasher));
        let mut prefix = self.write_payload(expected.clone(), &mut out)?;
        out.into_inner()?;
        prefix.stored_len = hasher.count() - (head.len() - CHECKSUM_END) as u64;

        // The checksum begins with the lengths, which are only now certain.
        if prefix != expected {
            hasher.reset().update(&prefix.to_bytes()[CHECKSUM_END..]);
            file.seek(SeekFrom::Start(start + PREFIX_LEN as u64))?;
            hasher.update_reader(file)?;
        }
        prefix.checksum = hasher.finalize().into();
        file.seek(SeekFrom::Start(start))?;
        file.write_all(&prefix.to_bytes())?;
        Ok((prefix.envelope_len(), prefix.checksum))
    }

    /// All of it, in memory.
    pub fn to_vec(&self) -> io::Result<Vec<u8>> {
        self.to_vec_at(0).map(|(bytes, _)| bytes)
    }

    /// The same as it would lie at `start` in a file, with its checksum.
    pub(crate) fn to_vec_at(self, start: u64) -> io::Result<(Vec<u8>, [u8; 32])> {
        let (expected, head) = self.head(start)?;
        let head_len = head.len();
        let mut out = Growing(head);
        let mut prefix = self.write_payload(expected, &mut out)?;
        let Growing(mut bytes) = out;
        prefix.stored_len = (bytes.len() - head_len) as u64;
        let mut hasher = blake3::Hasher::new();
        hasher.update(&prefix.to_bytes()[CHECKSUM_END..]);
        prefix.checksum = hasher.update(&bytes[PREFIX_LEN..]).finalize().into();
        bytes[..PREFIX_LEN].copy_from_slice(&prefix.to_bytes());
        Ok((bytes, prefix.checksum))
    }

    /// The most that it takes besides its payload.
    pub(crate) fn overhead(&self) -> u64 {
        let sections = self.header.sections().map_or(0, |it| it.len());
        (PREFIX_LEN + sections) as u64 + ALIGNMENT
    }

    /// All that precedes the payload of an envelope at `start`, if the value's length proves exact.
    pub(super) fn head(&self, start: u64) -> io::Result<(Prefix, Vec<u8>)> {
        let Self { header, value } = self;
        let mut sections = header.sections()?;
        let first = start + PREFIX_LEN as u64;
        let sections_len = (first + sections.len() as u64).next_multiple_of(ALIGNMENT) - first;
        sections.resize(sections_len as usize, PADDING);
        let prefix = Prefix {
            encoding: value.encoding,
            key: header.key,
            version: header.version,
            cost: header.cost,
            expires: header.expires,
            sections_len,
            stored_len: value.len,
            made: header.made,
            is_mapped: value.is_mapped,
            payload_len: value.len,
            ..Prefix::default()
        };
        let head = [prefix.to_bytes(), sections].concat();
        Ok((prefix, head))
    }

    fn write_payload(&self, prefix: Prefix, out: &mut dyn Write) -> io::Result<Prefix> {
        let time = (self.header.cost / 2).max(LEAST_COMPRESSION_TIME);
        let mut out = Compressor::new(out, Some(time).filter(|_| !self.value.is_mapped));
        (self.value.write)(&mut out)?;
        let (payload_len, is_compressed) = out.finish()?;
        Ok(Prefix {
            compression: if is_compressed {
                LZ4_BLOCKS
            } else {
                UNCOMPRESSED
            },
            payload_len,
            ..prefix
        })
    }
}

struct Hashing<'a>(&'a File, &'a mut blake3::Hasher);

impl Write for Hashing<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // In steps, so that the bytes are hashed while the processor still has them cached.
        let written = self.0.write(&bytes[..bytes.len().min(8 * BUFFER_LEN)])?;
        self.1.update(&bytes[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A `Vec` for which want of memory is an error, and no abort.
struct Growing(Vec<u8>);

impl Write for Growing {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.try_reserve(bytes.len())?;
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
