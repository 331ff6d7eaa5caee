//! What `#[derive(CacheKey)]` calls.

use std::marker::PhantomData;

use super::{CacheKey, KeyWriter};

/// Writes one field.
#[inline]
pub fn write_field<T: CacheKey + ?Sized>(value: &T, key: &mut KeyWriter) {
    key.part(value);
}

/// Writes one field that has `#[cache_key(serde)]`.
#[cfg(feature = "serde")]
#[inline]
pub fn write_serialized<T: serde::Serialize + ?Sized>(value: &T, key: &mut KeyWriter) {
    key.part(&super::Serde(value));
}

/// Writes a type parameter of which no keyed field holds a value.
#[inline]
pub fn write_parameter<T: ?Sized>(key: &mut KeyWriter) {
    key.part(&PhantomData::<T>);
}
