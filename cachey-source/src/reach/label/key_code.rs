//! How a labelled function's arguments become a key.
//!
//! A key says which types and fields it was made of, so an argument's type need not count: a change
//! that matters gives another key. What counts is what could give an old key a new meaning, which is
//! the order of parameters whose keys are alike, and hand-written code that computes a part.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ptr;

use super::names::Meaning;
use super::signature::{Role, Signature};
use crate::program::{Item, ItemId, ItemKind};
use crate::reach::graph::Graph;
use crate::reach::layout::push;
use crate::reach::references::References;
use crate::reach::summary::Component;
use crate::reach::types::Span;
use crate::syntax::{Source, Sym, symbol as s};

/// The methods that code may call without naming them, each after the words that show it.
const IMPLIED: &[(&str, &str)] = &[
    ("format format_args to_string write", "fmt"),
    ("into", "from"),
    ("try_into", "try_from"),
    ("parse", "from_str"),
    ("Serde to_string to_value to_vec", "serialize"),
    ("sort sort_unstable min max", "cmp partial_cmp"),
];

pub(super) struct KeyCode<'a> {
    graph: &'a Graph,
    seen: HashSet<ItemId>,
    pending: Vec<ItemId>,
    used: HashSet<Sym>,
    /// The methods of the types met, under names that no code has used so far.
    waiting: HashMap<Sym, Vec<ItemId>>,
    /// The types whose derived keys have been followed.
    keyed: HashSet<ItemId>,
    /// The enums that hand-written code can get at, and whether it may take a variant's number.
    enums: BTreeSet<ItemId>,
    numbers_variants: bool,
    /// The types that are keyed as serde writes them.
    serialized: Vec<Span>,
    components: Vec<Component>,
}

impl<'a> KeyCode<'a> {
    pub(super) fn new(graph: &'a Graph) -> Self {
        let implied = ["deref", "write_key"].into_iter();
        Self {
            graph,
            seen: HashSet::new(),
            pending: Vec::new(),
            used: implied
                .filter_map(|name| graph.program.symbols.find(name))
                .collect(),
            waiting: HashMap::new(),
            keyed: HashSet::new(),
            enums: BTreeSet::new(),
            numbers_variants: false,
            serialized: Vec::new(),
            components: Vec::new(),
        }
    }

    pub(super) fn add_arguments(&mut self, signature: &Signature) {
        let (program, id) = (&self.graph.program, signature.id);
        let expressions: Vec<Span> = signature.options("key").map(|it| (id, it)).collect();
        let mut names = Vec::new();
        let parameters = signature.parameters();
        for parameter in &parameters {
            let mut others = parameters.iter().filter(|&it| !ptr::eq(it, parameter));
            let is_pattern = parameter.names.len() > 1 && parameter.role != Role::Skipped;
            if is_pattern || others.any(|other| parameter.could_swap_with(other)) {
                (parameter.names.iter())
                    .for_each(|&name| push(&mut names, program.symbols.text(name)));
            }
            if signature.mentions(&expressions, &parameter.names) {
                self.add_types(parameter.types.clone());
            }
            if parameter.role == Role::Keyed {
                self.add_keyed(parameter.types.clone());
            }
        }
        for batch in signature.options("batch") {
            let mut keyed = parameters.iter().filter(|it| it.role != Role::Skipped);
            let place = keyed.position(|it| it.names == [signature.source.sym(batch.start)]);
            push(&mut names, &format!("batch({})", place.unwrap_or_default()));
        }
        self.components
            .push(Component::new("the arguments' keys", names));
        for (id, range) in expressions {
            (self.components).push(program.component_of("the arguments' keys", id, range.clone()));
            self.add_code(&self.graph.references_in(id, range.clone()), (id, range));
        }
    }

    /// For an argument whose type may be any.
    pub(super) fn add_every_impl(&mut self) {
        let program = &self.graph.program;
        let writes_key = |&id: &ItemId| program.symbols.text(program.items[id].name) == "write_key";
        (0..program.written)
            .filter(writes_key)
            .for_each(|id| self.reach(id));
    }

    /// Looks through derived keys for hand-written ones.
    fn add_keyed(&mut self, mut pending: Vec<Span>) {
        let (graph, program) = (self.graph, &self.graph.program);
        while let Some((id, range)) = pending.pop() {
            let source = program.source(&program.items[id]);
            let mut met = program.projected(id, range.clone());
            let mut at = range.start;
            while at < range.end {
                at = if let Some(option) = key_option(source, at) {
                    let ends = |sym| matches!(sym, s::COMMA | s::BRACE_END | s::PAREN_END);
                    let end = source
                        .find_outside_angles(at..range.end, ends)
                        .unwrap_or(range.end);
                    if option == "serde" {
                        self.serialized.push((id, source.after(at + 1)..end));
                    }
                    end
                } else if source.sym(at) == s::HASH {
                    source.after(at + 1)
                } else if source.spelling(at) == "Serde" && source.sym(at + 1) == s::LESS {
                    let end = source.after_angles(at + 1, range.end);
                    self.serialized.push((id, at + 1..end));
                    end
                } else if source.starts_path(at) && source.sym(at + 1) != s::COLON {
                    let (path, end) = source.path(at);
                    met.extend(Meaning::of(program, id, &path).items);
                    // `cachey::Serde` is looked at again, for its last word.
                    if path.len() > 1 && source.spelling(end - 1) == "Serde" {
                        end - 1
                    } else {
                        end
                    }
                } else {
                    at + 1
                };
            }
            for id in met {
                let item = &program.items[id];
                if !self.keyed.insert(id)
                    || matches!(
                        item.kind,
                        ItemKind::Function | ItemKind::Constant | ItemKind::Static
                    )
                {
                    continue;
                }
                pending.push((id, item.head + 2..item.tokens.end));
                let edges = graph.implicit.edges_from(id).iter().map(|edge| edge.item);
                for code in edges
                    .chain([id])
                    .flat_map(|id| self.members_of(id))
                    .collect::<Vec<_>>()
                {
                    if self
                        .names_of(code)
                        .any(|name| program.symbols.text(name) == "write_key")
                    {
                        self.reach(code);
                    }
                }
            }
        }
    }

