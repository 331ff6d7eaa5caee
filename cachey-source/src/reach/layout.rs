//! Which parts of the layout can matter, for both ways of writing tokens.

use std::ops::Range;

use crate::program::grammar::{is_import, use_tree};
use crate::syntax::{Kind, Source, Sym, Symbols, symbol as s};

/// What a macro in the code turns into values, so that it counts after all.
#[derive(Clone, Copy, Default)]
pub(super) struct Observed {
    pub(super) docs: bool,
    pub(super) spacing: bool,
    pub(super) positions: bool,
    pub(super) path: bool,
    /// Every token in the arguments of macros.
    pub(super) arguments: bool,
}

impl Observed {
    /// Returns whether `name` is a standard macro that makes a value of the source.
    pub(super) fn add_macro(&mut self, name: Sym) -> bool {
        match name {
            s::LINE | s::COLUMN => self.positions = true,
            s::FILE => self.path = true,
            s::STRINGIFY => (self.spacing, self.docs) = (true, true),
            _ => return false,
        }
        true
    }

    pub(super) fn absorb(&mut self, other: Self) {
        self.docs |= other.docs;
        self.spacing |= other.spacing;
        self.positions |= other.positions;
        self.path |= other.path;
        self.arguments |= other.arguments;
    }
}

/// Cannot occur in UTF-8, so it ends a part unambiguously.
pub(super) const END: u8 = 0xff;
pub(super) const SPACE: u8 = 0xfe;

pub(super) fn push(out: &mut Vec<u8>, text: &str) {
    out.extend_from_slice(text.as_bytes());
    out.push(END);
}

/// Whether a space before this token parts `<<`, `>>` or `>=`, which the lexer leaves in pieces.
pub(super) fn splits_operator(source: &Source, at: usize, is_verbatim: bool) -> bool {
    match (source.sym_before(at), source.sym(at)) {
        (s::LESS, s::LESS) => true,
        (s::GREATER, s::GREATER | s::EQUALS) => is_verbatim,
        _ => false,
    }
}

/// Writes the run of imports that starts `range`, sorted, and returns the index after it.
pub(super) fn write_imports(
    symbols: &Symbols,
    source: &Source,
    mut range: Range<usize>,
    out: &mut Vec<u8>,
) -> usize {
    let mut imports = Vec::new();
    while !range.is_empty() && is_import(source, range.start) {
        let last = source
            .top_level(range.clone())
            .find(|&at| source.sym(at) == s::SEMICOLON);
        let end = last.map_or(range.end, |last| last + 1);
        use_tree(source, range.start + 1..end, Vec::new(), &mut imports);
        range.start = end;
    }
    let spell = |(path, name): &(Vec<Sym>, Sym)| {
        let mut line = b"use".to_vec();
        write_import(symbols, path, *name, &mut line);
        line
    };
    let mut lines: Vec<_> = imports.iter().map(spell).collect();
    lines.sort_unstable();
    out.extend(lines.concat());
    range.start
}

pub(super) fn write_import(symbols: &Symbols, path: &[Sym], name: Sym, out: &mut Vec<u8>) {
    for &word in path.iter().chain([&name]) {
        push(out, symbols.text(word));
    }
    out.push(u8::from(name == s::STAR));
}

/// Whether a formatter may add or remove this comma.
pub(super) fn is_optional_comma(source: &Source, at: usize, in_where: bool) -> bool {
    let opening = |close: usize| source.tokens[close].pair as usize;
    match source.sym(at + 1) {
        s::BRACKET_END | s::BRACE_END | s::GREATER | s::SEMICOLON => true,
        s::BRACE if in_where => true,
        s::PAREN_END => !may_be_one_tuple(source, opening(at + 1)),
        _ => {
            source.sym_before(at) == s::BRACE_END
                && source.sym_before(opening(at - 1)) == s::FAT_ARROW
        }
    }
}

/// Whether the token at `at` is the last of `keyword name<..>` or of `::<..>`.
pub(super) fn ends_generics_after(source: &Source, mut at: usize, keyword: Sym) -> bool {
    if source.sym(at) != s::GREATER {
        return false;
    }
    let mut depth = 0_u32;
    loop {
        match source.sym(at) {
            s::GREATER => depth += 1,
            s::LESS if depth == 1 => {
                return source.sym_before(at) == s::PATH_SEPARATOR
                    || source.sym(at.wrapping_sub(2)) == keyword;
            }
            s::LESS => depth -= 1,
            s::SEMICOLON => return false,
            _ if source.is(at, Kind::Close) => at = source.tokens[at].pair as usize,
            _ if source.is(at, Kind::Open) => return false,
            _ => {}
        }
        let Some(before) = at.checked_sub(1) else {
            return false;
        };
        at = before;
    }
}

/// Whether the parentheses that open at `open` may be `(x,)`, which is not `(x)`.
fn may_be_one_tuple(source: &Source, open: usize) -> bool {
    let before = open.wrapping_sub(1);
    let is_call = source.is(before, Kind::Ident)
        || source.sym(before) == s::SELF_TYPE
        || ends_generics_after(source, before, s::FN)
        || source.sym(before) == s::BANG && source.is(before.wrapping_sub(1), Kind::Ident);
    let count = |sym| {
        source
            .top_level(source.inside(open))
            .filter(|&at| source.sym(at) == sym)
            .count()
    };
    // Commas and colons between bars or angle brackets say nothing about the parentheses.
    let is_list = || {
        count(s::BAR) == 0 && (count(s::COLON) > 0 || count(s::LESS) == 0 && count(s::COMMA) > 1)
    };
    !is_call && !is_list()
}
