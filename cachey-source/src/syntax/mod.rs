//! Rust source as flat tokens.
//!
//! A procedural macro is compiled without optimisation, where `syn` needs about 40 ms per 1,000
//! lines. The analysis needs only tokens, their nesting and their positions, which this module gives
//! it some twenty times faster.

mod lexer;
pub(crate) mod symbol;
mod tokens;

pub(crate) use symbol::{Class, Sym, Symbols};
pub(crate) use tokens::{Kind, Source};
