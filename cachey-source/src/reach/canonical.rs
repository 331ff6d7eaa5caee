//! Writes tokens in one form for all the layouts that a formatter may give them.

use std::ops::Range;

use super::layout::{
    END, Observed, SPACE, ends_generics_after, is_optional_comma, push, splits_operator,
    write_imports,
};
use crate::program::grammar::{after_item, is_import, is_one_expression};
use crate::program::{ItemKind, Program, counted_options, is_inert, is_unversioned};
use crate::syntax::{Class, Kind, Source, Sym, symbol as s};

pub(super) fn write(
    program: &Program,
    source: &Source,
    range: Range<usize>,
    observed: Observed,
    out: &mut Vec<u8>,
) {
    let mut writer = Writer {
        program,
        source,
        observed,
        next_doc: source.docs.partition_point(|doc| doc.before < range.start),
        last: s::NONE,
        out,
    };
    if observed.spacing {
        writer.verbatim(range);
    } else {
        writer.code(range);
    }
}

struct Writer<'a> {
    program: &'a Program,
    source: &'a Source,
    observed: Observed,
    next_doc: usize,
    /// The token written last.
    last: Sym,
    out: &'a mut Vec<u8>,
}

/// What is known about the tokens so far in one group.
#[derive(Default)]
struct Level {
    in_match: bool,
    in_where: bool,
    /// The bar that ends the parameters of the closure that was started.
    closing_bar: Option<usize>,
    /// A semicolon that changes nothing.
    needless: Option<usize>,
}

