//! Why a command could not do its work.

use std::fmt;

use crate::text;

/// Shown with every part escaped, since any may hold a stored name or a path.
#[derive(Debug)]
pub struct Failure {
    cause: String,
    candidates: Vec<String>,
}

impl Failure {
    pub fn new(cause: impl fmt::Display) -> Self {
        Self::listing(cause, [])
    }

    pub fn listing<'a>(
        cause: impl fmt::Display,
        candidates: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        Self {
            cause: cause.to_string(),
            candidates: candidates.into_iter().map(str::to_owned).collect(),
        }
    }
}

impl From<cachey_store::Error> for Failure {
    fn from(error: cachey_store::Error) -> Self {
        Self::new(error)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "error: {}", text::escape(&self.cause))?;
        let mut candidates = self.candidates.iter();
        candidates.try_for_each(|name| writeln!(f, "  {}", text::escape(name)))
    }
}
