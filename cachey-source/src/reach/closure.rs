//! Works out the version of a closure, wherever it is written.
//!
//! The types of its captures are not written down. So each type that it could capture gets a version,
//! and the running program chooses among them by the names that the compiler gives.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use super::graph::Graph;
use super::layout::push;
use super::summary::Component;
use super::traversal::{Depth, Goal, Traversal};
use crate::analysis::{Behaviour, Request, Version};
use crate::build::Origin;
use crate::harmless::lists;
use crate::program::{Item, ItemId, ItemKind, LOCAL_CRATE, ResolveOptions};
use crate::syntax::{Class, Kind, Sym, symbol as s};

/// Past this many types that could be captured, several share a version.
const MAX_VERSIONS: usize = 16;
/// Standard macros whose value depends on where they are called.
const PLACED_MACROS: &str =
    "column file include include_bytes include_str line module_path stringify";

/// The code that a closure's results depend on.
#[derive(Debug)]
pub struct ClosureAnalysis {
    /// Holds if it captures only standard types.
    pub version: Version,
    /// What counts as well if it captures one of these, each a `crate::Type` or a whole `crate`.
    pub by_type: Vec<(Vec<String>, Version)>,
    /// Holds for any other type.
    pub for_any_types: Version,
    /// It may use a type or const parameter of the code around it.
    pub is_generic: bool,
}

impl ClosureAnalysis {
    /// For a closure of which nothing is known but its own tokens.
    pub(crate) fn blind(request: &Request, reason: String) -> Self {
        let version = crate::Analysis::blind(request, reason).version;
        Self {
            for_any_types: version.clone(),
            version,
            by_type: Vec::new(),
            is_generic: true,
        }
    }
}

#[derive(Clone, Copy)]
struct Closure {
    /// The call of `closure!`.
    site: ItemId,
    /// Its tokens, as the body of a function in that place.
    code: ItemId,
}

impl Graph {
    pub(super) fn closure(&mut self, request: &Request) -> Result<ClosureAnalysis, String> {
        let closure = self.locate_closure(request)?;
        let (program, is_generic) = (&self.program, self.uses_parameters(closure));
        let traverse = |types: &[ItemId]| {
            let mut traversal = self.traverse_closure(closure);
            types
                .iter()
                .for_each(|&id| traversal.seed(id, Depth::Behaviour));
            traversal
        };
        let mut own = traverse(&[]);
        own.run();
        // By whether the closure reaches them anyway.
        let mut types: [BTreeMap<String, Vec<ItemId>>; 2] = Default::default();
        let has_captures = !request.options.is_empty();
        for id in (0..program.written).filter(|_| has_captures) {
            let is_candidate = program.items[id].kind == ItemKind::Type
                && (own.is_reached(id) || self.may_have_key(program.items[id].name));
            if let Some(alike) = is_candidate.then(|| self.plain_namesakes(id)).flatten() {
                let krate = &program.crates[program.crate_id(id)].name;
                let name = program.symbols.text(program.items[id].name);
                let is_reached = alike.iter().all(|&id| own.is_reached(id));
                types[usize::from(is_reached)].insert(format!("{krate}::{name}"), alike);
            }
        }
        let version = self.closure_version(closure, own);
        let [others, reached] = types.map(Vec::from_iter);
        let mut by_type = vec![(
            reached.into_iter().map(|it| it.0).collect(),
            version.clone(),
        )];
        for group in others.chunks(others.len().div_ceil(MAX_VERSIONS).max(1)) {
            let (names, ids): (Vec<_>, Vec<_>) = group.iter().cloned().unzip();
            by_type.push((
                names,
                self.closure_version(closure, traverse(&ids.concat())),
            ));
        }
        let mut for_any_types = version.clone();
        if has_captures || is_generic {
            let (mut traversal, mut names) = (traverse(&[]), Vec::new());
            for &(_, id) in &program.crates[LOCAL_CRATE].externs {
                let library = &program.libraries.all[id];
                if library.origin == Origin::Registry && !library.is_macro {
                    traversal.reach_library(id);
                    names.push(library.name.clone());
                }
            }
            by_type.push((names, self.closure_version(closure, traversal)));
            let mut traversal = traverse(&[]);
            let reason = "the closure is given a type that may hold any code".to_owned();
            traversal.widening.all_linked_code(&program.build, reason);
            for_any_types = self.closure_version(closure, traversal);
        }
        by_type.retain(|(names, _)| !names.is_empty());
        Ok(ClosureAnalysis {
            version,
            by_type,
            for_any_types,
            is_generic,
        })
    }

