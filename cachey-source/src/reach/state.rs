//! Statics that reached code reads, and that code which is not reached can fill.

use std::collections::HashSet;

use super::graph::Graph;
use super::mentions::Mention;
use super::traversal::Traversal;
use crate::harmless::lists;
use crate::program::{Item, ItemId, ItemKind, LOCAL_CRATE, Visibility};
use crate::syntax::{Class, Kind, Source, Sym, symbol as s};

/// Methods that lead to the value in a lock or a cell.
const GUARDS: &str = "borrow_mut expect lock unwrap write";
/// Methods that put something in. As a statement they take nothing out.
const WRITES: &str = "fetch_add fetch_max fetch_min fetch_or fetch_sub push push_str store";
const READS: &str = "borrow get read wait with_borrow";

/// What one mention does with a static.
#[derive(Clone, Copy, Eq, PartialEq)]
enum Access {
    Read,
    /// It learns nothing of the value, as in adding to a counter.
    Write,
    /// It sets the value once, to something that no caller chooses.
    Initialise,
    Unknown,
}

impl Graph {
    /// How many ways an item has to change while the program runs.
    fn mutability(&self, id: ItemId) -> usize {
        let program = &self.program;
        let item = &program.items[id];
        *self.mutability.borrow_mut().entry(id).or_insert_with(|| {
            if item.kind == ItemKind::Static {
                return usize::from(program.is_static_mut(id))
                    + program.count_mutable(&program.static_type(id));
            }
            // A macro may declare a static of any type.
            let declares = |item: &Item| {
                let source = program.source(item);
                item.tokens.clone().any(|at| source.sym(at) == s::STATIC)
            };
            let mut definitions = item.expansion.iter().flat_map(|made| &made.definitions);
            let is_unparsed = item.members.is_empty() && declares(item);
            if program.scopes[item.scope].block.is_some()
                || !is_unparsed && !definitions.any(|&id| declares(&program.items[id]))
            {
                return 0;
            }
            2 * program.count_mutable(&program.types_within(vec![(id, item.tokens.clone())]))
        })
    }

    /// The names under which other code uses an item.
    fn names_of(&self, id: ItemId) -> Vec<Sym> {
        let program = &self.program;
        let item = &program.items[id];
        let mut names = vec![item.name];
        names.extend(item.attributes.entry);
        // A trait's method runs wherever its type goes, as `drop` does.
        let header = program.container(id).map(|id| &program.items[id]);
        if let Some(header) = header.filter(|header| header.kind == ItemKind::TraitImpl) {
            let is_type = |&id: &ItemId| {
                matches!(
                    program.items[id].kind,
                    ItemKind::Type | ItemKind::Alias | ItemKind::Invocation
                )
            };
            let words = program.source(header).names(header.head..header.body);
            let types: Vec<_> = words
                .filter(|&name| program.bindings(name).iter().any(is_type))
                .collect();
            if !types.is_empty() {
                return types;
            }
        }
        if let Some(made) = &item.expansion {
            let words = program.source(item).names(item.body..item.tokens.end);
            let all = words.chain(made.summary.names.iter().copied());
            names.extend(all.filter(|&name| !program.bindings(name).is_empty()));
        }
        names.retain(|&name| name != s::NONE);
        names
    }

    /// Where other items use this one.
    fn uses_of(&self, id: ItemId) -> Vec<Mention> {
        let program = &self.program;
        let item = &program.items[id];
        // A path leads to these. A method is known by its name alone.
        let is_resolved = matches!(
            item.kind,
            ItemKind::Static | ItemKind::Function | ItemKind::Invocation
        ) && program.container(id).is_none();
        let is_use = |mention: &Mention| {
            let user = &program.items[mention.item];
            let before = program.files[mention.file].source.sym_before(mention.at);
            mention.item != id
                && before != s::FN
                && !matches!(user.kind, ItemKind::InherentImpl | ItemKind::TraitImpl)
                && !program.is_unversioned(mention.item)
                && (!is_resolved
                    || user.kind == ItemKind::Macro
                    || item
                        .expansion
                        .as_ref()
                        .is_some_and(|made| !made.summary.impl_headers.is_empty())
                    || self
                        .whole_references(mention.item)
                        .items
                        .binary_search(&id)
                        .is_ok())
        };
        let all = self
            .names_of(id)
            .into_iter()
            .flat_map(|name| self.mentions().of(name));
        all.filter(is_use).collect()
    }

    fn access(&self, id: ItemId, Mention { item, file, at }: Mention) -> Access {
        let source = &*self.program.files[file].source;
        let is_simple = self.mutability(id) == 1;
        let mut start = at;
        while source.sym_before(start) == s::PATH_SEPARATOR && start >= 2 {
            start -= 2;
        }
        start -= usize::from(source.sym_before(start) == s::STAR);
        let is_discarded =
            source.sym_before(start) == s::EQUALS && source.spelling(start.wrapping_sub(2)) == "_";
        let is_statement = is_discarded
            || matches!(
                source.sym_before(start),
                s::BRACE | s::BRACE_END | s::SEMICOLON
            );

        // Fields, indices and guards lead on to the value.
        let mut end = at + 1;
        loop {
            let is_call = source.sym(end + 2) == s::PAREN;
            end = match source.sym(end) {
                s::BRACKET => source.after(end),
                s::DOT if !is_call => end + 2,
                s::DOT if lists(GUARDS, source.spelling(end + 1)) => source.after(end + 2),
                _ => break,
            };
        }
        let (method, arguments) = (source.spelling(end + 1), end + 2);
        let is_direct = end == at + 1;
        match source.spelling(end) {
            "+=" | "-=" if is_statement => Access::Write,
            "." if is_statement
                && lists(WRITES, method)
                && source.sym(source.after(arguments)) == s::SEMICOLON =>
            {
                Access::Write
            }
            "." if method == "load" && !source.inside(arguments).is_empty() => Access::Read,
            "." if is_simple && is_direct && lists(READS, method) => Access::Read,
            "." if is_simple
                && is_direct
                && method == "get_or_init"
                && self.is_closed(item, source, arguments) =>
            {
                Access::Initialise
            }
            _ => Access::Unknown,
        }
    }

