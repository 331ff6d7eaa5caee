//! The frame around an encoded value, as `docs/format.md` specifies it.
//!
//! Every tier and `Task::save` use it.

use std::{
    borrow::Cow,
    fmt,
    time::{Duration, SystemTime},
};

use super::codec::Encoded;
use crate::key::Fingerprint;

// The magic, the checksum and the format number keep their places and meaning in every format.
// That is how a later format is told from a damaged format number.
const MAGIC: &[u8; 6] = b"cachey";
const CHECKSUM_END: usize = MAGIC.len() + blake3::OUT_LEN;
const FORMAT: u16 = 1;
const NEVER: u64 = u64::MAX;

/// The length of a header without its name.
pub(crate) const FIXED_LEN: usize = CHECKSUM_END + 2 + 1 + 32 + 32 + 8 + 8 + 8 + 8;

/// What an envelope says about its value.
#[derive(Clone, Debug, Eq, PartialEq)]
pub(crate) struct Header<'a> {
    pub(crate) key: Fingerprint,
    pub(crate) version: Fingerprint,
    /// The function's name, or the type's in a saved task.
    pub(crate) name: &'a str,
    pub(crate) cost: Duration,
    pub(crate) expires: Option<SystemTime>,
}

/// Why some bytes are not an envelope that this release can read.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Flaw {
    Foreign,
    Damaged,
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

/// A whole envelope, in two parts so that a large value is not copied.
pub(crate) struct Sealed<'a> {
    head: Cow<'a, [u8]>,
    payload: &'a [u8],
    #[cfg(feature = "redis")]
    expires: Option<SystemTime>,
}

impl<'a> Sealed<'a> {
    pub(crate) fn new(header: &Header<'_>, value: &'a Encoded<'_>) -> Self {
        let mut head = Vec::with_capacity(FIXED_LEN + header.name.len());
        head.extend(MAGIC);
        head.resize(CHECKSUM_END, 0);
        head.extend(FORMAT.to_le_bytes());
        head.push(value.encoding);
        head.extend(header.key.0);
        head.extend(header.version.0);
        head.extend(nanos(header.cost).to_le_bytes());
        head.extend(header.expires.map_or(NEVER, timestamp).to_le_bytes());
        head.extend((header.name.len() as u64).to_le_bytes());
        head.extend((value.bytes.len() as u64).to_le_bytes());
        head.extend(header.name.as_bytes());

        let checksum = blake3::Hasher::new()
            .update(&head[CHECKSUM_END..])
            .update(&value.bytes)
            .finalize();
        head[MAGIC.len()..CHECKSUM_END].copy_from_slice(checksum.as_bytes());
        Self {
            head: head.into(),
            payload: &value.bytes,
            #[cfg(feature = "redis")]
            expires: header.expires,
        }
    }

    /// The envelope is these, one after the other.
    pub(crate) fn parts(&self) -> [&[u8]; 2] {
        [&self.head, self.payload]
    }

    pub(crate) fn len(&self) -> u64 {
        (self.head.len() + self.payload.len()) as u64
    }

    #[cfg(feature = "redis")]
    pub(crate) fn expires(&self) -> Option<SystemTime> {
        self.expires
    }
}

/// An envelope whose checksum holds.
pub(crate) struct Opened<'a> {
    pub(crate) header: Header<'a>,
    pub(crate) encoding: u8,
    pub(crate) payload: &'a [u8],
    head: &'a [u8],
}

impl<'a> Opened<'a> {
    pub(crate) fn new(bytes: &'a [u8]) -> Result<Self, Flaw> {
        Self::in_parts(bytes, &[])
    }

    /// For an envelope whose payload is either all in `bytes` or all in `rest`.
    pub(super) fn in_parts(bytes: &'a [u8], rest: &'a [u8]) -> Result<Self, Flaw> {
        let mut fields = Fields(bytes);
        if fields.array()? != *MAGIC {
            return Err(Flaw::Foreign);
        }
        let checksum: [u8; blake3::OUT_LEN] = fields.array()?;
        if blake3::Hasher::new()
            .update(fields.0)
            .update(rest)
            .finalize()
            != checksum
        {
            return Err(Flaw::Damaged);
        }
        let fixed = Fixed::parse(bytes)?;
        if fixed.envelope_len() != (bytes.len() + rest.len()) as u64 {
            return Err(Flaw::Damaged);
        }
        let (head, payload) = match bytes.split_at_checked(FIXED_LEN + fixed.name_len as usize) {
            Some((head, [])) => (head, rest),
            Some((head, payload)) if rest.is_empty() => (head, payload),
            _ => return Err(Flaw::Damaged),
        };
        Ok(Self {
            header: Header {
                key: fixed.key,
                version: fixed.version,
                name: str::from_utf8(&head[FIXED_LEN..]).map_err(|_| Flaw::Damaged)?,
                cost: fixed.cost,
                expires: fixed.expires,
            },
            encoding: fixed.encoding,
            payload,
            head,
        })
    }

    /// The same bytes, for another tier.
    pub(crate) fn sealed(&self) -> Sealed<'a> {
        Sealed {
            head: self.head.into(),
            payload: self.payload,
            #[cfg(feature = "redis")]
            expires: self.header.expires,
        }
    }
}

/// The first [`FIXED_LEN`] bytes of an envelope, taken on trust. The name follows them.
#[derive(Clone, Debug)]
pub(crate) struct Fixed {
    pub(super) encoding: u8,
    pub(crate) key: Fingerprint,
    pub(crate) version: Fingerprint,
    pub(crate) cost: Duration,
    pub(crate) expires: Option<SystemTime>,
    pub(crate) name_len: u64,
    pub(super) payload_len: u64,
}

impl Fixed {
    /// Only [`Opened::new`] can confirm a [`Flaw::LaterFormat`].
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, Flaw> {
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
            key: Fingerprint(fields.array()?),
            version: Fingerprint(fields.array()?),
            cost: Duration::from_nanos(fields.number()?),
            expires: Some(fields.number()?).filter(|&at| at != NEVER).map(time),
            name_len: fields.number()?,
            payload_len: fields.number()?,
        })
    }

    pub(crate) fn envelope_len(&self) -> u64 {
        (FIXED_LEN as u64)
            .saturating_add(self.name_len)
            .saturating_add(self.payload_len)
    }
}

/// Reads fixed-width, little-endian fields off the front of a slice.
pub(super) struct Fields<'a>(pub(super) &'a [u8]);

impl Fields<'_> {
    pub(super) fn array<const N: usize>(&mut self) -> Result<[u8; N], Flaw> {
        let (field, rest) = self.0.split_first_chunk().ok_or(Flaw::Damaged)?;
        self.0 = rest;
        Ok(*field)
    }

    pub(super) fn number(&mut self) -> Result<u64, Flaw> {
        self.array().map(u64::from_le_bytes)
    }
}

pub(super) fn has_expired(expires: Option<SystemTime>) -> bool {
    expires.is_some_and(|at| at <= SystemTime::now())
}

/// Nanoseconds since 1970, which run out in 2554.
pub(super) fn timestamp(at: SystemTime) -> u64 {
    at.duration_since(SystemTime::UNIX_EPOCH).map_or(0, nanos)
}

pub(super) fn time(timestamp: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_nanos(timestamp)
}

fn nanos(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}
