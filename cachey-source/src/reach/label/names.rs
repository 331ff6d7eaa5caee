//! What the name of a type means, more exactly than `resolve` says: a glob import or a macro call
//! that only might bring the name must not cost a labelled function its results.

use std::collections::BTreeSet;

use crate::build::LibraryId;
use crate::external::Export;
use crate::harmless::lists;
use crate::program::{ItemId, ItemKind, Program, ResolveOptions, Target};
use crate::syntax::{Class, Sym, symbol as s};

/// What a glob import from the standard library is usually there for.
const STD_TYPES: &str = "Arc BTreeMap BTreeSet BinaryHeap Duration HashMap HashSet Path PathBuf \
    VecDeque";

pub(super) struct Meaning {
    /// The items in sight that it may be, or be made by.
    pub(super) items: Vec<ItemId>,
    pub(super) libraries: Vec<LibraryId>,
    /// The words that lead to it, if it is not in sight. They are the same however it is imported.
    pub(super) words: BTreeSet<String>,
}

impl Meaning {
    /// Of a path that is written in the item `id`.
    pub(super) fn of(program: &Program, id: ItemId, path: &[Sym]) -> Self {
        let (from, name) = (program.lexical_scope(id), path[path.len() - 1]);
        let text = |word: Sym| program.symbols.text(word).to_owned();
        let found = program.resolve(&from, path, ResolveOptions::default());
        let imports = imports_behind(program, &found.via);
        let is_glob = |&import: &ItemId| program.items[import].name == s::STAR;
        let leading_to = |target: Target| {
            let all = imports.iter().copied();
            all.filter(move |&import| program.items[import].targets.contains(&target))
        };
        let named = || imports.iter().filter(|import| !is_glob(import));
        let last_words = named().filter_map(|&import| program.items[import].path.last());
        let original = last_words
            .last()
            .filter(|_| path.len() == 1)
            .map_or(name, |&it| it);

        let is_certain = |&library: &LibraryId| {
            let externs = &program.crates[program.crate_id(id)].externs;
            externs.contains(&(path[0], library))
                || leading_to(Target::Library(library)).any(|import| !is_glob(&import))
        };
        let declares = |&library: &LibraryId| {
            let declarations =
                program
                    .external
                    .declarations(&program.libraries, library, &text(name));
            !declarations.is_empty()
        };
        let is_written = |&item: &ItemId| program.items[item].kind != ItemKind::Invocation;
        let mut items: Vec<_> = found.items().filter(is_written).collect();
        let mut libraries: Vec<_> = found.libraries().filter(is_certain).collect();
        let is_std = |target: &Target| matches!(target, Target::Std(_));
        let is_standard = program.symbols.is(path[0], Class::STD_CRATE)
            || named().any(|&import| program.items[import].targets.iter().any(is_std))
            || found.targets.iter().any(is_std) && lists(STD_TYPES, &text(name))
            || path.len() == 1 && program.symbols.is(name, Class::PRELUDE);
        if items.is_empty() && libraries.is_empty() && !is_standard {
            libraries.extend(found.libraries().filter(declares));
            if libraries.is_empty() {
                let lookup = ResolveOptions {
                    root_may_be_generated: true,
                    rest_may_be_generated: true,
                    ..ResolveOptions::default()
                };
                let found = program.resolve(&from, path, lookup);
                (items, libraries) = (found.items().collect(), found.libraries().collect());
            }
        }
        let mut words = BTreeSet::from_iter(items.is_empty().then(|| text(original)));
        for &library in &libraries {
            let routes = leading_to(Target::Library(library));
            let all = routes
                .flat_map(|import| &program.items[import].path)
                .chain(path);
            let is_word =
                |word: &&Sym| !matches!(**word, s::PATH_SEPARATOR | s::CRATE | s::SELF | s::SUPER);
            words.extend(all.filter(is_word).map(|&word| text(word)));
        }
        Self {
            items,
            libraries,
            words,
        }
    }

    /// Whether it is the standard `Result`, or a library's alias of that name.
    pub(super) fn is_result(&self, program: &Program) -> bool {
        let is_alias = |&library: &LibraryId| {
            let all = program
                .external
                .declarations(&program.libraries, library, "Result");
            all.iter()
                .all(|it| matches!(it, Export::Alias(_) | Export::Unknown))
        };
        self.items.is_empty()
            && self.words.contains("Result")
            && self.libraries.iter().all(is_alias)
    }
}

/// The imports among `via`, and those that they go through in turn.
fn imports_behind(program: &Program, via: &[ItemId]) -> Vec<ItemId> {
    let mut imports = Vec::new();
    let mut pending = via.to_vec();
    while let Some(id) = pending.pop() {
        let item = &program.items[id];
        if item.kind == ItemKind::Import && !imports.contains(&id) {
            imports.push(id);
            let from = program.lexical_scope(id);
            pending.extend(
                program
                    .resolve(&from, &item.path, ResolveOptions::import(false))
                    .via,
            );
        }
    }
    imports
}
