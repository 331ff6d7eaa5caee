//! What attributes, and the strings in attributes and macro calls, refer to.

use std::ops::Range;

use super::macros::MACROS;
use super::scan::{Mode, Scan, Tokens};
use super::vocabulary::words;
use crate::harmless;
use crate::program::{ItemKind, ResolveOptions, Target, counted_options, is_inert};
use crate::syntax::{Class, Kind, Sym, format, symbol as s};

impl<'a> Scan<'a> {
    /// Reads what is between an attribute's brackets.
    pub(super) fn attribute(&mut self, text: Tokens<'a>, range: Range<usize>) {
        let (program, source) = (self.program, text.source);
        let start = range.start + usize::from(source.sym(range.start) == s::PATH_SEPARATOR);
        if !source.starts_path(start) {
            return self.tokens(text, range, Mode::LocalMacro);
        }
        let (path, end) = source.path(start);
        let name = path[path.len() - 1];
        let parts = source.parts(source.inside(end));
        let is_passed_over = if program.rules.reads_attribute_words {
            is_inert(&program.symbols, source, start)
        } else {
            program.symbols.is(path[0], Class::INERT)
        };
        match name {
            _ if is_passed_over && !(name == s::DOC && self.observed.docs) => {}
            s::CFG => self.predicate(source, source.inside(end)),
            s::CFG_ATTR => {
                for (index, part) in parts.into_iter().enumerate() {
                    if index == 0 {
                        self.predicate(source, part);
                    } else {
                        self.attribute(text, part);
                    }
                }
            }
            s::DERIVE => {
                for part in parts {
                    let start =
                        part.start + usize::from(source.sym(part.start) == s::PATH_SEPARATOR);
                    self.attribute_macro(&source.path(start).0);
                    if text.is_definition {
                        self.tokens(text, part, Mode::Attribute);
                    }
                }
            }
            s::MEMOIZE => {
                let counts = |option: &Range<usize>| match source.spelling(option.start) {
                    // Which cache holds a result has no bearing on the result.
                    "cache" => false,
                    // It defines a name, which would otherwise read as a call of the function itself.
                    "entry" => {
                        !program.rules.takes_names_exactly
                            || source.sym(option.start + 1) != s::EQUALS
                    }
                    _ => true,
                };
                for option in counted_options(source, end).into_iter().filter(counts) {
                    // After a comma in a closure's parameters or in generics there is no option's name.
                    let is_option = option.len() == 1
                        || matches!(source.sym(option.start + 1), s::EQUALS | s::PAREN);
                    self.tokens(
                        text,
                        option.start + usize::from(is_option)..option.end,
                        Mode::Code,
                    );
                }
            }
            s::PATH
                if source.sym(end) == s::EQUALS
                    && program.items[self.id].kind == ItemKind::Module => {}
            _ => {
                self.attribute_macro(&path);
                if !program.symbols.is_plain_attribute(&path) {
                    for at in range.clone().filter(|&at| source.is(at, Kind::Str)) {
                        let key = source.spelling(at.wrapping_sub(2));
                        if !key.starts_with("default") {
                            self.possible_file(
                                source,
                                at,
                                ["dir", "folder", "path"]
                                    .iter()
                                    .any(|part| key.contains(part)),
                            );
                        }
                    }
                }
                // `thiserror`'s attribute takes what `format!` does.
                let is_format =
                    program.symbols.text(name) == "error" && source.is(end + 1, Kind::Str);
                let mode = if is_format {
                    Mode::StdMacro
                } else {
                    Mode::Attribute
                };
                self.tokens(text, end..range.end, mode);
            }
        }
    }

    fn attribute_macro(&mut self, path: &[Sym]) {
        let mut found = self.program.resolve(
            &self.from,
            path,
            ResolveOptions {
                rest_may_be_generated: false,
                ..MACROS
            },
        );
        // Only a library or an import can supply one; a function of the same name is no candidate.
        found
            .targets
            .retain(|target| matches!(target, Target::Library(_)));
        if !found.targets.is_empty() {
            let (program, item) = (self.program, &self.program.items[self.owner]);
            let call = program.foreign_macro(path, &found, true);
            // It may be a namesake of a well-known one, and read documentation.
            let is_unknown =
                |id: usize| !program.libraries.all[id].is_listed(harmless::MACRO_LIBRARIES);
            self.may_read_docs(call.is_certain && found.libraries().any(is_unknown));
            // The strings in a function's body are its own.
            let end = if item.kind == ItemKind::Function {
                item.body
            } else {
                item.tokens.end
            };
            self.add_effects(&call, program.source(item), item.tokens.start..end);
            self.add_procedural(&found);
            self.add(found);
        }
    }

