//! What a walk shows, and to whom.

use std::{any::TypeId, fmt};

use super::numbers::Numbers;

/// Counts every container, `Some` and newtype around a value.
pub const MAX_DEPTH: usize = 512;

pub type Name = &'static str;
/// The error is boxed, so that the result fits a register.
pub type Step<T = ()> = Result<T, Box<Stop>>;

/// Receives a value as serde sees it.
pub trait Sink {
    /// What it remembers of a group until that is closed.
    type Open;

    fn is_human_readable(&self) -> bool {
        false
    }

    /// A value of this Rust type comes next.
    #[inline]
    fn enter(&mut self, _: TypeId) {}

    /// `bits` is sign-extended.
    fn scalar(&mut self, scalar: Scalar, bits: u128) -> Step;

    fn text(&mut self, text: Text, bytes: &[u8]) -> Step;

    /// The name of the field whose value comes next.
    #[inline]
    fn field(&mut self, name: Name) -> Step {
        self.text(Text::Str, name.as_bytes())
    }

    /// Says whether it takes the array whole. If not, it is shown a sequence.
    #[inline]
    fn numbers(&mut self, _: Numbers<'_>) -> Step<bool> {
        Ok(false)
    }

    /// Whether it takes the elements of an `ndarray` as [`numbers`](Self::numbers), in their layout.
    #[cfg(feature = "ndarray")]
    #[inline]
    fn takes_arrays(&self) -> bool {
        false
    }

    /// How many numbers it will put in the place of these, if it does.
    #[cfg(feature = "ndarray")]
    fn stand_in_len(&self, _: Numbers<'_>) -> Option<usize> {
        None
    }

    fn open(&mut self, group: &Group) -> Step<Self::Open>;

    /// An item is an element, a field with its name, or a value with its key.
    #[inline]
    fn end_item(&mut self, _: &mut Self::Open) {}

    fn close(&mut self, open: Self::Open, len: usize) -> Step;
}

/// The numbers are part of the stored format.
#[derive(Clone, Copy)]
#[rustfmt::skip]
pub enum Scalar {
    U8 = 1, U16, U32, U64, I8, I16, I32, I64, F32, F64, U128, I128,
    Bool = b'?' as isize,
    Char = b'c' as isize,
}

impl Scalar {
    /// In bytes.
    #[inline]
    pub fn width(self) -> usize {
        match self {
            Self::U8 | Self::I8 | Self::Bool => 1,
            Self::U16 | Self::I16 => 2,
            Self::U32 | Self::I32 | Self::F32 | Self::Char => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
            Self::U128 | Self::I128 => 16,
        }
    }
}

/// The numbers are part of the stored format.
#[derive(Clone, Copy)]
pub enum Text {
    Str = b's' as isize,
    Bytes = b'b' as isize,
}

#[derive(Clone, Copy, Eq, PartialEq)]
pub enum Kind {
    Option,
    Sequence,
    Map,
    Unit,
    Newtype,
    Tuple,
    Struct,
}

/// Anything but a scalar or a text.
pub struct Group {
    pub kind: Kind,
    /// The number of items, if it is known in advance.
    pub len: Option<usize>,
    /// Of the struct or enum.
    pub name: Option<Name>,
    pub variant: Option<(u32, Name)>,
    /// Only this tells a hash table from other collections.
    pub rust_type: Name,
}

impl Group {
    /// Whether its order is known to mean nothing.
    pub fn is_hash_table(&self) -> bool {
        const TABLES: [&str; 6] = [
            "HashMap", "HashSet", "AHashMap", "AHashSet", "DashMap", "DashSet",
        ];
        let path = || self.rust_type.split('<').next().unwrap_or_default();
        matches!(self.kind, Kind::Map | Kind::Sequence)
            && path()
                .rsplit_once("::")
                .is_some_and(|(_, name)| TABLES.contains(&name))
    }

    /// That of the type, and then that of the variant.
    pub fn names(&self) -> impl Iterator<Item = Name> {
        let variant = self.variant.map(|(_, name)| name);
        self.name.into_iter().chain(variant)
    }
}

/// Why a walk ended early.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Stop {
    /// With the limit in bytes.
    TooLarge(u64),
    TooLong,
    TooDeep,
    OutOfMemory,
    Unserializable(String),
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooLarge(limit) => write!(f, "it is over the limit of {limit} bytes"),
            Self::TooLong => f.write_str("it holds a string or collection of 2^32 items or more"),
            Self::TooDeep => write!(f, "it is nested more than {MAX_DEPTH} levels deep"),
            Self::OutOfMemory => f.write_str("there is not enough memory"),
            Self::Unserializable(cause) => write!(f, "it cannot be serialized: {cause}"),
        }
    }
}

impl std::error::Error for Stop {}

impl serde::ser::Error for Box<Stop> {
    fn custom<T: fmt::Display>(cause: T) -> Self {
        Stop::Unserializable(cause.to_string()).into()
    }
}
