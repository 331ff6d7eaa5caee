//! Keeps a closure's captures where its key can read them.
//!
//! A capture may hold a lock, a cell or a file, so it is keyed at each call, when the closure already
//! owns it. The macro therefore has the closure capture one value that holds them all.

use std::any::type_name;
use std::marker::PhantomData;

use super::{Closure, ClosureSite};
use crate::key::{CacheKey, KeyWriter};

/// A tuple of all that a closure captures.
#[derive(Clone, Copy)]
pub struct Captures<C> {
    values: C,
    write: fn(&C, &mut KeyWriter),
}

impl<C> Captures<C> {
    /// A call of a method captures its receiver whole.
    #[inline]
    pub fn get(&self) -> &C {
        &self.values
    }
}

/// Only there for its message.
#[diagnostic::on_unimplemented(
    message = "this closure captures a `{Self}`, which cannot be part of a cache key",
    label = "no `CacheKey` impl",
    note = "put the parts that the closure needs into variables first, or add `#[derive(CacheKey)]` to the type",
    note = "if it is another closure, make that one with `closure!` too",
    note = "if it is a function, list the true captures, as in `closure!([a, b] |..| ..)` or `closure!([] |..| ..)`"
)]
pub trait Capture: CacheKey {}

#[diagnostic::do_not_recommend]
impl<T: CacheKey> Capture for T {}

/// Writes one capture.
#[inline]
pub fn key_capture<T: Capture>(key: &mut KeyWriter, value: &T) {
    key.part(value);
}

/// A closure, with the type of its captures.
pub struct Made<C, F>(F, PhantomData<C>);

/// `make` is a function pointer, so the closure that it returns has no other source of captures.
/// If it has one, the compiler's error shows this name.
#[inline]
pub fn list_every_capture_in_brackets_before_the_closure<C, F>(
    values: C,
    write: fn(&C, &mut KeyWriter),
    make: fn(Captures<C>) -> F,
) -> Made<C, F> {
    Made(make(Captures { values, write }), PhantomData)
}

#[allow(unsafe_code, reason = "a closure's fields have no names")]
impl<C, F> Made<C, F> {
    /// # Safety
    ///
    /// `F` must be a closure that owns the `Captures<C>` which it was given.
    #[inline]
    pub unsafe fn finish(self, site: &'static ClosureSite) -> Closure<F> {
        const { assert!(size_of::<F>() == size_of::<Captures<C>>()) };
        Closure {
            function: self.0,
            identity: site.identity(typeid::of::<F>(), type_name::<F>(), type_name::<C>()),
            write_captures: |function, key| {
                // SAFETY: `F` has a field of this type, and is no larger, so the field is at its start.
                let captures = unsafe { &*std::ptr::from_ref(function).cast::<Captures<C>>() };
                (captures.write)(&captures.values, key);
            },
        }
    }
}