    fn locate_closure(&mut self, request: &Request) -> Result<Closure, String> {
        if let Some(reason) = &self.program.crates[LOCAL_CRATE].unreliable {
            return Err(reason.clone());
        }
        let sites = self.items_at(&request.positions);
        let text = format!("fn closure() {{ {} }}", request.item);
        let missing = || "the closure was not found in the sources".to_owned();
        let codes = self
            .program
            .add_received(&text, &sites)
            .ok_or_else(missing)?;
        let count = self.program.items.len();
        self.references.resize_with(count, OnceCell::new);
        self.runtime_uses.resize_with(count, OnceCell::new);
        let (program, &[site], &[code]) = (&self.program, &sites[..], &codes[..]) else {
            return Err(missing());
        };
        let written = |id: ItemId| {
            let (item, source) = (&program.items[id], program.source(&program.items[id]));
            let tokens = source.inside(item.body).map(|at| source.spelling(at));
            tokens.collect::<String>()
        };
        // Any other macro may give the same tokens to several closures.
        let name = program.items[site].path.last();
        let is_call = program.items[site].expansion.as_ref().is_some_and(|made| {
            made.definitions.is_empty()
                && name.is_some_and(|&name| program.symbols.text(name) == "closure")
        });
        match is_call && written(site) == written(code) && !program.is_unversioned(site) {
            true => Ok(Closure { site, code }),
            false => Err(missing()),
        }
    }

