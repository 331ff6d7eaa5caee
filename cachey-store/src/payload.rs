//! An encoded value, on its way into a store and out of one.

use std::{
    io::{self, Write},
    ops::Range,
};

use bytes::Bytes;

type Writer<'a> = Box<dyn Fn(&mut dyn Write) -> io::Result<()> + Send + 'a>;

/// A value that is ready to be written.
pub struct Encoded<'a> {
    /// Tells the decoder how to read it.
    pub encoding: u8,
    /// The number of bytes that `write` gives.
    pub len: u64,
    /// Called once for each store.
    pub write: Writer<'a>,
}

impl<'a> Encoded<'a> {
    /// For bytes that are at hand.
    pub fn from_bytes(encoding: u8, bytes: impl AsRef<[u8]> + Send + 'a) -> Self {
        Self {
            encoding,
            len: bytes.as_ref().len() as u64,
            write: Box::new(move |out| out.write_all(bytes.as_ref())),
        }
    }
}

/// A stored value whose checksum holds. Cloning it copies nothing.
#[derive(Clone, Debug)]
pub struct Payload {
    /// As in [`Encoded`].
    pub encoding: u8,
    /// In bytes.
    pub len: u64,
    pub(crate) bytes: Bytes,
}

impl Payload {
    /// Shares a part of it.
    pub fn bytes(&self, range: Range<u64>) -> io::Result<Bytes> {
        if range.start > range.end || range.end > self.len {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(self.bytes.slice(range.start as usize..range.end as usize))
    }

    /// The same bytes, for another store.
    pub(crate) fn encoded(&self) -> Encoded<'_> {
        Encoded::from_bytes(self.encoding, &self.bytes)
    }
}
