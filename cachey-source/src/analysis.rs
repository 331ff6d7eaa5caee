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
    /// Present if a label stands for the code.
    pub label: Option<Label>,
    /// It is no part of the digest.
    pub behaviour: Behaviour,
}

/// What is known of a function that has a label.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Label {
    /// The digest under which releases 0.1.0 and 0.1.1 stored its results.
    pub earlier_digest: Option<[u8; 32]>,
}

/// What a function's code does when it runs.
#[derive(Clone, Debug, PartialEq)]
pub struct Behaviour {
    /// The bare names of the memoized functions that it can call, sorted; `None` if it can call any.
    pub calls: Option<Vec<String>>,
    /// It may hand work to another thread or task.
    pub may_spawn: bool,
    /// What it reads besides its arguments.
    pub outside: Outside,
}

/// How the files and variables that code opens become dependencies.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outside {
    /// What can be named as soon as the body begins, in the order of first use.
    pub at_start: Vec<(Access, Named)>,
    /// The calls in the body whose operand is to be noted as it is passed.
    pub marks: Vec<Mark>,
    /// The place and the fix of a read that neither covers, and for which nothing else stands.
    pub untracked: Option<String>,
    /// It says what it rests on, with an `InputFile`, a `key`, a `ttl`, a tag or a label.
    pub is_declared: bool,
    /// It hands work to another thread or task that may make an `InputFile` or set a tag.
    pub declares_elsewhere: bool,
    /// It uses a pool whose threads may take over one call's job in the middle of another call.
    pub may_be_stolen: bool,
    /// One line for each thing that it reads whose change goes unnoticed.
    pub unnoticed: String,
}

/// What is done with a path or a name.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Access {
    /// The file is read, or asked about.
    Read,
    /// The file is made, overwritten or removed.
    Write,
    /// The environment variable is read.
    Variable,
}

/// A path, or the name of a variable.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Named {
    /// This very text.
    Text(String),
    /// The value of the parameter with this name.
    Parameter(String),
}

/// A call in the body.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Mark {
    /// The name of the function or method.
    pub word: String,
    /// How often that word is written earlier in the body.
    pub occurrence: usize,
    /// Which operand is opened.
    pub slot: Slot,
    /// What is done with it.
    pub access: Access,
    /// It is in a closure or an async block, and so may run on another thread.
    pub is_deferred: bool,
}

/// An operand of a call.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Slot {
    /// It may turn out to be no path.
    Receiver,
    /// By how many commas precede it.
    Argument(usize),
}

impl Behaviour {
    /// For code that is not all in sight, and of which only this much is known.
    pub(crate) fn unknown(outside: Outside) -> Self {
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
            label: None,
            behaviour: Behaviour::unknown(Outside {
                is_declared: ["InputFile", "key", "ttl", "version"]
                    .iter()
                    .any(|word| text.contains(word)),
                ..Outside::default()
            }),
        };
        Self {
            version,
            for_std_types: None,
        }
    }
}
