//! What an envelope says about its value, and the tagged sections that hold part of it.

use std::{
    io,
    time::{Duration, SystemTime},
};

use super::fields::{FORMAT, Fields, Flaw, optional_time};
use crate::{Dependencies, Digest, Outline};

/// The most bytes that an envelope's sections may take.
pub(super) const MAX_SECTIONS_LEN: u64 = 32 << 20;
/// How far another machine's clock may be ahead of ours.
const CLOCK_SKEW: Duration = Duration::from_secs(1);

// The tags. Padding is a lone byte.
pub(super) const PADDING: u8 = 0;
const NAME: u8 = 1;
const OUTLINE: u8 = 2;
/// A reader skips a lower tag that it does not know. It must understand this one and those above.
const REQUIRED: u8 = 128;
const FRESH_UNTIL: u8 = 128;
const DEPENDENCIES: u8 = 129;
/// It comes after `DEPENDENCIES`.
const VARIABLES: u8 = 130;
/// So does this.
const MARKS: u8 = 131;

/// What an envelope says about its value.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Header {
    /// As in [`Address`](crate::Address).
    pub key: Digest,
    /// The same, or the value's digest in a saved task.
    pub version: Digest,
    /// The function's name, or the type's in a saved task.
    pub name: String,
    /// How long the value took to compute.
    pub cost: Duration,
    /// When it was computed. Format 1 does not say.
    pub made: Option<SystemTime>,
    /// From this time until `expires` it is stale. `None` means that it is fresh until then.
    pub fresh_until: Option<SystemTime>,
    /// When it may no longer be served.
    pub expires: Option<SystemTime>,
    /// What it rests on. Format 1 does not say.
    pub dependencies: Dependencies,
    /// What went into its key, to explain a later miss.
    pub outline: Option<Outline>,
}

impl Header {
    pub(crate) fn has_expired(&self) -> bool {
        has_expired(self.made, self.expires)
    }

    pub(super) fn sections(&self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let mut section = |tag: u8, content: &[u8]| {
            bytes.push(tag);
            bytes.extend((content.len() as u32).to_le_bytes());
            bytes.extend(content);
        };
        section(NAME, self.name.as_bytes());
        if let Some(outline) = &self.outline {
            section(OUTLINE, &crate::outline::encode(outline));
        }
        if self.fresh_until.is_some() {
            section(FRESH_UNTIL, &optional_time(self.fresh_until));
        }
        if self.dependencies != Dependencies::default() {
            section(
                DEPENDENCIES,
                &self.dependencies.encode().map_err(io::Error::other)?,
            );
        }
        if !self.dependencies.variables.is_empty() {
            section(
                VARIABLES,
                &self
                    .dependencies
                    .encode_variables()
                    .map_err(io::Error::other)?,
            );
        }
        if !self.dependencies.marks.is_empty() {
            section(MARKS, &self.dependencies.encode_marks());
        }
        // Padding comes on top.
        if bytes.len() as u64 + 64 > MAX_SECTIONS_LEN {
            return Err(io::Error::other("its header is over 32 MiB"));
        }
        Ok(bytes)
    }

    pub(super) fn read_sections(&mut self, bytes: &[u8]) -> Result<(), Flaw> {
        let mut fields = Fields(bytes);
        while let Ok([tag]) = fields.array() {
            if tag == PADDING {
                continue;
            }
            let len = u32::from_le_bytes(fields.array()?) as usize;
            let content = fields.0.split_off(..len).ok_or(Flaw::Damaged)?;
            match tag {
                NAME => self.read_name(content)?,
                OUTLINE => self.outline = crate::outline::decode(content),
                FRESH_UNTIL => self.fresh_until = Fields(content).optional_time()?,
                DEPENDENCIES => {
                    self.dependencies = Dependencies::decode(content).ok_or(Flaw::Damaged)?
                }
                VARIABLES => {
                    self.dependencies.variables =
                        Dependencies::decode_variables(content).ok_or(Flaw::Damaged)?
                }
                MARKS => {
                    self.dependencies.marks =
                        Dependencies::decode_marks(content).ok_or(Flaw::Damaged)?
                }
                _ if tag >= REQUIRED => return Err(Flaw::LaterFormat(FORMAT)),
                _ => {}
            }
        }
        Ok(())
    }

    pub(super) fn read_name(&mut self, bytes: &[u8]) -> Result<(), Flaw> {
        self.name = str::from_utf8(bytes).map_err(|_| Flaw::Damaged)?.to_owned();
        Ok(())
    }
}

/// An entry that was made in the future has an age that nobody knows.
pub(super) fn has_expired(made: Option<SystemTime>, expires: Option<SystemTime>) -> bool {
    expires.is_some_and(|expires| {
        let now = SystemTime::now();
        expires <= now || made.is_some_and(|made| made > now + CLOCK_SKEW)
    })
}
