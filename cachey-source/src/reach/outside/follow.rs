//! Follows a function's calls to all that it opens, and carries each opened parameter back up.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::bindings::BoundTo;
use super::body::{Action, Declaration, INITIALISERS, Operand, Step};
use super::callees::Callees;
use super::openers::{PROBES_OF_PATHS_ALONE, PROBES_WITH_COMMON_NAMES};
use super::values::Origin;
use crate::analysis::{Access, Slot};
use crate::build;
use crate::harmless::lists;
use crate::program::{ItemId, ItemKind, Target};
use crate::reach::graph::Graph;
use crate::reach::traversal::Traversal;
use crate::syntax::symbol as s;

/// A token of an item.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) struct Place {
    pub(super) item: ItemId,
    pub(super) at: usize,
}

/// Something that a step opens, itself or through what it calls.
#[derive(Clone)]
pub(super) struct Opening {
    pub(super) access: Access,
    /// In terms of the item that has the step.
    pub(super) origin: Origin,
    pub(super) slot: Option<Slot>,
    /// Of the call that does open it.
    pub(super) place: Place,
}

/// Who keeps a function's results.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum Keeper {
    Nobody,
    /// It tracks its own reads, or has a label, and passes its dependencies on.
    Tracked,
    /// It may answer with what it read long ago.
    Memory,
}

/// A step that the function may take.
pub(super) struct Visit {
    pub(super) item: ItemId,
    pub(super) step: usize,
    /// What keeps its value from one call to the next, if anything does.
    pub(super) kept_by: Option<ItemId>,
}

pub(super) struct Follower<'a> {
    pub(super) graph: &'a Graph,
    traversal: &'a Traversal<'a>,
    /// By function: what it does with its parameters.
    opened: HashMap<ItemId, Vec<Opening>>,
}

impl<'a> Follower<'a> {
    pub(super) fn new(traversal: &'a Traversal<'a>) -> Self {
        Self {
            graph: traversal.graph,
            traversal,
            opened: HashMap::new(),
        }
    }

    fn items(&self, callees: &Callees) -> impl Iterator<Item = ItemId> {
        let alike = callees
            .alike
            .iter()
            .filter(|&&id| self.traversal.is_reached(id));
        let all = callees.named.iter().chain(alike).copied();
        all.filter(|&id| {
            !self.graph.program.is_unversioned(id) && self.graph.keeper(id) != Keeper::Tracked
        })
    }

    /// Methods that an operator, a loop, a format string or another crate calls with no name in sight.
    fn unnamed_methods(&self) -> impl Iterator<Item = ItemId> {
        let (graph, program) = (self.graph, &self.graph.program);
        self.traversal.reached.iter().copied().filter(move |&id| {
            let header = program
                .container(id)
                .filter(|&id| program.items[id].kind == ItemKind::TraitImpl);
            header.is_some_and(|header| {
                let item = &program.items[header];
                let of_trait = program.impl_parts(item).0.unwrap_or_default();
                let path = program.source(item).path(of_trait.start).0;
                let found = graph.lookup(&program.lexical_scope(header), &path, false);
                !found
                    .targets
                    .iter()
                    .any(|target| matches!(target, Target::Item(_)))
                    && graph.takes_self(id)
                    && graph.keeper(id) != Keeper::Tracked
                    && program.symbols.text(program.items[id].name) != "write_key"
            })
        })
    }

    /// Every step that `root` may take, with a callee's steps after the call. Also what that code declares.
    pub(super) fn walk(&self, root: ItemId) -> (Vec<Visit>, Option<Declaration>) {
        let all = self.unnamed_methods().chain([root]);
        self.walk_from(
            all.map(|id| (id, self.graph.code(id), None)).collect(),
            true,
        )
    }

