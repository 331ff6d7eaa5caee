//! What a path may refer to.
//!
//! Every answer is a superset of the compiler's. Namespaces and shadowing are ignored, so a name
//! leads to all the items that it could mean.

use std::collections::HashSet;
use std::ops::Range;

use super::{
    CrateId, FileId, Glob, ItemId, ItemKind, LOCAL_CRATE, Program, ScopeId, Target, Visibility,
};
use crate::build::LibraryId;
use crate::external::ForeignMacro;
use crate::syntax::{Class, Sym, symbol as s};

#[derive(Default)]
pub(crate) struct Resolution {
    pub(crate) targets: Vec<Target>,
    /// The imports and declarations on the way.
    pub(crate) via: Vec<ItemId>,
    /// Some definition surely has this name, as opposed to an unread library that might.
    pub(crate) defined: bool,
    /// The targets past the first `SCANNED`. Every macro call in a module can be one.
    later: HashSet<Target>,
}

const SCANNED: usize = 8;

impl Resolution {
    fn add(&mut self, target: Target) {
        let is_new = match self.targets.get(..SCANNED) {
            Some(first) => !first.contains(&target) && self.later.insert(target),
            None => !self.targets.contains(&target),
        };
        if is_new {
            self.targets.push(target);
        }
    }

    pub(crate) fn libraries(&self) -> impl Iterator<Item = LibraryId> {
        self.targets.iter().filter_map(|target| match *target {
            Target::Library(library) => Some(library),
            _ => None,
        })
    }

    pub(crate) fn items(&self) -> impl Iterator<Item = ItemId> {
        self.targets.iter().filter_map(|target| match *target {
            Target::Item(item) => Some(item),
            _ => None,
        })
    }
}

/// Where a path is written.
#[derive(Clone)]
pub(crate) struct LexicalScope {
    /// Every scope whose names it may see. The last is its module.
    pub(crate) scopes: Vec<ScopeId>,
    /// The crate of the macro definition that it is in; otherwise its own.
    pub(crate) defined_in: CrateId,
    /// It may be inside a module that a macro makes, where `super` is one level lower.
    pub(crate) maybe_nested: bool,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct ResolveOptions {
    /// The last segment may be a macro.
    pub(crate) macros: bool,
    pub(crate) import: bool,
    /// If the first segment is defined nowhere, a macro may have made it.
    pub(crate) root_may_be_generated: bool,
    /// The same for later segments.
    pub(crate) rest_may_be_generated: bool,
    /// A name of the prelude that a macro is merely given is still the prelude's.
    pub(crate) keeps_prelude: bool,
}

impl Program {
    pub(crate) fn lexical_scope(&self, id: ItemId) -> LexicalScope {
        let item = &self.items[id];
        let mut scopes = item.blocks.clone();
        scopes.extend(self.chain(item.scope));
        let mut outer = std::iter::successors(Some(item), |item| Some(&self.items[item.parent?]));
        let maybe_nested = outer.any(|item| item.kind == ItemKind::Invocation);
        LexicalScope {
            scopes,
            defined_in: self.crate_id(id),
            maybe_nested,
        }
    }

    /// A scope and those around it, up to its module.
    fn chain(&self, scope: ScopeId) -> impl Iterator<Item = ScopeId> {
        std::iter::successors(Some(scope), |&scope| {
            self.scopes[scope].block.and(self.scopes[scope].parent)
        })
    }

    fn outer_module(&self, module: ScopeId) -> Option<ScopeId> {
        self.chain(self.scopes[module].parent?).last()
    }

    pub(crate) fn resolve(
        &self,
        from: &LexicalScope,
        path: &[Sym],
        lookup: ResolveOptions,
    ) -> Resolution {
        let is_global = path[0] == s::PATH_SEPARATOR;
        let path = &path[usize::from(is_global)..];
        let mut found = Resolution::default();
        let Some((&root, rest)) = path.split_first() else {
            return found;
        };
        let module = from.scopes[from.scopes.len() - 1];
        let krate = self.scopes[module].krate;
        match root {
            s::CRATE => {
                found.add(Target::Module(self.crates[krate].root));
                found.add(Target::Module(self.crates[from.defined_in].root));
            }
            s::SELF => found.add(Target::Module(module)),
            s::SUPER => {
                let nested_in = from.maybe_nested.then_some(module);
                for outer in self.outer_module(module).into_iter().chain(nested_in) {
                    found.add(Target::Module(outer));
                }
            }
            _ => {
                let macros = lookup.macros && rest.is_empty();
                let crate_root = [self.crates[krate].root];
                let from_root =
                    self.crates[krate].manifest.edition == "2015" && (is_global || lookup.import);
                let scopes = || {
                    let lexical = from.scopes.iter().filter(|_| !is_global);
                    lexical
                        .chain(crate_root.iter().filter(|_| from_root))
                        .copied()
                };
                for scope in scopes() {
                    self.look_in(scope, root, macros, &mut found);
                }
                if macros {
                    self.look_for_macro(from, root, &mut found);
                }
                if lookup.import || !rest.is_empty() {
                    self.look_for_crate(krate, root, &mut found);
                }
                if lookup.root_may_be_generated
                    && !found.defined
                    && !self.symbols.is(root, Class::PRELUDE)
                {
                    scopes().for_each(|scope| self.add_generators(scope, &mut found));
                }
            }
        }
        for (index, &segment) in rest.iter().enumerate() {
            let macros = lookup.macros && index + 1 == rest.len();
            found = self.step(found, segment, krate, ResolveOptions { macros, ..lookup });
        }
        found
    }

