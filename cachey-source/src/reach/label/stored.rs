//! What the stored bytes of a labelled function mean.
//!
//! A type that derives its serde impls counts by its shape. Any other counts as code does, with all
//! that it reaches.

use std::collections::BTreeSet;
use std::ops::Range;

use super::names::Meaning;
use super::signature::Signature;
use crate::build::{LibraryId, Origin};
use crate::harmless::lists;
use crate::program::{Item, ItemId, ItemKind, Target, is_inert};
use crate::reach::bindings::Bindings;
use crate::reach::components::Collector;
use crate::reach::graph::Graph;
use crate::reach::layout::{is_optional_comma, push};
use crate::reach::references::References;
use crate::reach::summary::{Component, Summary};
use crate::reach::traversal::{Depth, Goal, Traversal};
use crate::reach::types::Span;
use crate::syntax::{Kind, Source, symbol as s};

/// The attributes that bear on what serde writes and reads.
const SHAPING: &str = "cfg default repr serde";
/// The arguments of `#[serde(..)]` with which it calls code that may do anything with a value.
const CONVERTING: &str = "deserialize_with from getter into remote serialize_with try_from with";
/// Those with which it calls `Default`.
const DEFAULTING: &str = "default skip skip_deserializing";

pub(super) struct StoredTypes<'a> {
    graph: &'a Graph,
    /// The types and aliases in sight, in the order in which they were met.
    definitions: Vec<ItemId>,
    /// How many of them have been written.
    written: usize,
    /// The methods that serde needs of the types now being met.
    needed: &'static [&'static str],
    uses_defaults: bool,
    code: Traversal<'a>,
    libraries: BTreeSet<LibraryId>,
    components: Vec<Component>,
}

impl<'a> StoredTypes<'a> {
    pub(super) fn new(graph: &'a Graph) -> Self {
        Self {
            graph,
            definitions: Vec::new(),
            written: 0,
            needed: &[],
            uses_defaults: false,
            code: Traversal::new(graph, Goal::Version),
            libraries: BTreeSet::new(),
            components: Vec::new(),
        }
    }

    pub(super) fn add_result(&mut self, signature: &Signature, site: ItemId) {
        let spans = signature.stored_type();
        // A stage that is not stored has no bytes to misread.
        let is_stored = signature.has("persist");
        self.needed = if is_stored {
            &["serialize", "deserialize"]
        } else {
            &[]
        };
        for codec in signature.options("codec") {
            for (id, range) in spans.iter().cloned().chain([(signature.id, codec)]) {
                self.add_code(id, range);
            }
        }
        // Only the macro that made the function knows its `Self`.
        let is_made = self.graph.program.items[site].kind != ItemKind::Function;
        if is_stored && is_made && signature.mentions(&spans, &[s::SELF_TYPE]) {
            self.code.seed(site, Depth::Behaviour);
        }
        self.add_spans("the stored type", spans);
    }

    /// Adds a type that goes into the key as serde writes it.
    pub(super) fn add_key_part(&mut self, span: Span) {
        self.needed = &["serialize"];
        self.add_spans("the arguments' keys", vec![span]);
    }

    fn add_spans(&mut self, label: &str, spans: Vec<Span>) {
        let program = &self.graph.program;
        let mut out = Vec::new();
        for (id, range) in spans {
            self.write(id, range, &mut out);
            push(&mut out, "");
        }
        self.components.push(Component::new(label, out));
        while let Some(&id) = self.definitions.get(self.written) {
            let item = &program.items[id];
            let mut out = (self.written as u64).to_le_bytes().to_vec();
            self.written += 1;
            if item.kind == ItemKind::Alias {
                // Only its impl tells one associated type from another of its name.
                push(
                    &mut out,
                    &item.parent.map(|_| program.label(id)).unwrap_or_default(),
                );
            } else if !self.is_derived(id) {
                if self.needed.is_empty() {
                    continue;
                }
                self.code.seed(id, Depth::Behaviour);
            }
            self.write(id, item.tokens.clone(), &mut out);
            let name = program.symbols.text(item.name);
            self.components
                .push(Component::new(format!("the type {name}"), out));
        }
    }

