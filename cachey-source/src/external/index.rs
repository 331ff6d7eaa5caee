//! Reads each library's sources at most once, and only when something is asked about it.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use super::effects::{Effects, Macros, REGISTRIES};
use super::exports::{Export, Exports};
use crate::build::{Libraries, Library, LibraryId, Origin};
use crate::harmless::{self, lists};
use crate::syntax::{Source, Symbols};

/// A use of a macro that is not among the items in sight.
#[derive(Clone, Eq, Hash, PartialEq)]
pub(crate) struct ForeignMacro {
    /// What it is called here, and before any renaming.
    pub(crate) names: Vec<String>,
    /// The libraries that it may come from.
    pub(crate) libraries: Vec<LibraryId>,
    /// It does come from one of them, which a glob import alone does not show.
    pub(crate) is_certain: bool,
    /// It is an attribute or a derive.
    pub(crate) is_procedural: bool,
}

/// The default one knows of no library.
#[derive(Default)]
pub(crate) struct ExternalIndex {
    directory: PathBuf,
    /// By library.
    macros: Vec<OnceCell<Macros>>,
    exports: Vec<OnceCell<Exports>>,
    effects: RefCell<HashMap<ForeignMacro, Option<Arc<Effects>>>>,
}

impl ExternalIndex {
    pub(crate) fn new(libraries: &Libraries, directory: PathBuf) -> Self {
        Self {
            directory,
            macros: libraries.all.iter().map(|_| OnceCell::new()).collect(),
            exports: libraries.all.iter().map(|_| OnceCell::new()).collect(),
            effects: RefCell::default(),
        }
    }

    /// Whether a library is, or is built on, a list that is filled at link time.
    pub(crate) fn has_registry(libraries: &Libraries, id: LibraryId) -> bool {
        let mut all = libraries.all[id].below.iter().chain([&id]);
        all.any(|&id| lists(REGISTRIES, &libraries.all[id].name))
    }

    /// What a macro may do; `None` if its definition was not found.
    pub(crate) fn effects(
        &self,
        libraries: &Libraries,
        call: &ForeignMacro,
    ) -> Option<Arc<Effects>> {
        if let Some(known) = self.effects.borrow().get(call) {
            return known.clone();
        }
        let effects = self.find_effects(libraries, call).map(Arc::new);
        (self.effects.borrow_mut()).insert(call.clone(), effects.clone());
        effects
    }

    fn find_effects(&self, libraries: &Libraries, call: &ForeignMacro) -> Option<Effects> {
        if self.macros.is_empty() {
            return None;
        }
        let is_harmless = |&id: &LibraryId| libraries.all[id].is_listed(harmless::MACRO_LIBRARIES);
        let (listed, unknown): (Vec<_>, Vec<_>) =
            call.libraries.iter().copied().partition(is_harmless);
        let mut effects = Effects::default();
        let mut is_found = call.is_certain && !listed.is_empty() && unknown.is_empty();
        for id in unknown {
            // Most macros are in the library itself or in one named after it.
            let near: Vec<_> = family(libraries, id).collect();
            let far = libraries.all[id]
                .below
                .iter()
                .copied()
                .filter(|_| call.is_certain);
            let far: Vec<_> = far
                .filter(|id| !near.contains(id) && !is_harmless(id))
                .collect();
            let mut pending = call.names.clone();
            let mut seen = BTreeSet::from_iter(call.names.clone());
            while let Some(name) = pending.pop() {
                let is_first = call.names.contains(&name);
                let define = |ids: &[LibraryId]| -> Vec<&Effects> {
                    let may_define =
                        |&&id: &&usize| libraries.all[id].is_macro || !call.is_procedural;
                    let all = ids
                        .iter()
                        .filter(may_define)
                        .map(|&id| self.macros(libraries, id));
                    let found = all.filter_map(|macros| {
                        let procedural = macros.procedural_names.contains(&name);
                        (macros.declarative.get(&name)).or(procedural.then_some(&macros.procedural))
                    });
                    found.collect()
                };
                let mut definitions = define(&near);
                if definitions.is_empty() && is_first {
                    definitions = define(&far);
                }
                is_found |= !definitions.is_empty();
                effects.acts_unnamed |= definitions.is_empty() && !is_first;
                for definition in definitions {
                    effects.absorb(definition);
                    let calls = definition
                        .calls
                        .iter()
                        .filter(|&name| seen.insert(name.clone()));
                    pending.extend(calls.cloned());
                }
            }
            // A macro may make the entry points of procedural macros.
            let is_missing = !is_found && call.is_certain;
            for id in near
                .into_iter()
                .filter(|&id| is_missing && libraries.all[id].is_macro)
            {
                effects.absorb(&self.macros(libraries, id).procedural);
                (effects.acts_unnamed, is_found) = (true, true);
            }
        }
        is_found.then_some(effects)
    }

