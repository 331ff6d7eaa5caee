//! Follows references from a function until nothing new is reached.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::Path;

use super::Analyser;
use super::conditions::Follower;
use super::hash::{Visible, push};
use super::inputs::file_fact;
use super::summary::{Fact, Summary, Widening};
use crate::build::{LibraryId, Origin};
use crate::program::{CrateId, HOME, ItemId, ItemKind, is_rust};
use crate::syntax::Sym;

/// How much of an item matters.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub(super) enum Depth {
    Unreached,
    /// Only how its values are keyed and stored, as for the types of a function with a `version`.
    Layout,
    Behaviour,
}

pub(super) struct Closure<'a> {
    analyser: &'a Analyser,
    /// A `version` stands in for the compiler and for the function's body.
    is_labelled: bool,
    depths: Vec<Depth>,
    reached: Vec<ItemId>,
    queue: Vec<(ItemId, Depth)>,
    used_members: Vec<bool>,
    /// Methods of reached types whose names are not used so far.
    waiting: HashMap<Sym, Vec<ItemId>>,
    crates: Vec<Depth>,
    libraries: BTreeSet<LibraryId>,
    reads_caller: bool,
    /// Reached code is generic over types whose layout alone counts, and may call their impls.
    has_generic_code: bool,
    pub(super) facts: Vec<Fact>,
    pub(super) widening: Widening,
}

impl Analyser {
    /// Every item of the crate and of its path dependencies, and every library, as one line.
    pub(super) fn whole(&self) -> &Summary {
        self.whole.get_or_init(|| {
            let program = &self.program;
            let mut closure = Closure::new(self, false);
            for krate in 0..program.crates.len() {
                closure.reach_crate(krate);
            }
            for &(_, library) in &program.crates[HOME].externs {
                closure.reach_library(library);
            }
            closure.add_unseen(HOME);
            let summary = closure.finish();
            let fact = Fact::new("the rest of the crate", summary.digest().as_bytes());
            Summary::new(vec![&fact], summary.widening)
        })
    }
}

impl<'a> Closure<'a> {
    pub(super) fn new(analyser: &'a Analyser, is_labelled: bool) -> Self {
        let program = &analyser.program;
        // A label outlives releases, so its digest keeps the number of the first.
        let release = if is_labelled {
            "0.1.0"
        } else {
            env!("CARGO_PKG_VERSION")
        };
        let mut facts = vec![Fact::new("the version of cachey", release)];
        if !is_labelled {
            let build = &program.build;
            facts.push(Fact::new("the compiler or its settings", &build.compiler));
            facts.push(Fact::new(
                "the crate's name or edition",
                format!("{} {}", build.name, build.edition),
            ));
        }
        Self {
            analyser,
            is_labelled,
            depths: vec![Depth::Unreached; program.items.len()],
            reached: Vec::new(),
            queue: Vec::new(),
            used_members: vec![false; program.symbols.len()],
            waiting: HashMap::new(),
            crates: vec![Depth::Unreached; program.crates.len()],
            libraries: BTreeSet::new(),
            reads_caller: false,
            has_generic_code: false,
            facts,
            widening: Widening::default(),
        }
    }

    pub(super) fn reach(&mut self, id: ItemId, depth: Depth) {
        let depth = if depth == Depth::Layout && !self.has_layout(id) {
            Depth::Behaviour
        } else {
            depth
        };
        self.seed(id, depth);
    }

    /// Like `reach`, but at exactly this depth.
    pub(super) fn seed(&mut self, id: ItemId, depth: Depth) {
        if (self.depths[id] as u8) < depth as u8 {
            if self.depths[id] == Depth::Unreached {
                self.reached.push(id);
            }
            self.depths[id] = depth;
            self.queue.push((id, depth));
        }
    }

    /// Whether an item can matter for its layout alone.
    fn has_layout(&self, id: ItemId) -> bool {
        use ItemKind::{Alias, Attributes, Import, InherentImpl, Module, Trait, TraitImpl, Type};
        let program = &self.analyser.program;
        let item = &program.items[id];
        let source = program.source(item);
        // These make serde or a key call the type's other impls.
        let converts = |at| {
            matches!(
                source.spelling(at),
                "default"
                    | "from"
                    | "into"
                    | "remote"
                    | "try_from"
                    | "with"
                    | "deserialize_with"
                    | "serialize_with"
                    | "skip"
                    | "skip_deserializing"
                    | "skip_serializing_if"
            ) && source.is_in_attribute(at)
        };
        match item.kind {
            Type => !item.attributes.opaque && !item.tokens.clone().any(converts),
            Alias | Attributes | Import | InherentImpl | Module | Trait | TraitImpl => true,
            _ => false,
        }
    }

