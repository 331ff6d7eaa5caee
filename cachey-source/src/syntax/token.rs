//! What the lexer makes.

use std::ops::Range;

use super::symbol::Sym;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Kind {
    Ident,
    Keyword,
    Lifetime,
    /// A string, raw or not, that is neither a byte string nor a C string.
    Str,
    Literal,
    Punct,
    Open,
    Close,
}

#[derive(Clone, Copy)]
pub(crate) struct Token {
    pub(crate) kind: Kind,
    pub(crate) sym: Sym,
    pub(crate) start: u32,
    pub(crate) end: u32,
    /// For a delimiter, the index of its partner; for any other token, its own index.
    pub(crate) pair: u32,
}

/// A documentation comment, and the index of the token after it.
pub(crate) struct Doc {
    pub(crate) before: usize,
    pub(crate) text: Range<usize>,
}
