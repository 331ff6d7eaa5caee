//! Runs a user's code on the cache's behalf.

use std::panic::{AssertUnwindSafe, catch_unwind};

/// Gives `None` if `action` panics.
///
/// The plain function would never have run this `Clone`, size or listener, so its panic must not
/// fail the call. The panic hook has already reported it.
#[inline]
pub(crate) fn guarded<T>(action: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(action)).ok()
}

/// Drops a value that the cache holds.
pub(crate) fn discard<T>(value: T) {
    guarded(|| drop(value));
}
