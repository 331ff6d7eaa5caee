//! Reads a `macro_rules!` definition as if it were written at a call, where its names resolve.

use std::sync::Arc;

use super::graph::Graph;
use super::layout::Observed;
use super::references::{MacroReferences, distinct};
use super::scan::{Mode, Scan, Tokens};
use crate::program::{ItemId, ItemKind};
use crate::syntax::{Kind, symbol as s};

impl Graph {
    /// The hash of a definition with the documentation or the spacing that a call makes count.
    pub(super) fn observed_hash(
        &self,
        definition: ItemId,
        Observed { docs, spacing, .. }: Observed,
    ) -> blake3::Hash {
        let mut hashes = self.observed_hashes.borrow_mut();
        *hashes
            .entry((definition, docs, spacing))
            .or_insert_with(|| {
                let item = &self.program.items[definition];
                let arms = self.program.source(item).inside(item.body);
                let observed = Observed {
                    docs,
                    spacing,
                    ..Observed::default()
                };
                let mut out = Vec::new();
                self.program
                    .write_tokens(item.file, arms, observed, &mut out);
                blake3::hash(&out)
            })
    }
}

impl Scan<'_> {
    pub(super) fn read_definitions(&mut self) {
        let mut read = 0;
        let mut splices = false;
        let mut calls_given = false;
        while let Some(&definition) = self.definitions.get(read) {
            read += 1;
            let reading = self.macro_references(definition);
            self.found.items.extend_from_slice(&reading.items);
            self.found.libraries.extend_from_slice(&reading.libraries);
            self.found.members.extend_from_slice(&reading.members);
            self.found.reads_caller |= reading.reads_caller;
            self.given.extend_from_slice(&reading.given);
            self.shadowable.extend_from_slice(&reading.shadowable);
            self.observed.absorb(reading.observed);
            self.from.maybe_nested |= reading.has_module;
            reading
                .definitions
                .iter()
                .for_each(|&next| self.queue_definition(next));
            splices |= reading.splices;
            calls_given |= reading.calls_given;
            if calls_given && read == self.definitions.len() {
                self.given_std_macros();
            }
            if splices && read == self.definitions.len() {
                for name in distinct(std::mem::take(&mut self.given)) {
                    self.add_anywhere(name);
                }
            }
        }
    }

    pub(super) fn queue_definition(&mut self, definition: ItemId) {
        if !self.definitions.contains(&definition) {
            self.definitions.push(definition);
        }
    }

    fn macro_references(&mut self, definition: ItemId) -> Arc<MacroReferences> {
        let program = self.program;
        let key = (definition, self.from.scopes.clone(), self.from.maybe_nested);
        if let Some(reading) = self.graph.macro_references.borrow().get(&key) {
            return Arc::clone(reading);
        }
        let item = &program.items[definition];
        let source = program.source(item);
        let body = source.inside(item.body);
        let summary = program.macro_summary(definition);
        let mut scan = Scan::new(self.graph, self.id, definition);
        scan.sees_all = self.sees_all;
        scan.from.defined_in = program.crate_id(definition);
        scan.from.maybe_nested = self.from.maybe_nested || summary.has_module;
        scan.observed.docs = summary.has_opaque
            || (body.clone()).any(|at| source.sym(at) == s::DOC && source.sym(at + 1) == s::EQUALS);
        scan.found.items.push(definition);
        let text = Tokens {
            file: item.file,
            source,
            is_definition: true,
        };
        if item.kind == ItemKind::Macro {
            // A rule's pattern refers to nothing.
            for arm in source
                .top_level(body.clone())
                .filter(|&at| source.sym_before(at) == s::FAT_ARROW)
            {
                scan.tokens(text, source.inside(arm), Mode::Code);
            }
        } else {
            scan.tokens(text, body.clone(), Mode::Code);
        }

        // After a `use`, or a path that is partly given, a word may be any item of that name.
        let imports =
            source.contains(body.clone(), s::USE) || source.contains(body.clone(), s::EXTERN);
        let is_loose = |&at: &usize| {
            let before = source.sym(at - 1);
            source.is(at, Kind::Ident)
                && before != s::DOLLAR
                && (imports || summary.splices && before == s::PATH_SEPARATOR)
        };
        for name in distinct(body.filter(is_loose).map(|at| source.sym(at)).collect()) {
            scan.add_anywhere(name);
        }

        let found = scan.found;
        let reading = Arc::new(MacroReferences {
            items: distinct(found.items),
            libraries: distinct(found.libraries),
            members: distinct(found.members),
            given: distinct(scan.given),
            definitions: scan.definitions,
            shadowable: distinct(scan.shadowable),
            observed: scan.observed,
            reads_caller: found.reads_caller,
            has_module: summary.has_module,
            splices: summary.splices || imports,
            calls_given: summary.calls_given,
        });
        // Files and reasons are described in terms of the calling item.
        if found.components.is_empty()
            && found.widening.is_none()
            && !found.has_stopped
            && !self.sees_all
        {
            self.graph
                .macro_references
                .borrow_mut()
                .insert(key, Arc::clone(&reading));
        }
        self.found.has_stopped |= found.has_stopped;
        self.found.components.extend(found.components);
        self.found.widening.absorb(&found.widening);
        reading
    }
}
