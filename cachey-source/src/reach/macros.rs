//! What macro calls refer to.

use std::ops::Range;

use super::scan::{Mode, Scan, Tokens};
use crate::program::{ItemId, ItemKind, Resolution, ResolveOptions, Target};
use crate::syntax::{Class, Kind, Source, Sym, symbol as s};

pub(super) const MACROS: ResolveOptions = ResolveOptions {
    macros: true,
    import: false,
    root_may_be_generated: false,
    rest_may_be_generated: true,
    keeps_prelude: false,
};

/// What a library's macro may call on its arguments, where an inherent method would win.
const COMMON_METHODS: &str = "as_ref as_str borrow clone default fmt from into into_iter iter len to_owned to_string write_fmt";

impl<'a> Scan<'a> {
    /// Reads a call whose arguments open at `open`.
    pub(super) fn macro_call(&mut self, text: Tokens<'a>, path: &[Sym], open: usize) {
        let program = self.program;
        let source = text.source;
        let found = program.resolve(&self.from, path, MACROS);
        let imported = found.targets.iter().find_map(|target| match *target {
            Target::Std(name) if program.symbols.is(name, Class::STD_MACRO) => Some(name),
            _ => None,
        });
        let name = imported.unwrap_or(path[path.len() - 1]);
        let arguments = source.inside(open);
        let is_std = program.symbols.is(name, Class::STD_MACRO);
        let is_local = self.add_definitions(&found);
        let is_foreign = found
            .targets
            .iter()
            .any(|target| matches!(target, Target::Library(_)))
            || !is_local && !is_std;
        let local: Vec<ItemId> = found
            .items()
            .filter(|&item| program.items[item].kind == ItemKind::Macro)
            .collect();
        if is_std || is_foreign || local.len() > 1 {
            self.shadowable.extend(local);
        }
        self.observed.spacing |= is_std && is_local;
        self.add_procedural(&found);
        if is_foreign && (!is_std || found.defined) {
            self.add_effects(
                &program.foreign_macro(path, &found, false),
                source,
                arguments.clone(),
            );
        }
        self.add(found);

        if is_foreign && !is_std {
            self.foreign_call(text, name, open);
        } else if is_local {
            self.tokens(text, arguments.clone(), Mode::LocalMacro);
        }
        if is_std && !self.std_macro(text, name, open) {
            self.tokens(text, arguments, Mode::StdMacro);
        }
    }

    fn foreign_call(&mut self, text: Tokens<'a>, name: Sym, open: usize) {
        let (program, source) = (self.program, text.source);
        let arguments = source.inside(open);
        let item = &program.items[self.id];
        let spelling = program.symbols.text(name);
        if spelling == "cfg_select" {
            self.every_cfg();
        }
        self.add_members(COMMON_METHODS);
        if program.symbols.is(name, Class::WRAPPER_MACRO) {
            return self.tokens(text, arguments, Mode::LocalMacro);
        }
        let makes_items =
            item.kind == ItemKind::Invocation && program.scopes[item.scope].block.is_none();
        let is_documented = || {
            let next = source
                .docs
                .partition_point(|doc| doc.before < arguments.start);
            source
                .docs
                .get(next)
                .is_some_and(|doc| doc.before < arguments.end)
        };
        self.observed.docs |= makes_items;
        self.may_read_docs(is_documented());
        // Such as `dotenv!` and `concat_idents!`.
        if spelling.contains("env") {
            self.cannot_follow(name);
        } else if spelling.contains("_ident") {
            self.paste(source, 0..0);
        }
        let takes_folders = makes_items
            || ["dir", "embed", "include", "migrat"]
                .iter()
                .any(|part| spelling.contains(part));
        for at in arguments.clone() {
            if source.is(at, Kind::Str) {
                self.possible_file(source, at, takes_folders);
            } else if pastes(source, at) {
                self.paste(source, source.inside(at));
            } else if source.sym(at) == s::TILDE {
                // `step~N`, as the `seq-macro` crate writes it.
                self.paste(source, at - 1..at);
            }
        }
        self.tokens(text, arguments, Mode::ForeignMacro);
    }

    /// `[<get_ $field>]` may be any name that has its literal parts in it.
    fn paste(&mut self, source: &Source, parts: Range<usize>) {
        let is_literal = |&at: &usize| {
            source.is(at, Kind::Ident) && !matches!(source.sym(at - 1), s::DOLLAR | s::COLON)
        };
        match parts
            .filter(is_literal)
            .map(|at| source.spelling(at))
            .max_by_key(|part| part.len())
        {
            Some(part) => self.add_names_containing(&[part.trim_matches('_').to_owned()]),
            None => {
                let label = self.program.label(self.id);
                self.found
                    .widening
                    .whole_crate(format!("`{label}` pastes names together"));
            }
        }
    }

    pub(super) fn add_names_containing(&mut self, fragments: &[String]) {
        let fragments: Vec<String> = fragments
            .iter()
            .map(|fragment| fragment.to_lowercase())
            .collect();
        for (name, word) in self.program.symbols.all().filter(|_| !fragments.is_empty()) {
            let word = word.to_lowercase();
            if fragments.iter().any(|fragment| word.contains(fragment)) {
                self.add_anywhere(name);
            }
        }
    }

    pub(super) fn add_members(&mut self, names: &str) {
        self.found.members.extend(
            names
                .split(' ')
                .filter_map(|name| self.program.symbols.find(name)),
        );
    }

    pub(super) fn add_anywhere(&mut self, name: Sym) {
        let mut found = Resolution::default();
        self.program
            .look_anywhere(self.program.crate_id(self.id), name, &mut found);
        self.found.members.push(name);
        self.add_definitions(&found);
        self.add(found);
    }

    /// Queues the `macro_rules!` definitions found, and returns whether there are any.
    pub(super) fn add_definitions(&mut self, found: &Resolution) -> bool {
        let mut any = false;
        for id in found.items() {
            let item = &self.program.items[id];
            let makers = item
                .expansion
                .as_ref()
                .filter(|made| made.summary.has_macro);
            if item.kind == ItemKind::Macro || makers.is_some() {
                any = true;
                for &definition in makers
                    .into_iter()
                    .flat_map(|made| &made.definitions)
                    .chain([&id])
                {
                    self.queue_definition(definition);
                }
            }
        }
        any
    }
}

/// Whether `[<..>]`, as the `paste` crate writes it, opens at `at`.
fn pastes(source: &Source, at: usize) -> bool {
    source.sym(at) == s::BRACKET
        && source.sym(at + 1) == s::LESS
        && source.sym(source.after(at) - 2) == s::GREATER
}
