//! Whether code can be handed to a function from somewhere that it does not name.

use std::collections::HashSet;
use std::ops::Range;

use crate::program::{HOME, Item, ItemId, ItemKind, Lookup, Program, Target, Visibility};
use crate::syntax::{Source, Sym, symbol as s};

impl Program {
    /// Whether a static can be given a trait object or a function pointer at run time.
    pub(super) fn is_hook(&self, id: ItemId) -> bool {
        let item = &self.items[id];
        let source = self.source(item);
        let rest = item.head..item.tokens.end;
        let declared = item.head + 2
            ..source
                .find_outside_angles(rest, |sym| sym == s::EQUALS)
                .unwrap_or(item.tokens.end);
        let can_change = |source: &Source, at| {
            let word = source.spelling(at);
            ["Atomic", "Cell", "Dash", "Lock", "Mutex", "Once", "Swap"]
                .iter()
                .any(|part| word.contains(part))
                && !word.starts_with("Lazy")
        };
        self.type_has(id, declared.clone(), &is_code)
            && (source.sym(item.head + 1) == s::MUT || self.type_has(id, declared, &can_change))
    }

    /// Whether a token in `range` of an item is `wanted`, or one in any type that those name.
    fn type_has(
        &self,
        id: ItemId,
        range: Range<usize>,
        wanted: &dyn Fn(&Source, usize) -> bool,
    ) -> bool {
        let mut seen = HashSet::new();
        let mut pending = vec![(id, range)];
        while let Some((id, mut range)) = pending.pop() {
            let item = &self.items[id];
            let lookup = Lookup {
                made_root: true,
                made_rest: true,
                keeps_prelude: true,
                ..Lookup::default()
            };
            let targets = self.targets_in(&self.viewpoint(id), item.file, range.clone(), lookup);
            if range.any(|at| wanted(self.source(item), at)) {
                return true;
            }
            let named = targets.into_iter().filter_map(|target| match target {
                Target::Item(id) => Some(id),
                _ => None,
            });
            let definitions = item
                .expansion
                .iter()
                .flat_map(|made| made.definitions.iter().copied());
            for id in named.chain(definitions) {
                let item = &self.items[id];
                let may_be_type = matches!(
                    item.kind,
                    ItemKind::Type | ItemKind::Alias | ItemKind::Invocation | ItemKind::Macro
                );
                if may_be_type && seen.insert(id) {
                    pending.push((id, item.head + 1..item.tokens.end));
                }
            }
        }
        false
    }

    fn parameters(&self, function: &Item) -> Range<usize> {
        let source = self.source(function);
        source.inside(source.after_angles(function.head + 2, function.body))
    }

    /// Whether an argument can hold a trait object or a function pointer.
    pub(super) fn takes_code(&self, id: ItemId) -> bool {
        let item = &self.items[id];
        let parameters = self.parameters(item);
        let source = self.source(item);
        let takes_self = source.contains(parameters.clone(), s::SELF)
            || source.contains(parameters.clone(), s::SELF_TYPE);
        if self.type_has(id, parameters, &is_code) {
            return true;
        }
        let outers = self.parents(id).filter(|_| takes_self);
        let with_aliases = outers.flat_map(|outer| {
            let members = self.items[outer].members.iter().copied();
            members
                .filter(|&member| self.items[member].kind == ItemKind::Alias)
                .chain([outer])
        });
        with_aliases
            .into_iter()
            .any(|id| self.type_has(id, self.items[id].head..self.items[id].tokens.end, &is_code))
    }

    /// Whether a function has type parameters, or may have where a macro puts it.
    pub(super) fn may_be_generic(&self, id: ItemId) -> bool {
        let item = &self.items[id];
        let by_parent = |parent: &Item| match parent.kind {
            ItemKind::TraitImpl | ItemKind::InherentImpl => {
                !self.type_parameters(parent).is_empty()
            }
            ItemKind::Trait => true,
            _ => parent.expansion.as_ref().is_some_and(|made| {
                made.is_foreign || made.outline.has_trait || !made.outline.impl_headers.is_empty()
            }),
        };
        !self.type_parameters(item).is_empty()
            || self.source(item).contains(self.parameters(item), s::IMPL)
            || self.parents(id).any(|outer| by_parent(&self.items[outer]))
    }

    /// Whether another crate can supply a function's types or arguments, directly or through callers
    /// that pass on their own.
    pub(super) fn is_open(&self, function: ItemId) -> bool {
        if self.build.is_program {
            return false;
        }
        let mut passers = vec![function];
        let mut next = 0;
        while let Some(&id) = passers.get(next) {
            next += 1;
            let passer = &self.items[id];
            let is_plain = passer
                .parent
                .is_none_or(|parent| self.items[parent].kind == ItemKind::InherentImpl);
            if passer.visibility == Visibility::Public || !is_plain {
                return true;
            }
            for user in (0..self.items.len()).filter(|&user| self.crate_id(user) == HOME) {
                match self.usage(user, passer.name) {
                    Usage::Escapes => return true,
                    Usage::PassesOn if !passers.contains(&user) => passers.push(user),
                    Usage::PassesOn | Usage::Closed => {}
                }
            }
        }
        false
    }

    fn usage(&self, user: ItemId, function: Sym) -> Usage {
        let item = &self.items[user];
        let source = self.source(item);
        if item.kind == ItemKind::Import
            && item.path.last() == Some(&function)
            && item.name != function
        {
            return Usage::Escapes;
        }
        // A macro call in a body is among its function's tokens.
        let is_covered = item.expansion.is_some() && self.scopes[item.scope].block.is_some();
        if is_covered
            || matches!(item.kind, ItemKind::Expression | ItemKind::Module)
            || !source.contains(item.tokens.clone(), function)
        {
            return Usage::Closed;
        }
        let is_use = |&at: &usize| {
            source.sym(at) == function
                && source.sym_before(at) != s::FN
                && source.sym(at + 1) != s::COLON
        };
        let uses: Vec<usize> = item.tokens.clone().filter(is_use).collect();
        let only_calls = uses
            .iter()
            .all(|&at| matches!(source.sym(at + 1), s::PAREN | s::PATH_SEPARATOR));
        let signature = item.head + 1..item.body;
        let may_return_closure = source.contains(signature.clone(), s::FN)
            || source
                .names(signature)
                .any(|name| self.symbols.text(name).starts_with("Fn"));
        if uses.is_empty() {
            Usage::Closed
        } else if item.kind != ItemKind::Function || !only_calls || may_return_closure {
            Usage::Escapes
        } else if self.may_be_generic(user) || self.takes_code(user) {
            Usage::PassesOn
        } else {
            Usage::Closed
        }
    }
}

/// How an item uses a function that can be given code.
enum Usage {
    /// Not at all, or only with code of this crate.
    Closed,
    /// With code that the item may itself be given.
    PassesOn,
    /// In a way that cannot be followed.
    Escapes,
}

fn is_code(source: &Source, at: usize) -> bool {
    match source.sym(at) {
        s::DYN => true,
        s::FN => {
            source.sym(at + 1) == s::PAREN && source.spelling(at.wrapping_sub(2)) != "PhantomData"
        }
        _ => false,
    }
}
