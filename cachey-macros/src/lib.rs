//! The macros of `cachey`. Use them through that crate.
