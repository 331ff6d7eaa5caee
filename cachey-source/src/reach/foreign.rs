//! What a library's macro takes in that its input does not name.

use std::ops::Range;

use super::scan::Scan;
use super::summary::Component;
use crate::build::Origin;
use crate::external::{Effects, ForeignMacro};
use crate::harmless::{self, lists};
use crate::program::{ItemKind, LOCAL_CRATE, Resolution, ResolveOptions};
use crate::syntax::{Class, Kind, Source, Sym, symbol as s};

impl Scan<'_> {
    /// Takes in what a macro may do, given the tokens in `input`.
    pub(super) fn add_effects(
        &mut self,
        call: &ForeignMacro,
        source: &Source,
        input: Range<usize>,
    ) {
        let program = self.program;
        if call.libraries.is_empty() {
            return;
        }
        let Some(effects) = program.external.effects(&program.libraries, call) else {
            return;
        };
        let name = &call.names[0];
        let is_editable =
            (call.libraries.iter()).any(|&id| program.libraries.all[id].origin == Origin::Editable);
        let is_partly_given = source.contains(input.clone(), s::DOLLAR);
        let strings = || input.clone().filter(|&at| source.is(at, Kind::Str));

        self.observed.positions |= effects.reads_line;
        self.observed.path |= effects.reads_path;
        self.observed.arguments |= effects.stringifies;
        if effects.uses_registry {
            let reason = format!("the macro `{name}` uses a list that any code may add to");
            self.found.widening.all_linked_code(&program.build, reason);
        }
        // A published macro is taken to read the files that it is given, if it is given any. One
        // of a library's derives may read files where the rest, which take no string, do not.
        let names_file = strings().any(|at| self.names_file(source, at));
        let is_given_nothing =
            call.is_procedural && strings().all(|at| source.sym(at.wrapping_sub(2)) == s::DOC);
        if effects.reads_outside && (is_editable || !names_file && !is_given_nothing)
            || effects.reads_variables && (is_editable || is_partly_given && !call.is_procedural)
        {
            (self.found.widening)
                .executable(format!("the macro `{name}` reads more than its input"));
        }
        if effects.reads_outside {
            effects.strings.iter().for_each(|name| self.own_file(name));
        }
        if effects.reads_variables {
            let given = input.clone().map(|at| {
                if source.is(at, Kind::Str) {
                    source.quoted(at)
                } else {
                    source.spelling(at)
                }
            });
            self.add_variables(effects.strings.iter().map(String::as_str).chain(given));
        }
        if effects.builds_names && is_editable {
            (self.found.widening).whole_crate(format!("the macro `{name}` may name anything"));
        } else if effects.builds_names && effects.calls_built_names {
            self.add_built_names(&effects, source, input);
        }
        self.add_output_names(&effects);
    }

    /// Adds the variables that are set and that have one of these names, or start with one like `APP_{}`.
    fn add_variables<'n>(&mut self, names: impl Iterator<Item = &'n str>) {
        let (program, id) = (self.program, self.krate());
        let krate = &program.crates[id];
        let counts = |name: &&String| !lists(harmless::LOCATION_VARIABLES, name);
        if id != LOCAL_CRATE {
            // The compiler has noted what a dependency read with `env!`, but not what its macros read.
            krate
                .env
                .keys()
                .filter(counts)
                .for_each(|name| self.variable(name));
            let package = Component::new(
                format!("the package {}", krate.name),
                &krate.manifest.metadata,
            );
            self.found.components.push(package);
        }
        let is_variable = |name: &&str| name.len() > 1 && !name.contains(char::is_lowercase);
        let names = names.map(|name| name.split('{').next().unwrap_or(name));
        for name in names.filter(is_variable) {
            let later = program
                .build
                .env
                .range(name.to_owned()..)
                .map(|(set, _)| set);
            let is_meant =
                |set: &&String| *set == name || name.ends_with('_') && set.starts_with(name);
            for set in later.take_while(is_meant).filter(counts) {
                if id == LOCAL_CRATE {
                    self.variable(set);
                } else if !set.starts_with("CARGO_") && !krate.env.contains_key(set) {
                    let reason = format!("a macro in `{}` may have read {set}", krate.name);
                    self.found.widening.executable(reason);
                }
            }
        }
    }

    /// Adds the items in scope that are named like a word of the input, with or without an affix.
    fn add_built_names(&mut self, effects: &Effects, source: &Source, input: Range<usize>) {
        let program = self.program;
        let patterns = effects.strings.iter().filter_map(|text| {
            let (prefix, rest) = text.split_once('{')?;
            Some((fold(prefix), fold(rest.rsplit_once('}')?.1)))
        });
        let affixes: Vec<_> = patterns.chain([Default::default()]).collect();
        let mut built = std::collections::HashSet::new();
        for word in source
            .names(input.clone())
            .map(|name| fold(program.symbols.text(name)))
        {
            built.extend(
                affixes
                    .iter()
                    .map(|(prefix, suffix)| format!("{prefix}{word}{suffix}")),
            );
        }
        for &scope in &self.from.scopes.clone() {
            for name in program.scopes[scope]
                .items
                .iter()
                .map(|&id| program.items[id].name)
            {
                if built.contains(&fold(program.symbols.text(name)))
                    && !source.contains(input.clone(), name)
                {
                    self.add_in_scope(name);
                }
            }
        }
    }

    /// Adds the macros in scope that may have built a name which is defined nowhere. Most such names
    /// are variables, so it must have a word of the macro's input in it.
    pub(super) fn add_makers(&mut self, name: Sym) {
        let program = self.program;
        if !program.rules.expects_made_items || program.symbols.is(name, Class::PRELUDE) {
            return;
        }
        let mut found = Resolution::default();
        (self.from.scopes.iter()).for_each(|&scope| program.add_generators(scope, &mut found));
        let name = fold(program.symbols.text(name));
        let is_part = |word: Sym| name.contains(&fold(program.symbols.text(word)));
        for id in found.items() {
            let item = &program.items[id];
            let may_make = match item.kind {
                ItemKind::Invocation => {
                    let mut words = program
                        .source(item)
                        .names(item.body..item.tokens.end)
                        .peekable();
                    words.peek().is_none() || words.any(is_part)
                }
                ItemKind::Function => is_part(item.name),
                _ => is_part(item.name) && name != fold(program.symbols.text(item.name)),
            };
            self.found.items.extend(may_make.then_some(id));
        }
    }

    fn add_output_names(&mut self, effects: &Effects) {
        let find = |word: &String| self.program.symbols.find(word);
        self.found
            .members
            .extend(effects.members.iter().filter_map(find));
        effects
            .names
            .iter()
            .filter_map(find)
            .for_each(|name| self.add_in_scope(name));
        effects
            .crate_names
            .iter()
            .filter_map(find)
            .for_each(|name| self.add_anywhere(name));
    }

    fn add_in_scope(&mut self, name: Sym) {
        let lookup = ResolveOptions {
            macros: true,
            ..ResolveOptions::default()
        };
        let found = self.program.resolve(&self.from, &[name], lookup);
        if found.defined {
            self.add_definitions(&found);
            self.add_modules(&found);
            self.add(found);
        }
    }
}

/// A word without its case and its underscores.
fn fold(word: &str) -> String {
    word.replace('_', "").to_lowercase()
}
