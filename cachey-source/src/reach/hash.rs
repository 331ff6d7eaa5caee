//! Hashes tokens so that layout, comments and lints do not count.

use std::ops::Range;

use crate::program::grammar::{is_import, use_tree};
use crate::program::{FileId, ItemId, ItemKind, Program, ScopeId};
use crate::syntax::{Class, Kind, Source, Sym, symbol as s};

/// What a macro in the code turns into values, so that it counts after all.
#[derive(Clone, Copy, Default)]
pub(super) struct Visible {
    pub(super) docs: bool,
    pub(super) spacing: bool,
    pub(super) positions: bool,
    pub(super) path: bool,
}

impl Visible {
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
    }
}

/// Cannot occur in UTF-8, so it ends a part unambiguously.
const END: u8 = 0xff;
const SPACE: u8 = 0xfe;

pub(super) fn push(out: &mut Vec<u8>, text: &str) {
    out.extend_from_slice(text.as_bytes());
    out.push(END);
}

impl Program {
    /// The tokens that count: all of them, or for a function with a `version`, those before its body.
    pub(super) fn counted_tokens(&self, id: ItemId) -> Range<usize> {
        let item = &self.items[id];
        let is_labelled = item.attributes.labelled && item.kind == ItemKind::Function;
        item.tokens.start..if is_labelled {
            item.body
        } else {
            item.tokens.end
        }
    }

    /// Writes an item together with where it is, so that exchanging two bodies is a change.
    pub(super) fn write_item(&self, id: ItemId, visible: Visible, out: &mut Vec<u8>) {
        self.write_own(id, visible, out);
        if let Some(parent) = self.items[id].parent {
            match self.container(id) {
                Some(header) => self.write_own(header, Visible::default(), out),
                // A parent is always reached too, so a name for it is enough.
                None => out.extend_from_slice(self.own_hash(parent).as_bytes()),
            }
        }
        self.write_scope(self.items[id].scope, out);
    }

    pub(super) fn own_hash(&self, id: ItemId) -> blake3::Hash {
        *self.items[id].own_hash.get_or_init(|| {
            let mut out = Vec::new();
            self.write_own(id, Visible::default(), &mut out);
            blake3::hash(&out)
        })
    }

    fn write_own(&self, id: ItemId, visible: Visible, out: &mut Vec<u8>) {
        let item = &self.items[id];
        self.write_tokens(item.file, self.counted_tokens(id), visible, out);
        if item.kind == ItemKind::Import {
            self.write_import(&item.path, item.name, out);
        }
        out.push(END);
    }

    fn write_scope(&self, scope: ScopeId, out: &mut Vec<u8>) {
        push(out, &self.scopes[scope].prefix);
        for scope in std::iter::successors(Some(&self.scopes[scope]), |scope| {
            Some(&self.scopes[scope.parent?])
        }) {
            let header = scope.block.and_then(|(owner, _)| self.container(owner));
            for &item in scope.context.iter().chain(&header) {
                out.extend_from_slice(self.own_hash(item).as_bytes());
            }
            if let Some((_, ordinal)) = scope.block {
                push(out, &ordinal.to_string());
            }
        }
    }

