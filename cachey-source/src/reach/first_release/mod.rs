//! The digest that releases 0.1.0 and 0.1.1 gave a labelled function, under which their results are
//! still found.
//!
//! It is worked out in a graph of its own, with [`Rules::FIRST_RELEASE`](crate::program::Rules). It
//! never widens: a result that was stored under a widened version is simply not found.

pub(super) mod tokens;

use std::fs;

use super::components::{Collector, write_variables};
use super::function::Function;
use super::graph::Graph;
use super::layout::push;
use super::summary::{Component, Summary};
use super::traversal::{Depth, Goal, Traversal};
use crate::analysis::Request;
use crate::build::{Library, LibraryId, Origin};
use crate::program::{Crate, ItemId, ItemKind, ResolveOptions, Target};
use crate::syntax::symbol as s;

impl Graph {
    pub(super) fn first_digest(&mut self, request: &Request) -> Option<[u8; 32]> {
        let function = self.locate(request).ok()?;
        let mut summary = self.first_summary(&function);
        self.tell_from_twins(&mut summary);
        Some(summary.digest().into())
    }

    fn first_summary(&self, function: &Function) -> Summary {
        let mut traversal = Traversal::new(self, Goal::FirstLabel);
        for &id in &function.received {
            let item = &self.program.items[id];
            let source = self.program.source(item);
            let option = |name, next| {
                (item.tokens.start..item.head)
                    .find(|&at| source.spelling(at) == name && source.sym(at + 1) == next)
            };
            // A `key(..)` expression is ordinary code, which may use anything about the arguments.
            let depth = option("key", s::PAREN).map_or(Depth::Layout, |_| Depth::Behaviour);
            traversal.seed(id, depth);
            // A codec says what stored bytes mean, so no label stands for its code.
            if let Some(at) = option("codec", s::EQUALS) {
                let options = source.inside(item.tokens.start + 3);
                let end = source.find_outside_angles(at..options.end, |sym| sym == s::COMMA);
                let lookup = ResolveOptions {
                    root_may_be_generated: true,
                    rest_may_be_generated: true,
                    ..ResolveOptions::default()
                };
                let named = at + 2..end.unwrap_or(options.end);
                for target in self.program.targets_in(
                    &self.program.lexical_scope(id),
                    item.file,
                    named,
                    lookup,
                ) {
                    if let Target::Item(codec) = target {
                        traversal.seed(codec, Depth::Behaviour);
                    }
                }
            }
        }
        traversal.run();
        let mut others = Collector::new(&self.program);
        others
            .components
            .push(Component::new("the version of cachey", "0.1.0"));
        others.add_crates(&traversal, Collector::first_settings);
        (traversal.libraries.iter())
            .for_each(|&id| others.add_library(id, Collector::first_identity));
        traversal.summary_with(others)
    }
}

impl Traversal<'_> {
    /// Whether an item can matter for its layout alone.
    pub(super) fn has_layout(&self, id: ItemId) -> bool {
        use ItemKind::{Alias, Attributes, Import, InherentImpl, Module, Trait, TraitImpl, Type};
        let program = &self.graph.program;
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
    pub(super) fn shapes_layout(&self, id: ItemId) -> bool {
        let program = &self.graph.program;
        let item = &program.items[id];
        let is_layout = |&member: &ItemId| {
            let name = program.symbols.text(program.items[member].name);
            matches!(name, "" | "deserialize" | "serialize" | "write_key")
        };
        item.kind != ItemKind::TraitImpl
            || item.attributes.opaque
            || item.members.iter().any(is_layout)
    }
}

impl Collector<'_> {
    /// A library went by Cargo's suffix. That of one which is built on cachey changes with every
    /// release, so from 0.1.1 it went by what it was built from.
    fn goes_by_suffix(&self, library: &Library) -> bool {
        let is_cachey = |&id: &LibraryId| self.program.libraries.all[id].origin == Origin::Cachey;
        !library.below.iter().any(is_cachey)
    }

    fn first_settings(&mut self, krate: &Crate, library: &Library) -> String {
        if self.goes_by_suffix(library) {
            library.suffix.clone()
        } else {
            self.settings(krate, library)
        }
    }

    fn first_identity(&mut self, library: &Library, content: &mut Vec<u8>) {
        if !self.goes_by_suffix(library) {
            return self.identity(library, content);
        }
        if let Origin::Git(revision) | Origin::Vendored(revision) = &library.origin {
            push(content, revision);
        }
        push(content, &library.suffix);
        write_variables(library, content);
        if library.has_hidden_sources {
            let hash = || blake3::hash(&fs::read(&library.file).unwrap_or_default());
            content.extend_from_slice(library.file_hash.get_or_init(hash).as_bytes());
        }
    }
}
