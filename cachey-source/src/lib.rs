//! Finds and hashes the code that a function can reach.
//!
//! This is part of `cachey-rs`, whose macros call [`analyse`]. Its interface changes with every release.
//!
//! The work is done in four layers, each using only those before it: `syntax` turns files into
//! tokens, `build` describes the compilation and its libraries, `program` splits tokens into items and
//! resolves names, and `reach` follows references from a function. Each layer may take in too much,
//! which costs a miss. None may take in too little, which would give a stale result.

mod build;
mod program;
mod reach;
mod syntax;

use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

pub use build::Build;
pub use reach::{Analyser, Reach};

/// A memoized function, as its macro received it.
#[derive(Debug)]
pub struct Request {
    /// The attribute's arguments.
    pub options: String,
    /// The function.
    pub item: String,
    /// Where the attribute is, and then where the function's tokens come from.
    pub positions: Vec<Position>,
}

/// A place in a source file.
#[derive(Debug, PartialEq)]
pub struct Position {
    /// Absolute, or relative to the compiler's working folder.
    pub file: PathBuf,
    /// From 1.
    pub line: usize,
    /// From 1, in characters.
    pub column: usize,
}

/// The code that a function's results depend on.
#[derive(Debug)]
pub struct Analysis {
    /// Holds for every call.
    pub version: Version,
    /// A narrower version, for a generic function whose type arguments are all standard types.
    pub for_std_types: Option<Version>,
}

/// One version of a function's code.
#[derive(Clone, Debug, PartialEq)]
pub struct Version {
    /// Covers everything that the analysis saw.
    pub digest: [u8; 32],
    /// One line per reached item, sorted by name: a short hex hash, a space and the name.
    pub items: String,
    /// Why the analysis took in more than the function reaches, if it did.
    pub widened: Option<String>,
    /// The analysis could not see all of the code, so the running program counts as well.
    pub needs_executable: bool,
}

impl Analysis {
    /// For a function of which nothing is known but its own tokens.
    fn blind(request: &Request, reason: String) -> Self {
        let text = format!("{} {}", request.options, request.item);
        let version = Version {
            digest: *blake3::hash(text.as_bytes()).as_bytes(),
            items: String::new(),
            widened: Some(reason),
            needs_executable: true,
        };
        Self {
            version,
            for_std_types: None,
        }
    }
}

/// Analyses a function in the crate that this process is compiling.
///
/// The sources are read on the first call. A compiler's process builds one crate, so they stay valid.
/// An editor's macro server lives on, but has no compiler arguments and so never reads any.
#[must_use]
pub fn analyse(request: &Request) -> Analysis {
    static ANALYSER: Mutex<Option<Result<Analyser, String>>> = Mutex::new(None);
    let mut state = ANALYSER.lock().unwrap_or_else(PoisonError::into_inner);
    let attempt = panic::catch_unwind(AssertUnwindSafe(|| {
        match state.get_or_insert_with(|| Build::current().map(Analyser::new)) {
            Ok(analyser) => analyser.function(request),
            Err(reason) => Analysis::blind(request, reason.clone()),
        }
    }));
    attempt.unwrap_or_else(|_| {
        let reason = "the analysis failed, which is a bug in cachey".to_owned();
        *state = Some(Err(reason.clone()));
        Analysis::blind(request, reason)
    })
}
