//! An envelope that passes by once, in order, as it does to and from a bucket.

use std::io;

use super::{
    prefix::{CHECKSUM_END, MAGIC, PREFIX_LEN},
    write::Envelope,
};

impl Envelope<'_> {
    /// All that precedes the payload, with its checksum, and the length of the whole. Only for a
    /// mapped value, whose bytes follow as they are.
    pub(crate) fn sealed_head(&self) -> io::Result<(Vec<u8>, u64)> {
        let (mut prefix, mut head) = self.head(0)?;
        // The checksum begins with the lengths, so a wrong estimate costs a second pass.
        for _ in 0..2 {
            let mut hasher = blake3::Hasher::new();
            hasher.update(&prefix.to_bytes()[CHECKSUM_END..]);
            let start = hasher.update(&head[PREFIX_LEN..]).count();
            (self.value.write)(&mut hasher)?;
            let len = hasher.count() - start;
            if len == prefix.stored_len {
                prefix.checksum = hasher.finalize().into();
                head[..PREFIX_LEN].copy_from_slice(&prefix.to_bytes());
                return Ok((head, prefix.envelope_len()));
            }
            (prefix.stored_len, prefix.payload_len) = (len, len);
        }
        Err(io::Error::other(
            "its length differs each time it is written",
        ))
    }
}

/// Checks an envelope's checksum as its bytes arrive.
#[derive(Default)]
pub(crate) struct Verifier {
    start: Vec<u8>,
    hasher: blake3::Hasher,
}

impl Verifier {
    pub(crate) fn update(&mut self, bytes: &[u8]) {
        let (start, rest) = bytes.split_at(bytes.len().min(CHECKSUM_END - self.start.len()));
        self.start.extend(start);
        self.hasher.update(rest);
    }

    pub(crate) fn holds(&self) -> bool {
        (self.start.get(MAGIC.len()..)).is_some_and(|stated| self.hasher.finalize() == *stated)
    }
}
