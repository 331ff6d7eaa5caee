//! What generated code needs. It may change in any release.

pub use crate::call::{
    Begun, Keeping, Pair, Returns, Site, Source, Whole, begin, begin_async, codec, entry, key_part,
    measure, type_of,
};
pub use crate::key::{Code, Definition, write_field, write_parameter, write_serialized};
pub use crate::size::Measure;
pub use crate::task::{Abilities, Probe, key_stage, refused};
pub use serde::Serialize;