    fn macros(&self, libraries: &Libraries, id: LibraryId) -> &Macros {
        self.macros[id].get_or_init(|| {
            let library = &libraries.all[id];
            let (mut macros, mut symbols) = (Macros::default(), Symbols::new());
            let mut texts: Vec<_> = self.texts(library).collect();
            // A procedural macro often leaves the work to a library of its own.
            let helpers = library.is_macro.then(|| libraries.dependencies(library));
            for helper in helpers.iter().flatten() {
                if helper.origin == Origin::Editable || are_related(library, helper) {
                    texts.extend(self.texts(helper));
                }
            }
            for text in texts {
                match Source::new(&text, &mut symbols) {
                    Ok(source) if library.is_macro => macros.add_procedural(&source, &symbols),
                    Ok(source) => macros.add_declarative(&source, &symbols),
                    Err(_) => macros.procedural.reads_outside = true,
                }
            }
            macros
        })
    }

    /// Each declaration that a name from this library may stand for; none if it was not found.
    pub(crate) fn declarations(
        &self,
        libraries: &Libraries,
        id: LibraryId,
        name: &str,
    ) -> Vec<&Export> {
        if self.exports.is_empty() {
            return Vec::new();
        }
        let mut all: Vec<_> = family(libraries, id).collect();
        // A derive is often named after a trait that comes from elsewhere, which is then not found.
        if !libraries.all[id].is_listed(harmless::MACRO_LIBRARIES) {
            all.retain(|&id| !libraries.all[id].is_macro);
        }
        all.into_iter()
            .filter_map(|id| self.exports(libraries, id).declarations.get(name))
            .flatten()
            .collect()
    }

    /// The names of a library's functions whose result may depend on the line that calls them.
    pub(crate) fn caller_readers(&self, libraries: &Libraries, id: LibraryId) -> Vec<&String> {
        use harmless::{ERROR_LIBRARIES, MACRO_LIBRARIES, PLAIN_LIBRARIES};
        let is_unknown = |&id: &LibraryId| {
            let library = &libraries.all[id];
            let trusted = [ERROR_LIBRARIES, MACRO_LIBRARIES, PLAIN_LIBRARIES];
            !library.is_macro && !trusted.iter().any(|list| library.is_listed(list))
        };
        let all = (Some(id).filter(is_unknown).into_iter())
            .flat_map(|id| family(libraries, id).filter(is_unknown))
            .map(|id| self.exports(libraries, id));
        all.filter(|exports| exports.reads_caller)
            .flat_map(|exports| &exports.told_their_caller)
            .collect()
    }

    fn exports(&self, libraries: &Libraries, id: LibraryId) -> &Exports {
        self.exports[id].get_or_init(|| {
            let mut exports = Exports::default();
            (self.texts(&libraries.all[id])).for_each(|text| exports.add(&text));
            exports
        })
    }

    fn texts(&self, library: &Library) -> impl Iterator<Item = String> {
        let files = library.inputs.iter();
        let rust = files.filter(|file| file.extension().is_some_and(|ending| ending == "rs"));
        rust.filter_map(|file| fs::read_to_string(self.directory.join(file)).ok())
    }
}

/// A library, and those below it that are named like it, as `clap_derive` is after `clap`.
fn family(libraries: &Libraries, id: LibraryId) -> impl Iterator<Item = LibraryId> {
    let library = &libraries.all[id];
    let below = library.below.iter().copied();
    std::iter::once(id).chain(below.filter(|&other| are_related(library, &libraries.all[other])))
}

fn are_related(one: &Library, other: &Library) -> bool {
    one.name.split('_').next() == other.name.split('_').next()
}