    /// The methods of an impl or a trait. Anything else stands for itself.
    fn members_of(&self, id: ItemId) -> Vec<ItemId> {
        match &self.graph.program.items[id] {
            Item {
                kind: ItemKind::InherentImpl | ItemKind::TraitImpl | ItemKind::Trait,
                members,
                ..
            } => members.clone(),
            _ => vec![id],
        }
    }

    /// The names by which code may call a method, or those that a macro call may make.
    fn names_of(&self, id: ItemId) -> impl Iterator<Item = Sym> + use<'a> {
        let program = &self.graph.program;
        let item = &program.items[id];
        let made = item
            .expansion
            .iter()
            .flat_map(move |made| made.definitions.iter().copied().chain([id]));
        let defined = made.flat_map(move |id| {
            let (item, source) = (&program.items[id], program.source(&program.items[id]));
            let names = item
                .tokens
                .clone()
                .filter(|&at| matches!(source.sym_before(at), s::FN | s::CONST));
            names.map(|at| source.sym(at))
        });
        defined.chain([item.name])
    }

    /// Hand-written code can get at these types, their fields and their methods.
    fn add_types(&mut self, spans: Vec<Span>) {
        let program = &self.graph.program;
        for (id, _) in program.types_within(spans) {
            if matches!(
                program.items[id].kind,
                ItemKind::Type | ItemKind::Invocation
            ) {
                self.reach(id);
            }
        }
    }

    fn reach(&mut self, id: ItemId) {
        if !self.graph.program.is_unversioned(id) && self.seen.insert(id) {
            self.pending.push(id);
        }
    }

    fn use_name(&mut self, name: Sym) {
        self.used.insert(name);
        (self.waiting.remove(&name).into_iter().flatten()).for_each(|id| self.reach(id));
    }

    fn add_code(&mut self, references: &References, (id, range): Span) {
        let program = &self.graph.program;
        let source = program.source(&program.items[id]);
        self.components.extend_from_slice(&references.components);
        (references.items.iter().chain(&references.in_scope)).for_each(|&id| self.reach(id));
        references
            .members
            .iter()
            .for_each(|&name| self.use_name(name));
        for word in range.map(|at| source.spelling(at)) {
            self.numbers_variants |= matches!(word, "as" | "discriminant" | "hash");
            let rows = IMPLIED
                .iter()
                .filter(|(words, _)| crate::harmless::lists(words, word));
            let methods = rows.flat_map(|(_, methods)| methods.split(' '));
            methods
                .filter_map(|name| program.symbols.find(name))
                .for_each(|name| self.use_name(name));
        }
    }

    fn visit(&mut self, id: ItemId) {
        let (graph, program) = (self.graph, &self.graph.program);
        let (item, source) = (&program.items[id], program.source(&program.items[id]));
        match item.kind {
            ItemKind::Type | ItemKind::Alias => {
                self.enums
                    .extend((source.sym(item.head) == s::ENUM).then_some(id));
                self.add_types(vec![(id, item.head + 2..item.tokens.end)]);
            }
            ItemKind::Function
            | ItemKind::Constant
            | ItemKind::Static
            | ItemKind::Macro
            | ItemKind::Invocation => {
                self.add_code(graph.references(id), (id, program.counted_tokens(id)));
                if let Some(header) = program.container(id) {
                    self.add_types(vec![(
                        header,
                        program.items[header].head..program.items[header].body,
                    )]);
                }
            }
            _ => {}
        }
        let mut holders: Vec<_> = graph
            .implicit
            .edges_from(id)
            .iter()
            .map(|edge| edge.item)
            .collect();
        if item.kind == ItemKind::Trait {
            let implements = |&other: &ItemId| {
                let header = &program.items[other];
                header.kind == ItemKind::TraitImpl
                    && program
                        .source(header)
                        .contains(header.tokens.clone(), item.name)
            };
            holders.extend((0..program.written).filter(implements).chain([id]));
        }
        for method in holders
            .into_iter()
            .flat_map(|id| self.members_of(id))
            .collect::<Vec<_>>()
        {
            for name in self.names_of(method) {
                if self.used.contains(&name) {
                    self.reach(method);
                } else {
                    self.waiting.entry(name).or_default().push(method);
                }
            }
        }
    }

    /// The components, and the types that are keyed as serde writes them.
    pub(super) fn finish(mut self) -> (Vec<Component>, Vec<Span>) {
        let program = &self.graph.program;
        while let Some(id) = self.pending.pop() {
            self.visit(id);
        }
        for &id in self.enums.iter().filter(|_| self.numbers_variants) {
            let item = &program.items[id];
            (self.components).push(program.component_of(
                &program.label(id),
                id,
                item.head..item.tokens.end,
            ));
        }
        (self.components, self.serialized)
    }
}

/// `skip` or `serde`, if a field's `#[cache_key(..)]` starts at `at`.
fn key_option(source: &Source, at: usize) -> Option<&str> {
    let is_attribute = source.sym(at) == s::HASH && source.spelling(at + 2) == "cache_key";
    Some(source.spelling(at + 4))
        .filter(|&option| is_attribute && matches!(option, "skip" | "serde"))
}
