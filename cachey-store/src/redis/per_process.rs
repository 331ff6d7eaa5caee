//! State that a child must not inherit through `fork`.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{ops, process};

/// A lock whose contents start afresh in a forked child.
///
/// The child has none of its parent's threads, and on a socket that both use each would read the
/// other's replies.
#[derive(Default)]
pub(super) struct PerProcess<T>(Mutex<(u32, T)>);

pub(super) struct Guard<'a, T>(MutexGuard<'a, (u32, T)>);

impl<T: Default> PerProcess<T> {
    pub(super) fn lock(&self) -> Guard<'_, T> {
        let mut guard = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let id = process::id();
        if guard.0 != id {
            *guard = (id, T::default());
        }
        Guard(guard)
    }
}

impl<T> ops::Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0.1
    }
}

impl<T> ops::DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0.1
    }
}
