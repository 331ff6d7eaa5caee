//! Whether code can be handed to a function from somewhere that it does not name.

use crate::program::{ItemId, ItemKind, LOCAL_CRATE, Program, Visibility};
use crate::syntax::{Sym, symbol as s};

impl Program {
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
            for user in (0..self.items.len()).filter(|&user| self.crate_id(user) == LOCAL_CRATE) {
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
        let is_given_code = || {
            let inputs = self.types_within(self.input_types(user));
            self.holds_code(&inputs) || self.leads_to_worker(&inputs)
        };
        if uses.is_empty() {
            Usage::Closed
        } else if item.kind != ItemKind::Function || !only_calls || may_return_closure {
            Usage::Escapes
        } else if self.may_be_generic(user) || is_given_code() {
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
