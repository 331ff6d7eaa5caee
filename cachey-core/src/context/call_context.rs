//! Carrying the running call to another thread or task.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};

use super::current::Context;

/// The running memoized call, with the [`bypass`](crate::bypass), [`refresh`](crate::refresh) and
/// [`Sandbox`](crate::Sandbox) around it.
///
/// What a body reads on its own thread counts by itself. Use this for work that it hands elsewhere,
/// and finish that work before the body returns.
///
/// ```
/// use cachey::{CallContext, InputFile, memoize};
///
/// #[memoize]
/// fn manifest_length() -> usize {
///     let context = CallContext::current();
///     let read = || std::fs::read(InputFile::new("Cargo.toml")).map_or(0, |bytes| bytes.len());
///     std::thread::spawn(move || context.run(read)).join().unwrap()
/// }
///
/// assert!(manifest_length() > 0); // and it runs again once the file changes
/// ```
#[derive(Clone)]
pub struct CallContext(pub(crate) Context);

// A panic inside leaves it as it was.
impl UnwindSafe for CallContext {}
impl RefUnwindSafe for CallContext {}

impl CallContext {
    /// This thread's. Outside any call and scope it is empty, and changes nothing.
    #[must_use]
    pub fn current() -> Self {
        Self(Context::current())
    }

    /// Runs `action`, on any thread, as part of that call.
    pub fn run<T>(&self, action: impl FnOnce() -> T) -> T {
        self.0.clone().enter(action)
    }

    /// [`run`](Self::run) for a future. It borrows nothing from `self`, so it can be spawned.
    pub fn run_async<F: IntoFuture>(&self, future: F) -> impl Future<Output = F::Output> + use<F> {
        let mut context = self.0.clone();
        async move {
            let mut future = std::pin::pin!(future.into_future());
            std::future::poll_fn(|task| context.enter(|| future.as_mut().poll(task))).await
        }
    }
}

impl fmt::Debug for CallContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CallContext")
            .field("is_in_call", &self.0.run.is_some())
            .finish_non_exhaustive()
    }
}