impl Writer<'_> {
    fn token(&mut self, at: usize, is_verbatim: bool) {
        let (source, token) = (self.source, self.source.tokens[at]);
        while self.observed.docs
            && let Some(doc) = source
                .docs
                .get(self.next_doc)
                .filter(|doc| doc.before <= at)
        {
            push(self.out, &source.text[doc.text.clone()]);
            self.next_doc += 1;
        }
        if (self.observed.spacing || matches!(token.sym, s::LESS | s::GREATER | s::EQUALS))
            && at > 0
            && source.tokens[at - 1].end != token.start
            && (self.observed.spacing && self.last != s::NONE
                || splits_operator(source, at, is_verbatim))
        {
            self.out.push(SPACE);
        }
        let text = &source.text.as_bytes()[token.start as usize..token.end as usize];
        self.out.extend_from_slice(text);
        self.out.push(END);
        // No symbol stands for "some token".
        self.last = if token.sym.0 == s::NONE.0 {
            s::DOT
        } else {
            token.sym
        };
    }

    fn mark(&mut self, mark: Sym) {
        self.out.extend([mark.0 as u8, END]);
        self.last = mark;
    }

    /// A macro can match on any token, so none is left out.
    fn verbatim(&mut self, range: Range<usize>) {
        range.for_each(|at| self.token(at, true));
    }

    fn code(&mut self, range: Range<usize>) {
        let mut level = Level::default();
        let mut at = range.start;
        while at < range.end {
            let token = self.source.tokens[at];
            at = match token.kind {
                Kind::Punct | Kind::Keyword => self.mark_or_keyword(at..range.end, &mut level),
                Kind::Open => {
                    level.in_where &= token.sym != s::BRACE;
                    self.token(at, false);
                    self.code(at + 1..token.pair as usize);
                    self.token(token.pair as usize, false);
                    token.pair as usize + 1
                }
                _ => {
                    self.token(at, false);
                    at + 1
                }
            };
        }
    }

    /// Writes what starts `rest`, and returns the index after it.
    fn mark_or_keyword(&mut self, rest: Range<usize>, level: &mut Level) -> usize {
        let (source, at) = (self.source, rest.start);
        let find = |wanted: fn(Sym) -> bool| {
            let mut later = source.top_level(at + 1..rest.end);
            later.find(|&at| wanted(source.sym(at)))
        };
        let starts_statement = || {
            matches!(
                source.sym_before(at),
                s::BRACE | s::BRACE_END | s::SEMICOLON
            )
        };
        match source.tokens[at].sym {
            s::HASH => {
                if let Some(after) = self.attribute(rest.clone()) {
                    return after;
                }
            }
            s::BANG if source.is(at.wrapping_sub(1), Kind::Ident) => return self.macro_call(at),
            s::COMMA if level.in_match && self.last == s::BRACE_END => return at + 1,
            s::COMMA if is_needless_comma(source, at, level.in_where) => return at + 1,
            s::SEMICOLON => {
                level.in_where = false;
                if level.needless == Some(at)
                    || matches!(source.sym_before(at), s::BRACE | s::SEMICOLON)
                {
                    return at + 1;
                }
            }
            s::RETURN | s::BREAK | s::CONTINUE if starts_statement() => {
                let end = find(|sym| sym == s::SEMICOLON);
                level.needless = end.filter(|&end| source.sym(end + 1) == s::BRACE_END);
            }
            s::FOR | s::WHILE if starts_statement() => {
                level.needless = find(|sym| sym == s::BRACE).map(|body| source.after(body));
            }
            // An attribute or `pub` belongs to one import, which then keeps its place.
            s::USE
                if is_import(source, at)
                    && !matches!(source.sym_before(at), s::BRACKET_END | s::PUB) =>
            {
                self.last = s::SEMICOLON;
                return write_imports(&self.program.symbols, source, rest, self.out);
            }
            s::EXTERN if source.spelling(at + 1) == "\"C\"" => {
                self.token(at, false);
                return at + 2;
            }
            s::WHERE => level.in_where = true,
            s::FAT_ARROW => {
                level.in_match = true;
                self.token(at, false);
                return self.arm(at + 1..rest.end);
            }
            bars @ (s::BAR | s::BARS) => {
                let starts = !ends_expression(source, at.wrapping_sub(1));
                if level.closing_bar == Some(at) || bars == s::BARS && starts {
                    self.token(at, false);
                    return self.body(at + 1..rest.end);
                }
                let end = |sym| matches!(sym, s::COMMA | s::FAT_ARROW | s::SEMICOLON);
                if matches!(source.sym_before(at), s::BRACE | s::COMMA)
                    && find(end).is_some_and(|end| source.sym(end) == s::FAT_ARROW)
                {
                    // A pattern may start with a bar.
                    return at + 1;
                }
                if starts {
                    level.closing_bar =
                        find(|sym| matches!(sym, s::BAR | s::FAT_ARROW | s::SEMICOLON));
                }
            }
            _ => {}
        }
        self.token(at, false);
        at + 1
    }

    /// Writes the body that starts `rest` if it has braces that it does not need.
    fn body(&mut self, rest: Range<usize>) -> usize {
        let (source, at) = (self.source, rest.start);
        let after = source.after(at);
        let is_whole = after == rest.end || matches!(source.sym(after), s::COMMA | s::SEMICOLON);
        if is_whole && self.unbrace(rest) {
            after
        } else {
            at
        }
    }

    /// The same for an arm, which needs no comma after a brace.
    fn arm(&mut self, rest: Range<usize>) -> usize {
        let (source, at) = (self.source, rest.start);
        let mut after = source.after(at);
        if matches!(source.sym(after), s::DOT | s::QUESTION) || !self.unbrace(rest.clone()) {
            return at;
        }
        after += usize::from(source.sym(after) == s::COMMA);
        if after < rest.end && self.last != s::BRACE_END {
            self.mark(s::COMMA);
        }
        after
    }

    fn unbrace(&mut self, rest: Range<usize>) -> bool {
        let inside = self.source.inside(rest.start);
        let is_needless = !rest.is_empty()
            && self.source.sym(rest.start) == s::BRACE
            && is_one_expression(self.source, inside.clone());
        if is_needless {
            let start = self.body(inside.clone());
            self.code(start..inside.end);
        }
        is_needless
    }

    /// Deals with an attribute that is not simply written, and returns the index after it.
    fn attribute(&mut self, rest: Range<usize>) -> Option<usize> {
        let (source, symbols) = (self.source, &self.program.symbols);
        let open = rest.start + 1 + usize::from(source.sym(rest.start + 1) == s::BANG);
        if source.sym(open) != s::BRACKET {
            return None;
        }
        let is_read = self.observed.docs && symbols.is(source.sym(open + 1), Class::DESCRIPTION);
        if is_inert(symbols, source, open + 1) && !is_read {
            return Some(source.after(open));
        }
        if is_unversioned(source, open + 1) {
            return after_item(source, rest.start, rest.end);
        }
        let (path, arguments) = source.path(open + 1);
        if path.last() == Some(&s::MEMOIZE) {
            push(self.out, "#memoize");
            for option in counted_options(source, arguments) {
                if source.spelling(option.start) == "batch" && option.len() == 3 {
                    self.verbatim(option);
                } else {
                    self.code(option);
                }
                self.mark(s::COMMA);
            }
            return Some(source.after(open));
        }
        if source.sym(open + 1) != s::DERIVE || source.sym(open + 2) != s::PAREN {
            return None;
        }
        // A formatter merges neighbouring lists of derives.
        for derive in source.parts(source.inside(open + 2)) {
            push(self.out, "#derive");
            self.verbatim(derive);
        }
        Some(source.after(open))
    }

    /// Writes a call or a definition from its `!`, and returns the index after it.
    fn macro_call(&mut self, bang: usize) -> usize {
        let source = self.source;
        let name = source.sym(bang - 1);
        self.token(bang, false);
        if name == s::MACRO_RULES && source.is(bang + 2, Kind::Open) {
            self.token(bang + 1, false);
            self.rules(source.inside(bang + 2));
            return source.after(bang + 2);
        }
        if !source.is(bang + 1, Kind::Open) {
            return bang + 1;
        }
        // No macro sees its own delimiters.
        let arguments = source.inside(bang + 1);
        self.mark(s::PAREN);
        if self.program.symbols.is(name, Class::STD_MACRO) {
            self.code(arguments);
        } else if !self.observed.arguments && self.program.takes_plain_code(name) {
            self.code(arguments.clone());
            if source.sym_before(arguments.end) == s::COMMA {
                self.mark(s::COMMA);
            }
        } else {
            self.verbatim(arguments);
        }
        self.mark(s::PAREN_END);
        source.after(bang + 1)
    }

    fn rules(&mut self, rules: Range<usize>) {
        let source = self.source;
        for at in source
            .top_level(rules)
            .filter(|&at| source.is(at, Kind::Open))
        {
            let inside = source.inside(at);
            let repeats = |at| source.sym(at) == s::DOLLAR && source.sym(at + 1) == s::PAREN;
            self.mark(s::BRACE);
            if source.sym_before(at) == s::FAT_ARROW && !inside.clone().any(repeats) {
                self.code(inside);
            } else {
                self.verbatim(inside);
            }
            self.mark(s::BRACE_END);
        }
    }
}

