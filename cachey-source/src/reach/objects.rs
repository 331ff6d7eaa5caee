//! The impls behind the trait objects that a function is given.

use super::graph::Graph;
use super::types::Span;
use crate::program::{Item, ItemId, ItemKind, ResolveOptions, Target, Visibility, is_rust};
use crate::syntax::symbol as s;

impl Graph {
    /// Every impl that a function's arguments can bring; `None` if they can bring other code too.
    pub(super) fn supplied_impls(&self, function: ItemId) -> Option<Vec<ItemId>> {
        let program = &self.program;
        let (mut traits, mut impls) = (Vec::new(), Vec::new());
        let mut pending: Vec<Span> = program.input_types(function);
        while !pending.is_empty() {
            let spans = program.types_within(std::mem::take(&mut pending));
            if program.leads_to_worker(&spans) {
                return None;
            }
            for (id, at) in program.code_in(&spans)? {
                let source = program.source(&program.items[id]);
                if source.sym(at) != s::DYN || !source.starts_path(at + 1) {
                    return None;
                }
                let found = program.resolve(
                    &program.lexical_scope(id),
                    &source.path(at + 1).0,
                    ResolveOptions::default(),
                );
                if found.targets.is_empty() {
                    return None;
                }
                for target in found.targets {
                    let Target::Item(of_trait) = target else {
                        return None;
                    };
                    if traits.contains(&of_trait) || program.is_unversioned(of_trait) {
                        continue;
                    }
                    traits.push(of_trait);
                    if program.items[of_trait].visibility == Visibility::Public
                        && program.is_open(function)
                    {
                        return None;
                    }
                    for id in self
                        .impls_of(of_trait)?
                        .into_iter()
                        .filter(|&id| !program.is_unversioned(id))
                    {
                        pending.push((id, program.impl_parts(&program.items[id]).1));
                        impls.push(id);
                    }
                }
            }
        }
        Some(impls)
    }

    /// The impls of a trait; `None` if one may be out of sight, or be for a type that is.
    fn impls_of(&self, id: ItemId) -> Option<Vec<ItemId>> {
        let program = &self.program;
        let header = &program.items[id];
        let text = program.symbols.text(header.name);
        let is_hidden = |krate: &crate::program::Crate| {
            krate.unreliable.is_some() || krate.unseen.iter().any(|file| is_rust(file))
        };
        let is_in_macro = |file: &crate::program::File| {
            let library = program.crates[file.krate].library;
            library.is_some_and(|id| program.libraries.all[id].is_macro)
                && file.source.text.contains(text)
        };
        let is_rewritten = |item: &Item| item.attributes.opaque || item.expansion.is_some();
        if header.kind != ItemKind::Trait
            || program.surroundings(id).any(is_rewritten)
            || program.crates.iter().any(is_hidden)
            || program.files.iter().any(is_in_macro)
        {
            return None;
        }
        let mut impls = Vec::new();
        for mention in self.mentions().of(header.name) {
            let (item, source) = (
                &program.items[mention.item],
                &program.files[mention.file].source,
            );
            let mut start = mention.at;
            while source.sym_before(start) == s::PATH_SEPARATOR && start >= 2 {
                start -= 2;
            }
            let is_in = |range: std::ops::Range<usize>| {
                mention.file == item.file && range.contains(&mention.at)
            };
            // A macro that is given the trait's name, or has it, may implement it for anything.
            let is_in_call = |call: &Item| {
                call.expansion.is_some()
                    && call.file == mention.file
                    && call.tokens.contains(&mention.at)
            };
            if source.sym_before(start) == s::DYN {
                continue;
            }
            if item.kind == ItemKind::Macro
                || is_in(item.tokens.start..item.head)
                || program.items.iter().any(is_in_call)
            {
                return None;
            }
            if item.kind == ItemKind::TraitImpl && program.impl_parts(item).0.is_some_and(is_in) {
                // An impl for `Arc<T>` that needs the same trait of `T` adds no type of its own.
                let is_implementor = |name| {
                    let bounds = program.bounds_of(item, name);
                    bounds
                        .iter()
                        .any(|bound| source.sym(source.path(bound.start).1 - 1) == header.name)
                };
                if item.attributes.opaque
                    || !program
                        .type_parameters(item)
                        .into_iter()
                        .all(is_implementor)
                {
                    return None;
                }
                impls.push(mention.item);
            }
        }
        Some(impls)
    }
}
