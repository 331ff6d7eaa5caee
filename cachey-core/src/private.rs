//! What generated code needs. It may change in any release.

pub use crate::call::private::*;
pub use crate::call::{
    Argument, Begun, Options, Pair, Returns, Shape, Site, Source, Whole, always, begin, entry,
    key_part, measure, no_ttl, once, type_of, with_errors,
};
pub use crate::closure::{
    ClosureCode, ClosureSite, key_capture, list_every_capture_in_brackets_before_the_closure,
};
pub use crate::context::code_of;
pub use crate::key::{Code, Definition, Handover, Versioned, write_field, write_parameter};
pub use crate::size::{Measure, skipped};
pub use crate::task::{Abilities, Probe, key_stage, probe_value, refused};
pub use crate::undeclared::{MayBePath, NoPath, Observer, THIS_THREAD, untracked_read};
#[cfg(feature = "serde")]
pub use crate::{key::write_serialized, size::serde_heap_size};
#[cfg(feature = "serde")]
pub use serde::Serialize;

/// For `batch` functions.
pub mod batch {
    pub use crate::batch::*;
}

/// For `scoped` functions.
pub mod scoped {
    pub use crate::scoped::*;
}
