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
use crate::call::Shape;
use crate::guarded::guarded;
use crate::key::{CacheKey, Fingerprint, KeyWriter};
use crate::size::{CacheSize, Unserialized, taking_notes};

const UNSERIALIZED: &str = "a part that its key has and serde leaves out";

/// Clones the `T` that it is given into an `Ok`.
type Copier<R> = fn(&dyn Any) -> Option<R>;

/// Digests the stored part of a result.
type Digester = fn(&dyn Any) -> Option<Fingerprint>;

/// Takes notes on what serde does not show of the stored part.
type Measurer = fn(&dyn Any) -> Option<Unserialized>;

/// The findings of a [`Probe`].
pub struct Abilities<R> {
    copy: Option<Copier<R>>,
    pub(super) inspect: Option<Inspector>,
    pub(super) digest: Option<Digester>,
    measure: Option<Measurer>,
}

impl<R> Abilities<R> {
    /// For a type that cannot be probed.
    pub const NONE: Self = Self::new(None, None, None, None);

    /// Takes what `copier`, `inspector`, `digester` and `measurer` gave.
    #[must_use]
    pub const fn new(
        copy: Option<Copier<R>>,
        inspect: Option<Inspector>,
        digest: Option<Digester>,
        measure: Option<Measurer>,
    ) -> Self {
        Self {
            copy,
            inspect,
            digest,
            measure,
        }
    }

    /// A part of `value` that its decoded `copy` lacks, as far as sizes and keys can tell.
    pub(super) fn lost_in(&self, value: &dyn Any, copy: &dyn Any) -> Option<&'static str> {
        let by_size = || self.measure?(value)?.lost_in(&self.measure?(copy)?);
        let by_key = || (self.digest?(value)? != self.digest?(copy)?).then_some(UNSERIALIZED);
        guarded(|| by_size().or_else(by_key))?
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

/// The probe for the stored part of a result.
pub fn probe_value<S: Shape>(_shape: S) -> Probe<S::Value> {
    Probe::NEW
}

impl<V: CacheKey + 'static> Probe<V> {
    /// The value has a key.
    pub fn digester(&self) -> Option<Digester> {
        Some(|value| {
            let mut writer = KeyWriter::new();
            writer.part(value.downcast_ref::<V>()?);
            // A file or a task in a result can change while the result stays the same.
            let key = (!writer.reads_files()).then(|| writer.finish(None))?;
            (key.is_cacheable() && key.tasks().is_empty()).then(|| key.fingerprint())
        })
    }
}

impl<V: CacheSize + 'static> Probe<V> {
    /// The value has a size.
    pub fn measurer(&self) -> Option<Measurer> {
        Some(|value| {
            let value = value.downcast_ref::<V>()?;
            Some(taking_notes(|seen| value.heap_size(seen)).1)
        })
    }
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

    /// The value has no key.
    pub fn digester(&self) -> Option<Digester> {
        None
    }

    /// The value has no size.
    pub fn measurer(&self) -> Option<Measurer> {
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
