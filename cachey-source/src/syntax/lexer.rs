//! Splits source text into tokens.

use super::symbol::{self as s, Class, Sym, Symbols};
use super::token::{Doc, Kind, Token};

/// Later passes recurse into groups, on the compiler's stack.
const MAX_NESTING: usize = 256;

pub(super) fn lex(
    text: &str,
    symbols: &mut Symbols,
) -> Result<(Vec<Token>, Vec<Doc>), &'static str> {
    if u32::try_from(text.len()).is_err() {
        return Err("it is larger than 4 GiB");
    }
    let mut lexer = Lexer {
        text,
        bytes: text.as_bytes(),
        at: 0,
        symbols,
        tokens: Vec::with_capacity(text.len() / 6),
        docs: Vec::new(),
        open: Vec::new(),
    };
    if let Some(rest) = text.strip_prefix("#!")
        && !rest.trim_start().starts_with('[')
    {
        lexer.skip_line();
    }
    while lexer.at < text.len() {
        lexer.step()?;
    }
    if !lexer.open.is_empty() {
        return Err("a delimiter is never closed");
    }
    Ok((lexer.tokens, lexer.docs))
}

struct Lexer<'a> {
    text: &'a str,
    bytes: &'a [u8],
    at: usize,
    symbols: &'a mut Symbols,
    tokens: Vec<Token>,
    docs: Vec<Doc>,
    open: Vec<usize>,
}

