//! Everything that a function can reach, and its digest.

mod attributes;
mod closure;
mod conditions;
mod function;
mod hash;
mod inputs;
mod macros;
mod openness;
mod procedural;
mod scan;
mod survey;
mod traits;

use std::cell::OnceCell;
use std::collections::HashMap;

use crate::build::Build;
use crate::program::{ItemId, Program};

pub use survey::Reach;

/// A crate's sources, read once and then asked about each memoized function.
pub struct Analyser {
    program: Program,
    /// How many items are in the sources. The rest are functions as their macros received them.
    written: usize,
    conditions: conditions::Conditions,
    /// By item. These three are filled in on first use.
    references: Vec<OnceCell<scan::References>>,
    /// By scope.
    traits: Vec<OnceCell<traits::TraitsInScope>>,
    /// By crate.
    vocabularies: Vec<OnceCell<procedural::Vocabulary>>,
    whole: OnceCell<closure::Summary>,
    /// How often each digest has been handed out.
    issued: HashMap<blake3::Hash, u64>,
}

impl Analyser {
    /// Reads the sources of the crate in `build` and of its path dependencies.
    #[must_use]
    pub fn new(build: Build) -> Self {
        fn cells<T>(count: usize) -> Vec<OnceCell<T>> {
            std::iter::repeat_with(OnceCell::new).take(count).collect()
        }
        let program = Program::load(build);
        Self {
            written: program.items.len(),
            conditions: conditions::Conditions::new(&program),
            references: cells(program.items.len()),
            traits: cells(program.scopes.len()),
            vocabularies: cells(program.crates.len()),
            whole: OnceCell::new(),
            issued: HashMap::new(),
            program,
        }
    }

    fn references(&self, item: ItemId) -> &scan::References {
        self.references[item].get_or_init(|| scan::Scan::run(self, item))
    }
}

/// Something besides an item that a result depends on: a file, a variable, a library.
#[derive(Clone)]
struct Fact {
    label: String,
    hash: blake3::Hash,
}

impl Fact {
    fn new(label: impl Into<String>, content: impl AsRef<[u8]>) -> Self {
        Self {
            label: label.into(),
            hash: blake3::hash(content.as_ref()),
        }
    }
}

/// The first reason found for each of the two steps beyond what is reached.
#[derive(Clone, Default)]
struct Widening {
    to_crate: Option<String>,
    to_executable: Option<String>,
}

impl Widening {
    fn whole_crate(&mut self, reason: String) {
        self.to_crate.get_or_insert(reason);
    }

    fn executable(&mut self, reason: String) {
        self.to_executable.get_or_insert(reason);
    }

    fn absorb(&mut self, other: &Self) {
        self.to_crate = self.to_crate.take().or_else(|| other.to_crate.clone());
        self.to_executable = self
            .to_executable
            .take()
            .or_else(|| other.to_executable.clone());
    }
}
