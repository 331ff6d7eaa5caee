//! What generated code needs. It may change in any release.

pub use crate::call::{
    Argument, Begun, Options, Pair, Returns, Site, Source, Whole, always, begin, codec,
    custom_codec, entry, key_part, measure, measured_codec, no_ttl, once, type_of, with_errors,
};
pub use crate::key::{
    Code, Definition, Versioned, code_of, write_field, write_parameter, write_serialized,
};
pub use crate::size::{Measure, serde_heap_size, skipped};
pub use crate::task::{Abilities, Probe, key_stage, probe_value, refused};
pub use serde::Serialize;

/// For `scoped` functions.
pub mod scoped {
    pub use crate::scoped::*;
}