    fn walk_from(
        &self,
        mut pending: Vec<(ItemId, Range<usize>, Option<ItemId>)>,
        enters_kept: bool,
    ) -> (Vec<Visit>, Option<Declaration>) {
        let (graph, program) = (self.graph, &self.graph.program);
        let whole = pending.iter().filter(|it| it.1 == graph.code(it.0));
        let mut seen: HashSet<_> = whole.map(|&(id, ..)| (id, false)).collect();
        let (mut visits, mut declared) = (Vec::new(), None);
        while let Some((item, tokens, outer)) = pending.pop() {
            let body = graph.body(item);
            declared = declared.max(body.declares.filter(|_| outer.is_none()));
            let index = body.steps.partition_point(|step| step.at < tokens.start);
            let Some(step) = body.steps.get(index).filter(|step| step.at < tokens.end) else {
                continue;
            };
            let at_same_token = body.steps[index..]
                .iter()
                .take_while(|other| other.at == step.at);
            pending.push((item, step.at + 1..tokens.end, outer));
            for (offset, step) in at_same_token.enumerate() {
                let kept_by = outer.or(step.setting.is_once.then_some(item));
                visits.push(Visit {
                    item,
                    step: index + offset,
                    kept_by,
                });
                let Action::Uses(callees, _) = &step.action else {
                    continue;
                };
                for id in self.items(callees) {
                    let is_kept = program.items[id].kind == ItemKind::Static
                        || graph.keeper(id) == Keeper::Memory;
                    let kept_by = kept_by.or(is_kept.then_some(id));
                    if is_kept && !enters_kept
                        || !seen.insert((id, kept_by.is_some()))
                        || self.answers_for_itself(id)
                    {
                        continue;
                    }
                    pending.push((id, graph.code(id), kept_by));
                    pending.extend(
                        graph
                            .fillers(id)
                            .into_iter()
                            .map(|(item, tokens)| (item, tokens, Some(id))),
                    );
                }
            }
        }
        (visits, declared)
    }

    /// Whether a function is memoized in memory and has said what it rests on.
    fn answers_for_itself(&self, id: ItemId) -> bool {
        let graph = self.graph;
        let declares = || {
            self.walk_from(vec![(id, graph.code(id), None)], false)
                .1
                .is_some()
        };
        graph.program.items[id].attributes.memoized
            && graph.keeper(id) == Keeper::Memory
            && (graph.declares_by_option(id) || graph.is_given_input_file(id) || declares())
    }

    /// Whether a function that is memoized in memory has a path in its key, and uses another crate,
    /// which may open it.
    pub(super) fn may_open_unseen(&self, id: ItemId) -> bool {
        let (graph, program) = (self.graph, &self.graph.program);
        let uses_library = |id| {
            let mut libraries = graph.references(id).libraries.iter();
            libraries.any(|&library| program.libraries.all[library].origin != build::Origin::Cachey)
        };
        let callees = || self.walk_from(vec![(id, graph.code(id), None)], false).0;
        graph.keeper(id) == Keeper::Memory
            && graph.takes_path(id)
            && !self.answers_for_itself(id)
            && (uses_library(id)
                || callees()
                    .iter()
                    .any(|visit| self.calls(visit).into_iter().any(uses_library)))
    }

    /// Whether code that these items hand to another thread may make an `InputFile` or set a tag.
    pub(super) fn declares_elsewhere(&self, items: impl Iterator<Item = ItemId>) -> bool {
        let graph = self.graph;
        let declares = |visit: &Visit| {
            matches!(
                graph.body(visit.item).steps[visit.step].action,
                Action::Declares
            )
        };
        let mut handed = Vec::new();
        for id in items {
            handed.extend((graph.body(id).handed_over.iter()).map(|code| (id, code.clone(), None)));
        }
        handed.iter().any(|it| graph.runtime_use(it.0).hides_calls)
            || self.walk_from(handed, false).0.iter().any(declares)
    }

    pub(super) fn calls(&self, visit: &Visit) -> Vec<ItemId> {
        match &self.graph.body(visit.item).steps[visit.step].action {
            Action::Uses(callees, _) => self.items(callees).collect(),
            _ => Vec::new(),
        }
    }

