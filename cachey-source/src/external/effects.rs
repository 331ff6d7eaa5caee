//! What a library's macros may do besides rearranging their input, judged by the words they use.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use crate::harmless::lists;
use crate::syntax::{Class, Kind, Source, Symbols, symbol as s};

/// Libraries through which any linked code can add to a list, without being named.
pub(crate) const REGISTRIES: &str = "ctor inventory linkme";

/// Ways to turn one word into another.
const WORD_OPERATIONS: &str = "format_ident to_case to_lowercase to_uppercase to_ascii_lowercase \
    to_ascii_uppercase concat push_str replace replacen strip_prefix strip_suffix trim_end_matches \
    trim_start_matches";

#[derive(Clone, Default)]
pub(crate) struct Effects {
    /// It reads files, the clock or the output of a program.
    pub(crate) reads_outside: bool,
    pub(crate) reads_variables: bool,
    pub(crate) reads_line: bool,
    pub(crate) reads_path: bool,
    /// It may make an impl or an import, which takes effect without being named.
    pub(crate) acts_unnamed: bool,
    pub(crate) implements: bool,
    /// These are the effects of all the procedural macros in some library, taken together.
    pub(crate) is_procedural: bool,
    /// It uses a list that is filled at link time.
    pub(crate) uses_registry: bool,
    pub(crate) builds_names: bool,
    /// Its output calls a function by a name that it computes.
    pub(crate) calls_built_names: bool,
    pub(crate) stringifies: bool,
    /// Its short strings, which may name variables and files, or be parts of names.
    pub(crate) strings: BTreeSet<String>,
    /// The methods that its output may call.
    pub(crate) members: BTreeSet<String>,
    /// The names in its output that are looked up at the call, and those after `crate::`.
    pub(crate) names: BTreeSet<String>,
    pub(crate) crate_names: BTreeSet<String>,
    /// The macros that its output calls.
    pub(super) calls: BTreeSet<String>,
}

/// The macros of one library.
#[derive(Default)]
pub(super) struct Macros {
    pub(super) declarative: HashMap<String, Effects>,
    /// The names of its procedural macros, among others, and what any of them may do.
    pub(super) procedural_names: BTreeSet<String>,
    pub(super) procedural: Effects,
}

impl Macros {
    pub(super) fn add_declarative(&mut self, source: &Source, symbols: &Symbols) {
        let mut at = 0;
        while at < source.tokens.len() {
            if source.tokens[at].sym.0 == s::MACRO_RULES.0 && source.is(at + 3, Kind::Open) {
                let name = source.spelling(at + 2).to_owned();
                let effects = self.declarative.entry(name).or_default();
                effects.add_template(source, symbols, source.inside(at + 3));
            }
            at += 1;
        }
    }

    pub(super) fn add_procedural(&mut self, source: &Source, symbols: &Symbols) {
        let effects = &mut self.procedural;
        effects.is_procedural = true;
        let mut at = 0;
        while at < source.tokens.len() {
            let word = source.spelling(at);
            if source.is(at, Kind::Str) {
                effects.add_string(source, at);
            } else if source.is(at, Kind::Ident) && source.calls_macro(at + 1) {
                effects.builds_names |= lists(WORD_OPERATIONS, word);
                if word.contains("quote") || matches!(source.sym(at), s::ENV | s::OPTION_ENV) {
                    // A variable that it was itself compiled with is part of its identity.
                    if word.contains("quote") {
                        effects.add_template(source, symbols, source.inside(at + 2));
                    }
                    at = source.after(at + 2) - 1;
                }
            } else if source.is(at, Kind::Ident) {
                let before = source.spelling(at.wrapping_sub(2));
                if source.sym_before(at) == s::FN || before == "proc_macro_derive" {
                    self.procedural_names.insert(word.to_owned());
                }
                effects.add_host_word(source, at);
            }
            at += 1;
        }
    }
}

impl Effects {
    /// A word in the code that a procedural macro runs.
    fn add_host_word(&mut self, source: &Source, at: usize) {
        let is_module =
            source.sym(at + 1) == s::PATH_SEPARATOR || source.sym_before(at) == s::PATH_SEPARATOR;
        let is_called = source.sym(at + 1) == s::PAREN;
        match source.spelling(at) {
            "fs" | "net" | "rand" | "fastrand" | "glob" if is_module => self.reads_outside = true,
            "process" if is_module => self.reads_outside = true,
            "now" | "read_dir" | "read_to_string" if is_called => self.reads_outside = true,
            "env" if is_module => self.reads_variables = true,
            "line" | "column" if source.sym_before(at) == s::DOT => self.reads_line = true,
            "file" | "local_file" if is_called => self.reads_path = true,
            "ItemImpl" | "ItemUse" => self.acts_unnamed = true,
            word => {
                self.builds_names |=
                    is_called && (word.ends_with("_case") || lists(WORD_OPERATIONS, word))
            }
        }
    }

