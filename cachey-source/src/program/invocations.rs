//! Gives each macro call the names and the modules that it may define.

use std::collections::HashMap;
use std::sync::Arc;

use super::context::{Contents, Context, Folder};
use super::macro_summary::MacroSummary;
use super::{
    Expansion, Item, ItemId, ItemKind, LexicalScope, Program, ResolveOptions, Target, Visibility,
};
use crate::build::{LibraryId, Origin};
use crate::syntax::{Class, Kind, Sym, symbol as s};

impl Program {
    pub(super) fn examine_invocations(&mut self) {
        let mut summaries = HashMap::new();
        for (id, folder) in std::mem::take(&mut self.unexamined) {
            let expansion = self.expansion(id, &mut summaries);
            if self.items[id].kind == ItemKind::Invocation && self.container(id).is_none() {
                self.define_names(id, &expansion, &folder);
            }
            self.items[id].expansion = Some(Box::new(expansion));
        }
    }

    fn expansion(&self, id: ItemId, summaries: &mut HashMap<ItemId, MacroSummary>) -> Expansion {
        let item = &self.items[id];
        let source = self.source(item);
        let lexical_scope = self.lexical_scope(id);
        let mut expansion = Expansion::default();
        let mut calls = vec![(item.path.clone(), lexical_scope.defined_in, true)];
        let mut is_handed_over = false;
        while let Some((path, defined_in, makes_items)) = calls.pop() {
            let from = LexicalScope {
                defined_in,
                ..lexical_scope.clone()
            };
            let found = self.resolve(
                &from,
                &path,
                ResolveOptions {
                    macros: true,
                    ..ResolveOptions::default()
                },
            );
            let is_definition = |&item: &ItemId| self.items[item].kind == ItemKind::Macro;
            let definitions: Vec<ItemId> = found.items().filter(is_definition).collect();
            let is_unread = definitions.is_empty()
                || found.defined
                    && found
                        .targets
                        .iter()
                        .any(|target| self.is_macro_library(*target));
            let is_namesake = |id: LibraryId| {
                let library = &self.libraries.all[id];
                found.defined && library.is_macro && library.origin == Origin::Editable
            };
            let is_wrapper = self.symbols.is(path[path.len() - 1], Class::WRAPPER_MACRO)
                && !found.libraries().any(is_namesake);
            if makes_items && is_unread && !is_wrapper {
                expansion.is_foreign = true;
                expansion
                    .foreign
                    .push(self.foreign_macro(&path, &found, false));
            }
            for definition in definitions {
                if expansion.definitions.contains(&definition) {
                    continue;
                }
                expansion.definitions.push(definition);
                let summary = &*summaries
                    .entry(definition)
                    .or_insert_with(|| self.macro_summary(definition));
                expansion.summary.absorb(summary);
                if summary.calls_given && !std::mem::replace(&mut is_handed_over, true) {
                    let macros = &self.crates[lexical_scope.defined_in].macros;
                    let handed = source
                        .names(source.inside(item.body))
                        .filter(|name| macros.contains_key(name));
                    calls.extend(handed.map(|name| (vec![name], lexical_scope.defined_in, false)));
                }
                let krate = self.crate_id(definition);
                calls.extend(
                    summary
                        .calls
                        .iter()
                        .map(|(path, outside)| (path.clone(), krate, *outside)),
                );
            }
        }
        // Whole items among the arguments answer for their own attributes.
        if !expansion.definitions.is_empty() && item.members.is_empty() {
            expansion.summary.has_opaque |= self.macro_summary(id).has_opaque;
        }
        expansion
    }

    fn is_macro_library(&self, target: Target) -> bool {
        matches!(target, Target::Library(library) if self.libraries.all[library].is_macro)
    }

    /// The summary of a macro's definition or of a call's arguments.
    pub(crate) fn macro_summary(&self, id: ItemId) -> MacroSummary {
        let item = &self.items[id];
        let source = self.source(item);
        let krate = &self.crates[self.crate_id(id)];
        MacroSummary::of(
            krate,
            &self.symbols,
            item.file,
            source,
            source.inside(item.body),
        )
    }