    /// Learns which parameters are opened. Calls can go round, so it goes on until nothing is new.
    pub(super) fn learn(&mut self, visits: &[Visit]) {
        let mut is_new = true;
        while std::mem::take(&mut is_new) {
            for visit in visits.iter().rev() {
                let body = self.graph.body(visit.item);
                for opening in self.openings(visit.item, &body.steps[visit.step]) {
                    let known = self.opened.entry(visit.item).or_default();
                    let is_same = |other: &Opening| {
                        other.access == opening.access && other.origin == opening.origin
                    };
                    if matches!(opening.origin, Origin::Parameter(_) | Origin::Inside(_))
                        && !known.iter().any(is_same)
                    {
                        known.push(opening);
                        is_new = true;
                    }
                }
            }
        }
        // The steps were taken last first.
        self.opened
            .values_mut()
            .for_each(|openings| openings.reverse());
    }

    pub(super) fn openings(&self, item: ItemId, step: &Step) -> Vec<Opening> {
        let graph = self.graph;
        let place = Place { item, at: step.at };
        match &step.action {
            Action::Opens(access, operand) => vec![self.opening(item, *access, operand, place)],
            Action::ReadsVariable(name) => {
                let origin = Origin::Text((*name).to_owned());
                vec![Opening {
                    access: Access::Variable,
                    origin,
                    slot: None,
                    place,
                }]
            }
            Action::Probes(tokens) => {
                let source = graph.program.source(&graph.program.items[item]);
                let word = source.spelling(step.at);
                let is_ours = !graph.members_named(source.sym(step.at)).is_empty();
                let operand = Operand {
                    tokens: tokens.clone(),
                    slot: Some(Slot::Receiver),
                    is_each: false,
                };
                let is_path = graph.value(item, &operand).is_path
                    || !is_ours && lists(PROBES_OF_PATHS_ALONE, word);
                match is_path {
                    true => vec![self.opening(item, Access::Read, &operand, place)],
                    false if is_ours || lists(PROBES_WITH_COMMON_NAMES, word) => Vec::new(),
                    false => vec![Opening {
                        access: Access::Read,
                        origin: Origin::Unknown,
                        slot: operand.slot,
                        place,
                    }],
                }
            }
            Action::Uses(callees, operands) => {
                let mut openings = Vec::new();
                let is_guess = self.items(callees).nth(1).is_some();
                for callee in self.items(callees) {
                    let Some(opened) = self.opened.get(&callee) else {
                        continue;
                    };
                    let are_matched = operands.len() == graph.parameters(callee).len();
                    let operand = |index: usize| {
                        operands
                            .get(index)
                            .filter(|_| are_matched)
                            .cloned()
                            .unwrap_or_default()
                    };
                    openings.extend(opened.iter().map(|inner| match inner.origin {
                        Origin::Parameter(index) => {
                            let mut operand = operand(index);
                            // The text may be meant for a namesake that opens nothing.
                            if is_guess && !graph.value(item, &operand).is_path {
                                operand = Operand::default();
                            }
                            self.opening(item, inner.access, &operand, inner.place)
                        }
                        Origin::Inside(index) => {
                            let origin = graph.value(item, &operand(index)).origin.inside();
                            Opening {
                                origin,
                                slot: None,
                                ..*inner
                            }
                        }
                        _ => inner.clone(),
                    }));
                }
                openings
            }
            Action::Declares | Action::Untrackable(_) => Vec::new(),
        }
    }

    fn opening(&self, item: ItemId, access: Access, operand: &Operand, place: Place) -> Opening {
        let value = self.graph.value(item, operand);
        let origin = match value.origin {
            Origin::Parameter(index) if !self.graph.can_name(item, index, access) => {
                Origin::Computed
            }
            Origin::Inside(_) if !value.is_path || access == Access::Variable => Origin::Computed,
            origin => origin,
        };
        Opening {
            access,
            origin,
            slot: operand.slot,
            place,
        }
    }
}

