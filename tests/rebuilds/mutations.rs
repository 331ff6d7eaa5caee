//! The differential test: after any edit, the cached run prints what an uncached run prints.
//!
//! `CACHEY_TEST_MUTATIONS` sets how many edits must compile, and `CACHEY_TEST_SEED` which they are.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::project::{Project, Run, files_in};

/// Each may stand in for another in its row.
const OPERATORS: &[&[&str]] = &[
    &["+", "-", "*", "/", "%"],
    &["<", "<=", ">", ">=", "==", "!="],
    &["&&", "||"],
    &["|", "&", "^"],
    &["..", "..="],
];

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
enum Kind {
    Number,
    Operator,
    Name,
    /// A word in a string or a data file.
    Text,
    Comment,
}

struct Token<'a> {
    file: &'a str,
    source: &'a str,
    range: Range<usize>,
    kind: Kind,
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

    fn replacement(&self, tokens: &[Token<'a>], random: &mut fastrand::Rng) -> Option<String> {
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
        };
        let others: Vec<&str> = others.into_iter().filter(|&other| other != text).collect();
        random.choice(others).map(str::to_owned)
    }
}

fn tokens<'a>(file: &'a str, source: &'a str) -> Vec<Token<'a>> {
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

/// How often an edit left a function's result alone, and how often the function then hit.
#[derive(Default)]
struct Tally {
    edits: u32,
    changed: u32,
    unchanged: u32,
    kept: u32,
    harmless_edits: u32,
    fully_kept_edits: u32,
}

impl Tally {
    /// The fixture prints one `function: result` line for each memoized function.
    fn count(&mut self, original: &Run, edited: &Run) {
        self.edits += 1;
        let recomputed = edited.recomputed();
        let after: Vec<&str> = edited.output.lines().collect();
        for (index, (function, result)) in original
            .output
            .lines()
            .filter_map(|line| line.split_once(": "))
            .enumerate()
        {
            if after
                .get(index)
                .and_then(|line| line.split_once(": "))
                .is_some_and(|(_, now)| now == result)
            {
                self.unchanged += 1;
                self.kept += u32::from(!recomputed.contains(function));
            } else {
                self.changed += 1;
            }
        }
        if edited.output == original.output {
            self.harmless_edits += 1;
            self.fully_kept_edits += u32::from(recomputed.is_empty());
        }
    }

    fn print(&self, label: &str) {
        let Self {
            edits,
            changed,
            unchanged,
            kept,
            harmless_edits,
            fully_kept_edits,
        } = *self;
        let share = f64::from(kept) * 100.0 / f64::from(unchanged.max(1));
        println!(
            "| {label} | {edits} | {changed} | {unchanged} | {kept} ({share:.1}%) | {harmless_edits} | {fully_kept_edits} |"
        );
    }
}

#[test]
fn no_single_token_edit_gives_a_stale_result() {
    let setting =
        |name, default| std::env::var(name).map_or(default, |value| value.parse().expect(name));
    let wanted = setting("CACHEY_TEST_MUTATIONS", 12);
    let random = &mut fastrand::Rng::with_seed(setting("CACHEY_TEST_SEED", 1));

    let project = Project::fixture("mutations");
    let original = project.run();
    let files = files_in(&project.folder)
        .into_iter()
        .filter(|file| !file.contains("Cargo."));
    let sources: Vec<(String, String)> = files.map(|file| (project.read(&file), file)).collect();
    let tokens: Vec<Token> = sources
        .iter()
        .flat_map(|(source, file)| tokens(file, source))
        .collect();
    // Most tokens are names, and few edits to a name compile, so each kind gets a fixed share of turns.
    let turns = [
        Kind::Number,
        Kind::Operator,
        Kind::Name,
        Kind::Number,
        Kind::Name,
        Kind::Text,
        Kind::Operator,
        Kind::Name,
        Kind::Number,
        Kind::Name,
        Kind::Comment,
    ];

    let mut tried = BTreeSet::new();
    let mut stale = Vec::new();
    let (mut all, mut by_kind) = (Tally::default(), BTreeMap::<Kind, Tally>::new());
    for kind in turns.into_iter().cycle().take(100 * wanted as usize) {
        if u64::from(all.edits) == wanted {
            break;
        }
        let of_kind: Vec<&Token> = tokens.iter().filter(|token| token.kind == kind).collect();
        let token = random.choice(of_kind).unwrap();
        let Token {
            file,
            source,
            ref range,
            ..
        } = *token;
        let Some(new) = token
            .replacement(&tokens, random)
            .filter(|new| tried.insert((file, range.start, new.clone())))
        else {
            continue;
        };
        project.write(
            file,
            &format!("{}{new}{}", &source[..range.start], &source[range.end..]),
        );
        if project.cargo(&["build"]).succeeded {
            let (cached, plain) = (project.execute(true), project.execute(false));
            if (&cached.output, cached.succeeded) != (&plain.output, plain.succeeded) {
                let line = source[..range.start].matches('\n').count() + 1;
                stale.push(format!("{file}:{line}: `{}` to `{new}`", token.text()));
            }
            all.count(&original, &cached);
            by_kind.entry(kind).or_default().count(&original, &cached);
        }
        project.write(file, source);
    }

    println!(
        "{} of {} edits compiled; {} gave a stale result\n",
        all.edits,
        tried.len(),
        stale.len()
    );
    println!(
        "| Token | Edits | Results changed | Results unchanged | Of those, hits | Edits that changed nothing | Of those, all hits |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|");
    by_kind
        .iter()
        .for_each(|(kind, tally)| tally.print(&format!("{kind:?}")));
    all.print("All");
    assert_eq!(stale, [""; 0]);
    assert_eq!(u64::from(all.edits), wanted);
    assert!(all.changed > 0 && all.kept > 0, "the edits tested nothing");
    project.run().expect_recomputed(&[]);
}
