//! Where an envelope's bytes lie: in memory, or in an open file.

#[cfg(feature = "disk")]
use std::{io::Read, sync::Arc};
use std::{
    io::{self, ErrorKind},
    ops::Range,
};

use bytes::Bytes;

#[cfg(feature = "disk")]
use super::OpenFile;

/// A payload starts at a multiple of this, in its file and in memory.
pub(crate) const ALIGNMENT: u64 = 64;
/// Fewer bytes are quicker to copy than to map.
#[cfg(feature = "disk")]
const LEAST_MAPPED: u64 = 64 << 10;

#[derive(Clone, Debug)]
pub(crate) enum Source {
    Memory(Bytes),
    #[cfg(feature = "disk")]
    File(Arc<OpenFile>),
}

impl Source {
    pub(crate) fn copy_to(&self, offset: u64, target: &mut [u8]) -> io::Result<()> {
        match self {
            Self::Memory(bytes) => {
                let range = within(bytes, offset..offset + target.len() as u64)?;
                target.copy_from_slice(&bytes[range]);
                Ok(())
            }
            #[cfg(feature = "disk")]
            Self::File(file) => file.reader(offset).read_exact(target),
        }
    }

    /// The range in place, if it lies `phase` bytes past a multiple of [`ALIGNMENT`].
    pub(super) fn share(&self, range: Range<u64>, phase: u64) -> io::Result<Option<Bytes>> {
        let bytes = match self {
            Self::Memory(bytes) => bytes.slice(within(bytes, range)?),
            #[cfg(feature = "disk")]
            Self::File(_) if range.end - range.start < LEAST_MAPPED => return Ok(None),
            #[cfg(feature = "disk")]
            Self::File(file) => match file.map(range)? {
                Some(bytes) => bytes,
                None => return Ok(None),
            },
        };
        let is_aligned = bytes.as_ptr().addr() as u64 % ALIGNMENT == phase % ALIGNMENT;
        Ok(is_aligned.then_some(bytes))
    }

    /// Keeps none of a file resident.
    pub(crate) fn hash(&self, range: Range<u64>) -> io::Result<blake3::Hash> {
        match self {
            Self::Memory(bytes) => Ok(blake3::hash(&bytes[within(bytes, range)?])),
            #[cfg(feature = "disk")]
            Self::File(file) => {
                let part = file.reader(range.start).take(range.end - range.start);
                Ok(blake3::Hasher::new().update_reader(part)?.finalize())
            }
        }
    }
}

fn within(bytes: &[u8], range: Range<u64>) -> io::Result<Range<usize>> {
    if range.start > range.end || range.end > bytes.len() as u64 {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    Ok(range.start as usize..range.end as usize)
}

/// `len` bytes from `fill`, at `phase` bytes past a multiple of [`ALIGNMENT`]. Want of memory is an
/// error, and no abort.
pub(crate) fn allocate(
    len: u64,
    phase: u64,
    fill: impl FnOnce(&mut [u8]) -> io::Result<()>,
) -> io::Result<Bytes> {
    let padded = usize::try_from(len.saturating_add(ALIGNMENT)).ok();
    let buffer = padded.and_then(|padded| bytemuck::try_zeroed_vec::<u8>(padded).ok());
    let mut buffer = buffer.ok_or(ErrorKind::OutOfMemory)?;
    let start = (phase.wrapping_sub(buffer.as_ptr().addr() as u64) % ALIGNMENT) as usize;
    let range = start..start + len as usize;
    fill(&mut buffer[range.clone()])?;
    Ok(Bytes::from(buffer).slice(range))
}
