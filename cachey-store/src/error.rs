//! The one error type.

use std::{fmt, io};

/// Why an operation on a tier or a saved task failed.
///
/// A memoized call never returns it. Its message names the cause.
#[derive(Clone, Debug)]
pub struct Error {
    message: String,
    kind: io::ErrorKind,
}

impl Error {
    #[doc(hidden)]
    pub fn new(message: impl fmt::Display) -> Self {
        Self {
            message: message.to_string(),
            kind: io::ErrorKind::Other,
        }
    }

    /// `action` reads as "cannot open /some/path".
    #[doc(hidden)]
    pub fn io(action: impl fmt::Display, cause: &io::Error) -> Self {
        Self {
            message: format!("{action}: {cause}"),
            kind: cause.kind(),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::new(error.kind, error)
    }
}