    /// A string, which may be code that is then parsed.
    fn add_string(&mut self, source: &Source, at: usize) {
        let text = source.quoted(at);
        self.builds_names |= text.contains("}{") || source.sym_before(at) == s::PLUS;
        if text.len() < 100 && !text.contains(' ') {
            self.strings.insert(text.to_owned());
        }
        if text.contains(['{', '!', ':']) {
            let words = text.split(|letter: char| letter != '_' && !letter.is_alphanumeric());
            for word in words {
                let is_macro = || text.contains(&format!("{word}!"));
                match word {
                    "impl" => (self.acts_unnamed, self.implements) = (true, true),
                    "use" => self.acts_unnamed = true,
                    "include" | "include_bytes" | "include_str" => self.reads_outside |= is_macro(),
                    "env" | "option_env" => self.reads_variables |= is_macro(),
                    "ctor" | "inventory" | "linkme" => self.uses_registry = true,
                    _ => {}
                }
            }
        }
    }

    /// Tokens that end up in the output.
    fn add_template(&mut self, source: &Source, symbols: &Symbols, range: Range<usize>) {
        for at in range {
            let (name, before, next) = (source.sym(at), source.sym_before(at), source.sym(at + 1));
            let word = source.spelling(at);
            if source.is(at, Kind::Str) {
                self.add_string(source, at);
            }
            self.acts_unnamed |= matches!(name, s::IMPL | s::USE | s::TRAIT | s::MACRO_RULES);
            self.implements |=
                name == s::IMPL && !matches!(before, s::ARROW | s::COLON | s::AMPERSAND);
            self.calls_built_names |= before == s::HASH
                && next == s::PAREN
                && !matches!(
                    source.sym(at.wrapping_sub(2)),
                    s::DOT | s::PATH_SEPARATOR | s::FN | s::STRUCT
                );
            if !source.is(at, Kind::Ident) || matches!(before, s::DOLLAR | s::HASH | s::FN) {
                continue;
            }
            self.acts_unnamed |= word == "link_section";
            self.uses_registry |= next == s::PATH_SEPARATOR && lists(REGISTRIES, word);
            let set = match name {
                _ if !source.calls_macro(at + 1) => None,
                s::INCLUDE | s::INCLUDE_BYTES | s::INCLUDE_STR => Some(&mut self.reads_outside),
                s::ENV | s::OPTION_ENV => Some(&mut self.reads_variables),
                s::LINE | s::COLUMN => Some(&mut self.reads_line),
                s::FILE => Some(&mut self.reads_path),
                s::STRINGIFY => Some(&mut self.stringifies),
                _ if symbols.is(name, Class::STD_MACRO) => continue,
                _ => {
                    self.calls.insert(word.to_owned());
                    None
                }
            };
            if let Some(flag) = set {
                *flag = true;
                continue;
            }
            let is_in_caller = source.sym(at.wrapping_sub(2)) == s::CRATE
                && source.sym(at.wrapping_sub(3)) != s::DOLLAR;
            let may_be_item = matches!(next, s::PAREN | s::PATH_SEPARATOR | s::BANG)
                || symbols.is(name, Class::CAPITAL);
            let names = match before {
                s::PATH_SEPARATOR if is_in_caller => &mut self.crate_names,
                s::DOT | s::PATH_SEPARATOR => &mut self.members,
                _ if may_be_item => &mut self.names,
                _ => continue,
            };
            names.insert(word.to_owned());
            self.reads_line |= name == s::CALLER;
        }
    }

    pub(super) fn absorb(&mut self, other: &Self) {
        self.reads_outside |= other.reads_outside;
        self.reads_variables |= other.reads_variables;
        self.reads_line |= other.reads_line;
        self.reads_path |= other.reads_path;
        self.acts_unnamed |= other.acts_unnamed;
        self.implements |= other.implements;
        self.is_procedural |= other.is_procedural;
        self.calls_built_names |= other.calls_built_names;
        self.uses_registry |= other.uses_registry;
        self.builds_names |= other.builds_names;
        self.stringifies |= other.stringifies;
        self.strings.extend(other.strings.iter().cloned());
        self.members.extend(other.members.iter().cloned());
        self.names.extend(other.names.iter().cloned());
        self.crate_names.extend(other.crate_names.iter().cloned());
    }
}