impl Lexer<'_> {
    fn peek(&self, ahead: usize) -> u8 {
        if self.at + ahead < self.bytes.len() {
            self.bytes[self.at + ahead]
        } else {
            0
        }
    }

    fn push(&mut self, kind: Kind, sym: Sym, start: usize) {
        let pair = self.tokens.len() as u32;
        let (start, end) = (start as u32, self.at as u32);
        self.tokens.push(Token {
            kind,
            sym,
            start,
            end,
            pair,
        });
    }

    fn step(&mut self) -> Result<(), &'static str> {
        while self.at < self.bytes.len() && matches!(self.bytes[self.at], b' ' | b'\t'..=b'\r') {
            self.at += 1;
        }
        let start = self.at;
        match self.peek(0) {
            _ if start == self.bytes.len() => {}
            b'/' if matches!(self.peek(1), b'/' | b'*') => self.comment()?,
            b'"' => self.string(start, Kind::Str)?,
            b'\'' => self.character_or_lifetime(start)?,
            b'0'..=b'9' => self.number(),
            b'a'..=b'z' | b'A'..=b'Z' | b'_' => self.word()?,
            0x80.. => match self.wide_space() {
                0 => self.word()?,
                length => self.at += length,
            },
            byte @ (b'(' | b'[' | b'{') => {
                if self.open.len() == MAX_NESTING {
                    return Err("it nests more than 256 deep");
                }
                self.open.push(self.tokens.len());
                self.at += 1;
                self.push(Kind::Open, Sym(byte as u32), start);
            }
            byte @ (b')' | b']' | b'}') => {
                let open = self.open.pop().ok_or("a delimiter is never opened")?;
                let close = self.tokens.len();
                self.at += 1;
                self.push(Kind::Close, Sym(byte as u32), start);
                self.tokens[open].pair = close as u32;
                self.tokens[close].pair = open as u32;
            }
            b'!'..=b'~' => self.mark(),
            _ => return Err("it holds a control character"),
        }
        Ok(())
    }

    /// The length of the non-ASCII white space here, or 0.
    fn wide_space(&self) -> usize {
        match (self.peek(0), self.peek(1), self.peek(2)) {
            (0xc2, 0x85, _) => 2,
            (0xe2, 0x80, 0x8e | 0x8f | 0xa8 | 0xa9) => 3,
            _ => 0,
        }
    }

    fn skip_line(&mut self) {
        let rest = &self.text[self.at..];
        self.at += rest.find('\n').unwrap_or(rest.len());
    }

    fn skip_word(&mut self) {
        while self.at < self.bytes.len() {
            match self.bytes[self.at] {
                b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' => {}
                0x80.. if self.wide_space() == 0 => {}
                _ => break,
            }
            self.at += 1;
        }
    }

    fn comment(&mut self) -> Result<(), &'static str> {
        let start = self.at;
        let opening = (self.peek(1), self.peek(2), self.peek(3));
        if opening.0 == b'/' {
            self.skip_line();
        } else {
            self.at += 2;
            let mut depth = 1_usize;
            while depth > 0 {
                match (self.peek(0), self.peek(1)) {
                    _ if self.at >= self.bytes.len() => return Err("a comment is never closed"),
                    (b'/', b'*') => (depth, self.at) = (depth + 1, self.at + 2),
                    (b'*', b'/') => (depth, self.at) = (depth - 1, self.at + 2),
                    _ => self.at += 1,
                }
            }
        }
        let is_doc = match opening {
            (b'/', b'/', b'/') | (b'*', b'*', b'*' | b'/') => false,
            (b'/', b'/', _) | (b'*', b'*', _) | (_, b'!', _) => true,
            _ => false,
        };
        if is_doc {
            let before = self.tokens.len();
            self.docs.push(Doc {
                before,
                text: start..self.at,
            });
        }
        Ok(())
    }

    /// Skips from an opening quote past its partner and any suffix.
    fn skip_quoted(&mut self) -> Result<(), &'static str> {
        let quote = self.bytes[self.at];
        self.at += 1;
        while self.at < self.bytes.len() {
            let byte = self.bytes[self.at];
            self.at += if byte == b'\\' { 2 } else { 1 };
            if byte == quote {
                self.skip_word();
                return Ok(());
            }
        }
        Err("a quote is never closed")
    }

    fn string(&mut self, start: usize, kind: Kind) -> Result<(), &'static str> {
        self.skip_quoted()?;
        self.push(kind, s::NONE, start);
        Ok(())
    }

    fn raw_string(&mut self, start: usize, kind: Kind) -> Result<(), &'static str> {
        let rest = &self.text[self.at..];
        let body = rest.trim_start_matches('#');
        let hashes = &rest[..rest.len() - body.len()];
        let length = body
            .strip_prefix('"')
            .and_then(|body| body.find(&format!("\"{hashes}")))
            .ok_or("a raw string is never closed")?;
        self.at += length + 2 * (hashes.len() + 1);
        self.skip_word();
        self.push(kind, s::NONE, start);
        Ok(())
    }

    fn character_or_lifetime(&mut self, start: usize) -> Result<(), &'static str> {
        let mut rest = self.text[start + 1..].chars();
        if matches!(
            (rest.next(), rest.next()),
            (Some('\\'), _) | (_, Some('\''))
        ) {
            return self.string(start, Kind::Literal);
        }
        self.at += if self.text[start..].starts_with("'r#") {
            3
        } else {
            1
        };
        self.skip_word();
        self.push(Kind::Lifetime, s::NONE, start);
        Ok(())
    }

    fn number(&mut self) {
        let start = self.at;
        let hexadecimal = self.peek(1) == b'x';
        self.skip_word();
        // In `1..2` and `1.max(2)` the dot is not the number's.
        if self.peek(0) == b'.'
            && !matches!(self.peek(1), b'.' | b'_' | b'a'..=b'z' | b'A'..=b'Z' | 0x80..)
        {
            self.at += 1;
            self.skip_word();
        }
        let digits = &self.bytes[start..self.at];
        if !hexadecimal
            && matches!(digits, [.., b'0'..=b'9' | b'_', b'e' | b'E'])
            && matches!(self.peek(0), b'+' | b'-')
        {
            self.at += 1;
            self.skip_word();
        }
        self.push(Kind::Literal, s::NONE, start);
    }

    fn word(&mut self) -> Result<(), &'static str> {
        let start = self.at;
        self.skip_word();
        let mut raw = false;
        if matches!(self.peek(0), b'"' | b'\'' | b'#') {
            match (&self.text[start..self.at], self.peek(0), self.peek(1)) {
                ("b" | "c", b'"', _) | ("b", b'\'', _) => return self.string(start, Kind::Literal),
                ("br" | "cr", b'"' | b'#', _) => return self.raw_string(start, Kind::Literal),
                ("r", b'"', _) | ("r", b'#', b'"' | b'#') => {
                    return self.raw_string(start, Kind::Str);
                }
                ("r", b'#', _) => {
                    raw = true;
                    self.at += 1;
                    self.skip_word();
                }
                _ => {}
            }
        }
        let name = if raw { start + 2 } else { start };
        let sym = self.symbols.intern(&self.text[name..self.at]);
        match (self.symbols.is(sym, Class::KEYWORD), raw) {
            (false, _) => self.push(Kind::Ident, sym, start),
            (true, false) => self.push(Kind::Keyword, sym, start),
            (true, true) => {
                let sym = self.symbols.intern(&self.text[start..self.at]);
                self.push(Kind::Ident, sym, start);
            }
        }
        Ok(())
    }

    /// `<` and `>` stay single in `<<`, `>>` and `>=`, where they may be angle brackets.
    fn mark(&mut self) {
        let start = self.at;
        let (length, sym) = match (self.peek(0), self.peek(1), self.peek(2)) {
            (b':', b':', _) => (2, s::PATH_SEPARATOR),
            (b'-', b'>', _) => (2, s::ARROW),
            (b'=', b'>', _) => (2, s::FAT_ARROW),
            (b'.', b'.', b'.' | b'=') => (3, s::NONE),
            (b'|', b'|', _) => (2, s::BARS),
            (b'.', b'.', _) | (b'&', b'&', _) => (2, s::NONE),
            (
                b'=' | b'!' | b'<' | b'+' | b'-' | b'*' | b'/' | b'%' | b'^' | b'&' | b'|',
                b'=',
                _,
            ) => (2, s::NONE),
            (byte, ..) => (1, Sym(byte as u32)),
        };
        self.at += length;
        self.push(Kind::Punct, sym, start);
    }
}