    /// Whether an impl says how its type is keyed or stored.
    fn shapes_layout(&self, id: ItemId) -> bool {
        let program = &self.analyser.program;
        let item = &program.items[id];
        let is_layout = |&member: &ItemId| {
            let name = program.symbols.text(program.items[member].name);
            matches!(name, "" | "deserialize" | "serialize" | "write_key")
        };
        item.kind != ItemKind::TraitImpl
            || item.attributes.opaque
            || item.members.iter().any(is_layout)
    }

    pub(super) fn run(&mut self) -> &[ItemId] {
        while let Some((id, depth)) = self.queue.pop() {
            self.visit(id, depth);
            if self.queue.is_empty() && self.has_generic_code {
                let items = &self.analyser.program.items;
                for id in self.reached.clone() {
                    if items[id].kind == ItemKind::Type {
                        self.seed(id, Depth::Behaviour);
                    }
                }
            }
        }
        &self.reached
    }

    fn visit(&mut self, id: ItemId, depth: Depth) {
        let analyser = self.analyser;
        let program = &analyser.program;
        let item = &program.items[id];
        let references = analyser.references(id);
        self.enter(program.crate_id(id), depth);
        let mut scope = Some(item.scope);
        while let Some(around) = scope.map(|scope| &program.scopes[scope]) {
            around
                .context
                .iter()
                .for_each(|&item| self.reach(item, depth));
            // A module's declaration is in the next scope out, and so carries on from here.
            scope = around.parent.filter(|_| around.block.is_some());
        }
        for &other in references.items.iter().chain(&item.parent) {
            self.reach(other, depth);
        }
        for &member in item
            .members
            .iter()
            .filter(|_| item.kind != ItemKind::InherentImpl)
        {
            if depth == Depth::Behaviour || program.items[member].kind == ItemKind::Alias {
                self.reach(member, depth);
            }
        }
        if depth == Depth::Behaviour {
            references
                .in_scope
                .iter()
                .for_each(|&other| self.reach(other, depth));
        }
        for &name in &references.members {
            if !std::mem::replace(&mut self.used_members[name.0 as usize], true) {
                for method in self.waiting.remove(&name).unwrap_or_default() {
                    self.seed(method, Depth::Behaviour);
                }
            }
        }
        for &Follower { item, name } in analyser.conditions.followers(id) {
            match name {
                Some(name) if !self.used_members[name.0 as usize] => {
                    self.waiting.entry(name).or_default().push(item)
                }
                _ if depth == Depth::Behaviour || self.shapes_layout(item) => {
                    self.seed(item, Depth::Behaviour)
                }
                // An associated type may be a field's type.
                _ if program.items[item]
                    .members
                    .iter()
                    .any(|&member| program.items[member].kind == ItemKind::Alias) =>
                {
                    self.seed(item, depth)
                }
                _ => {}
            }
        }
        references
            .libraries
            .iter()
            .for_each(|&library| self.reach_library(library));
        self.has_generic_code |= self.is_labelled
            && depth == Depth::Behaviour
            && matches!(item.kind, ItemKind::Type | ItemKind::TraitImpl)
            && !program.type_parameters(item).is_empty();
        self.reads_caller |= references.reads_caller;
        self.widening.absorb(&references.widening);
    }

    /// Adds what applies to all of a crate's code.
    fn enter(&mut self, id: CrateId, depth: Depth) {
        let before = self.crates[id];
        if before >= depth {
            return;
        }
        self.crates[id] = depth;
        let analyser = self.analyser;
        let krate = &analyser.program.crates[id];
        if depth == Depth::Behaviour {
            analyser.conditions.always[id]
                .iter()
                .for_each(|&item| self.seed(item, depth));
        }
        if let Some(doubt) = &krate.doubt {
            self.widening.executable(doubt.clone());
        }
        let Some(library) = krate.library.filter(|_| before == Depth::Unreached) else {
            return;
        };
        let suffix = if krate.cfg.is_some() {
            ""
        } else {
            self.suffix_of(library)
        };
        self.facts.push(Fact::new(
            format!("the dependency {}", krate.name),
            format!(
                "{suffix} {} {:?}",
                krate.manifest.edition, krate.manifest.renames
            ),
        ));
        self.add_unseen(id);
        if krate.unseen.iter().any(|file| is_rust(file)) {
            self.widening
                .whole_crate(format!("a macro brings files into `{}`", krate.name));
        }
    }