    fn step(
        &self,
        from: Resolution,
        name: Sym,
        krate: CrateId,
        lookup: ResolveOptions,
    ) -> Resolution {
        let mut found = Resolution {
            via: from.via,
            ..Resolution::default()
        };
        let mut is_made = false;
        for target in from.targets {
            match target {
                Target::Module(module) if name == s::SUPER => {
                    if let Some(outer) = self.outer_module(module) {
                        found.add(Target::Module(outer));
                    }
                    found.add(target);
                }
                Target::Module(module) => {
                    found.defined = false;
                    self.look_in(module, name, lookup.macros, &mut found);
                    if lookup.rest_may_be_generated && !found.defined {
                        self.add_generators(module, &mut found);
                    }
                }
                Target::Std(_) => found.add(Target::Std(name)),
                Target::Item(item) if self.may_be_module(item) => {
                    found.add(target);
                    is_made = true;
                }
                Target::Item(_) if self.has_no_names(target) => {}
                // What follows is a variant or a member, which is found by its name alone.
                Target::Item(_) | Target::Library(_) => found.add(target),
            }
        }
        if is_made {
            self.look_anywhere(krate, name, &mut found);
        }
        found
    }

    /// Whether a macro may have made a module, or an import of one, out of this item.
    pub(super) fn may_be_module(&self, item: ItemId) -> bool {
        let expansion = self.items[item].expansion.as_ref();
        expansion
            .is_some_and(|made| made.is_foreign || made.summary.has_use || made.summary.has_module)
    }

    fn look_in(&self, scope: ScopeId, name: Sym, macros: bool, found: &mut Resolution) {
        let bindings = self.bindings(name);
        let mut is_explicit = false;
        for &id in bindings {
            if self.items[id].scope == scope {
                self.add_item(id, found);
                is_explicit = true;
            }
        }
        if macros {
            self.add_macros(self.scopes[scope].krate, name, found);
        }
        for glob in &self.scopes[scope].globs {
            let before = found.targets.len() + found.via.len();
            match glob.target {
                Target::Module(module) => {
                    for &id in bindings {
                        let item = &self.items[id];
                        if item.scope == module && (glob.sees_private || self.is_shared(id)) {
                            self.add_item(id, found);
                            found.via.push(id);
                        }
                    }
                    if macros {
                        self.add_macros(self.scopes[module].krate, name, found);
                    }
                }
                Target::Item(id) if self.may_be_module(id) => {
                    found.add(glob.target);
                    self.look_anywhere(self.scopes[scope].krate, name, found);
                }
                Target::Item(id) => {
                    let item = &self.items[id];
                    if item.kind != ItemKind::Type
                        || self.source(item).contains(item.tokens.clone(), name)
                    {
                        found.add(glob.target);
                        found.via.push(id);
                    }
                }
                _ if is_explicit || self.symbols.is(name, Class::PRELUDE) => {}
                Target::Std(_) => found.add(Target::Std(name)),
                Target::Library(_) => found.add(glob.target),
            }
            if found.targets.len() + found.via.len() > before {
                found.via.extend(&glob.via);
            }
        }
    }

    /// Whether a glob import from outside an item's module may take it.
    pub(crate) fn is_shared(&self, id: ItemId) -> bool {
        let item = &self.items[id];
        item.visibility != Visibility::Private
            || matches!(item.kind, ItemKind::Invocation | ItemKind::ExternBlock)
            || item.parent.is_some()
    }

    /// Finds every item of this name that code in `krate` could refer to.
    pub(crate) fn look_anywhere(&self, krate: CrateId, name: Sym, found: &mut Resolution) {
        for &id in self.bindings(name) {
            let scope = &self.scopes[self.items[id].scope];
            if scope.block.is_none() && (krate == LOCAL_CRATE || scope.krate != LOCAL_CRATE) {
                self.add_item(id, found);
            }
        }
        self.add_macros(krate, name, found);
        for &(_, library) in self.crates[krate]
            .externs
            .iter()
            .filter(|&&(other, _)| other == name)
        {
            found.add(self.library_target(library));
        }
    }

