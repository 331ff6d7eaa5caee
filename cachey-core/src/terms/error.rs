//! The one error type.

use std::{fmt, io, sync::Arc};

/// Why an operation on a tier or a saved task failed.
///
/// A memoized call never returns it. Its message names the cause. [`kind`](Self::kind) has an example.
#[derive(Clone, Debug)]
pub struct Error {
    message: String,
    cause: Option<Arc<io::Error>>,
    is_read_only: bool,
}

impl Error {
    #[doc(hidden)]
    pub fn new(message: impl fmt::Display) -> Self {
        Self {
            message: message.to_string(),
            cause: None,
            is_read_only: false,
        }
    }

    /// `action` reads as "cannot open /some/path".
    #[doc(hidden)]
    pub fn io(action: impl fmt::Display, cause: &io::Error) -> Self {
        let copy = match cause.raw_os_error() {
            Some(code) => io::Error::from_raw_os_error(code),
            None => io::Error::new(cause.kind(), cause.to_string()),
        };
        Self {
            message: format!("{action}: {cause}"),
            cause: Some(Arc::new(copy)),
            is_read_only: false,
        }
    }

    /// Says that this process only reads the store. A server's refusal is no such error.
    #[doc(hidden)]
    #[must_use]
    pub fn read_only(mut self) -> Self {
        self.is_read_only = true;
        self
    }

    #[doc(hidden)]
    #[must_use]
    pub fn is_read_only(&self) -> bool {
        self.is_read_only
    }

    /// The kind of the I/O error behind it, which is also its `source`, or else `Other`.
    ///
    /// ```
    /// # use cachey::Error;
    /// fn is_worth_retrying(error: &Error) -> bool {
    ///     error.kind() == std::io::ErrorKind::TimedOut
    /// }
    /// ```
    #[must_use]
    pub fn kind(&self) -> io::ErrorKind {
        (self.cause.as_ref()).map_or(io::ErrorKind::Other, |cause| cause.kind())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.cause.as_deref()?)
    }
}

// The cause is never changed, so a panic cannot leave it broken.
impl std::panic::UnwindSafe for Error {}
impl std::panic::RefUnwindSafe for Error {}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::new(error.kind(), error)
    }
}