    fn define_names(&mut self, id: ItemId, expansion: &Expansion, folder: &Arc<Folder>) {
        let Expansion {
            summary,
            is_foreign,
            definitions,
            ..
        } = expansion;
        let item = &self.items[id];
        let (scope, file, head, krate) = (item.scope, item.file, item.head, self.crate_id(id));
        let in_block = self.scopes[scope].block.is_some();
        let mut names = summary.names.clone();
        // Most foreign macros in a block are statements such as `info!(..)`, which define nothing.
        // Whatever one does define is found through the block's generators.
        let source = self.source(item);
        let is_keyword = |at| {
            matches!(
                source.sym(at),
                s::CONST
                    | s::ENUM
                    | s::FN
                    | s::MOD
                    | s::STATIC
                    | s::STRUCT
                    | s::TRAIT
                    | s::TYPE
                    | s::UNION
            )
        };
        let gives_keyword = !definitions.is_empty()
            && item.members.is_empty()
            && source.inside(item.body).any(is_keyword);
        if summary.takes_names || gives_keyword || *is_foreign && !in_block {
            let takes_types = |&definition: &ItemId| {
                let definition = &self.items[definition];
                self.source(definition)
                    .contains(definition.tokens.clone(), s::TY)
            };
            let may_be_types = definitions.is_empty() || definitions.iter().any(takes_types);
            let given = self.given_names(id, definitions.is_empty());
            // In `newtype!(Name, String)` only the first is a new name.
            let is_new = |&&at: &&usize| {
                !may_be_types
                    || !self.symbols.is(source.sym(at), Class::EVERYDAY_TYPE)
                    || at == given[0]
                    || is_keyword(at - 1)
            };
            names.extend(given.iter().filter(is_new).map(|&at| source.sym(at)));
        }

        names.sort_unstable();
        names.dedup();
        if *is_foreign || summary.has_opaque {
            self.scopes[scope].generators.push(id);
        }
        for &name in &names {
            self.bind(name, id);
            if summary.has_macro {
                self.crates[krate].macros.entry(name).or_default().push(id);
            }
        }
        let place = Context {
            file,
            scope,
            holds: Contents::Items,
            parent: Some(id),
            within: Vec::new(),
            in_macro: false,
            folder: Arc::clone(folder),
        };
        if summary.has_glob {
            let glob = Item {
                name: s::STAR,
                visibility: Visibility::Public,
                path: vec![s::SELF],
                targets: vec![Target::Item(id)],
                ..Item::new(ItemKind::Import, scope, file, head..head)
            };
            self.register(&place, glob);
        }
        let may_declare = summary.has_module_file || *is_foreign && !in_block;
        let declares = may_declare && self.load_modules(&place, head, &names);
        let is_lost = summary.has_module_file && (summary.has_module || !declares);
        // The files that a dependency compiled are known, so it can take in those that were not found.
        if (is_lost || summary.hides_file) && !in_block && self.crates[krate].inputs.is_none() {
            let label = self.label(id);
            self.mark_unreliable(
                krate,
                format!("`{label}` brings in a file that cannot be found"),
            );
        }
    }

    /// Takes each of `names` that has a module's file to be declared by the call. Returns whether any has.
    fn load_modules(&mut self, place: &Context, head: usize, names: &[Sym]) -> bool {
        let Context { scope, file, .. } = *place;
        let mut found = false;
        for &name in names {
            let is_declared = |&id: &ItemId| {
                let item = &self.items[id];
                item.kind == ItemKind::Module && item.scope == scope
            };
            if self.bindings(name).iter().any(is_declared) {
                found = true;
                continue;
            }
            let mut candidates = place.folder.candidates(self.symbols.text(name));
            // A macro that is given the word `main` does not declare the crate's root.
            candidates.retain(|(path, _)| *path != self.files[file].path);
            if candidates
                .iter()
                .any(|(path, _)| self.canonical(path).is_some())
            {
                let declaration = Item {
                    name,
                    ..Item::new(ItemKind::Module, scope, file, head..head)
                };
                let declaration = self.register(place, declaration);
                found |= self.load_module(place, declaration, name, candidates);
            }
        }
        found
    }

    /// Where the words are, in a call's arguments, that it may define.
    fn given_names(&self, id: ItemId, is_foreign: bool) -> Vec<usize> {
        let item = &self.items[id];
        let source = self.source(item);
        let arguments = source.inside(item.body);
        let until = |at, end: fn(Sym) -> bool| {
            let mut rest = source.top_level(at..arguments.end);
            rest.find(|&at| end(source.sym(at)) || source.is(at, Kind::Close))
                .unwrap_or(at)
        };
        let mut names = Vec::new();
        let mut function_body = None;
        let mut at = arguments.start;
        while at < arguments.end {
            let (name, next) = (source.sym(at), source.sym(at + 1));
            // In a foreign macro's own syntax, `name: Type` is most likely a field or a parameter.
            let is_field = is_foreign && next == s::COLON && !self.symbols.is(name, Class::CAPITAL);
            match name {
                s::BRACE if function_body == Some(at) => at = source.after(at) - 1,
                s::HASH if next == s::BRACKET => at = source.after(at + 1) - 1,
                // An import that is written out has been taken as it stands.
                s::USE if !item.members.is_empty() => at = until(at, |sym| sym == s::SEMICOLON),
                s::FN if next != s::PAREN => {
                    function_body = Some(until(at, |sym| matches!(sym, s::BRACE | s::SEMICOLON)))
                }
                _ if source.is(at, Kind::Ident) && next != s::PATH_SEPARATOR && !is_field => {
                    names.push(at)
                }
                _ => {}
            }
            at += 1;
        }
        names
    }
}
