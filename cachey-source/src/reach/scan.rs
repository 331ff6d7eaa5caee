//! Finds what one item refers to.

use std::cell::OnceCell;
use std::ops::Range;

use super::bindings::Bindings;
use super::graph::Graph;
use super::layout::{Observed, push};
use super::references::{References, distinct};
use super::summary::Component;
use super::traits::TraitsInScope;
use crate::program::grammar::{after_item, is_import};
use crate::program::{
    FileId, Item, ItemId, ItemKind, LexicalScope, Program, Resolution, ResolveOptions, ScopeId,
    Target, is_unversioned,
};
use crate::syntax::{Class, Kind, Source, Sym, symbol as s};

/// How tokens are to be understood.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum Mode {
    Code,
    /// Code, whose strings may be format strings.
    StdMacro,
    /// A `macro_rules!` macro's arguments, where any word may be put to any use.
    LocalMacro,
    /// The same for a macro that cannot be read.
    ForeignMacro,
    Attribute,
}

/// The tokens being read.
#[derive(Clone, Copy)]
pub(super) struct Tokens<'a> {
    pub(super) file: FileId,
    pub(super) source: &'a Source,
    /// They are a macro's definition, read as if it were expanded in the item.
    pub(super) is_definition: bool,
}

pub(super) struct Scan<'a> {
    pub(super) graph: &'a Graph,
    pub(super) program: &'a Program,
    pub(super) id: ItemId,
    pub(super) from: LexicalScope,
    pub(super) found: References,
    pub(super) observed: Observed,
    /// The macro definitions to read, those read included.
    pub(super) definitions: Vec<ItemId>,
    /// Definitions whose place in the source decides whether they are the ones used.
    pub(super) shadowable: Vec<ItemId>,
    /// The words in macro arguments, which a macro may splice into paths.
    pub(super) given: Vec<Sym>,
    /// The file that an `include!` in a macro's definition is relative to.
    pub(super) expanded_in: FileId,
    pub(super) included: Vec<FileId>,
    /// It reads labelled bodies and unversioned items too.
    pub(super) sees_all: bool,
    /// The members that are named through a type which is known, and so are no other type's.
    pub(super) qualified: Vec<Sym>,
    pub(super) owner: ItemId,
    modules: Vec<ScopeId>,
    has_generators: bool,
    bound: OnceCell<Bindings>,
}

impl Graph {
    pub(super) fn references(&self, id: ItemId) -> &References {
        self.references[id].get_or_init(|| Scan::run(self, id, false))
    }

    /// What some of an item's tokens refer to. The tokens themselves are no component of it.
    pub(super) fn references_in(&self, id: ItemId, range: Range<usize>) -> References {
        let item = &self.program.items[id];
        let text = Tokens {
            file: item.file,
            source: self.program.source(item),
            is_definition: false,
        };
        let mut scan = Scan::new(self, id, id);
        scan.tokens(text, range, Mode::Code);
        scan.read_definitions();
        scan.add_traits();
        scan.found
    }

    /// With those of a labelled body and of unversioned items inside.
    pub(super) fn whole_references(&self, id: ItemId) -> &References {
        match self.references(id) {
            some if some.has_stopped => some
                .whole
                .get_or_init(|| Box::new(Scan::run(self, id, true))),
            all => all,
        }
    }
}

impl<'a> Scan<'a> {
    /// A scan on behalf of item `id`, of the tokens of item `owner`.
    pub(super) fn new(graph: &'a Graph, id: ItemId, owner: ItemId) -> Self {
        let program = &graph.program;
        let from = program.lexical_scope(id);
        Self {
            graph,
            program,
            id,
            owner,
            sees_all: false,
            qualified: Vec::new(),
            has_generators: program.has_generators(&from),
            from,
            found: References::default(),
            observed: Observed::default(),
            definitions: Vec::new(),
            shadowable: Vec::new(),
            given: Vec::new(),
            expanded_in: program.items[id].file,
            included: Vec::new(),
            modules: Vec::new(),
            bound: OnceCell::new(),
        }
    }

    fn run(graph: &'a Graph, id: ItemId, sees_all: bool) -> References {
        let program = &graph.program;
        let item = &program.items[id];
        let mut scan = Self::new(graph, id, id);
        let made = item.expansion.as_ref();
        scan.observed.docs =
            item.attributes.opaque || made.is_some_and(|made| made.summary.has_opaque);
        let container = program.container(id);
        scan.may_read_docs(container.is_some_and(|id| program.items[id].attributes.opaque));
        scan.sees_all = sees_all;
        let range = if sees_all {
            item.tokens.clone()
        } else {
            program.counted_tokens(id)
        };
        scan.found.has_stopped = range != item.tokens;
        // A definition means nothing until it is read at a call.
        if item.kind != ItemKind::Macro {
            let text = Tokens {
                file: item.file,
                source: program.source(item),
                is_definition: false,
            };
            scan.tokens(text, range.clone(), Mode::Code);
        }
        scan.read_definitions();
        scan.documentation(range);
        scan.add_by_kind();
        scan.add_traits();
        scan.finish()
    }

