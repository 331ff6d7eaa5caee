//! Finds a memoized function in the sources.

use std::cell::OnceCell;

use super::graph::Graph;
use crate::analysis::{Position, Request};
use crate::program::{Item, ItemId, ItemKind, LOCAL_CRATE};

/// The items that stand for one memoized function.
pub(super) struct Function {
    /// Where it is written: the function itself, or each macro call that it may come from.
    pub(super) sites: Vec<ItemId>,
    /// The function as its macro received it, once in the place of each site.
    pub(super) received: Vec<ItemId>,
    /// Of each pair, the one that was compiled.
    pub(super) compiled: Vec<ItemId>,
}

impl Graph {
    pub(super) fn locate(&mut self, request: &Request) -> Result<Function, String> {
        if let Some(reason) = &self.program.crates[LOCAL_CRATE].unreliable {
            return Err(reason.clone());
        }
        let first = self.items_at(&request.positions[..request.positions.len().min(1)]);
        let is_function = |&id: &ItemId| self.program.items[id].kind == ItemKind::Function;
        let sites = if !first.is_empty() && first.iter().all(is_function) {
            first
        } else {
            self.macro_sites(request)
        };
        let text = format!("#[memoize({})] {}", request.options, request.item);
        let received = (self.program.add_received(&text, &sites))
            .ok_or("the function was not found in the sources")?;
        let count = self.program.items.len();
        self.references.resize_with(count, OnceCell::new);
        self.runtime_uses.resize_with(count, OnceCell::new);

        let mut compiled = Vec::new();
        for (&site, &received) in sites.iter().zip(&received) {
            if self.program.is_unversioned(site) {
                return Err("the function is inside an unversioned item".to_owned());
            }
            compiled.push(if self.is_as_written(site, received)? {
                site
            } else {
                received
            });
        }
        Ok(Function {
            sites,
            received,
            compiled,
        })
    }

    /// Whether the compiler handed over what the source file says. Only another macro may explain
    /// a difference: otherwise the file is not the one that was compiled.
    fn is_as_written(&self, site: ItemId, received: ItemId) -> Result<bool, String> {
        let program = &self.program;
        let spellings = |id: ItemId| {
            let item = &program.items[id];
            let source = program.source(item);
            // The compiler's printer may join or part the pieces of an operator.
            let tokens = (item.head..item.tokens.end).map(|at| source.spelling(at));
            tokens.collect::<String>()
        };
        if program.items[site].kind == ItemKind::Function && spellings(site) == spellings(received)
        {
            return Ok(true);
        }
        let may_rewrite = |item: &Item| item.attributes.rewrites || item.expansion.is_some();
        if program.surroundings(site).any(may_rewrite) {
            return Ok(false);
        }
        Err("the source file is not what was compiled".to_owned())
    }

    /// The items in this crate that a function made by macros may come from.
    fn macro_sites(&self, request: &Request) -> Vec<ItemId> {
        let program = &self.program;
        let (definitions, mut sites): (Vec<_>, Vec<_>) = self
            .items_at(&request.positions)
            .into_iter()
            .partition(|&id| program.items[id].kind == ItemKind::Macro);
        sites.retain(|&id| program.crate_id(id) == LOCAL_CRATE);
        let is_call = |&id: &ItemId| program.items[id].expansion.is_some();
        let expands = |id: &ItemId| {
            let made = program.items[*id].expansion.as_ref();
            made.is_some_and(|made| {
                made.definitions
                    .iter()
                    .any(|definition| definitions.contains(definition))
            })
        };
        // Tokens may also come from a call that defined the macro, which is not where it is used.
        let defines_macro = |id: &ItemId| {
            program.items[*id]
                .expansion
                .as_ref()
                .is_some_and(|made| made.summary.has_macro)
        };
        if sites.iter().any(defines_macro)
            && sites.iter().filter(|id| is_call(id)).all(defines_macro)
        {
            return Vec::new();
        }
        if sites.is_empty() {
            sites.extend(
                (0..self.program.written)
                    .filter(|id| program.crate_id(*id) == LOCAL_CRATE && expands(id)),
            );
        }
        sites
    }

    /// The innermost item at each position, in the order of the source.
    pub(super) fn items_at(&self, positions: &[Position]) -> Vec<ItemId> {
        let program = &self.program;
        let mut found = Vec::new();
        for run in positions.chunk_by(|one, other| one.file == other.file) {
            let canonical = program.canonical(&run[0].file);
            for (file, _) in program
                .files
                .iter()
                .enumerate()
                .filter(|(_, file)| Some(&file.canonical) == canonical.as_ref())
            {
                let items: Vec<ItemId> = (0..self.program.written)
                    .filter(|&id| program.items[id].file == file)
                    .collect();
                let source = &program.files[file].source;
                for at in run
                    .iter()
                    .filter_map(|position| source.token_at(position.line, position.column))
                {
                    let around = items
                        .iter()
                        .filter(|&&id| program.items[id].tokens.contains(&at));
                    found.extend(around.min_by_key(|&&id| program.items[id].tokens.len()));
                }
            }
        }
        found.sort_unstable();
        found.dedup();
        found
    }
}
