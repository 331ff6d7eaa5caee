//! One file's tokens, and ways to step through them.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use super::symbol::{self as s, Sym, Symbols};
use super::token::{Doc, Kind, Token};
use super::{format, lexer};

/// Source text with its tokens. Methods that take an index accept one outside the file.
pub(crate) struct Source {
    pub(crate) text: String,
    pub(crate) tokens: Box<[Token]>,
    pub(crate) docs: Vec<Doc>,
    line_starts: OnceLock<Vec<usize>>,
}

impl Source {
    /// Fails, with the reason, on text that the compiler would reject or that nests too deeply.
    pub(crate) fn new(text: &str, symbols: &mut Symbols) -> Result<Self, &'static str> {
        // The compiler makes the same two changes before it reads a file.
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let text = if text.as_bytes().contains(&b'\r') {
            text.replace("\r\n", "\n")
        } else {
            text.to_owned()
        };
        let (tokens, docs) = lexer::lex(&text, symbols)?;
        Ok(Self {
            text,
            tokens: tokens.into(),
            docs,
            line_starts: OnceLock::new(),
        })
    }

    pub(crate) fn all(&self) -> Range<usize> {
        0..self.tokens.len()
    }

    pub(crate) fn sym(&self, at: usize) -> Sym {
        if at < self.tokens.len() {
            self.tokens[at].sym
        } else {
            s::NONE
        }
    }

    pub(crate) fn sym_before(&self, at: usize) -> Sym {
        self.sym(at.wrapping_sub(1))
    }

    pub(crate) fn is(&self, at: usize, kind: Kind) -> bool {
        at < self.tokens.len() && self.tokens[at].kind as u8 == kind as u8
    }

    pub(crate) fn spelling(&self, at: usize) -> &str {
        self.tokens.get(at).map_or("", |token| {
            &self.text[token.start as usize..token.end as usize]
        })
    }

    /// The index after the token at `at`, or after the whole group that it opens.
    pub(crate) fn after(&self, at: usize) -> usize {
        if self.is(at, Kind::Open) {
            self.tokens[at].pair as usize + 1
        } else {
            at + 1
        }
    }

    /// What is between the delimiters of the group that opens at `at`; empty if none does.
    pub(crate) fn inside(&self, at: usize) -> Range<usize> {
        if self.is(at, Kind::Open) {
            at + 1..self.tokens[at].pair as usize
        } else {
            at..at
        }
    }

    /// The indices in `range` that are not inside one of its groups.
    pub(crate) fn top_level(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(range.start), |&at| Some(self.after(at)))
            .take_while(move |&at| at < range.end)
    }

    /// The non-empty parts of `range` between its top-level commas.
    pub(crate) fn parts(&self, range: Range<usize>) -> Vec<Range<usize>> {
        let mut parts = Vec::new();
        let mut start = range.start;
        let commas = self.top_level(range.clone());
        for end in commas
            .filter(|&at| self.sym(at) == s::COMMA)
            .chain([range.end])
        {
            if start < end {
                parts.push(start..end);
            }
            start = end + 1;
        }
        parts
    }

    pub(crate) fn contains(&self, range: Range<usize>, sym: Sym) -> bool {
        let mut at = range.start;
        while at < range.end && self.tokens[at].sym.0 != sym.0 {
            at += 1;
        }
        at < range.end
    }

    /// The identifiers in `range`, at any depth.
    pub(crate) fn names(&self, range: Range<usize>) -> impl Iterator<Item = Sym> {
        let tokens = self.tokens[range].iter();
        tokens
            .filter(|token| token.kind == Kind::Ident)
            .map(|token| token.sym)
    }

    /// The first top-level index in `range` that is outside all angle brackets and is `wanted`.
    pub(crate) fn find_outside_angles(
        &self,
        range: Range<usize>,
        wanted: impl Fn(Sym) -> bool,
    ) -> Option<usize> {
        let mut depth = 0_u32;
        let mut at = range.start;
        while at < range.end {
            let sym = self.sym(at);
            match sym {
                s::LESS => depth += 1,
                s::GREATER => depth = depth.saturating_sub(1),
                _ => {}
            }
            if depth == 0 && wanted(sym) {
                return Some(at);
            }
            at = self.after(at);
        }
        None
    }

    /// The index after the angle brackets that open at `at`, or `at` if none do.
    pub(crate) fn after_angles(&self, at: usize, end: usize) -> usize {
        if self.sym(at) != s::LESS {
            return at;
        }
        self.find_outside_angles(at..end, |_| true)
            .map_or(end, |last| last + 1)
    }

    /// Whether the token at `at` starts an argument in parentheses, as in `#[serde(a, b = "c")]`.
    pub(crate) fn is_in_attribute(&self, at: usize) -> bool {
        matches!(self.sym_before(at), s::PAREN | s::COMMA) && self.sym(at + 1) != s::COLON
    }

    pub(crate) fn starts_path(&self, at: usize) -> bool {
        self.is(at, Kind::Ident) || matches!(self.sym(at), s::CRATE | s::SELF | s::SUPER)
    }

    /// The segments of the path that starts at `at`, and the index after them.
    pub(crate) fn path(&self, at: usize) -> (Vec<Sym>, usize) {
        let mut segments = vec![self.sym(at)];
        let mut end = at + 1;
        while matches!(self.sym(end), s::PATH_SEPARATOR) && self.starts_path(end + 1) {
            segments.push(self.sym(end + 1));
            end += 2;
        }
        (segments, end)
    }

    /// Whether a macro's `!` and arguments start at `at`.
    pub(crate) fn calls_macro(&self, at: usize) -> bool {
        matches!(self.sym(at), s::BANG) && self.is(at + 1, Kind::Open)
    }

    /// What is between the quotes of the string at `at`, with escapes as written.
    pub(crate) fn quoted(&self, at: usize) -> &str {
        let spelling = self.spelling(at);
        match (spelling.find('"'), spelling.rfind('"')) {
            (Some(first), Some(last)) if first < last => &spelling[first + 1..last],
            _ => "",
        }
    }

    /// The value of the string at `at`, with its escapes undone.
    pub(crate) fn unescaped(&self, at: usize) -> Cow<'_, str> {
        let quoted = self.quoted(at);
        if self.spelling(at).starts_with('r') || !quoted.contains('\\') {
            return quoted.into();
        }
        format::unescape(quoted).into()
    }

    /// The parts of `range` between the separators that are outside all brackets, angle ones too.
    pub(crate) fn split_outside_angles(
        &self,
        mut range: Range<usize>,
        separator: Sym,
    ) -> Vec<Range<usize>> {
        let mut parts = Vec::new();
        while range.start < range.end {
            let end = self.find_outside_angles(range.clone(), |sym| sym == separator);
            parts.push(range.start..end.unwrap_or(range.end));
            range.start = end.unwrap_or(range.end) + 1;
        }
        parts
    }

    /// The value of the string at `at`, unless it has an escape that paths and names do not need.
    pub(crate) fn string(&self, at: usize) -> Option<String> {
        if !self.is(at, Kind::Str) {
            return None;
        }
        let quoted = self.quoted(at);
        if self.spelling(at).starts_with('r') {
            return Some(quoted.to_owned());
        }
        let plain = !quoted.replace(r"\\", "").contains('\\');
        plain.then(|| quoted.replace(r"\\", r"\"))
    }

    /// The line and column of a token, both from 1 as the compiler counts them.
    pub(crate) fn position(&self, at: usize) -> (usize, usize) {
        let offset = self.tokens[at].start as usize;
        let starts = self.line_starts();
        let line = starts.partition_point(|&start| start <= offset);
        (
            line,
            self.text[starts[line - 1]..offset].chars().count() + 1,
        )
    }

    /// The token that covers or follows a position.
    pub(crate) fn token_at(&self, line: usize, column: usize) -> Option<usize> {
        let start = *self.line_starts().get(line.checked_sub(1)?)?;
        let (offset, _) = self.text[start..]
            .char_indices()
            .nth(column.checked_sub(1)?)?;
        let at = self
            .tokens
            .partition_point(|token| token.end as usize <= start + offset);
        (at < self.tokens.len()).then_some(at)
    }

    fn line_starts(&self) -> &[usize] {
        self.line_starts.get_or_init(|| {
            let breaks = self.text.match_indices('\n').map(|(at, _)| at + 1);
            std::iter::once(0).chain(breaks).collect()
        })
    }
}