    /// Whether derives alone say how a type is written and read.
    fn is_derived(&self, id: ItemId) -> bool {
        let program = &self.graph.program;
        let (item, source) = (&program.items[id], program.source(&program.items[id]));
        let own = || attributes_in(source, item.tokens.start..item.head);
        let derives = |method: &&str| {
            let mut lists = own().filter(|it| source.sym(it.start) == s::DERIVE);
            lists.any(|mut list| list.any(|at| source.spelling(at).eq_ignore_ascii_case(method)))
        };
        let is_known = |attribute: Range<usize>| {
            program
                .symbols
                .is_plain_attribute(&source.path(attribute.start).0)
                || is_inert(&program.symbols, source, attribute.start)
        };
        let is_rewritten = |outer: &Item| outer.attributes.opaque || outer.expansion.is_some();
        ["serialize"].iter().chain(self.needed).all(derives)
            && own().all(is_known)
            && !program.surroundings(id).skip(1).any(is_rewritten)
            && !has_serde_word(source, item.tokens.clone(), CONVERTING)
            && self
                .impls_with(id, "serialize deserialize")
                .next()
                .is_none()
    }

    /// A type's hand-written impls that have one of these methods.
    fn impls_with(&self, id: ItemId, methods: &'a str) -> impl Iterator<Item = ItemId> + use<'a> {
        let program = &self.graph.program;
        let is_wanted = move |&member: &ItemId| {
            lists(methods, program.symbols.text(program.items[member].name))
        };
        let impls = self
            .graph
            .implicit
            .edges_from(id)
            .iter()
            .map(|edge| edge.item);
        impls.filter(move |&id| program.items[id].members.iter().any(is_wanted))
    }

    /// Writes a type or a definition with each name as what it means, and nothing that serde ignores.
    fn write(&mut self, id: ItemId, range: Range<usize>, out: &mut Vec<u8>) {
        let program = &self.graph.program;
        let (item, source) = (&program.items[id], program.source(&program.items[id]));
        let (parameters, variants) = (
            program.parameters_in_scope(id),
            Bindings::of(program, id).variants,
        );
        for definer in program.projected(id, range.clone()) {
            self.write_item(definer, out);
        }
        let mut at = range.start;
        while at < range.end {
            let (sym, next) = (source.sym(at), source.sym(at + 1));
            let is_declared = at == item.head + 1
                && !matches!(item.kind, ItemKind::InherentImpl | ItemKind::TraitImpl)
                || next == s::COLON
                || variants.contains(&at)
                || parameters.contains(&sym)
                || source.sym_before(at) == s::PATH_SEPARATOR
                    && matches!(source.sym(at.wrapping_sub(2)), s::GREATER | s::SELF_TYPE);
            at = match sym {
                s::HASH => {
                    self.write_attribute(id, at..source.after(at + 1), out);
                    source.after(at + 1)
                }
                s::PUB if is_restriction(source, at + 1) => source.after(at + 1),
                s::PUB | s::PATH_SEPARATOR => at + 1,
                s::COMMA if is_optional_comma(source, at, false) => at + 1,
                _ if source.starts_path(at) && !is_declared => {
                    let (path, end) = source.path(at);
                    if source.calls_macro(end) {
                        self.add_code(id, at..source.after(end + 1));
                        at = source.after(end + 1);
                        continue;
                    }
                    let meaning = Meaning::of(program, id, &path);
                    meaning
                        .items
                        .iter()
                        .for_each(|&id| self.write_item(id, out));
                    meaning.words.iter().for_each(|word| push(out, word));
                    self.libraries.extend(meaning.libraries);
                    end
                }
                _ => {
                    push(out, source.spelling(at));
                    at + 1
                }
            };
        }
    }

    /// Writes a reference to an item, and has the item itself count.
    fn write_item(&mut self, id: ItemId, out: &mut Vec<u8>) {
        let program = &self.graph.program;
        if program.is_unversioned(id) {
            return;
        }
        if !matches!(program.items[id].kind, ItemKind::Type | ItemKind::Alias) {
            self.code.seed(id, Depth::Behaviour);
            return push(out, &program.label(id));
        }
        let known = self.definitions.iter().position(|&other| other == id);
        push(
            out,
            &format!("#{}", known.unwrap_or(self.definitions.len())),
        );
        self.definitions.extend(known.is_none().then_some(id));
    }

    fn write_attribute(&mut self, id: ItemId, whole: Range<usize>, out: &mut Vec<u8>) {
        let source = self.graph.program.source(&self.graph.program.items[id]);
        let is_shaping = |it: Range<usize>| lists(SHAPING, source.spelling(it.start));
        if attributes_in(source, whole.clone()).any(is_shaping) {
            self.uses_defaults |= has_serde_word(source, whole.clone(), DEFAULTING);
            let is_needless = |at| source.sym(at) == s::COMMA && source.is(at + 1, Kind::Close);
            let kept = whole.clone().filter(|&at| !is_needless(at));
            kept.for_each(|at| push(out, source.spelling(at)));
            let references = self.graph.references_in(id, whole);
            self.follow(references);
        }
    }

    fn add_code(&mut self, id: ItemId, range: Range<usize>) {
        let program = &self.graph.program;
        let references = self.graph.references_in(id, range.clone());
        self.components
            .push(program.component_of("the code that stores it", id, range.clone()));
        self.add_libraries(id, range, &references);
        self.follow(references);
    }

    fn follow(&mut self, references: References) {
        let items = &self.graph.program.items;
        let is_code = |&id: &ItemId| !matches!(items[id].kind, ItemKind::Import | ItemKind::Module);
        if references.items.iter().any(is_code) {
            self.code.follow(&references, Depth::Behaviour);
        }
        self.code.widening.absorb(&references.widening);
        self.components.extend(references.components);
    }

    /// Adds the libraries that some code refers to, but not one that only a glob import may mean.
    fn add_libraries(&mut self, id: ItemId, range: Range<usize>, references: &References) {
        let program = &self.graph.program;
        let source = program.source(&program.items[id]);
        for &library in &references.libraries {
            let is_glob_of_it = |&import: &ItemId| {
                let item = &program.items[import];
                item.name == s::STAR && item.targets.contains(&Target::Library(library))
            };
            let is_its = |at: usize| {
                let word = source.spelling(at);
                word.contains(&program.libraries.all[library].name)
                    || source.is(at, Kind::Ident)
                        && !program
                            .external
                            .declarations(&program.libraries, library, word)
                            .is_empty()
            };
            if !references.items.iter().any(is_glob_of_it) || range.clone().any(is_its) {
                self.libraries.insert(library);
            }
        }
    }

    /// Reaches the code that serde may call without naming it.
    fn run(&mut self) {
        let program = &self.graph.program;
        for &id in self.definitions.iter().filter(|_| self.uses_defaults) {
            (self.impls_with(id, "default")).for_each(|id| self.code.seed(id, Depth::Behaviour));
        }
        self.code.run();
        // Generic code may call any impl of the types that it is given.
        let is_generic = |&id: &ItemId| {
            let item = &program.items[id];
            matches!(item.kind, ItemKind::Type | ItemKind::TraitImpl)
                && !program.type_parameters(item).is_empty()
        };
        if self.code.reached.iter().any(is_generic) {
            (self.definitions.iter()).for_each(|&id| self.code.seed(id, Depth::Behaviour));
            self.code.run();
        }
    }

    pub(super) fn finish(mut self, components: Vec<Component>) -> Summary {
        let (graph, program) = (self.graph, &self.graph.program);
        for &library in &self.libraries {
            if matches!(
                program.libraries.all[library].origin,
                Origin::Editable | Origin::Unknown
            ) {
                self.code.reach_library(library);
            }
        }
        self.run();
        let mut all = Collector::new(program);
        all.components = components;
        all.widening = self.code.widening.clone();
        let is_counted = |&&id: &&ItemId| {
            program.items[id].name != s::STAR && program.items[id].kind != ItemKind::Module
        };
        let code: Vec<ItemId> = self
            .code
            .reached
            .iter()
            .filter(is_counted)
            .copied()
            .collect();
        for &id in &code {
            let references = graph.references(id);
            self.add_libraries(id, program.items[id].tokens.clone(), references);
            all.components.extend_from_slice(&references.components);
        }
        for &id in code.iter().chain(&self.definitions) {
            all.add_features_tested_by(id);
        }
        let reached_crates = self.code.crates.iter().enumerate().skip(1);
        for (krate, _) in reached_crates.filter(|&(_, &depth)| depth != Depth::Unreached) {
            all.add_unseen(krate);
        }
        (self.libraries.iter()).for_each(|&library| all.add_release_series(library));
        Summary::new(
            all.components.iter().chain(&self.components).collect(),
            all.widening,
        )
    }
}

impl Collector<'_> {
    /// Only a path dependency's features say which of its `cfg`s hold.
    fn add_features_tested_by(&mut self, id: ItemId) {
        let program = self.program;
        let (item, krate) = (&program.items[id], &program.crates[program.crate_id(id)]);
        let source = program.source(item);
        let is_test = |at| match source.sym(at) {
            s::CFG => true,
            s::CFG_ATTR => (source.inside(at + 1))
                .any(|at| source.sym(at + 1) == s::PAREN && source.spelling(at) == "serde"),
            _ => false,
        };
        if let Some(library) = krate.library.filter(|_| krate.cfg.is_none())
            && item.tokens.clone().any(is_test)
        {
            let configuration = program
                .libraries
                .configuration(&program.libraries.all[library]);
            let content = self.known(configuration);
            (self.components).push(Component::new(
                format!("the features of {}", krate.name),
                content,
            ));
        }
    }

