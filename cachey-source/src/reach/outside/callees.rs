//! What a path or a method's name in a body stands for.

use std::collections::HashMap;

use crate::harmless::lists;
use crate::program::{ItemId, ItemKind, LexicalScope, Resolution, ResolveOptions, Target};
use crate::reach::graph::Graph;
use crate::syntax::{Class, Sym, symbol as s};

/// Items in sight that a name may stand for.
#[derive(Default)]
pub(super) struct Callees {
    /// Those that the path leads to.
    pub(super) named: Vec<ItemId>,
    /// Members that only share the name. They count if the function reaches their types.
    pub(super) alike: Vec<ItemId>,
}

impl Graph {
    pub(super) fn members_named(&self, name: Sym) -> &[ItemId] {
        let program = &self.program;
        let members = self.bodies.members.get_or_init(|| {
            let mut members: HashMap<_, Vec<_>> = HashMap::new();
            for id in (0..program.written).filter(|&id| program.container(id).is_some()) {
                members.entry(program.items[id].name).or_default().push(id);
            }
            members
        });
        members.get(&name).map_or(&[], Vec::as_slice)
    }

    /// The name of the type whose impl holds an item.
    pub(super) fn own_type(&self, id: ItemId) -> Option<Sym> {
        let program = &self.program;
        let header = &program.items[program.container(id)?];
        if header.kind == ItemKind::Trait {
            return None;
        }
        let (path, _) = program
            .source(header)
            .path(program.impl_parts(header).1.start);
        path.last().copied()
    }

    /// The members called `name` of the type called `owner`, or else all of that name.
    pub(super) fn members_of(&self, owner: Option<Sym>, name: Sym) -> Callees {
        let all = self.members_named(name);
        let is_own = |id: &ItemId| owner.is_some() && self.own_type(*id) == owner;
        let named: Vec<_> = all.iter().copied().filter(is_own).collect();
        let alike = if named.is_empty() {
            all.to_vec()
        } else {
            Vec::new()
        };
        Callees { named, alike }
    }

    pub(super) fn lookup(&self, scope: &LexicalScope, path: &[Sym], macros: bool) -> Resolution {
        let options = ResolveOptions {
            macros,
            ..ResolveOptions::default()
        };
        self.program.resolve(scope, path, options)
    }

    pub(super) fn callees(&self, path: &[Sym], found: &Resolution) -> Callees {
        use ItemKind::{Alias, Constant, Function, Macro, Static, Trait, Type};
        let program = &self.program;
        let of_kinds = |kinds: &'static [ItemKind]| {
            found
                .items()
                .filter(move |&id| kinds.contains(&program.items[id].kind))
        };
        let named: Vec<_> = of_kinds(&[Function, Constant, Static, Macro]).collect();
        let (true, &[.., owner, name]) = (named.is_empty(), path) else {
            return Callees {
                named,
                alike: Vec::new(),
            };
        };
        if let Some(id) = of_kinds(&[Type]).next() {
            return self.members_of(Some(program.items[id].name), name);
        }
        let is_foreign = |target: &Target| matches!(target, Target::Std(_) | Target::Library(_));
        let may_be_ours = of_kinds(&[Alias, Trait]).next().is_some()
            || lists("Default From FromStr TryFrom", program.symbols.text(owner))
            || !(found.defined
                || program.symbols.is(owner, Class::PRELUDE)
                || found.targets.iter().any(is_foreign));
        let mut callees = self.members_of(Some(owner), name);
        callees.alike.retain(|_| may_be_ours);
        callees
    }

    /// The ways to write a path without the imports that it goes through.
    pub(super) fn spelled_out<'a>(&'a self, path: &[Sym], found: &Resolution) -> Vec<Vec<&'a str>> {
        let program = &self.program;
        let mut all = Vec::new();
        for import in found.via.iter().map(|&id| &program.items[id]) {
            let rest = match path.iter().position(|&segment| segment == import.name) {
                _ if import.kind != ItemKind::Import => continue,
                Some(at) => &path[at + 1..],
                None if import.name == s::STAR => path,
                None => continue,
            };
            all.push([&import.path, rest].concat());
        }
        all.push(path.to_vec());
        let words = |path: Vec<Sym>| {
            let segments = path
                .into_iter()
                .filter(|&segment| segment != s::PATH_SEPARATOR);
            segments
                .map(|segment| program.symbols.text(segment))
                .collect()
        };
        all.into_iter().map(words).collect()
    }
}