    /// Notes whether a macro that cannot be read is given the item's documentation.
    pub(super) fn may_read_docs(&mut self, is_given: bool) {
        self.observed.docs |= is_given && self.program.rules.reads_documentation;
    }

    fn add_by_kind(&mut self) {
        let program = self.program;
        let item = &program.items[self.id];
        let widening = &mut self.found.widening;
        let label = || program.label(self.id);
        // A declaration that nothing uses runs no code, and nor does an import of one.
        let is_extern = |&&id: &&ItemId| program.items[id].kind == ItemKind::ExternBlock;
        if let Some(&block) = self.found.items.iter().find(is_extern)
            && !matches!(item.kind, ItemKind::Import | ItemKind::ExternBlock)
        {
            widening.executable(format!("it uses {}", program.label(block)));
        }
        match item.kind {
            ItemKind::Import => {
                let found = program.resolve(&self.from, &item.path, ResolveOptions::import(true));
                // The compiler resolved it, unless it is for another configuration.
                let may_be_absent =
                    |item: &Item| item.attributes.conditional || item.expansion.is_some();
                if found.targets.is_empty() && !program.surroundings(self.id).any(may_be_absent) {
                    widening.whole_crate(format!("`{}` could not be followed", label()));
                }
                self.add(found);
            }
            ItemKind::Missing => {
                widening.executable(format!("the file of `{}` was not found", label()))
            }
            ItemKind::Static if program.is_hook(self.id) => {
                let reason = format!("`{}` may be given code at run time", label());
                widening.all_linked_code(&program.build, reason);
            }
            ItemKind::Invocation
                if item.expansion.as_ref().is_some_and(|made| made.is_foreign)
                    && program.scopes[item.scope].block.is_none()
                    && !program.crates[program.crate_id(self.id)].unseen.is_empty() =>
            {
                widening.whole_crate(format!("`{}` may take in generated code", label()));
            }
            _ => {}
        }
    }

    fn add_traits(&mut self) {
        if matches!(
            self.program.items[self.id].kind,
            ItemKind::Import | ItemKind::Module | ItemKind::Macro | ItemKind::Attributes
        ) {
            return;
        }
        self.found.members = distinct(std::mem::take(&mut self.found.members));
        let members = [&self.found.members[..], &self.qualified].concat();
        for &scope in &self.from.scopes {
            let traits =
                self.graph.traits[scope].get_or_init(|| TraitsInScope::of(self.program, scope));
            let in_scope = &mut self.found.in_scope;
            in_scope.extend(&traits.always);
            if !members.is_empty() {
                in_scope.extend(&traits.for_any_call);
            }
            if !traits.by_member.is_empty() {
                in_scope.extend(
                    members
                        .iter()
                        .filter_map(|name| traits.by_member.get(name))
                        .flatten(),
                );
            }
        }
    }

    fn finish(mut self) -> References {
        let program = self.program;
        let mut out = Vec::new();
        program.write_item(self.id, self.observed, &mut out);
        for &file in &self.included {
            program.write_tokens(
                file,
                program.files[file].source.all(),
                self.observed,
                &mut out,
            );
            push(&mut out, "");
        }
        if self.observed.docs || self.observed.spacing {
            for definition in distinct(self.definitions) {
                out.extend_from_slice(
                    self.graph
                        .observed_hash(definition, self.observed)
                        .as_bytes(),
                );
            }
        }
        for definition in distinct(self.shadowable) {
            out.extend_from_slice(program.own_hash(definition).as_bytes());
            out.push(u8::from(definition < self.id));
        }
        self.found
            .components
            .push(Component::new(program.label(self.id), out));
        References {
            items: distinct(self.found.items),
            in_scope: distinct(self.found.in_scope),
            libraries: distinct(self.found.libraries),
            ..self.found
        }
    }

    pub(super) fn tokens(&mut self, text: Tokens<'a>, range: Range<usize>, mode: Mode) {
        let source = text.source;
        let mut at = range.start;
        while at < range.end {
            let token = source.tokens[at];
            at = match (token.kind, token.sym) {
                (Kind::Ident, _) | (_, s::CRATE | s::SELF | s::SUPER) => self.word(text, at, mode),
                (Kind::Str, _) => {
                    self.string(text, at, mode);
                    at + 1
                }
                (_, s::HASH) => {
                    let open = at + 1 + usize::from(source.sym(at + 1) == s::BANG);
                    if source.sym(open) == s::BRACKET && is_unversioned(source, open + 1) {
                        let end = after_item(source, at, range.end).filter(|_| !self.sees_all);
                        self.found.has_stopped |= end.is_some();
                        end.unwrap_or(source.after(open))
                    } else if source.sym(open) == s::BRACKET {
                        self.attribute(text, source.inside(open));
                        source.after(open)
                    } else {
                        at + 1
                    }
                }
                // The block's scope has its imports.
                (_, s::USE) if !text.is_definition && is_import(source, at) => {
                    let mut rest = source.top_level(at..range.end);
                    rest.find(|&at| source.sym(at) == s::SEMICOLON)
                        .unwrap_or(at)
                        + 1
                }
                _ => at + 1,
            };
        }
    }

