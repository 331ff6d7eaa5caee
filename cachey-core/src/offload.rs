//! Keeps file and network work off an async caller's executor.
//!
//! With no stored tier there is no thread pool, and only an `InputFile` is read in place. A forked
//! child inherits the pool without its threads, so it too works in place, as does the web.

use std::time::Duration;

/// Runs `work` on a thread that may block.
pub(crate) async fn offload<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    #[cfg(feature = "blocking")]
    if !is_forked() && !crate::clock::IS_WEB {
        return blocking::unblock(work).await;
    }
    work()
}

/// Drops `value` on a thread that may block, without waiting for that.
pub(crate) fn drop_elsewhere<T: Send + 'static>(value: T) {
    #[cfg(feature = "blocking")]
    if !is_forked() && !crate::clock::IS_WEB {
        return blocking::unblock(move || drop(value)).detach();
    }
    drop(value);
}

/// Waits before a store is asked again.
pub(crate) async fn sleep(pause: Duration) {
    futures_timer::Delay::new(pause).await;
}

/// Whether another process was the first to ask.
#[cfg(feature = "blocking")]
fn is_forked() -> bool {
    static FIRST: std::sync::OnceLock<u32> = std::sync::OnceLock::new();
    cfg!(unix) && *FIRST.get_or_init(std::process::id) != std::process::id()
}
