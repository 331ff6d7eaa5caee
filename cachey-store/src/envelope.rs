//! The frame around an encoded value, as `docs/format.md` specifies it.
//!
//! Every tier and `Task::save` use it.

use std::{
    fmt,
    io::{self, Write},
    time::{Duration, SystemTime},
};

use bytes::Bytes;

use crate::{Digest, Encoded, Payload};

// The magic, the checksum and the format number keep their places and meaning in every format.
// That is how a later format is told from a damaged format number.
const MAGIC: &[u8; 6] = b"cachey";
const CHECKSUM_END: usize = MAGIC.len() + blake3::OUT_LEN;
const FORMAT: u16 = 1;
const NEVER: u64 = u64::MAX;

/// The length of a header without its name.
pub const PREFIX_LEN: usize = CHECKSUM_END + 2 + 1 + 32 + 32 + 8 + 8 + 8 + 8;

/// What an envelope says about its value.
#[derive(Clone, Debug, Default)]
pub struct Header {
    /// As in [`Address`](crate::Address).
    pub key: Digest,
    /// The same, or the value's digest in a saved task.
    pub version: Digest,
    /// The function's name, or the type's in a saved task.
    pub name: String,
    /// How long the value took to compute.
    pub cost: Duration,
    /// When it may no longer be served.
    pub expires: Option<SystemTime>,
}

/// Why some bytes are not an envelope that this release can read.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Flaw {
    /// They do not begin as one.
    Foreign,
    /// The checksum or a length is wrong.
    Damaged,
    /// A later release wrote them, in this format.
    LaterFormat(u16),
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Foreign => f.write_str("it was not written by cachey"),
            Self::Damaged => f.write_str("it is cut short or damaged"),
            Self::LaterFormat(format) => write!(
                f,
                "it has format {format}, and this release of cachey reads format {FORMAT}"
            ),
        }
    }
}

/// An envelope that is yet to be written.
#[derive(Clone, Copy)]
pub struct Envelope<'a> {
    /// What it says about the value.
    pub header: &'a Header,
    /// The value.
    pub value: &'a Encoded<'a>,
}

impl Envelope<'_> {
    /// Writes all of it.
    pub fn write_to(&self, out: &mut dyn Write) -> io::Result<()> {
        let Self { header, value } = self;
        let mut head = Vec::from(FORMAT.to_le_bytes());
        head.push(value.encoding);
        head.extend(header.key);
        head.extend(header.version);
        head.extend(nanos(header.cost).to_le_bytes());
        head.extend(header.expires.map_or(NEVER, timestamp).to_le_bytes());
        head.extend((header.name.len() as u64).to_le_bytes());
        head.extend(value.len.to_le_bytes());
        head.extend(header.name.as_bytes());

        let mut checksum = blake3::Hasher::new();
        (value.write)(checksum.update(&head))?;
        out.write_all(&[MAGIC, &checksum.finalize().as_bytes()[..], &head].concat())?;
        (value.write)(out)
    }

    /// All of it, in memory.
    pub fn to_vec(&self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(self.len() as usize);
        self.write_to(&mut bytes).map(|()| bytes)
    }

    pub(crate) fn len(&self) -> u64 {
        (PREFIX_LEN + self.header.name.len()) as u64 + self.value.len
    }
}

/// Verifies a whole envelope, and takes it apart.
pub fn open(bytes: Vec<u8>) -> Result<(Header, Payload), Flaw> {
    let mut fields = Fields(&bytes);
    if fields.array()? != *MAGIC {
        return Err(Flaw::Foreign);
    }
    let checksum: Digest = fields.array()?;
    if blake3::hash(fields.0) != checksum {
        return Err(Flaw::Damaged);
    }
    let prefix = Prefix::parse(&bytes)?;
    if prefix.envelope_len() != bytes.len() as u64 {
        return Err(Flaw::Damaged);
    }
    let mut bytes = Bytes::from(bytes).split_off(PREFIX_LEN);
    let name = bytes.split_to(prefix.name_len as usize);
    let header = Header {
        key: prefix.key,
        version: prefix.version,
        name: String::from_utf8(name.into()).map_err(|_| Flaw::Damaged)?,
        cost: prefix.cost,
        expires: prefix.expires,
    };
    let payload = Payload {
        encoding: prefix.encoding,
        len: prefix.payload_len,
        bytes,
    };
    Ok((header, payload))
}

/// The first [`PREFIX_LEN`] bytes of an envelope, taken on trust. The name follows them.
#[derive(Clone, Debug)]
pub struct Prefix {
    encoding: u8,
    pub(crate) key: Digest,
    pub(crate) version: Digest,
    pub(crate) cost: Duration,
    pub(crate) expires: Option<SystemTime>,
    name_len: u64,
    payload_len: u64,
}

impl Prefix {
    /// Only [`open`] can confirm a [`Flaw::LaterFormat`].
    pub fn parse(bytes: &[u8]) -> Result<Self, Flaw> {
        let mut fields = Fields(bytes);
        if !fields.array::<CHECKSUM_END>()?.starts_with(MAGIC) {
            return Err(Flaw::Foreign);
        }
        match u16::from_le_bytes(fields.array()?) {
            FORMAT => {}
            later if later > FORMAT => return Err(Flaw::LaterFormat(later)),
            _ => return Err(Flaw::Damaged),
        }
        let [encoding] = fields.array()?;
        Ok(Self {
            encoding,
            key: fields.array()?,
            version: fields.array()?,
            cost: Duration::from_nanos(fields.number()?),
            expires: Some(fields.number()?).filter(|&at| at != NEVER).map(time),
            name_len: fields.number()?,
            payload_len: fields.number()?,
        })
    }

    #[cfg(any(feature = "disk", feature = "redis"))]
    pub(crate) fn has_expired(&self) -> bool {
        has_expired(self.expires)
    }

    pub(crate) fn envelope_len(&self) -> u64 {
        (PREFIX_LEN as u64)
            .saturating_add(self.name_len)
            .saturating_add(self.payload_len)
    }
}

/// Reads fixed-width, little-endian fields off the front of a slice.
pub(crate) struct Fields<'a>(pub(crate) &'a [u8]);

impl Fields<'_> {
    pub(crate) fn array<const N: usize>(&mut self) -> Result<[u8; N], Flaw> {
        let (field, rest) = self.0.split_first_chunk().ok_or(Flaw::Damaged)?;
        self.0 = rest;
        Ok(*field)
    }

    pub(crate) fn number(&mut self) -> Result<u64, Flaw> {
        self.array().map(u64::from_le_bytes)
    }
}

pub(crate) fn has_expired(expires: Option<SystemTime>) -> bool {
    expires.is_some_and(|at| at <= SystemTime::now())
}

/// Nanoseconds since 1970, which run out in 2554.
pub(crate) fn timestamp(at: SystemTime) -> u64 {
    at.duration_since(SystemTime::UNIX_EPOCH).map_or(0, nanos)
}

pub(crate) fn time(timestamp: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_nanos(timestamp)
}

fn nanos(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}
