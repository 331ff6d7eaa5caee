//! Everything that a function can reach, and its digest.

mod attributes;
mod closure;
mod conditions;
mod definitions;
mod function;
mod hash;
mod inputs;
mod macros;
mod openness;
mod procedural;
mod scan;
mod summary;
mod survey;
mod templates;
mod traits;

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::sync::Arc;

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
    readings: RefCell<HashMap<definitions::ReadingKey, Arc<definitions::Reading>>>,
    /// By macro definition, and by whether its documentation and its spacing count.
    visible_hashes: RefCell<HashMap<(ItemId, bool, bool), blake3::Hash>>,
    whole: OnceCell<summary::Summary>,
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
            readings: RefCell::default(),
            visible_hashes: RefCell::default(),
            whole: OnceCell::new(),
            issued: HashMap::new(),
            program,
        }
    }

    fn references(&self, item: ItemId) -> &scan::References {
        self.references[item].get_or_init(|| scan::Scan::run(self, item))
    }
}
