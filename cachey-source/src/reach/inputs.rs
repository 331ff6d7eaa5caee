//! What code takes in at compile time: files, variables, configuration and its own position.

use std::ops::Range;
use std::path::Path;

use super::layout::push;
use super::scan::{Mode, Scan, Tokens};
use super::summary::Component;
use crate::program::{CrateId, cfg};
use crate::syntax::{Kind, Source, Sym, symbol as s};

impl<'a> Scan<'a> {
    pub(super) fn krate(&self) -> CrateId {
        self.program.crate_id(self.id)
    }

    /// Takes in what a standard macro does. Returns whether its arguments are dealt with.
    pub(super) fn std_macro(&mut self, text: Tokens<'a>, name: Sym, open: usize) -> bool {
        let (program, source) = (self.program, text.source);
        match name {
            _ if self.observed.add_macro(name) => {}
            s::CFG => self.predicate(source, source.inside(open)),
            s::ENV | s::OPTION_ENV => {
                let first = source.parts(source.inside(open)).into_iter().next();
                match first.and_then(|name| program.constant(self.krate(), source, name)) {
                    Some(name) => self.variable(&name),
                    None => self.cannot_follow(name),
                }
            }
            s::INCLUDE_STR | s::INCLUDE_BYTES => {
                match program.included_path(text.file, self.expanded_in, open) {
                    Some(path) => _ = self.file(&path, source, source.inside(open)),
                    None => self.cannot_follow(name),
                }
            }
            s::INCLUDE => match program.included.get(&(text.file, open)) {
                Some(&file) if !text.is_definition => {
                    let outer = std::mem::replace(&mut self.expanded_in, file);
                    let source = &program.files[file].source;
                    self.included.push(file);
                    self.tokens(
                        Tokens {
                            file,
                            source,
                            is_definition: false,
                        },
                        source.all(),
                        Mode::Code,
                    );
                    self.expanded_in = outer;
                }
                _ => self.cannot_follow(name),
            },
            _ => {
                if program.symbols.text(name).starts_with("write") {
                    self.add_members("write_fmt");
                }
                return false;
            }
        }
        true
    }

    /// A macro that calls a macro by a name that it is given may be given one of these.
    pub(super) fn given_std_macros(&mut self) {
        for name in self.given.clone() {
            match name {
                _ if self.observed.add_macro(name) => {}
                s::CFG => self.every_cfg(),
                s::ENV | s::OPTION_ENV | s::INCLUDE | s::INCLUDE_STR | s::INCLUDE_BYTES => {
                    self.cannot_follow(name)
                }
                _ => {}
            }
        }
    }

    pub(super) fn cannot_follow(&mut self, name: Sym) {
        let (name, label) = (self.program.symbols.text(name), self.program.label(self.id));
        self.found
            .widening
            .executable(format!("the `{name}!` in `{label}` cannot be followed"));
    }

    pub(super) fn variable(&mut self, name: &str) {
        let krate = &self.program.crates[self.krate()];
        let content = format!("{} {:?}", krate.name, krate.env.get(name));
        self.found
            .components
            .push(Component::new(format!("the variable {name}"), content));
    }

    /// Adds the file at `path`, which the tokens in `naming` name, and gives its bytes.
    pub(super) fn file(
        &mut self,
        path: &Path,
        source: &Source,
        naming: Range<usize>,
    ) -> Option<Vec<u8>> {
        match self.program.read(self.krate(), path) {
            Ok(bytes) => {
                let Component { label, hash, .. } = Component::of_file(path, &bytes);
                // Two files may have one name, and exchanging their contents is a change.
                let mut content = hash.to_vec();
                push(&mut content, &self.program.label(self.id));
                naming.for_each(|at| push(&mut content, source.spelling(at)));
                self.found.components.push(Component::new(label, content));
                Some(bytes)
            }
            Err(reason) => {
                self.found.widening.executable(reason);
                None
            }
        }
    }

    /// Adds the value of each option in a `cfg` predicate.
    pub(super) fn predicate(&mut self, source: &Source, range: Range<usize>) {
        if source.contains(range.clone(), s::DOLLAR) {
            return self.every_cfg();
        }
        let krate = &self.program.crates[self.krate()];
        for at in range.filter(|&at| source.is(at, Kind::Ident) && source.sym(at + 1) != s::PAREN) {
            let name = source.spelling(at);
            let label = match source.sym(at + 1) {
                s::EQUALS => format!("cfg({name} = {})", source.spelling(at + 2)),
                _ => format!("cfg({name})"),
            };
            match cfg::option(krate, source, at) {
                Some(value) => self
                    .found
                    .components
                    .push(Component::new(label, format!("{} {value}", krate.name))),
                None if matches!(name, "docsrs" | "feature") && krate.cfg.is_none()
                    || cfg::is_set_by_compiler(name) => {}
                None => self.every_cfg(),
            }
        }
    }

    /// A dependency's options are in its identity.
    pub(super) fn every_cfg(&mut self) {
        let krate = &self.program.crates[self.krate()];
        if let Some(options) = &krate.cfg {
            let label = format!("the configuration of {}", krate.name);
            (self.found.components).push(Component::new(label, options.join("\n")));
        }
    }
}