impl Program {
    /// Whether every macro of this name takes only whole expressions, types and the like, and so
    /// cannot tell how they are laid out.
    fn takes_plain_code(&self, name: Sym) -> bool {
        let definitions = self
            .crates
            .iter()
            .filter_map(|krate| krate.macros.get(&name));
        let mut definitions = definitions.flatten().map(|&id| &self.items[id]).peekable();
        if definitions.peek().is_none() {
            return self.symbols.is(name, Class::WRAPPER_MACRO)
                && self.symbols.text(name) != "ensure";
        }
        definitions.all(|definition| {
            let source = self.source(definition);
            let rules = source.top_level(source.inside(definition.body));
            let matchers = rules.filter(|&at| source.sym(source.after(at)) == s::FAT_ARROW);
            let is_plain = |at| match source.sym(at) {
                s::TT | s::BAR | s::BARS | s::HASH | s::BRACE | s::BRACKET | s::GREATER => false,
                s::PAREN => source.sym_before(at) == s::DOLLAR,
                _ => true,
            };
            definition.kind == ItemKind::Macro
                && matchers.flat_map(|at| source.inside(at)).all(is_plain)
        })
    }
}

/// Whether a bar after this token is an operator, rather than the start of a closure.
fn ends_expression(source: &Source, at: usize) -> bool {
    match source.tokens.get(at).map(|token| token.kind) {
        Some(Kind::Punct) => matches!(source.sym(at), s::QUESTION | s::GREATER),
        Some(Kind::Keyword) => !matches!(source.spelling(at), "async" | "move" | "mut" | "return"),
        Some(Kind::Open) | None => false,
        Some(_) => true,
    }
}

fn is_needless_comma(source: &Source, at: usize, in_where: bool) -> bool {
    if is_optional_comma(source, at, in_where) || in_where && source.sym(at + 1) == s::EQUALS {
        return true;
    }
    if source.sym(at + 1) != s::PAREN_END {
        return false;
    }
    // Only a tuple of one needs its comma.
    let open = source.tokens[at + 1].pair as usize;
    let is_call = match source.sym_before(open) {
        s::FN | s::QUESTION | s::SELF => true,
        s::PAREN_END => source.sym_before(source.tokens[open - 1].pair as usize) != s::PUB,
        _ => false,
    };
    is_call
        || ends_generics_after(source, open.wrapping_sub(1), s::STRUCT)
        || has_separator(source, open + 1..at)
}

/// Whether a comma in `range` parts two elements, as one between bars or angle brackets does not.
fn has_separator(source: &Source, range: Range<usize>) -> bool {
    let mut at = range.start;
    while at < range.end {
        let mut rest = source.top_level(at + 1..range.end);
        at = match source.sym(at) {
            s::COMMA => return true,
            s::BAR if !ends_expression(source, at - 1) => {
                rest.find(|&at| source.sym(at) == s::BAR)
                    .unwrap_or(range.end)
                    + 1
            }
            s::LESS if rest.any(|at| source.sym(at) == s::GREATER) => {
                source.after_angles(at, range.end)
            }
            _ => source.after(at),
        };
    }
    false
}
