//! What code does when it runs that no version covers. None of this is part of a digest.

use crate::program::{ItemId, ItemKind, Program};
use crate::syntax::{Class, Sym, symbol as s};

/// What one item does, judged by its words.
#[derive(Default)]
pub(super) struct RuntimeUse {
    /// It may hand work to another thread or task.
    pub(super) may_spawn: bool,
    pub(super) names_input_file: bool,
    /// It may have to do with a file or a variable, and so calls for a closer look.
    pub(super) may_read: bool,
    pub(super) reads_clock: bool,
    /// It is a macro that makes memoized functions, or it holds a `Closure`, which may call any.
    pub(super) hides_calls: bool,
}

impl RuntimeUse {
    pub(super) fn of(program: &Program, id: ItemId) -> Self {
        let item = &program.items[id];
        let source = program.source(item);
        let is_telling = |&name: &Sym| program.symbols.is(name, Class::RUNTIME);
        let mut found = Self {
            may_read: item.path.iter().any(is_telling),
            ..Self::default()
        };
        let mut at = item.tokens.start;
        while at < item.tokens.end {
            let name = source.tokens[at].sym;
            if is_telling(&name) {
                match source.spelling(at) {
                    "memoize" => found.hides_calls |= item.kind == ItemKind::Macro,
                    "Closure" => (found.hides_calls, found.may_read) = (true, true),
                    "InputFile" => (found.names_input_file, found.may_read) = (true, true),
                    "now" | "now_utc" | "now_local" => {
                        found.reads_clock |= source.sym_before(at) == s::PATH_SEPARATOR;
                    }
                    _ if program.symbols.is(name, Class::HANDS_OVER) => found.may_spawn = true,
                    _ => found.may_read = true,
                }
            }
            at += 1;
        }
        found
    }
}