    /// A library that keeps to semantic versioning reads what its compatible releases wrote.
    fn add_release_series(&mut self, id: LibraryId) {
        let library = &self.program.libraries.all[id];
        let content = match &library.origin {
            _ if lists("serde serde_core serde_derive", &library.name)
                && library.origin != Origin::Editable =>
            {
                return;
            }
            Origin::Registry | Origin::Vendored(_) => library.release_series().into_bytes(),
            Origin::Git(revision) => revision.clone().into_bytes(),
            Origin::Editable if library.is_macro => self.macro_source(id),
            Origin::Editable | Origin::Cachey | Origin::Unknown => return,
        };
        (self.components).push(Component::new(
            format!("the dependency {}", library.name),
            content,
        ));
    }
}

/// What is between the brackets of each attribute in `range`, and each that a `cfg_attr` may add.
fn attributes_in(source: &Source, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let opens =
        range.filter(|&at| source.sym(at) == s::BRACKET && source.sym_before(at) == s::HASH);
    let mut pending: Vec<_> = opens.map(|at| source.inside(at)).collect();
    std::iter::from_fn(move || {
        loop {
            let attribute = pending.pop()?;
            if source.sym(attribute.start) != s::CFG_ATTR {
                return Some(attribute);
            }
            pending.extend(
                source
                    .parts(source.inside(attribute.start + 1))
                    .into_iter()
                    .skip(1),
            );
        }
    })
}

fn has_serde_word(source: &Source, range: Range<usize>, words: &str) -> bool {
    let serde = attributes_in(source, range).filter(|it| source.spelling(it.start) == "serde");
    serde.flatten().any(|at| lists(words, source.spelling(at)))
}

/// Tells `pub(crate)` from `pub (u8, u8)`.
fn is_restriction(source: &Source, open: usize) -> bool {
    source.sym(open) == s::PAREN
        && (source.spelling(open + 1) == "in"
            || source.inside(open).len() == 1
                && matches!(source.sym(open + 1), s::CRATE | s::SELF | s::SUPER))
}
