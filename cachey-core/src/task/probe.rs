//! What a stage's `Result` can do, found without demanding any trait of it.
//!
//! Method lookup passes over an impl whose bounds fail and goes on to the `Deref` target. That
//! works only where the type is known, so generated code makes the calls.

use std::any::Any;
use std::error::Error;
use std::fmt::{Debug, Display};
use std::marker::PhantomData;
use std::ops::Deref;

use super::error::{Inspection, Inspector};
use crate::guarded::guarded;

/// Clones the `T` that it is given into an `Ok`.
type Copier<R> = fn(&dyn Any) -> Option<R>;

/// The findings of a [`Probe`].
pub struct Abilities<R> {
    copy: Option<Copier<R>>,
    pub(super) inspect: Option<Inspector>,
}

impl<R> Abilities<R> {
    /// For a type that cannot be probed.
    pub const NONE: Self = Self::new(None, None);

    /// Takes what `copier` and `inspector` gave.
    #[must_use]
    pub const fn new(copy: Option<Copier<R>>, inspect: Option<Inspector>) -> Self {
        Self { copy, inspect }
    }

    pub(super) fn copy(&self, value: &dyn Any) -> Option<R> {
        guarded(|| self.copy?(value))?
    }
}

impl<R> Clone for Abilities<R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<R> Copy for Abilities<R> {}

/// The first choice of each method.
pub struct Probe<R>(Second<R>);
/// The second choice.
pub struct Second<R>(Last<R>);
/// What is left when no bound holds.
pub struct Last<R>(PhantomData<fn() -> R>);

impl<R> Probe<R> {
    /// The probe for `R`.
    pub const NEW: Self = Self(Second(Last(PhantomData)));
}

impl<T: Clone + 'static, E> Probe<Result<T, E>> {
    /// The value is `Clone`.
    pub fn copier(&self) -> Option<Copier<Result<T, E>>> {
        Some(|value| value.downcast_ref().cloned().map(Ok))
    }
}

impl<T, E: Error + 'static> Probe<Result<T, E>> {
    /// The error is a standard one.
    pub fn inspector(&self) -> Option<Inspector> {
        Some(|error| Some(Inspection::of::<E>(error.downcast_ref::<E>()?)))
    }
}

impl<T, E: AsRef<dyn Error + Send + Sync> + Debug + Display + 'static> Second<Result<T, E>> {
    /// The error points to a standard one, as a `Box` or an `anyhow::Error` does.
    pub fn inspector(&self) -> Option<Inspector> {
        Some(|error| Some(Inspection::of::<E>(error.downcast_ref::<E>()?.as_ref())))
    }
}

impl<R> Last<R> {
    /// There is no value to clone.
    pub fn copier(&self) -> Option<Copier<R>> {
        None
    }

    /// There is no error to look into.
    pub fn inspector(&self) -> Option<Inspector> {
        None
    }
}

impl<R> Deref for Probe<R> {
    type Target = Second<R>;

    fn deref(&self) -> &Second<R> {
        &self.0
    }
}

impl<R> Deref for Second<R> {
    type Target = Last<R>;

    fn deref(&self) -> &Last<R> {
        &self.0
    }
}
