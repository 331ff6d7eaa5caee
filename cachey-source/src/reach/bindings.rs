//! The names that an item introduces itself.

use super::references::distinct;
use crate::program::{ItemId, Program};
use crate::syntax::{Class, Sym, symbol as s};

pub(super) struct Bindings {
    pub(super) names: Vec<Sym>,
    /// By position, since a variant often holds a type of the same name.
    pub(super) variants: Vec<usize>,
}

impl Bindings {
    pub(super) fn of(program: &Program, id: ItemId) -> Self {
        let item = &program.items[id];
        let source = program.source(item);
        let is_binding = |&at: &usize| {
            let is_variable = source.sym(at + 1) != s::PAREN
                && !program.symbols.is(source.sym(at), Class::CAPITAL);
            source.sym(at + 1) == s::COLON
                || matches!(source.sym_before(at), s::LET | s::FOR) && is_variable
        };
        let bindings = item.tokens.clone().filter(is_binding);
        let mut names: Vec<Sym> = bindings.map(|at| source.sym(at)).collect();
        for owner in [Some(id), program.container(id)].into_iter().flatten() {
            names.extend(program.type_parameters(&program.items[owner]));
        }
        let mut variants = Vec::new();
        if source.sym(item.head) == s::ENUM {
            let starts =
                |&at: &usize| matches!(source.sym_before(at), s::BRACE | s::COMMA | s::BRACKET_END);
            variants.extend(source.top_level(source.inside(item.body)).filter(starts));
        }
        Self {
            names: distinct(names),
            variants,
        }
    }
}
