//! What can be known of thread pools.

/// Whether this thread may have part of another's run beneath it, or be needed by one.
#[inline]
pub(crate) fn is_worker() -> bool {
    #[cfg(feature = "rayon-core")]
    return rayon_core::current_thread_index().is_some();
    #[cfg(not(feature = "rayon-core"))]
    false
}

/// A build that cannot ask errs toward more dependencies.
#[inline]
pub(crate) fn may_be_worker() -> bool {
    cfg!(not(feature = "rayon-core")) || is_worker()
}