    /// Reads the path that starts at `at`, and returns the index after it.
    fn word(&mut self, text: Tokens<'a>, at: usize, mode: Mode) -> usize {
        let source = text.source;
        let symbols = &self.program.symbols;
        let (name, before, next) = (source.sym(at), source.sym_before(at), source.sym(at + 1));
        let in_macro = matches!(mode, Mode::LocalMacro | Mode::ForeignMacro);
        let is_single = !matches!(next, s::PATH_SEPARATOR);
        if in_macro {
            self.found.members.push(name);
            self.given.push(name);
        }
        match (before, next) {
            (s::DOLLAR, _) if text.is_definition && name != s::CRATE => {
                if source.calls_macro(at + 1) {
                    self.tokens(text, source.inside(at + 2), Mode::ForeignMacro);
                    return source.after(at + 2);
                }
                return at + 1;
            }
            (s::DOT, _) if !in_macro => {
                self.found.members.push(name);
                return at + 1;
            }
            (s::FN | s::MOD, _) => return at + 1,
            (_, s::EQUALS) if mode == Mode::Attribute && is_single => return at + 1,
            // An attribute may put a word to any use.
            _ if mode == Mode::Attribute
                && self.program.rules.reads_attribute_words
                && source.is(at, Kind::Ident) =>
            {
                self.found.members.push(name);
            }
            // A field, a parameter or a binding.
            (_, s::COLON) if !in_macro && !text.is_definition => return at + 1,
            _ if is_single && !source.is(at, Kind::Ident) => return at + 1,
            _ => {}
        }
        let (mut path, end) = source.path(at);
        let is_qualified = !in_macro && self.add_qualified(text, at, &path);
        if !is_qualified {
            self.found.members.extend_from_slice(&path[1..]);
        }
        if in_macro {
            self.given.extend_from_slice(&path[1..]);
        }
        self.found.reads_caller |= path.len() > 1 && path[path.len() - 1] == s::CALLER;
        if matches!(before, s::PATH_SEPARATOR) {
            // Either a member, as in `Self::new` and `Vec::<u8>::new`, or a crate, as in `::std`.
            if !is_qualified {
                self.found.members.push(name);
            }
            path.insert(0, s::PATH_SEPARATOR);
        }
        if source.calls_macro(end) {
            self.macro_call(text, &path, end + 1);
            return source.after(end + 1);
        }
        let goes_on =
            matches!(source.sym(end), s::PATH_SEPARATOR) && source.sym(end + 1) != s::LESS;
        let lookup = ResolveOptions {
            macros: in_macro,
            import: goes_on || mode == Mode::ForeignMacro && text.is_definition,
            root_may_be_generated: self.has_generators
                && mode != Mode::Attribute
                && path[0] != s::PATH_SEPARATOR
                && next != s::EQUALS
                && (symbols.is(name, Class::CAPITAL) || !is_single || next == s::PAREN)
                && !self.is_bound(text, at),
            rest_may_be_generated: true,
            keeps_prelude: false,
        };
        let found = self.program.resolve(&self.from, &path, lookup);
        if self.has_generators
            && is_single
            && !lookup.root_may_be_generated
            && !found.defined
            && !self.is_bound(text, at)
        {
            self.add_makers(name);
        }
        if goes_on || matches!(mode, Mode::ForeignMacro | Mode::Attribute) {
            self.add_modules(&found);
        }
        if in_macro {
            self.add_definitions(&found);
        }
        self.add(found);
        end
    }

    pub(super) fn add(&mut self, found: Resolution) {
        self.found.items.extend_from_slice(&found.via);
        for target in found.targets {
            match target {
                Target::Item(item) => self.found.items.push(item),
                Target::Library(library) => self.found.libraries.push(library),
                Target::Module(_) | Target::Std(_) => {}
            }
        }
    }

    /// Adds everything in the modules found, for a macro that may name any of it.
    pub(super) fn add_modules(&mut self, found: &Resolution) {
        let mut pending = found.targets.clone();
        while let Some(target) = pending.pop() {
            let Target::Module(id) = target else {
                continue;
            };
            if self.modules.contains(&id) {
                continue;
            }
            self.modules.push(id);
            for &id in &self.program.scopes[id].items {
                let item = &self.program.items[id];
                if item.name != s::NONE || item.kind == ItemKind::Invocation {
                    self.found.items.push(id);
                }
                if item.kind != ItemKind::Import || self.program.is_shared(id) {
                    pending.extend(&item.targets);
                }
            }
        }
    }

    /// Whether the name at `at` is one that the item introduces: a variable, a type parameter or a
    /// variant.
    fn is_bound(&self, text: Tokens<'a>, at: usize) -> bool {
        let bound = self
            .bound
            .get_or_init(|| Bindings::of(self.program, self.owner));
        bound.names.binary_search(&text.source.sym(at)).is_ok()
            || text.file == self.program.items[self.owner].file
                && bound.variants.binary_search(&at).is_ok()
    }
}
