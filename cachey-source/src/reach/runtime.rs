//! What code does when it runs that no version covers. None of this is part of a digest.

use crate::program::{ItemId, ItemKind, Program};
use crate::syntax::{Class, Kind, Source, symbol as s};

/// What one item does, judged by its words.
#[derive(Default)]
pub(super) struct RuntimeUse {
    /// It may hand work to another thread or task.
    pub(super) may_spawn: bool,
    pub(super) names_input_file: bool,
    /// It opens a file by a path that it may have been given as an `InputFile`.
    pub(super) opens_given_file: bool,
    /// What else it reads, each as the end of a sentence.
    pub(super) reads: Vec<String>,
    /// It is a macro that makes memoized functions.
    pub(super) makes_memoized: bool,
}

impl RuntimeUse {
    pub(super) fn of(program: &Program, id: ItemId) -> Self {
        let item = &program.items[id];
        let source = program.source(item);
        let mut found = Self::default();
        let mut fixed_files = Vec::new();
        let mut at = item.tokens.start;
        while at < item.tokens.end {
            let name = source.tokens[at].sym;
            if program.symbols.is(name, Class::RUNTIME) {
                let outer = match source.sym_before(at) {
                    s::PATH_SEPARATOR => source.spelling(at.wrapping_sub(2)),
                    s::DOT | s::FN => ".",
                    _ => "",
                };
                let is_called = source.sym(at + 1) == s::PAREN;
                let argument = quoted_argument(source, at + 1);
                match (outer, source.spelling(at)) {
                    (_, "memoize") => found.makes_memoized |= item.kind == ItemKind::Macro,
                    (_, "InputFile") => found.names_input_file = true,
                    ("fs", "read" | "metadata")
                    | ("fs" | "", "read_dir" | "read_to_string")
                    | ("File", "open")
                    | (_, "from_path")
                        if is_called =>
                    {
                        match argument {
                            Some(path) => fixed_files.push(format!("opens the file {path}")),
                            None => found.opens_given_file = true,
                        }
                    }
                    ("env" | "", "var" | "var_os") if is_called => {
                        let variable = argument.map_or("a variable".to_owned(), |name| {
                            format!("the variable {name}")
                        });
                        found.reads.push(format!("reads {variable}"));
                    }
                    ("env", "vars" | "vars_os" | "args" | "args_os" | "current_dir") => {
                        found.reads.push("reads the environment".to_owned());
                    }
                    (_, "now" | "now_utc" | "now_local") if !matches!(outer, "" | ".") => {
                        found.reads.push("reads the clock".to_owned());
                    }
                    _ => found.may_spawn |= program.symbols.is(name, Class::HANDS_OVER),
                }
            }
            at += 1;
        }
        // A body may declare what it opens, with `InputFile::new`.
        let is_declared = |sentence: &String| {
            item.tokens.clone().any(|at| {
                source.spelling(at) == "InputFile"
                    && quoted_argument(source, at + 3).is_some_and(|path| sentence.ends_with(path))
            })
        };
        found.reads.extend(
            fixed_files
                .into_iter()
                .filter(|sentence| !is_declared(sentence)),
        );
        found
    }
}

/// The argument in the parentheses at `open`, as written, if it is one string or constant.
fn quoted_argument(source: &Source, open: usize) -> Option<&str> {
    let spelling = source.spelling(open + 1);
    let is_constant = source.is(open + 1, Kind::Ident) && !spelling.contains(char::is_lowercase);
    let is_fixed = source.is(open + 1, Kind::Str) || is_constant;
    (is_fixed && source.inside(open).len() == 1).then_some(spelling)
}
