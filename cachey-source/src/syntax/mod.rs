//! Rust source as flat tokens.
//!
//! A procedural macro is compiled without optimisation, where `syn` needs about 40 ms per 1,000
//! lines. The analysis needs only tokens, their nesting and their positions, which this module gives
//! it some twenty times faster.

pub(crate) mod format;
mod lexer;
mod source;
pub(crate) mod symbol;
mod token;

pub(crate) use source::Source;
pub(crate) use symbol::{Class, Sym, Symbols};
pub(crate) use token::Kind;
