//! What a macro's definition or arguments may expand to, judged without expanding them.

use std::ops::Range;

use super::attributes::{Attributes, are_plain_derives};
use super::krate::{Crate, FileId};
use crate::syntax::{Class, Kind, Source, Sym, Symbols, symbol as s};

#[derive(Clone, Default)]
pub(crate) struct MacroSummary {
    /// Names that it defines as written.
    pub(crate) names: Vec<Sym>,
    /// It defines names that it is given.
    pub(crate) takes_names: bool,
    pub(crate) impl_headers: Vec<(FileId, Range<usize>)>,
    /// The arguments of the macros that it calls outside a function.
    pub(crate) passed_on: Vec<(FileId, Range<usize>)>,
    /// It has an attribute or a derive that may define anything and read documentation.
    pub(crate) has_opaque: bool,
    pub(crate) has_trait: bool,
    pub(crate) has_use: bool,
    pub(crate) has_glob: bool,
    /// It makes a module and writes out its items.
    pub(crate) has_module: bool,
    /// It declares a module whose items are in another file.
    pub(crate) has_module_file: bool,
    pub(crate) has_macro: bool,
    /// It brings in a file in a way that cannot be followed.
    pub(crate) hides_file: bool,
    /// It joins what it is given into paths.
    pub(crate) splices: bool,
    /// It calls a macro whose name it is given.
    pub(crate) calls_given: bool,
    /// The macros that it calls, and whether it does so outside a function.
    pub(crate) calls: Vec<(Vec<Sym>, bool)>,
}

impl MacroSummary {
    pub(crate) fn of(
        krate: &Crate,
        symbols: &Symbols,
        file: FileId,
        source: &Source,
        range: Range<usize>,
    ) -> Self {
        let mut summary = Self::default();
        let mut function_body = 0..0;
        for at in range.clone() {
            let outside = !function_body.contains(&at);
            let until = |ends: fn(Sym) -> bool| {
                let mut rest = source.top_level(at..range.end);
                rest.find(|&at| ends(source.sym(at)) || source.is(at, Kind::Close))
                    .unwrap_or(range.end)
            };
            let body = || until(|sym| matches!(sym, s::BRACE | s::SEMICOLON));
            match source.sym(at) {
                s::IMPL if starts_item(source, at) => summary.impl_headers.push((file, at..body())),
                // An attribute that it is given is judged among the call's arguments.
                s::HASH if source.sym(at + 1) == s::BRACKET && source.sym(at + 2) != s::DOLLAR => {
                    let attribute = at..source.after(at + 1);
                    summary.has_opaque |=
                        Attributes::read(krate, symbols, source, attribute).opaque;
                }
                s::DERIVE
                    if source.sym_before(at) != s::BRACKET && source.sym(at + 1) == s::PAREN =>
                {
                    summary.has_opaque |= !are_plain_derives(symbols, source, at + 1);
                }
                s::PATH_SEPARATOR => {
                    summary.splices |= source.sym(at + 1) == s::DOLLAR
                        || source.sym(at.wrapping_sub(2)) == s::DOLLAR
                            && source.sym(at - 1) != s::CRATE
                        || source.sym_before(at) == s::PAREN_END;
                }
                s::USE => {
                    let tree = at..until(|sym| sym == s::SEMICOLON);
                    summary.splices |= source.contains(tree.clone(), s::DOLLAR);
                    if outside {
                        summary.has_use = true;
                        summary.has_glob |= tree.clone().any(|at| {
                            source.sym(at) == s::STAR && source.sym_before(at) != s::PAREN_END
                        });
                        summary.mention(source, tree);
                    }
                }
                s::MACRO_RULES => {
                    summary.has_macro = true;
                    summary.define(source, at + 2);
                }
                s::MOD if outside => {
                    if source.sym(body()) != s::SEMICOLON {
                        summary.has_module = true;
                    } else {
                        summary.has_module_file = true;
                        summary.hides_file |= range
                            .clone()
                            .any(|at| source.sym(at) == s::PATH && source.sym(at + 1) == s::EQUALS);
                    }
                    summary.define(source, at + 1);
                }
                keyword @ (s::FN
                | s::STRUCT
                | s::ENUM
                | s::UNION
                | s::CONST
                | s::STATIC
                | s::TYPE
                | s::TRAIT)
                    if outside =>
                {
                    summary.has_trait |= keyword == s::TRAIT;
                    let name = at + 1 + usize::from(matches!(source.sym(at + 1), s::MUT | s::REF));
                    summary.define(source, name);
                    if keyword == s::FN && source.sym(name) != s::PAREN {
                        function_body = source.inside(body());
                    }
                }
                name if source.is(at, Kind::Ident) && source.calls_macro(at + 1) => {
                    summary.calls_given |= source.sym_before(at) == s::DOLLAR;
                    summary.hides_file |= outside && name == s::INCLUDE;
                    if !symbols.is(name, Class::STD_MACRO) {
                        summary.calls.push((path_ending_at(source, at), outside));
                        if outside {
                            summary.mention(source, source.inside(at + 2));
                            summary.passed_on.push((file, source.inside(at + 2)));
                        }
                    }
                }
                _ => {}
            }
        }
        summary
    }

    fn define(&mut self, source: &Source, at: usize) {
        if source.is(at, Kind::Ident) {
            self.names.push(source.sym(at));
        }
        self.takes_names |= source.sym(at) == s::DOLLAR && source.sym(at + 1) != s::CRATE;
    }

    /// Any name in `range` may end up being defined.
    fn mention(&mut self, source: &Source, range: Range<usize>) {
        let is_written = |&at: &usize| {
            source.sym_before(at) != s::DOLLAR && source.sym(at + 1) != s::PATH_SEPARATOR
        };
        for at in range.filter(is_written) {
            self.define(source, at);
        }
    }

    pub(crate) fn absorb(&mut self, other: &Self) {
        self.names.extend(&other.names);
        self.impl_headers.extend_from_slice(&other.impl_headers);
        self.passed_on.extend_from_slice(&other.passed_on);
        self.has_opaque |= other.has_opaque;
        self.takes_names |= other.takes_names;
        self.has_trait |= other.has_trait;
        self.has_use |= other.has_use;
        self.has_glob |= other.has_glob;
        self.has_module |= other.has_module;
        self.has_module_file |= other.has_module_file;
        self.has_macro |= other.has_macro;
        self.hides_file |= other.hides_file;
        self.splices |= other.splices;
    }
}

/// Tells `impl Trait for Type` from the type `impl Trait`.
fn starts_item(source: &Source, at: usize) -> bool {
    match source.sym_before(at) {
        s::ARROW | s::COLON | s::AMPERSAND | s::LESS | s::MUT | s::EQUALS => false,
        _ => !source.is(at.wrapping_sub(1), Kind::Lifetime),
    }
}

fn path_ending_at(source: &Source, mut at: usize) -> Vec<Sym> {
    while source.sym_before(at) == s::PATH_SEPARATOR && source.starts_path(at.wrapping_sub(2)) {
        at -= 2;
    }
    source.path(at).0
}