    /// Whether the arguments that open at `open` use no variable or parameter of their function.
    fn is_closed(&self, id: ItemId, source: &Source, open: usize) -> bool {
        let program = &self.program;
        let item = &program.items[id];
        if item.kind != ItemKind::Function
            || !item.tokens.contains(&open)
            || program.may_be_generic(id)
        {
            return false;
        }
        let may_be_variable = |&at: &usize| {
            (source.sym(at) == s::SELF
                || source.is(at, Kind::Ident)
                    && !program.symbols.is(source.sym(at), Class::CAPITAL))
                && !matches!(source.sym_before(at), s::DOT | s::PATH_SEPARATOR | s::FN)
                && !matches!(source.sym(at + 1), s::PATH_SEPARATOR | s::BANG)
        };
        let mut earlier = (item.head..open)
            .filter(may_be_variable)
            .map(|at| source.spelling(at));
        let is_used = |name: &str| {
            source.inside(open).any(|at| {
                may_be_variable(&at) && source.spelling(at) == name
                    || source.is(at, Kind::Str)
                        && crate::syntax::format::captures(source.quoted(at)).contains(&name)
            })
        };
        !earlier.any(is_used)
    }
}

impl Traversal<'_> {
    /// Whether an item is a static that can change, and reached code may learn its value.
    pub(super) fn reads_state(&self, id: ItemId) -> bool {
        let (graph, program) = (self.graph, &self.graph.program);
        if graph.mutability(id) == 0 {
            return false;
        }
        let mut uses = graph.uses_of(id);
        let writes = uses
            .iter()
            .filter(|&&mention| graph.access(id, mention) != Access::Read);
        if let [only] = writes.collect::<Vec<_>>()[..]
            && graph.access(id, *only) == Access::Initialise
            && uses.len() == 1
        {
            return false;
        }
        uses.retain(|mention| self.is_reached(mention.item));
        // A string or a module can lead to a static too.
        let name = program.symbols.text(program.items[id].name);
        let reads_unseen = |&user: &ItemId| {
            let item = &program.items[user];
            let source = program.source(item);
            user != id
                && item.kind != ItemKind::Import
                && graph
                    .whole_references(user)
                    .items
                    .binary_search(&id)
                    .is_ok()
                && !program.parents(id).any(|parent| parent == user)
                && (item.tokens.clone())
                    .any(|at| source.is(at, Kind::Str) && source.quoted(at).contains(name))
        };
        uses.is_empty()
            || uses
                .iter()
                .any(|&mention| graph.access(id, mention) != Access::Write)
            || self.reached.iter().any(reads_unseen)
    }

    /// Widens if code that is not reached can fill a static that reached code reads. What the
    /// `roots` write follows from their keys, so their callers do not count.
    pub(super) fn widen_for_state(&mut self, roots: &[ItemId]) {
        let program = &self.graph.program;
        let is_whole_program = roots.is_empty() && program.build.is_program;
        for index in (0..self.reached.len()).filter(|_| !is_whole_program) {
            let id = self.reached[index];
            if matches!(
                program.items[id].kind,
                ItemKind::Static | ItemKind::Invocation
            ) && self.reads_state(id)
            {
                self.widen_for_writers(id, roots);
            }
        }
    }

    fn widen_for_writers(&mut self, id: ItemId, roots: &[ItemId]) {
        let (graph, program) = (self.graph, &self.graph.program);
        let label = |id| program.label(id);
        let is_exported = |id: ItemId| {
            let item = &program.items[id];
            let is_in_trait = program
                .container(id)
                .is_some_and(|id| program.items[id].kind != ItemKind::InherentImpl);
            let is_public = item.visibility == Visibility::Public
                || is_in_trait
                || item.expansion.is_some()
                || item.kind == ItemKind::Macro;
            !program.build.is_program
                && (is_public
                    || program.crate_id(id) != LOCAL_CRATE && item.visibility == Visibility::Public)
        };
        let mut uses = graph.uses_of(id);
        uses.retain(|&mention| graph.access(id, mention) != Access::Read);
        let is_fixed = matches!(uses[..], [only] if graph.access(id, only) == Access::Initialise && self.is_reached(only.item));
        let mut pending: Vec<ItemId> = uses
            .iter()
            .map(|mention| mention.item)
            .filter(|_| !is_fixed)
            .collect();
        let mut seen = HashSet::new();
        let mut is_open = is_exported(id);
        while !is_open && let Some(writer) = pending.pop() {
            if roots.contains(&writer) || !seen.insert(writer) {
                continue;
            }
            if !self.is_reached(writer) {
                (self.widening).whole_crate(format!(
                    "`{}` can change `{}`",
                    label(writer),
                    label(id)
                ));
                if program.build.is_program {
                    return;
                }
            }
            is_open = is_exported(writer);
            pending.extend(graph.uses_of(writer).iter().map(|mention| mention.item));
        }
        if is_open {
            (self.widening).executable(format!("another crate can change `{}`", label(id)));
        }
    }
}