    pub(super) fn write_tokens(
        &self,
        file: FileId,
        range: Range<usize>,
        visible: Visible,
        out: &mut Vec<u8>,
    ) {
        let source = &*self.files[file].source;
        if visible.path {
            push(out, &self.files[file].path.to_string_lossy());
        }
        if visible.positions && !range.is_empty() {
            // Where it starts and how it is laid out fix the position of every token.
            let (first, last) = (source.tokens[range.start], source.tokens[range.end - 1]);
            push(out, &format!("{:?}", source.position(range.start)));
            return push(out, &source.text[first.start as usize..last.end as usize]);
        }
        let first_doc = source.docs.partition_point(|doc| doc.before < range.start);
        let mut docs = source.docs[first_doc..].iter().peekable();
        // A macro can match on any token, so inside its arguments none is left out.
        let mut verbatim_until = if visible.spacing { range.end } else { 0 };
        let mut in_where = false;
        let mut at = range.start;
        while at < range.end {
            let token = source.tokens[at];
            let verbatim = at < verbatim_until;
            while visible.docs
                && let Some(doc) = docs.next_if(|doc| doc.before <= at)
            {
                push(out, &source.text[doc.text.clone()]);
            }
            match token.sym {
                s::HASH if !verbatim => {
                    let open = at + 1 + usize::from(source.sym(at + 1) == s::BANG);
                    let name = source.sym(open + 1);
                    if source.sym(open) == s::BRACKET
                        && self.symbols.is(name, Class::REMARK)
                        && !(name == s::DOC && visible.docs)
                    {
                        at = source.after(open);
                        continue;
                    }
                }
                s::COMMA if !verbatim && self.is_optional_comma(source, at, in_where) => {
                    at += 1;
                    continue;
                }
                s::BANG if !verbatim && source.is(at.wrapping_sub(1), Kind::Name) => {
                    let name = source.sym(at - 1);
                    if !self.symbols.is(name, Class::STD_MACRO) {
                        verbatim_until = source.after(at + 1 + usize::from(name == s::MACRO_RULES));
                    }
                }
                // An attribute or `pub` belongs to one import, which then keeps its place.
                s::USE
                    if !verbatim
                        && is_import(source, at)
                        && !matches!(source.sym_before(at), s::BRACKET_END | s::PUB) =>
                {
                    at = self.write_imports(source, at..range.end, out);
                    continue;
                }
                s::WHERE => in_where = true,
                s::BRACE | s::SEMICOLON => in_where = false,
                _ => {}
            }
            if at > range.start && source.tokens[at - 1].end != token.start {
                // The lexer leaves `<<`, `>>` and `>=` in pieces.
                let splits_operator = match (source.tokens[at - 1].sym, token.sym) {
                    (s::LESS, s::LESS) => true,
                    (s::GREATER, s::GREATER | s::EQUALS) => verbatim,
                    _ => false,
                };
                if visible.spacing || splits_operator {
                    out.push(SPACE);
                }
            }
            out.extend_from_slice(
                &source.text.as_bytes()[token.start as usize..token.end as usize],
            );
            out.push(END);
            at += 1;
        }
    }

    /// Writes the run of imports that starts `range`, sorted, and returns the index after it.
    fn write_imports(&self, source: &Source, mut range: Range<usize>, out: &mut Vec<u8>) -> usize {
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
            self.write_import(path, *name, &mut line);
            line
        };
        let mut lines: Vec<_> = imports.iter().map(spell).collect();
        lines.sort_unstable();
        out.extend(lines.concat());
        range.start
    }

    fn write_import(&self, path: &[Sym], name: Sym, out: &mut Vec<u8>) {
        for &word in path.iter().chain([&name]) {
            push(out, self.symbols.text(word));
        }
        out.push(u8::from(name == s::STAR));
    }

    /// Whether a formatter may add or remove this comma.
    fn is_optional_comma(&self, source: &Source, at: usize, in_where: bool) -> bool {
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
}

/// Whether the token at `at` is the last of `fn name<..>` or of `::<..>`.
fn ends_generics_of_function(source: &Source, mut at: usize) -> bool {
    if source.sym(at) != s::GREATER {
        return false;
    }
    let mut depth = 0_u32;
    loop {
        match source.sym(at) {
            s::GREATER => depth += 1,
            s::LESS if depth == 1 => {
                return source.sym_before(at) == s::PATH_SEPARATOR
                    || source.sym(at.wrapping_sub(2)) == s::FN;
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
    let is_call = source.is(before, Kind::Name)
        || source.sym(before) == s::SELF_TYPE
        || ends_generics_of_function(source, before)
        || source.sym(before) == s::BANG && source.is(before.wrapping_sub(1), Kind::Name);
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
