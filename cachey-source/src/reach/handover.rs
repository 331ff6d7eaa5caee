//! What a function in memory has other threads do for it, where they know nothing of its call.

use std::fs;
use std::path::Path;

use super::traversal::Traversal;
use crate::analysis::Behaviour;
use crate::build::Build;
use crate::program::{ItemId, ItemKind};

/// A crate that spells none of these hands nothing to a pool or to a thread of its own.
const SIGNS: [&str; 5] = [
    "rayon",
    "thread::scope",
    "thread::spawn",
    "thread::Builder",
    "thread::{",
];

/// What code that starts threads or uses a pool may do there.
#[derive(Debug, PartialEq)]
pub struct Handover {
    /// The bare names of the memoized functions that it can call, sorted; `None` if it can call any.
    pub calls: Option<Vec<String>>,
    /// It may make an `InputFile` or set a tag there.
    pub declares: bool,
}

impl Build {
    /// A search of the text, so that most crates need no analysis for their functions in memory.
    pub(crate) fn may_use_threads(&self) -> bool {
        let root = self.directory.join(&self.root);
        root.parent().is_some_and(has_sign)
    }
}

fn has_sign(folder: &Path) -> bool {
    let mut entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.any(|entry| {
        let (path, name) = (entry.path(), entry.file_name());
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            let is_hidden = name.as_encoded_bytes().starts_with(b".");
            return name != "target" && !is_hidden && has_sign(&path);
        }
        let is_source = path.extension().is_some_and(|it| it == "rs") && path.is_file();
        is_source
            && fs::read_to_string(path).is_ok_and(|text| SIGNS.iter().any(|it| text.contains(it)))
    })
}

impl Traversal<'_> {
    /// `roots` are the items that stand for the function.
    pub(super) fn handover(&self, roots: &[ItemId]) -> Option<Handover> {
        let program = &self.graph.program;
        let is_handover = |word: &str| {
            matches!(word, "rayon" | "spawn" | "spawn_scoped")
                || word.trim_start_matches("into_").starts_with("par_")
        };
        let hands_over = |&id: &ItemId| {
            let item = &program.items[id];
            let source = program.source(item);
            matches!(item.kind, ItemKind::Function | ItemKind::Macro)
                && (item.tokens.clone()).any(|at| is_handover(source.spelling(at)))
        };
        let Behaviour {
            mut calls, outside, ..
        } = (self.reached.iter().any(hands_over)).then(|| self.behaviour(roots))?;
        // A parallel recursion that rests on nothing has nothing to pass up.
        let own = program.symbols.text(program.items[roots[0]].name);
        if let Some(calls) = calls
            .as_mut()
            .filter(|it| !outside.is_declared && **it == [own])
        {
            calls.clear();
        }
        let declares = outside.declares_elsewhere;
        (declares || calls.as_ref().is_none_or(|calls| !calls.is_empty()))
            .then_some(Handover { calls, declares })
    }
}
