//! Follows references from a function until nothing new is reached.

use std::collections::{BTreeSet, HashMap};

use super::graph::Graph;
use super::implicit::ImplicitEdge;
use super::references::References;
use super::summary::Widening;
use crate::build::{LibraryId, Origin};
use crate::external::ExternalIndex;
use crate::program::{CrateId, ItemId, ItemKind, is_rust};
use crate::syntax::Sym;

/// How much of an item matters.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub(super) enum Depth {
    Unreached,
    /// Only how its values are keyed and stored, for [`Goal::FirstLabel`].
    Layout,
    Behaviour,
}

/// Which code a traversal is after.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum Goal {
    /// All that a result depends on.
    Version,
    /// What a label did not stand for in the first release.
    FirstLabel,
    /// All that may run, behind labels and in unversioned items too.
    Execution,
}

pub(super) struct Traversal<'a> {
    pub(super) graph: &'a Graph,
    pub(super) goal: Goal,
    pub(super) depths: Vec<Depth>,
    pub(super) reached: Vec<ItemId>,
    queue: Vec<(ItemId, Depth)>,
    used_members: Vec<bool>,
    /// Methods of reached types whose names are not used so far.
    waiting: HashMap<Sym, Vec<ItemId>>,
    entered_scopes: Vec<Depth>,
    pub(super) crates: Vec<Depth>,
    pub(super) libraries: BTreeSet<LibraryId>,
    pub(super) reads_caller: bool,
    /// Reached code is generic over types whose layout alone counts, and may call their impls.
    has_generic_code: bool,
    /// It stopped at a label or at an unversioned item.
    pub(super) has_stopped: bool,
    pub(super) widening: Widening,
}

impl<'a> Traversal<'a> {
    pub(super) fn new(graph: &'a Graph, goal: Goal) -> Self {
        let program = &graph.program;
        Self {
            graph,
            goal,
            depths: vec![Depth::Unreached; program.items.len()],
            reached: Vec::new(),
            queue: Vec::new(),
            used_members: vec![false; program.symbols.len()],
            waiting: HashMap::new(),
            entered_scopes: vec![Depth::Unreached; program.scopes.len()],
            crates: vec![Depth::Unreached; program.crates.len()],
            libraries: BTreeSet::new(),
            reads_caller: false,
            has_generic_code: false,
            has_stopped: false,
            widening: Widening::default(),
        }
    }

    pub(super) fn is_reached(&self, id: ItemId) -> bool {
        self.depths[id] != Depth::Unreached
    }

    fn reach(&mut self, id: ItemId, depth: Depth) {
        match depth {
            Depth::Layout if !self.has_layout(id) => self.seed(id, Depth::Behaviour),
            _ => self.seed(id, depth),
        }
    }

    /// Like `reach`, but at exactly this depth.
    pub(super) fn seed(&mut self, id: ItemId, depth: Depth) {
        let before = self.depths[id] as u8;
        if before >= depth as u8 {
            return;
        }
        let program = &self.graph.program;
        if program.has_unversioned && self.goal != Goal::Execution && program.is_unversioned(id) {
            self.has_stopped = true;
            return;
        }
        if before == Depth::Unreached as u8 {
            self.reached.push(id);
        }
        self.depths[id] = depth;
        self.queue.push((id, depth));
    }

    pub(super) fn run(&mut self) {
        while let Some((id, depth)) = self.queue.pop() {
            self.visit(id, depth);
            if self.has_generic_code && self.queue.is_empty() {
                let items = &self.graph.program.items;
                for id in self.reached.clone() {
                    if items[id].kind == ItemKind::Type {
                        self.seed(id, Depth::Behaviour);
                    }
                }
            }
        }
    }

    fn visit(&mut self, id: ItemId, depth: Depth) {
        let graph = self.graph;
        let program = &graph.program;
        let item = &program.items[id];
        let is_deep = matches!(depth, Depth::Behaviour);
        let references = match self.goal {
            Goal::Execution => graph.whole_references(id),
            _ => graph.references(id),
        };
        self.enter_scope(item.scope, depth);
        self.follow(references, depth);
        if let Some(parent) = item.parent {
            self.reach(parent, depth);
        }
        if !matches!(item.kind, ItemKind::InherentImpl) {
            for &member in &item.members {
                if is_deep || program.items[member].kind == ItemKind::Alias {
                    self.reach(member, depth);
                }
            }
        }
        for &ImplicitEdge { item, name } in graph.implicit.edges_from(id) {
            let is_alias = |&member: &ItemId| program.items[member].kind == ItemKind::Alias;
            match name {
                Some(name) if !self.used_members[name.0 as usize] => {
                    self.waiting.entry(name).or_default().push(item)
                }
                _ if is_deep || self.shapes_layout(item) => self.seed(item, Depth::Behaviour),
                // An associated type may be a field's type.
                _ if program.items[item].members.iter().any(is_alias) => self.seed(item, depth),
                _ => {}
            }
        }
        self.has_generic_code |= matches!(self.goal, Goal::FirstLabel)
            && is_deep
            && matches!(item.kind, ItemKind::Type | ItemKind::TraitImpl)
            && !program.type_parameters(item).is_empty();
    }

