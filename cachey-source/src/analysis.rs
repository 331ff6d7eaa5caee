//! What the analysis is asked, and what it answers.

use std::path::PathBuf;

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
    /// It is no part of the digest.
    pub behaviour: Behaviour,
}

/// What a function's code does when it runs.
#[derive(Clone, Debug, PartialEq)]
pub struct Behaviour {
    /// The bare names of the memoized functions that it can call, sorted; `None` if it can call any.
    pub calls: Option<Vec<String>>,
    /// It may hand work to another thread or task.
    pub may_spawn: bool,
    /// One line for each thing that it reads and that no key covers.
    pub outside: String,
}

impl Behaviour {
    /// For code that is not all in sight, and of which only this much is known.
    pub(crate) fn unknown(outside: String) -> Self {
        Self {
            calls: None,
            may_spawn: true,
            outside,
        }
    }
}

impl Analysis {
    /// For a function of which nothing is known but its own tokens.
    pub(crate) fn blind(request: &Request, reason: String) -> Self {
        let text = format!("{} {}", request.options, request.item);
        let version = Version {
            digest: *blake3::hash(text.as_bytes()).as_bytes(),
            items: String::new(),
            widened: Some(reason),
            needs_executable: true,
            behaviour: Behaviour::unknown(String::new()),
        };
        Self {
            version,
            for_std_types: None,
        }
    }
}
