//! What the sources of a library say about it, where its items are not followed one by one.

mod effects;
mod exports;
mod index;

pub(crate) use effects::Effects;
pub(crate) use exports::Export;
pub(crate) use index::{ExternalIndex, ForeignMacro};