    /// Reaches what some code refers to.
    pub(super) fn follow(&mut self, references: &References, depth: Depth) {
        for &other in &references.items {
            self.reach(other, depth);
        }
        if matches!(depth, Depth::Behaviour) {
            for &other in &references.in_scope {
                self.seed(other, depth);
            }
        }
        for &name in &references.members {
            if !std::mem::replace(&mut self.used_members[name.0 as usize], true) {
                for method in self.waiting.remove(&name).unwrap_or_default() {
                    self.seed(method, Depth::Behaviour);
                }
            }
        }
        for &library in &references.libraries {
            self.reach_library(library);
        }
        self.reads_caller |= references.reads_caller;
        self.has_stopped |= references.has_stopped;
        self.widening.absorb(&references.widening);
    }

    /// Reaches the declarations and inner attributes that apply in a scope.
    fn enter_scope(&mut self, id: usize, depth: Depth) {
        if self.entered_scopes[id] as u8 >= depth as u8 {
            return;
        }
        self.entered_scopes[id] = depth;
        let scope = &self.graph.program.scopes[id];
        self.enter_crate(scope.krate, depth);
        scope
            .context
            .iter()
            .for_each(|&item| self.reach(item, depth));
        // A module's declaration is in the next scope out, and so carries on from here.
        if let Some(outer) = scope.parent.filter(|_| scope.block.is_some()) {
            self.enter_scope(outer, depth);
        }
    }

    /// Reaches what applies to all of a crate's code.
    fn enter_crate(&mut self, id: CrateId, depth: Depth) {
        if self.crates[id] >= depth {
            return;
        }
        self.crates[id] = depth;
        let krate = &self.graph.program.crates[id];
        if depth == Depth::Behaviour {
            for &item in &self.graph.implicit.always[id] {
                self.seed(item, depth);
            }
        }
        if let Some(reason) = &krate.unreliable {
            self.widening.executable(reason.clone());
        }
        if krate.library.is_some() && krate.unseen.iter().any(|file| is_rust(file)) {
            (self.widening).whole_crate(format!("a macro brings files into `{}`", krate.name));
        }
    }

    /// Whether reached code names a library's function that reads where it was called.
    pub(super) fn tells_a_library_its_line(&self) -> bool {
        let program = &self.graph.program;
        let readers = |&id| program.external.caller_readers(&program.libraries, id);
        let names = self.libraries.iter().flat_map(readers);
        names
            .filter_map(|name| program.symbols.find(name))
            .any(|name| {
                self.reached.iter().any(|&id| {
                    let item = &program.items[id];
                    item.path.contains(&name)
                        || (program.source(item)).contains(program.counted_tokens(id), name)
                })
            })
    }

    pub(super) fn reach_crate(&mut self, krate: CrateId) {
        let program = &self.graph.program;
        self.enter_crate(krate, Depth::Behaviour);
        for id in (0..program.written).filter(|&id| program.crate_id(id) == krate) {
            self.seed(id, Depth::Behaviour);
        }
    }

    pub(super) fn reach_library(&mut self, id: LibraryId) {
        let program = &self.graph.program;
        let library = &program.libraries.all[id];
        let is_serde = || matches!(&*library.name, "serde" | "serde_core" | "serde_derive");
        if matches!(library.origin, Origin::Cachey)
            || self.goal == Goal::FirstLabel && is_serde() && library.origin == Origin::Registry
            || !self.libraries.insert(id)
        {
            return;
        }
        if library.origin == Origin::Unknown {
            (self.widening).executable(format!("the sources of `{}` are not known", library.name));
        } else if library.origin == Origin::Editable {
            self.reach_crate(program.crate_of[&id]);
            if !library.is_macro {
                return;
            }
        }
        if ExternalIndex::has_registry(&program.libraries, id) {
            let reason = format!("any code may register itself with `{}`", library.name);
            self.widening.all_linked_code(&program.build, reason);
        }
        // A library's identity covers what is below it, but not which of our items that names.
        for &below in &library.below {
            let other = &program.libraries.all[below];
            if other.origin != Origin::Registry || other.has_hidden_sources {
                self.reach_library(below);
            }
        }
    }
}
