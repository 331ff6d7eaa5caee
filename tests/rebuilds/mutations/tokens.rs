//! Edits of one token.

use std::ops::Range;

use super::edit::Kind;

/// Each may stand in for another in its row.
const OPERATORS: &[&[&str]] = &[
    &["+", "-", "*", "/", "%"],
    &["<", "<=", ">", ">=", "==", "!="],
    &["&&", "||"],
    &["|", "&", "^"],
    &["..", "..="],
];

pub struct Token<'a> {
    pub file: &'a str,
    source: &'a str,
    pub range: Range<usize>,
    pub kind: Kind,
}

impl<'a> Token<'a> {
    fn text(&self) -> &'a str {
        &self.source[self.range.clone()]
    }

    /// What is on either side. A name from a like place has a fair chance of compiling here.
    fn surroundings(&self) -> (Option<char>, Option<char>, bool) {
        let before = self.source[..self.range.start]
            .trim_end()
            .chars()
            .next_back();
        let after = self.source[self.range.end..].trim_start().chars().next();
        (before, after, self.text().starts_with(char::is_uppercase))
    }

    pub fn replacement(&self, tokens: &[Token<'a>], random: &mut fastrand::Rng) -> Option<String> {
        let text = self.text();
        let others: Vec<&str> = match self.kind {
            Kind::Number => {
                let number: u64 = text.replace('_', "").parse().ok()?;
                return Some(
                    (if number > 0 && random.bool() {
                        number - 1
                    } else {
                        number + 1
                    })
                    .to_string(),
                );
            }
            Kind::Text | Kind::Comment => return Some(format!("{text}{}", random.lowercase())),
            Kind::Operator => OPERATORS.iter().find(|row| row.contains(&text))?.to_vec(),
            Kind::Name => {
                let alike = tokens.iter().filter(|other| {
                    other.kind == Kind::Name
                        && other.file == self.file
                        && other.surroundings() == self.surroundings()
                });
                alike.map(Token::text).collect()
            }
            _ => return None,
        };
        let others: Vec<&str> = others.into_iter().filter(|&other| other != text).collect();
        random.choice(others).map(str::to_owned)
    }
}

pub fn tokens<'a>(file: &'a str, source: &'a str) -> Vec<Token<'a>> {
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let is_operator = |letter: char| "+-*/%<>=!&|^".contains(letter);
    let mut tokens = Vec::new();
    let (mut in_string, mut in_comment) = (!file.ends_with(".rs"), false);
    let mut at = 0;
    while let Some(first) = source[at..].chars().next() {
        let rest = &source[at..];
        let run = |belongs: &dyn Fn(char) -> bool| {
            rest.find(|letter| !belongs(letter)).unwrap_or(rest.len())
        };
        in_comment = in_comment && first != '\n' || !in_string && rest.starts_with("//");
        in_string ^= first == '"' && !in_comment;
        let (length, kind) = match first {
            '\\' => (2, None),
            _ if is_word(first) && in_comment => (run(&is_word), Some(Kind::Comment)),
            '0'..='9' => (run(&is_word), Some(Kind::Number)),
            _ if is_word(first) => (
                run(&is_word),
                Some(if in_string { Kind::Text } else { Kind::Name }),
            ),
            _ if rest.starts_with("..") => {
                (run(&|letter| ".=".contains(letter)), Some(Kind::Operator))
            }
            // Without a space on each side it is a bracket, a reference or part of an arrow.
            _ if is_operator(first)
                && source[..at].ends_with(' ')
                && rest[run(&is_operator)..].starts_with(' ') =>
            {
                (run(&is_operator), Some(Kind::Operator))
            }
            _ => (first.len_utf8(), None),
        };
        tokens.extend(kind.map(|kind| Token {
            file,
            source,
            range: at..at + length,
            kind,
        }));
        at += length;
    }
    tokens
}
