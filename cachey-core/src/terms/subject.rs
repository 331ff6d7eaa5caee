//! What an invalidation names.

use std::fmt;

use super::Address;

/// How the digest of a tag that holds an integer ends.
const INTEGER_TAG: &[u8; 4] = b"\0int";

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
    /// What a result of this function in format 1 may rest on, since that lists nothing: all but the
    /// function's other calls. It is never announced.
    Unknown(NameHash),
}

impl Subject {
    /// The length of its encoding.
    pub const LEN: usize = 25;
    /// How many marks a store keeps for tags.
    pub const TAG_GROUPS: u16 = 1024;

    /// The call at `address`.
    pub fn call(address: &Address) -> Self {
        Self::Call(NameHash::of(address.function), prefix(&address.arguments))
    }

    /// A tag that holds an integer. Format 2 stored these under digests that depend on their types.
    pub fn integer_tag(mut digest: [u8; 16]) -> Self {
        digest[12..].copy_from_slice(INTEGER_TAG);
        Self::Tag(digest)
    }

    /// Whether [`integer_tag`](Self::integer_tag) made it.
    pub fn is_integer_tag(self) -> bool {
        matches!(self, Self::Tag(digest) if digest.ends_with(INTEGER_TAG))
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
            Self::Function(_) | Self::AnyCall(_) | Self::AnyTag | Self::Unknown(_) => self,
        }
    }

    /// For a tag, which of a store's marks it shares with others.
    pub fn tag_group(self) -> Option<u16> {
        match self {
            Self::Tag(tag) => Some(u16::from_le_bytes(prefix(&tag)) % Self::TAG_GROUPS),
            _ => None,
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
            Self::Unknown(name) => (6, name.0, [0; 16]),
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
            6 => Some(Self::Unknown(name)),
            _ => None,
        }
    }
}

/// What a subscriber is told.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum Heard {
    /// Another handle invalidated this.
    Subject(Subject),
    /// Some tags of this [group](Subject::tag_group) were invalidated, and the log has forgotten which.
    Tags(u16),
    /// A store has lost its memory of invalidations, so volatile results are in doubt.
    Gap,
    /// The same, for a store that loses it as a matter of course. Every result is in doubt.
    Everything,
}

/// Why a store's marks rule an entry out.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Outdated {
    /// Its own call or function was invalidated.
    Itself,
    /// This subject was, which has this label.
    Dependency(Subject, String),
    /// A store has lost its memory of invalidations since it was made.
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
            Self::Dependency(Subject::Unknown(_), name) => write!(
                f,
                "something was invalidated, and an old result of `{name}` does not say what it rests on"
            ),
            Self::Gap => f.write_str("a store may have lost invalidations since it was made"),
        }
    }
}

fn prefix<const N: usize>(bytes: &[u8]) -> [u8; N] {
    std::array::from_fn(|index| bytes[index])
}
