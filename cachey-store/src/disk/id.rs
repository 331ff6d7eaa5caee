//! The digests that name functions, versions and entries.

use std::{fmt, str::FromStr, time::SystemTime};

use crate::Digest;

/// `N` bytes that stand in a file name, in lower-case hex.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(super) struct Id<const N: usize>(pub(super) [u8; N]);

pub(super) type FunctionId = Id<8>;
pub(super) type VersionId = Id<8>;

impl<const N: usize> Id<N> {
    pub(super) fn of(digest: Digest) -> Self {
        Self(std::array::from_fn(|index| digest[index]))
    }

    pub(super) fn of_name(name: &str) -> Self {
        Self::of(blake3::hash(name.as_bytes()).into())
    }
}

impl<const N: usize> fmt::Display for Id<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let number = (self.0.iter()).fold(0, |number, &byte| number << 8 | u128::from(byte));
        write!(f, "{number:00$x}", 2 * N)
    }
}

impl<const N: usize> FromStr for Id<N> {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let is_digit = |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
        if text.len() != 2 * N || !text.bytes().all(is_digit) {
            return Err(());
        }
        let number = u128::from_str_radix(text, 16).map_err(drop)?;
        Ok(Self(std::array::from_fn(|index| {
            number.to_be_bytes()[16 - N + index]
        })))
    }
}

/// An entry's file name within its function's folder.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(super) struct EntryName {
    pub(super) version: VersionId,
    pub(super) arguments: Id<16>,
}

impl fmt::Display for EntryName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.version, self.arguments)
    }
}

impl FromStr for EntryName {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (version, arguments) = text.split_once('-').ok_or(())?;
        Ok(Self {
            version: version.parse()?,
            arguments: arguments.parse()?,
        })
    }
}

/// Names one entry in the whole folder.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub struct EntryId {
    pub(super) function: FunctionId,
    pub(super) name: EntryName,
}

impl EntryId {
    /// The same call under another version of its code.
    pub(super) fn with_version(mut self, version: VersionId) -> Self {
        self.name.version = version;
        self
    }

    pub(super) fn to_bytes(self) -> [u8; 32] {
        let [version, function] = [self.name.version.0, self.function.0];
        bytemuck::cast([bytemuck::cast([function, version]), self.name.arguments.0])
    }

    pub(super) fn from_bytes(bytes: [u8; 32]) -> Self {
        let [ids, arguments]: [[u8; 16]; 2] = bytemuck::cast(bytes);
        let [function, version] = bytemuck::cast::<_, [[u8; 8]; 2]>(ids).map(Id);
        let arguments = Id(arguments);
        let name = EntryName { version, arguments };
        Self { function, name }
    }
}

impl fmt::Display for EntryId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.function, self.name)
    }
}

impl FromStr for EntryId {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (function, name) = text.split_once('-').ok_or(())?;
        Ok(Self {
            function: function.parse()?,
            name: name.parse()?,
        })
    }
}

/// Differs between processes even when the program seeds its random numbers, or forks.
pub(super) fn unique_id() -> Id<8> {
    use std::hash::{BuildHasher, RandomState};
    let salt = (std::process::id(), SystemTime::now());
    Id(RandomState::new().hash_one(salt).to_le_bytes())
}