    /// Follows what the closure names, and nothing of the function around it.
    fn traverse_closure(&self, closure: Closure) -> Traversal<'_> {
        let mut traversal = Traversal::new(self, Goal::Version);
        traversal.follow(self.references(closure.code), Depth::Behaviour);
        for &id in &self.implicit.always[LOCAL_CRATE] {
            traversal.seed(id, Depth::Behaviour);
        }
        match self.owner_of_self(closure) {
            Some((id, header)) if header.kind != ItemKind::Trait => {
                let own_type = self.references_in(id, self.program.impl_parts(header).1);
                traversal.follow(&own_type, Depth::Behaviour);
            }
            Some((id, _)) => traversal.seed(id, Depth::Behaviour),
            None => {}
        }
        traversal
    }

    fn closure_version(&self, closure: Closure, mut traversal: Traversal<'_>) -> Version {
        let Closure { site, code } = closure;
        traversal.run();
        if traversal.reads_caller || self.calls_placed_macro(code) {
            traversal.seed(site, Depth::Behaviour);
            traversal.run();
        }
        traversal.widen_for_state(&[]);
        let mut components = self.references(code).components.clone();
        // The last is the item itself, with its place.
        components.pop();
        components.push(
            self.program
                .component_of("the closure", code, self.code(code)),
        );
        components.push(self.meanings(closure));
        let behaviour = Behaviour::unknown(traversal.outside(code).0);
        self.version(traversal.summary(components), behaviour)
    }

    /// What each path leads to. Two modules may reach the same items, under each other's names.
    fn meanings(&self, closure: Closure) -> Component {
        let (program, mut content) = (&self.program, Vec::new());
        let source = program.source(&program.items[closure.code]);
        let scope = program.lexical_scope(closure.code);
        let mut add = |path: &[Sym]| {
            for id in program
                .resolve(&scope, path, ResolveOptions::default())
                .items()
            {
                content.extend_from_slice(program.own_hash(id).as_bytes());
                push(&mut content, &program.label(id));
            }
        };
        for at in self.code(closure.code) {
            if source.starts_path(at)
                && !matches!(source.sym_before(at), s::DOT | s::PATH_SEPARATOR)
            {
                add(&source.path(at).0);
            }
        }
        if let Some((id, _)) = self.owner_of_self(closure) {
            push(&mut content, &program.label(id));
        }
        Component::new("what the closure's names stand for", content)
    }

    /// Whether a macro in the code may mean something else in another place.
    fn calls_placed_macro(&self, code: ItemId) -> bool {
        let program = &self.program;
        let source = program.source(&program.items[code]);
        let is_placed = |at: usize| {
            source.is(at, Kind::Ident)
                && source.calls_macro(at + 1)
                && (!program.symbols.is(source.sym(at), Class::STD_MACRO)
                    || lists(PLACED_MACROS, source.spelling(at)))
        };
        let is_macro = |&id: &ItemId| program.items[id].kind == ItemKind::Macro;
        self.code(code).any(is_placed) || self.references(code).items.iter().any(is_macro)
    }

    /// The items that the closure is written in, innermost first.
    fn around(&self, closure: Closure) -> Vec<(ItemId, &Item)> {
        let (program, site) = (&self.program, &self.program.items[closure.site]);
        let holds = |(_, item): &(ItemId, &Item)| {
            let end = match item.kind {
                ItemKind::Trait | ItemKind::TraitImpl | ItemKind::InherentImpl => {
                    program.source(item).after(item.body)
                }
                _ => item.tokens.end,
            };
            (item.tokens.start..end).contains(&site.head)
        };
        let earlier = program.items[..closure.site].iter().enumerate().rev();
        earlier
            .filter(|(_, item)| item.file == site.file)
            .filter(holds)
            .collect()
    }

    /// The impl or trait around the closure, if the closure names `Self`.
    fn owner_of_self(&self, closure: Closure) -> Option<(ItemId, &Item)> {
        use ItemKind::{InherentImpl, Trait, TraitImpl};
        let source = self.program.source(&self.program.items[closure.code]);
        source
            .contains(self.code(closure.code), s::SELF_TYPE)
            .then_some(())?;
        let mut around = self.around(closure).into_iter();
        around.find(|(_, item)| matches!(item.kind, InherentImpl | Trait | TraitImpl))
    }

    fn uses_parameters(&self, closure: Closure) -> bool {
        let program = &self.program;
        let code = program.source(&program.items[closure.code]);
        let has_placed_macro = self.calls_placed_macro(closure.code);
        let is_named = |word: &str| {
            self.code(closure.code).any(|at| {
                code.spelling(at) == word
                    || code.is(at, Kind::Str) && code.quoted(at).contains(word)
            })
        };
        self.around(closure).into_iter().any(|(_, item)| {
            let source = program.source(item);
            let (open, names_self) = match item.kind {
                ItemKind::Function => (item.head + 2, false),
                ItemKind::TraitImpl | ItemKind::InherentImpl => (item.head + 1, is_named("Self")),
                // `Self` is a parameter there, and a macro may add any.
                ItemKind::Trait => return true,
                ItemKind::Invocation => return program.scopes[item.scope].block.is_none(),
                _ => return false,
            };
            (open..source.after_angles(open, item.body)).any(|at| {
                source.is(at, Kind::Ident)
                    && (names_self || has_placed_macro || is_named(source.spelling(at)))
            })
        })
    }

    /// Whether a type of this name derives `CacheKey`, or is in the header of an impl of it.
    fn may_have_key(&self, name: Sym) -> bool {
        let program = &self.program;
        let Some(key) = program.symbols.find("CacheKey") else {
            return false;
        };
        self.mentions().of(key).any(|mention| {
            let item = &program.items[mention.item];
            item.name == name
                || item.kind == ItemKind::TraitImpl
                    && program.source(item).contains(item.tokens.clone(), name)
        })
    }

    /// All that a type's name may stand for; `None` if a value of one can hold other code.
    fn plain_namesakes(&self, id: ItemId) -> Option<Vec<ItemId>> {
        let program = &self.program;
        let mut alike = program.bindings(program.items[id].name).to_vec();
        alike.retain(|&id| {
            matches!(
                program.items[id].kind,
                ItemKind::Type | ItemKind::Invocation
            )
        });
        let whole = |&id: &ItemId| (id, program.items[id].head..program.items[id].tokens.end);
        let spans = program.types_within(alike.iter().map(whole).collect());
        (!program.holds_code(&spans) && !program.leads_to_worker(&spans)).then_some(alike)
    }
}
