//! Measures the analysis on a crate, as if each of its functions were memoized.

use std::collections::HashMap;

use super::Analyser;
use super::closure::{Closure, Depth};
use crate::Analysis;
use crate::program::{HOME, ItemId, ItemKind};

/// What one function would depend on.
#[derive(Debug)]
pub struct Reach {
    /// The function's name, as in [`Version::items`](crate::Version::items).
    pub name: String,
    /// The share of the crate's functions, constants, statics, types and macros that it reaches
    /// before any widening.
    pub share: f64,
    /// Its version.
    pub analysis: Analysis,
}

impl Analyser {
    /// The number of lines in the files that were read.
    #[must_use]
    pub fn lines(&self) -> usize {
        let files = self.program.files.iter();
        let lines: HashMap<_, _> = files
            .map(|file| (&file.canonical, file.source.text.lines().count()))
            .collect();
        lines.values().sum()
    }

    /// Does the work that widening to the whole crate needs.
    pub fn hash_everything(&self) {
        self.whole();
    }

    /// Analyses the crate's functions that have a body: all of them, or `limit` spread evenly.
    pub fn survey(&self, limit: usize) -> impl Iterator<Item = Reach> {
        use ItemKind::{Alias, Constant, Function, Macro, Static, Type};
        let program = &self.program;
        let counts = |&id: &ItemId| {
            program.crate_id(id) == HOME
                && matches!(
                    program.items[id].kind,
                    Function | Constant | Static | Type | Alias | Macro
                )
        };
        let total = (0..self.written).filter(counts).count();
        let has_body = |&id: &ItemId| {
            let item = &program.items[id];
            item.kind == Function && item.body + 1 < item.tokens.end
        };
        let functions: Vec<ItemId> = (0..self.written).filter(counts).filter(has_body).collect();
        let count = functions.len().min(limit);
        let sample = (0..count).map(move |index| functions[index * functions.len() / count]);
        sample.map(move |id| {
            let mut closure = Closure::new(self, false);
            closure.seed(id, Depth::Behaviour);
            let reached = closure.run().iter().copied().filter(counts).count();
            Reach {
                name: program.label(id),
                share: reached as f64 / total as f64,
                analysis: self.widen(closure.finish(), &[id], false),
            }
        })
    }
}
