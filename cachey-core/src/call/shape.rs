//! Which part of a return value is stored.

use std::any::Any;
use std::marker::PhantomData;
use std::ops::Deref;

use super::errors::{ErrorSize, SharedError};

/// What a cache can hold.
#[diagnostic::on_unimplemented(
    message = "a cache cannot hold `{Self}`",
    note = "a stored value is `Clone + Send + Sync + 'static`; return `Arc<T>` to share one that is large or not `Clone`",
    note = "for a recursion whose results hold an `Rc`, write `#[memoize(scoped)]`, which needs only `Clone + 'static`"
)]
pub trait Value: Clone + Send + Sync + 'static {}

#[diagnostic::do_not_recommend]
impl<V: Clone + Send + Sync + 'static> Value for V {}

pub(crate) type AnyValue = Box<dyn Any + Send + Sync>;

pub(crate) fn unboxed<V: 'static>(value: AnyValue) -> V {
    let value = value.downcast();
    *value.expect("a function's instance has one result type")
}

/// How a return value and a stored value turn into each other.
pub trait Shape {
    /// The declared return type.
    type Return;
    /// The part that is stored.
    type Value;

    /// Gives back a return value that holds nothing to store.
    fn split(returned: Self::Return) -> Result<Self::Value, Self::Return>;
    /// The part to store, if there is one.
    fn stored(returned: &Self::Return) -> Option<&Self::Value>;
    /// The return value for a stored one.
    fn join(value: Self::Value) -> Self::Return;

    /// A copy of the error in a return value, if errors are kept.
    fn share_error(_returned: &Self::Return, _size: Option<ErrorSize>) -> Option<SharedError> {
        None
    }

    /// The return value for a stored one, or for a kept error.
    fn join_any(value: AnyValue) -> Self::Return
    where
        Self::Value: 'static,
    {
        Self::join(unboxed(value))
    }
}

/// All of the return value is stored.
pub struct Whole<R>(PhantomData<fn() -> R>);

/// Only `Ok` is stored.
pub struct OkSide<R>(PhantomData<fn() -> R>);

/// Picks the shape by method lookup, which sees through aliases where a macro cannot: a `Result`
/// has its own `shape`, and any other type falls back to [`Whole`]'s.
pub struct Returns<R>(Whole<R>);

impl<R> Returns<R> {
    /// The probe for `R`.
    pub const PROBE: Self = Self(Whole::SHAPE);
}

impl<T, E> Returns<Result<T, E>> {
    /// The shape of a `Result`.
    #[inline]
    pub fn shape(&self) -> OkSide<Result<T, E>> {
        OkSide(PhantomData)
    }
}

impl<R> Deref for Returns<R> {
    type Target = Whole<R>;

    #[inline]
    fn deref(&self) -> &Whole<R> {
        &self.0
    }
}

impl<R> Whole<R> {
    /// The shape of an `R` that is known not to be a `Result`.
    pub const SHAPE: Self = Self(PhantomData);

    /// The shape of anything but a `Result`.
    #[inline]
    pub fn shape(&self) -> Self {
        Self::SHAPE
    }
}

impl<R> Shape for Whole<R> {
    type Return = R;
    type Value = R;

    #[inline]
    fn split(returned: R) -> Result<R, R> {
        Ok(returned)
    }

    fn stored(returned: &R) -> Option<&R> {
        Some(returned)
    }

    #[inline]
    fn join(value: R) -> R {
        value
    }
}

macro_rules! store_the_ok_side {
    () => {
        type Return = Result<T, E>;
        type Value = T;

        #[inline]
        fn split(returned: Result<T, E>) -> Result<T, Result<T, E>> {
            returned.map_err(Err)
        }

        fn stored(returned: &Result<T, E>) -> Option<&T> {
            returned.as_ref().ok()
        }

        #[inline]
        fn join(value: T) -> Result<T, E> {
            Ok(value)
        }
    };
}

impl<T, E> Shape for OkSide<Result<T, E>> {
    store_the_ok_side!();
}

/// `Ok` is stored, and an `Err` is kept for `error_ttl`.
pub struct BothSides<R>(PhantomData<fn() -> R>);

/// The shape under `error_ttl`.
pub fn with_errors<T, E: Clone + Send + Sync + 'static>(
    _shape: OkSide<Result<T, E>>,
) -> BothSides<Result<T, E>> {
    BothSides(PhantomData)
}

impl<T, E: Clone + Send + Sync + 'static> Shape for BothSides<Result<T, E>> {
    store_the_ok_side!();

    fn share_error(returned: &Result<T, E>, size: Option<ErrorSize>) -> Option<SharedError> {
        Some(SharedError::new(returned.as_ref().err()?, size))
    }

    fn join_any(value: AnyValue) -> Result<T, E>
    where
        T: 'static,
    {
        match value.downcast::<SharedError>() {
            Ok(shared) => Err(unboxed(shared.error)),
            Err(value) => Ok(unboxed(value)),
        }
    }
}
