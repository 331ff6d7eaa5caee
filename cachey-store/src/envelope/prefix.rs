//! The fields at the start of an envelope, which are enough to list it and to rank it.

use std::time::{Duration, SystemTime};

use super::fields::{FORMAT, Fields, Flaw, nanos, optional_time};
use crate::Digest;

// The magic, the checksum and the format number keep their places and meaning in every format.
// That is how a later format is told from a damaged format number.
pub(super) const MAGIC: &[u8; 6] = b"cachey";
pub(super) const CHECKSUM_END: usize = MAGIC.len() + blake3::OUT_LEN;
const FORMAT_1_PREFIX_LEN: usize = 137;
/// Its length in format 2. That of format 1 is shorter.
pub(crate) const PREFIX_LEN: usize = 155;

pub(super) const UNCOMPRESSED: u8 = 0;
pub(super) const LZ4_BLOCKS: u8 = 1;
const MAPPED: u8 = 1;

/// The start of an envelope, taken on trust.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub(crate) struct Prefix {
    pub(crate) checksum: Digest,
    pub(super) format: u16,
    pub(super) encoding: u8,
    pub(crate) key: Digest,
    pub(crate) version: Digest,
    pub(crate) cost: Duration,
    pub(super) expires: Option<SystemTime>,
    /// In format 1, the name is there instead.
    pub(super) sections_len: u64,
    pub(super) stored_len: u64,
    pub(super) made: Option<SystemTime>,
    pub(super) compression: u8,
    pub(crate) is_mapped: bool,
    /// Without compression.
    pub(super) payload_len: u64,
}

impl Prefix {
    /// Only the checksum can confirm a [`Flaw::LaterFormat`].
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, Flaw> {
        let mut fields = Fields(bytes);
        if fields.array()? != *MAGIC {
            return Err(Flaw::Foreign);
        }
        let checksum = fields.array()?;
        let format = match u16::from_le_bytes(fields.array()?) {
            0 => return Err(Flaw::Damaged),
            later if later > FORMAT => return Err(Flaw::LaterFormat(later)),
            format => format,
        };
        let [encoding] = fields.array()?;
        let mut prefix = Self {
            checksum,
            format,
            encoding,
            key: fields.array()?,
            version: fields.array()?,
            cost: Duration::from_nanos(fields.number()?),
            expires: fields.optional_time()?,
            sections_len: fields.number()?,
            stored_len: fields.number()?,
            ..Self::default()
        };
        prefix.payload_len = prefix.stored_len;
        if format > 1 {
            prefix.made = fields.optional_time()?;
            let [compression, flags] = fields.array()?;
            (prefix.compression, prefix.is_mapped) = (compression, flags & MAPPED != 0);
            prefix.payload_len = fields.number()?;
        }
        Ok(prefix)
    }

    /// In format 2.
    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let flags = if self.is_mapped { MAPPED } else { 0 };
        let fields: [&[u8]; 13] = [
            MAGIC,
            &self.checksum,
            &FORMAT.to_le_bytes(),
            &[self.encoding],
            &self.key,
            &self.version,
            &nanos(self.cost).to_le_bytes(),
            &optional_time(self.expires),
            &self.sections_len.to_le_bytes(),
            &self.stored_len.to_le_bytes(),
            &optional_time(self.made),
            &[self.compression, flags],
            &self.payload_len.to_le_bytes(),
        ];
        fields.concat()
    }

    #[cfg(any(feature = "disk", feature = "redis"))]
    pub(crate) fn has_expired(&self) -> bool {
        super::header::has_expired(self.made, self.expires)
    }

    pub(super) fn len(&self) -> u64 {
        match self.format {
            1 => FORMAT_1_PREFIX_LEN as u64,
            _ => PREFIX_LEN as u64,
        }
    }

    pub(crate) fn envelope_len(&self) -> u64 {
        (self.len().saturating_add(self.sections_len)).saturating_add(self.stored_len)
    }
}
