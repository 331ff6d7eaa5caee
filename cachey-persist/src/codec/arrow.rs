//! Arrow's tables in its IPC format.

use std::{io, slice, sync::Arc};

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_ipc::{reader::StreamDecoder, writer::StreamWriter};
use arrow_schema::ArrowError;
use bytes::Bytes;
use cachey_core::stored::own_rows;

use super::{custom::Codec, mapped::Mapped};

/// The number of batches in a stream is padded to this, which keeps their buffers aligned.
const COUNT_LEN: usize = 64;

/// Stores a `RecordBatch` or a `Vec` of them, bare or in an `Arc`:
/// `#[memoize(persist, codec = cachey::ArrowIpc)]`. A large one comes back mapped instead of copied.
///
/// ```
/// # use arrow_array::{RecordBatch, record_batch};
/// # use cachey_persist::{ArrowIpc, Codec};
/// let table = record_batch!(("height", Int32, [120, 450]))?;
/// let mut bytes = Vec::new();
/// ArrowIpc::write(&table, &mut bytes)?;
/// let copy: RecordBatch = ArrowIpc::read(bytes.into())?;
/// assert_eq!(copy, table);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct ArrowIpc;

impl Codec<Vec<RecordBatch>> for ArrowIpc {
    fn write(batches: &Vec<RecordBatch>, out: &mut dyn io::Write) -> io::Result<()> {
        write(batches, out).map_err(io::Error::other)
    }

    fn read(bytes: Mapped<u8>) -> io::Result<Vec<RecordBatch>> {
        read(bytes).map_err(io::Error::other)
    }
}

impl Codec<RecordBatch> for ArrowIpc {
    fn write(batch: &RecordBatch, out: &mut dyn io::Write) -> io::Result<()> {
        write(slice::from_ref(batch), out).map_err(io::Error::other)
    }

    fn read(bytes: Mapped<u8>) -> io::Result<RecordBatch> {
        let batches: Vec<_> = Self::read(bytes)?;
        let [batch] = (batches.try_into()).map_err(|_| io::Error::other("it is not one batch"))?;
        Ok(batch)
    }
}

macro_rules! shared {
    ($($type:ty),*) => {$(
        impl Codec<Arc<$type>> for ArrowIpc {
            fn write(value: &Arc<$type>, out: &mut dyn io::Write) -> io::Result<()> {
                <Self as Codec<$type>>::write(value, out)
            }

            fn read(bytes: Mapped<u8>) -> io::Result<Arc<$type>> {
                <Self as Codec<$type>>::read(bytes).map(Arc::new)
            }
        }
    )*};
}

shared!(RecordBatch, Vec<RecordBatch>);

/// A stream has one schema, so each run of batches that share theirs is a stream with no end mark.
fn write(batches: &[RecordBatch], out: &mut dyn io::Write) -> Result<(), ArrowError> {
    for run in batches.chunk_by(|a, b| Arc::ptr_eq(a.schema_ref(), b.schema_ref())) {
        out.write_all(&(run.len() as u64).to_le_bytes())?;
        out.write_all(&[0; COUNT_LEN - size_of::<u64>()])?;
        let mut writer = StreamWriter::try_new(&mut *out, run[0].schema_ref())?;
        run.iter()
            .try_for_each(|batch| writer.write(&own_rows(batch)?))?;
    }
    Ok(())
}

fn read(bytes: Mapped<u8>) -> Result<Vec<RecordBatch>, ArrowError> {
    let is_trusted = bytes.is_trusted;
    let cut_short = || ArrowError::IpcError("it is cut short".to_owned());
    let (mut rest, mut batches) = (Buffer::from(Bytes::from_owner(bytes)), Vec::new());
    while !rest.is_empty() {
        let count = rest.get(..COUNT_LEN).and_then(|count| count.first_chunk());
        let count = u64::from_le_bytes(*count.ok_or_else(cut_short)?);
        rest.advance(COUNT_LEN);
        // SAFETY: trusted bytes were written from valid arrays, or validated before they reached this
        // machine's disk, and their checksum holds. Validating would read every string, which is what
        // mapping is there to avoid.
        let mut decoder = unsafe { StreamDecoder::new().with_skip_validation(is_trusted) };
        for _ in 0..count {
            batches.push(decoder.decode(&mut rest)?.ok_or_else(cut_short)?);
        }
    }
    Ok(batches)
}
