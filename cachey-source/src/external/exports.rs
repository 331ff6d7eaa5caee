//! Which names of a library are types, traits or aliases, and which can tell where they are called.
//!
//! Libraries are large, so only the starts of lines are looked at. A name that is not found, as
//! when a macro makes it, may be anything.

use std::collections::HashMap;

use crate::syntax::{Kind, Source, Symbols, symbol as s};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Export {
    /// A struct, an enum, a constant, a static or a derive.
    Plain,
    /// A struct or an enum that holds a closure or a function pointer which returns something.
    Callback,
    /// A type alias, with what it stands for.
    Alias(String),
    /// A trait, with its methods and constants.
    Trait(Vec<String>),
    Unknown,
}

#[derive(Default)]
pub(super) struct Exports {
    /// Every declaration of each name.
    pub(super) declarations: HashMap<String, Vec<Export>>,
    /// The functions that have `#[track_caller]`.
    pub(super) told_their_caller: Vec<String>,
    /// Whether any code asks for that place, which otherwise goes only to a panic.
    pub(super) reads_caller: bool,
}

impl Exports {
    pub(super) fn add(&mut self, text: &str) {
        let (mut start, told_before) = (0, self.told_their_caller.len());
        for line in text.split_inclusive('\n') {
            let rest = &text[start..];
            start += line.len();
            let line = line.trim_ascii_start();
            let Some(declaration) = line
                .strip_prefix("pub ")
                .or_else(|| line.strip_prefix("#["))
            else {
                continue;
            };
            let is_gap = |letter: char| letter != '_' && !letter.is_alphanumeric();
            let mut words = declaration.trim_start_matches("unsafe ").split(is_gap);
            let (Some(keyword), Some(name)) = (words.next(), words.next()) else {
                continue;
            };
            let statement = || rest.split(';').next().unwrap_or(rest);
            let export = match keyword {
                "struct" | "enum" if definition(rest).is_some_and(has_callback) => Export::Callback,
                "struct" | "enum" | "union" | "const" | "static" | "proc_macro_derive" => {
                    Export::Plain
                }
                "type" => Export::Alias(statement().to_owned()),
                "trait" => members(rest).map_or(Export::Unknown, Export::Trait),
                "track_caller" => {
                    let after = rest.split("fn ").nth(1).unwrap_or("");
                    (self.told_their_caller).extend(after.split(is_gap).next().map(str::to_owned));
                    continue;
                }
                "use" => {
                    for renamed in statement().split(" as ").skip(1) {
                        self.declare(renamed.split(is_gap).next().unwrap_or(""), Export::Unknown);
                    }
                    continue;
                }
                _ => continue,
            };
            self.declare(name, export);
        }
        self.reads_caller |=
            self.told_their_caller.len() > told_before && text.contains("Location::caller");
    }

    fn declare(&mut self, name: &str, export: Export) {
        let known = self.declarations.entry(name.to_owned());
        known.or_default().push(export);
    }
}

/// The item that starts `text`, going by its indentation.
fn definition(text: &str) -> Option<&str> {
    let mut lines = text.split_inclusive('\n');
    let first = lines.next()?;
    let indent = &first[..first.len() - first.trim_start().len()];
    if first.trim_end().ends_with(['}', ';']) {
        return Some(first);
    }
    let mut end = first.len();
    let is_last = |line: &str| {
        end += line.len();
        let rest = line.strip_prefix(indent).unwrap_or("");
        rest.starts_with('}') || rest.starts_with(");")
    };
    lines.any(is_last).then(|| &text[..end])
}

fn has_callback(definition: &str) -> bool {
    definition.lines().any(|line| {
        let code = line.split("//").next().unwrap_or(line);
        (code.contains("Fn") && code.contains("dyn ") || code.contains("fn("))
            && code.contains("->")
            && !code.contains("PhantomData")
    })
}

/// The members of the trait that starts `text`, unless a macro may add to them.
fn members(text: &str) -> Option<Vec<String>> {
    let source = Source::new(definition(text)?, &mut Symbols::new()).ok()?;
    let body = source.find_outside_angles(source.all(), |sym| sym == s::BRACE)?;
    let mut names = Vec::new();
    for at in source.top_level(source.inside(body)) {
        if source.calls_macro(at) && source.is(at - 1, Kind::Ident) {
            return None;
        }
        if matches!(source.sym(at), s::FN | s::CONST) {
            names.push(source.spelling(at + 1).to_owned());
        }
    }
    Some(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_that_can_hold_its_users_function_is_told_from_one_that_cannot() {
        let mut exports = Exports::default();
        exports.add(
            "pub struct Unit;\npub struct Marker<T>(PhantomData<fn() -> T>);\n\
             pub struct Logger {\n    // fn() -> u8\n    log: Box<dyn Fn(&str)>,\n}\n\
             pub struct Stage {\n    step: Arc<dyn Fn(u8) -> u8 + Send>,\n}\n\
             pub enum Rule {\n    Fixed,\n    Custom(fn(u8) -> bool),\n}\n",
        );
        let holds = |name| exports.declarations[name] == [Export::Callback];
        let names = ["Unit", "Marker", "Logger", "Stage", "Rule"];
        assert_eq!(names.map(holds), [false, false, false, true, true]);
    }
}
