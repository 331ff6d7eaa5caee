//! Keeps file and network work off an async caller's executor.

/// Runs `work` on a thread that may block.
#[cfg(any(feature = "disk", feature = "redis"))]
pub(crate) use blocking::unblock as offload;

/// Drops `value` on a thread that may block, without waiting for that.
#[cfg(any(feature = "disk", feature = "redis"))]
pub(crate) fn drop_elsewhere<T: Send + 'static>(value: T) {
    blocking::unblock(move || drop(value)).detach();
}

/// With no stored tier there is no thread pool, and only an `InputFile` is read in place.
#[cfg(not(any(feature = "disk", feature = "redis")))]
pub(crate) async fn offload<T>(work: impl FnOnce() -> T) -> T {
    work()
}

#[cfg(not(any(feature = "disk", feature = "redis")))]
pub(crate) use std::mem::drop as drop_elsewhere;
