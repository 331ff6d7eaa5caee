//! What an invalidation names.

use std::fmt;

use crate::Address;

/// Stands for a function's name: the first 8 bytes of its hash, as in the disk's file names.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct NameHash(pub [u8; 8]);

impl NameHash {
    /// `name` is as in `Stats`.
    pub fn of(name: &str) -> Self {
        Self(prefix(blake3::hash(name.as_bytes()).as_bytes()))
    }
}

/// Something that results rest on, and that can be invalidated.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub enum Subject {
    /// Every result of a function.
    Function(NameHash),
    /// One call, under any version of its code: the start of [`Address::arguments`].
    Call(NameHash, [u8; 16]),
    /// The start of a tag's fingerprint.
    Tag([u8; 16]),
    /// Stands in for too many calls of a function. It is never announced, and any of them matches it.
    AnyCall(NameHash),
    /// The same for tags.
    AnyTag,
}

impl Subject {
    /// The length of its encoding.
    pub const LEN: usize = 25;

    /// The call at `address`.
    pub fn call(address: &Address) -> Self {
        Self::Call(NameHash::of(address.function), prefix(&address.arguments))
    }

    /// What every entry rests on, whatever its dependencies say.
    pub fn own(address: &Address) -> [Self; 2] {
        let name = NameHash::of(address.function);
        [
            Self::Function(name),
            Self::Call(name, prefix(&address.arguments)),
        ]
    }

    /// What stands in for this subject and the others of its kind.
    pub fn coarsened(self) -> Self {
        match self {
            Self::Call(name, _) => Self::AnyCall(name),
            Self::Tag(_) => Self::AnyTag,
            Self::Function(_) | Self::AnyCall(_) | Self::AnyTag => self,
        }
    }

    /// As `docs/format.md` specifies.
    pub fn to_bytes(self) -> [u8; Self::LEN] {
        let (kind, name, digest) = match self {
            Self::Function(name) => (1, name.0, [0; 16]),
            Self::Call(name, arguments) => (2, name.0, arguments),
            Self::Tag(tag) => (3, [0; 8], tag),
            Self::AnyCall(name) => (4, name.0, [0; 16]),
            Self::AnyTag => (5, [0; 8], [0; 16]),
        };
        let mut bytes = [kind; Self::LEN];
        bytes[1..9].copy_from_slice(&name);
        bytes[9..].copy_from_slice(&digest);
        bytes
    }

    /// `None` for a kind that this release does not know.
    pub fn from_bytes(bytes: &[u8; Self::LEN]) -> Option<Self> {
        let (name, digest) = (NameHash(prefix(&bytes[1..])), prefix(&bytes[9..]));
        match bytes[0] {
            1 => Some(Self::Function(name)),
            2 => Some(Self::Call(name, digest)),
            3 => Some(Self::Tag(digest)),
            4 => Some(Self::AnyCall(name)),
            5 => Some(Self::AnyTag),
            _ => None,
        }
    }
}

/// What a subscriber is told.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum Heard {
    /// Another handle invalidated this.
    Subject(Subject),
    /// Announcements may have been lost.
    Gap,
}

/// Why a log rules an entry out.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Outdated {
    /// Its own call or function was invalidated.
    Itself,
    /// This subject was, which has this label.
    Dependency(Subject, String),
    /// It is volatile, and the log no longer reaches back to its stamp.
    Gap,
}

impl fmt::Display for Outdated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Itself => f.write_str("the stored result was invalidated"),
            Self::Dependency(Subject::Function(_), name) => write!(f, "`{name}` was invalidated"),
            Self::Dependency(Subject::Call(..) | Subject::AnyCall(_), name) => {
                write!(f, "a call of `{name}` was invalidated")
            }
            Self::Dependency(Subject::Tag(_) | Subject::AnyTag, place) => {
                write!(f, "the tag set at {place} was invalidated")
            }
            Self::Gap => f.write_str("the log of invalidations no longer reaches back to it"),
        }
    }
}

fn prefix<const N: usize>(bytes: &[u8]) -> [u8; N] {
    std::array::from_fn(|index| bytes[index])
}
