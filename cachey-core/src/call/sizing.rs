//! Measuring the values and errors whose types may have no `CacheSize`.

use std::any::Any;
use std::marker::PhantomData;
use std::ops::Deref;

use super::errors::ErrorSize;
use super::shape::Shape;
use crate::size::{CacheSize, footprint};

/// A type to be measured. Method lookup passes on to [`Unsized`] unless it is `CacheSize`.
pub struct Sizing<T>(Unsized<T>);

/// What is left for a type that does not say what it owns.
pub struct Unsized<T>(PhantomData<fn() -> T>);

/// The stored value, under `max_entries`.
pub fn value_of<S: Shape>(_shape: S) -> Sizing<S::Value> {
    Sizing(Unsized(PhantomData))
}

/// The error, under `error_ttl`.
pub fn error_of<T, E>(_shape: impl Shape<Return = Result<T, E>>) -> Sizing<E> {
    Sizing(Unsized(PhantomData))
}

impl<T: CacheSize + 'static> Sizing<T> {
    /// All its bytes.
    pub fn size(&self) -> fn(&T) -> usize {
        footprint
    }

    /// The same, for one whose type has been erased.
    pub fn erased_size(&self) -> Option<ErrorSize> {
        Some(|value: &dyn Any| value.downcast_ref::<T>().map_or(0, footprint))
    }
}

impl<T> Unsized<T> {
    /// Its own bytes only.
    pub fn size(&self) -> fn(&T) -> usize {
        size_of_val
    }

    /// There is none.
    pub fn erased_size(&self) -> Option<ErrorSize> {
        None
    }
}

impl<T> Deref for Sizing<T> {
    type Target = Unsized<T>;

    fn deref(&self) -> &Unsized<T> {
        &self.0
    }
}

/// The value of the `max_entries` option.
#[must_use]
pub fn max_entries(count: usize) -> Option<u64> {
    Some(count as u64)
}
