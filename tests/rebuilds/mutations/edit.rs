//! One edit to one file.

use std::ops::Range;

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Kind {
    Number,
    Operator,
    Name,
    /// A word in a string or a data file.
    Text,
    Comment,
    Attribute,
    /// A placeholder in a format string.
    Format,
    Manifest,
    AddedItem,
    RemovedItem,
}

pub struct Edit<'a> {
    pub file: &'a str,
    pub range: Range<usize>,
    pub new: String,
    pub kind: Kind,
}
