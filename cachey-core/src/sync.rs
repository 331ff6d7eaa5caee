//! Threads, locks and atomics: the standard library's, or `shuttle`'s under `--cfg cachey_shuttle`,
//! so that the model tests choose the order in which threads meet.

use std::sync::PoisonError;

#[cfg(cachey_shuttle)]
use shuttle as provider;
#[cfg(not(cachey_shuttle))]
use std as provider;

pub(crate) use provider::sync::{MutexGuard, atomic};
pub(crate) use provider::{thread, thread_local};

/// Models keep their tables small, so that each step is quick and pages split soon.
pub(crate) const IS_MODEL: bool = cfg!(any(cachey_shuttle, cachey_loom));

/// A lock that is never poisoned: no user code runs under it, so no panic of theirs can leave its
/// contents half changed.
#[derive(Debug, Default)]
pub(crate) struct Mutex<T>(provider::sync::Mutex<T>);

impl<T> Mutex<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self(provider::sync::Mutex::new(value))
    }

    #[inline]
    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
