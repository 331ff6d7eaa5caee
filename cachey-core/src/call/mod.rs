//! The ordinary functions that generated code calls.
//!
//! A memoized function calls [`begin`], and on a miss hands its body to `Pending::run`. The miss
//! owns all that it needs, so the body may consume or change whatever the key and cache came from.

mod background;
mod blocking;
mod callers;
mod cells;
mod entry;
mod future;
mod hit;
mod manual;
mod miss;
mod name;
mod options;
mod pending;
mod shape;
mod site;

use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use callers::{Callers, edge};
pub use cells::Argument;
pub(crate) use cells::survey;
pub use entry::{Entry, entry};
pub use hit::{Begun, begin, once};
pub(crate) use miss::{AnyValue, Miss, Stop};
pub use options::Options;
pub(crate) use shape::Shape;
pub use shape::{Returns, Whole, with_errors};
pub use site::{Instance, Pair, Site, Source};

use crate::codec::{Codec, ValueCodec};
use crate::key::{CacheKey, KeyWriter};
use crate::size::CacheSize;

/// Adds one argument to a key.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn key_part<T: CacheKey + ?Sized>(writer: &mut KeyWriter, part: &T) {
    writer.argument(part);
}

/// The default of the `size` option.
#[inline]
pub fn measure<S: Shape<Value: CacheSize>>(_shape: S) -> fn(&S::Value) -> usize {
    crate::size::footprint
}

/// The default of the `cache_if` option.
#[inline]
pub fn always<V>(_value: &V) -> bool {
    true
}

/// In place of a `ttl` that is chosen from the value.
pub fn no_ttl<V>(_value: &V) -> std::time::Duration {
    std::time::Duration::MAX
}

/// The codec of a `persist` function.
#[must_use]
pub fn codec<S: Shape<Value: Serialize + DeserializeOwned + Send + Sync + 'static>>(
    _shape: S,
) -> Option<ValueCodec> {
    Some(ValueCodec::of::<S::Value>())
}

/// The same for one with no `size` option.
#[must_use]
pub fn measured_codec<S>(_shape: S) -> Option<ValueCodec>
where
    S: Shape<Value: CacheSize + Serialize + DeserializeOwned + Send + Sync + 'static>,
{
    Some(ValueCodec::measured::<S::Value>())
}

/// The same for one with `codec = C`.
#[must_use]
pub fn custom_codec<C, S>(_shape: S) -> Option<ValueCodec>
where
    C: Codec<S::Value>,
    S: Shape<Value: Send + Sync + 'static>,
{
    Some(ValueCodec::custom::<C, S::Value>())
}

/// Names a value's type without holding the value.
#[inline]
pub fn type_of<T>(_value: &T) -> PhantomData<T> {
    PhantomData
}