    /// Reads the comments in `range` of the item, if a macro may take them for format strings.
    pub(super) fn documentation(&mut self, range: Range<usize>) {
        if self.observed.docs && self.program.rules.reads_documentation {
            let source = self.program.source(&self.program.items[self.id]);
            let first = source.docs.partition_point(|doc| doc.before < range.start);
            for doc in source.docs[first..]
                .iter()
                .take_while(|doc| doc.before < range.end)
            {
                self.placeholders(&source.text[doc.text.clone()], false);
            }
        }
    }

    fn placeholders(&mut self, text: &str, is_standard: bool) {
        for name in format::captures(text) {
            self.paths_in(name, false);
        }
        // Other macros allow more between the braces, such as fields and calls.
        for rest in text
            .split('{')
            .skip(1)
            .filter(|_| !is_standard || !self.program.rules.takes_names_exactly)
            .collect::<Vec<_>>()
        {
            self.paths_in(rest.split('}').next().unwrap_or(rest), false);
        }
    }

    /// Reads a string in which a macro or an attribute may find names.
    pub(super) fn string(&mut self, text: Tokens<'a>, at: usize, mode: Mode) {
        if mode == Mode::Code && !text.is_definition {
            return;
        }
        let quoted = text.source.quoted(at);
        if quoted.contains(['{', '\\']) {
            self.placeholders(&text.source.unescaped(at), mode == Mode::StdMacro);
        }
        let is_key = text.source.sym_before(at) == s::EQUALS;
        let key = if is_key {
            text.source.spelling(at.wrapping_sub(2))
        } else {
            ""
        };
        // A macro that makes items may put a string that it is given into an attribute.
        let makes_items =
            mode == Mode::LocalMacro && self.program.items[self.id].kind == ItemKind::Invocation;
        if (mode == Mode::Attribute || makes_items)
            && !matches!(key, "alias" | "content" | "rename" | "tag")
        {
            if !is_prose(quoted) {
                self.paths_in(quoted, true);
            } else if self.program.rules.reads_attribute_words {
                // It may still be an expression in some macro's own language.
                let is_constant = |word: &&str| !word.contains(char::is_lowercase);
                words(quoted)
                    .filter(is_constant)
                    .for_each(|word| self.paths_in(word, false));
            }
        }
    }

    pub(super) fn paths_in(&mut self, code: &str, takes_modules: bool) {
        let program = self.program;
        let code = code.replace("::", "\0");
        for path in
            code.split(|letter: char| !matches!(letter, '_' | '\0') && !letter.is_alphanumeric())
        {
            let segments = path.split('\0').filter(|segment| !segment.is_empty());
            let path: Vec<Sym> = segments
                .map(|segment| program.symbols.find(segment).unwrap_or(s::NONE))
                .collect();
            let Some(&root) = path.first().filter(|&&root| root != s::NONE) else {
                continue;
            };
            if takes_modules || path.len() > 1 || code.contains('.') {
                self.found.members.extend(&path);
            }
            let root_may_be_generated = takes_modules || program.symbols.is(root, Class::CAPITAL);
            let lookup = ResolveOptions {
                macros: false,
                import: takes_modules,
                root_may_be_generated,
                rest_may_be_generated: true,
                keeps_prelude: false,
            };
            let found = program.resolve(&self.from, &path, lookup);
            if takes_modules {
                self.add_modules(&found);
            }
            self.add(found);
        }
    }
}

/// Two words with only a space between them, the way code has them only after a keyword.
fn is_prose(text: &str) -> bool {
    let parts: Vec<&str> = text.split_whitespace().collect();
    let is_keyword = |part: &str| {
        words(part).any(|word| {
            matches!(
                word,
                "as" | "const"
                    | "dyn"
                    | "else"
                    | "for"
                    | "if"
                    | "impl"
                    | "in"
                    | "let"
                    | "match"
                    | "move"
                    | "mut"
                    | "where"
            )
        })
    };
    !text.contains(['(', '<', '&'])
        && parts.windows(2).any(|pair| {
            pair[0].ends_with(char::is_alphabetic)
                && pair[1].starts_with(char::is_alphabetic)
                && !is_keyword(pair[0])
                && !is_keyword(pair[1])
        })
}