    fn look_for_macro(&self, from: &LexicalScope, name: Sym, found: &mut Resolution) {
        self.add_macros(from.defined_in, name, found);
        let is_known = found.defined
            || self.symbols.is(name, Class::STD_MACRO)
            || self.symbols.is(name, Class::PRELUDE);
        for &id in &self.crates[self.scopes[from.scopes[0]].krate].extern_crates {
            let import = &self.items[id];
            for &target in import
                .targets
                .iter()
                .filter(|_| import.attributes.macro_use)
            {
                let before = found.targets.len();
                match target {
                    // It may also pass on the macros of other crates.
                    Target::Module(root) => self.look_in(root, name, true, found),
                    _ if is_known => {}
                    _ => found.add(target),
                }
                found
                    .via
                    .extend((found.targets.len() > before).then_some(id));
            }
        }
    }

    fn look_for_crate(&self, id: CrateId, name: Sym, found: &mut Resolution) {
        let krate = &self.crates[id];
        if self.symbols.is(name, Class::STD_CRATE) {
            found.defined = true;
            return found.add(Target::Std(name));
        }
        for &import in &krate.extern_crates {
            if self.items[import].name == name {
                self.add_item(import, found);
            }
        }
        for &(_, library) in krate.externs.iter().filter(|&&(other, _)| other == name) {
            found.defined = true;
            found.add(self.library_target(library));
        }
    }

    fn library_target(&self, library: LibraryId) -> Target {
        match self.crate_of.get(&library) {
            Some(&krate)
                if !self.libraries.all[library].is_macro
                    && self.crates[krate].unreliable.is_none() =>
            {
                Target::Module(self.crates[krate].root)
            }
            _ => Target::Library(library),
        }
    }

    fn add_item(&self, id: ItemId, found: &mut Resolution) {
        let item = &self.items[id];
        // An invocation only may define the names that it mentions.
        found.defined |= item.kind != ItemKind::Invocation;
        if matches!(item.kind, ItemKind::Import | ItemKind::Module) {
            found.via.push(id);
        } else {
            found.add(Target::Item(id));
        }
        for &target in &item.targets {
            found.add(target);
        }
    }

    fn add_macros(&self, krate: CrateId, name: Sym, found: &mut Resolution) {
        for &id in self.crates[krate].macros.get(&name).into_iter().flatten() {
            found.defined = true;
            found.add(Target::Item(id));
        }
    }

    /// The macro that `path` was `found` to be, as far as it is in a library.
    pub(crate) fn foreign_macro(
        &self,
        path: &[Sym],
        found: &Resolution,
        is_procedural: bool,
    ) -> ForeignMacro {
        let imports = found.via.iter().map(|&id| &self.items[id]);
        let renames = imports.filter(|item| item.kind == ItemKind::Import && item.name != s::STAR);
        let mut names = vec![path[path.len() - 1]];
        for import in renames {
            if names.contains(&import.name) {
                names.extend(import.path.last().filter(|name| !names.contains(name)));
            }
        }
        ForeignMacro {
            names: names
                .iter()
                .map(|&name| self.symbols.text(name).to_owned())
                .collect(),
            libraries: found.libraries().collect(),
            is_certain: found.defined || path.len() > 1,
            is_procedural,
        }
    }

    pub(crate) fn has_generators(&self, from: &LexicalScope) -> bool {
        let has_any = |scope: ScopeId| !self.scopes[scope].generators.is_empty();
        let imports_any =
            |glob: &Glob| matches!(glob.target, Target::Module(module) if has_any(module));
        (from.scopes.iter())
            .any(|&scope| has_any(scope) || self.scopes[scope].globs.iter().any(imports_any))
    }

    pub(crate) fn add_generators(&self, scope: ScopeId, found: &mut Resolution) {
        let scope = &self.scopes[scope];
        scope
            .generators
            .iter()
            .for_each(|&id| found.add(Target::Item(id)));
        for glob in &scope.globs {
            if let Target::Module(module) = glob.target {
                for &id in &self.scopes[module].generators {
                    found.add(Target::Item(id));
                    found.via.extend(&glob.via);
                }
            }
        }
    }

    /// What the paths in some tokens refer to.
    pub(crate) fn targets_in(
        &self,
        from: &LexicalScope,
        file: FileId,
        range: Range<usize>,
        lookup: ResolveOptions,
    ) -> Vec<Target> {
        let source = &self.files[file].source;
        let mut all = Resolution::default();
        let mut at = range.start;
        while at < range.end {
            if source.starts_path(at) {
                let (path, end) = source.path(at);
                let root_may_be_generated =
                    lookup.root_may_be_generated && self.symbols.is(path[0], Class::CAPITAL);
                let found = self.resolve(
                    from,
                    &path,
                    ResolveOptions {
                        root_may_be_generated,
                        ..lookup
                    },
                );
                if found.defined
                    || !lookup.keeps_prelude
                    || !self.symbols.is(path[0], Class::PRELUDE)
                {
                    found.targets.into_iter().for_each(|target| all.add(target));
                }
                at = end;
            } else {
                at += 1;
            }
        }
        all.targets
    }
}