impl Graph {
    /// The tokens of the option of `#[memoize]` that has this name.
    pub(super) fn option(&self, id: ItemId, name: &str) -> Option<Range<usize>> {
        let item = &self.program.items[id];
        let source = self.program.source(item);
        let attribute = (item.tokens.start..item.head).find(|&at| source.sym(at) == s::MEMOIZE)?;
        let mut options = source.parts(source.inside(attribute + 1)).into_iter();
        options.find(|option| source.spelling(option.start) == name)
    }

    pub(super) fn declares_by_option(&self, id: ItemId) -> bool {
        ["key", "ttl", "version"]
            .iter()
            .any(|name| self.option(id, name).is_some())
    }

    fn is_given_input_file(&self, id: ItemId) -> bool {
        let program = &self.program;
        program
            .types_within(program.input_types(id))
            .into_iter()
            .any(|(id, mut tokens)| {
                tokens.any(|at| program.source(&program.items[id]).spelling(at) == "InputFile")
            })
    }

    fn keeper(&self, id: ItemId) -> Keeper {
        let mut known = self.bodies.keepers.borrow_mut();
        *known.entry(id).or_insert_with(|| self.find_keeper(id))
    }

    fn find_keeper(&self, id: ItemId) -> Keeper {
        let item = &self.program.items[id];
        let source = self.program.source(item);
        let has = |name| self.option(id, name).is_some();
        let is_cached = || {
            source
                .names(item.tokens.start..item.head)
                .any(|name| lists("cached once", self.program.symbols.text(name)))
        };
        match item.attributes.memoized {
            true if has("persist") || has("lazy") => Keeper::Tracked,
            true if has("scoped") => Keeper::Nobody,
            true => Keeper::Memory,
            false if item.kind == ItemKind::Function && (is_cached() || self.has_table(id)) => {
                Keeper::Memory
            }
            false => Keeper::Nobody,
        }
    }

    /// Whether a function names a static that could be a cache of its own.
    fn has_table(&self, id: ItemId) -> bool {
        let program = &self.program;
        self.references(id).items.iter().any(|&id| {
            let item = &program.items[id];
            let has = |words| {
                program
                    .source(item)
                    .names(item.head..self.code(id).start)
                    .any(|name| lists(words, program.symbols.text(name)))
            };
            item.kind == ItemKind::Static
                && !program.is_unversioned(id)
                && (has("DashMap")
                    || has("Mutex RefCell RwLock") && has("BTreeMap HashMap LruCache Option"))
        })
    }

    /// The code, anywhere in the program, that gives a static cell its value.
    fn fillers(&self, id: ItemId) -> Vec<(ItemId, Range<usize>)> {
        let program = &self.program;
        let mut fillers = Vec::new();
        if program.items[id].kind != ItemKind::Static {
            return fillers;
        }
        for mention in self.mentions().of(program.items[id].name) {
            let (user, at) = (mention.item, mention.at);
            let source = program.source(&program.items[user]);
            let is_filled = mention.file == program.items[user].file
                && source.sym(at + 1) == s::DOT
                && (source.spelling(at + 2) == "set"
                    || lists(INITIALISERS, source.spelling(at + 2)));
            if !is_filled
                || program.is_unversioned(user)
                || self
                    .whole_references(user)
                    .items
                    .binary_search(&id)
                    .is_err()
            {
                continue;
            }
            let (body, mut next) = (self.body(user), fillers.len());
            fillers.push((user, source.inside(at + 3)));
            while let Some((_, tokens)) = fillers.get(next).cloned() {
                next += 1;
                for at in
                    tokens.filter(|&at| source.starts_path(at) && source.sym_before(at) != s::DOT)
                {
                    let Some(binding) = body.bindings.find(source, source.sym(at), at) else {
                        continue;
                    };
                    let (BoundTo::Value(from) | BoundTo::Element(from) | BoundTo::Other(from)) =
                        &binding.bound_to;
                    if !fillers.contains(&(user, from.clone())) {
                        fillers.push((user, from.clone()));
                    }
                }
            }
        }
        fillers
    }
}