    fn suffix_of(&mut self, id: LibraryId) -> &'a str {
        let library = &self.analyser.program.libraries.all[id];
        if library.suffix.is_empty() {
            self.widening
                .executable(format!("the features of `{}` are not known", library.name));
        }
        &library.suffix
    }

    fn add_unseen(&mut self, krate: CrateId) {
        let program = &self.analyser.program;
        let mut content = Vec::new();
        for file in &program.crates[krate].unseen {
            match program.read(krate, file) {
                Ok(bytes) => content.push((file, file_fact(file, &bytes))),
                Err(reason) => self.widening.executable(reason),
            }
        }
        content.sort_by_key(|&(file, ..)| file);
        for (index, (_, Fact { label, hash })) in content.into_iter().enumerate() {
            self.facts.push(Fact::new(
                label,
                format!("{} {index} {hash:?}", program.crates[krate].name),
            ));
        }
    }

    fn reach_crate(&mut self, krate: CrateId) {
        let program = &self.analyser.program;
        self.enter(krate, Depth::Behaviour);
        for id in (0..self.analyser.written).filter(|&id| program.crate_id(id) == krate) {
            self.seed(id, Depth::Behaviour);
        }
    }

    fn reach_library(&mut self, id: LibraryId) {
        let program = &self.analyser.program;
        let library = &program.libraries.all[id];
        let is_serde = matches!(&*library.name, "serde" | "serde_core" | "serde_derive");
        if library.origin == Origin::Cachey
            || self.is_labelled && is_serde && library.origin == Origin::Registry
            || !self.libraries.insert(id)
        {
            return;
        }
        let mut content = Vec::new();
        match &library.origin {
            Origin::Registry | Origin::Cachey => {}
            Origin::Revision(revision) => push(&mut content, revision),
            Origin::Unknown => self
                .widening
                .executable(format!("the sources of `{}` are not known", library.name)),
            Origin::Editable => {
                let krate = program.crate_of[&id];
                self.reach_crate(krate);
                if !library.is_macro {
                    return;
                }
                let visible = Visible::default();
                for file in
                    (0..program.files.len()).filter(|&file| program.files[file].krate == krate)
                {
                    program.write_tokens(
                        file,
                        program.files[file].source.all(),
                        visible,
                        &mut content,
                    );
                    push(&mut content, "");
                }
            }
        }
        push(&mut content, self.suffix_of(id));
        for (name, value) in library
            .env
            .iter()
            .filter(|(_, value)| !Path::new(value).is_absolute())
        {
            push(&mut content, &format!("{name}={value}"));
        }
        if library.has_hidden_sources {
            match library.file_hash.get_or_init(|| {
                fs::read(&library.file)
                    .ok()
                    .map(|bytes| blake3::hash(&bytes))
            }) {
                Some(hash) => content.extend_from_slice(hash.as_bytes()),
                None => self
                    .widening
                    .executable(format!("`{}` cannot be read", library.name)),
            }
        }
        self.facts.push(Fact::new(
            format!("the dependency {}", library.name),
            content,
        ));
        // The suffix covers the versions of everything below, but not edits or Git revisions.
        for &below in &library.below {
            let other = &program.libraries.all[below];
            if other.origin != Origin::Registry || other.has_hidden_sources {
                self.reach_library(below);
            }
        }
    }

    pub(super) fn finish(mut self) -> Summary {
        self.run();
        let program = &self.analyser.program;
        let mut facts: Vec<&Fact> = self.facts.iter().collect();
        for &id in &self.reached {
            let references = self.analyser.references(id);
            facts.extend(references.own.iter().chain(&references.facts));
            // Any of it may be the caller.
            if self.reads_caller && program.items[id].kind != ItemKind::Import {
                facts.push(
                    references
                        .position
                        .get_or_init(|| program.position_fact(id)),
                );
            }
        }
        Summary::new(facts, self.widening)
    }
}
