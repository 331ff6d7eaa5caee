//! The ordinary functions that generated code calls.
//!
//! A memoized function calls [`begin`], which is the whole of a hit. The steps of a miss are in
//! [`pending`] for a thread and in [`future`] for a future, and both are made of those in [`miss`].

mod background;
mod callers;
mod cells;
mod entry;
mod errors;
mod future;
mod hit;
mod manual;
mod miss;
mod name;
mod options;
mod pending;
mod shape;
mod site;
mod sizing;

use std::marker::PhantomData;

pub(crate) use callers::{Callers, edge};
pub use cells::Argument;
pub(crate) use cells::survey;
pub use entry::{Entry, Keyed, Setter, entry};
pub use hit::{Begun, begin, once};
pub(crate) use miss::{Audience, Body, Call, Obstacle, Outcome, Ran, Run, Sealed, Search, publish};
pub use options::{Failure, Hooks, OfValue, Options, Verdict, always, no_ttl};
pub(crate) use pending::Miss;
pub use pending::Pending;
pub(crate) use shape::{AnyValue, unboxed};
pub use shape::{Returns, Shape, Value, Whole, with_errors};
pub use site::{Instance, Pair, Site, Source};

use crate::key::{CacheKey, KeyWriter};
use crate::size::CacheSize;

/// More of what generated code needs.
pub(crate) mod private {
    pub use super::options::{Span, on_error};
    pub use super::pending::body;
    pub use super::sizing::{error_of, max_entries, value_of};
}

/// Adds one argument to a key.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn key_part<T: CacheKey + ?Sized>(writer: &mut KeyWriter, part: &T) {
    writer.argument(part);
}

/// The default of the `size` option.
#[inline]
pub fn measure<S: Shape<Value: CacheSize>>(_shape: S) -> impl Fn(&S::Value) -> usize + Copy {
    crate::size::footprint
}

/// Names a value's type without holding the value.
#[inline]
pub fn type_of<T>(_value: &T) -> PhantomData<T> {
    PhantomData
}
