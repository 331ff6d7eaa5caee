//! Finds a memoized function in the sources and works out its version.

use std::cell::OnceCell;

use super::Analyser;
use super::closure::{Closure, Depth};
use super::summary::{Fact, Summary, Widening};
use crate::program::{HOME, Item, ItemId, ItemKind};
use crate::syntax::symbol as s;
use crate::{Analysis, Position, Request, Version};

impl Analyser {
    /// The version of a memoized function in this crate.
    pub fn function(&mut self, request: &Request) -> Analysis {
        self.try_function(request)
            .unwrap_or_else(|reason| Analysis::blind(request, reason))
    }

    fn try_function(&mut self, request: &Request) -> Result<Analysis, String> {
        if let Some(doubt) = &self.program.crates[HOME].doubt {
            return Err(doubt.clone());
        }
        let first = self.items_at(&request.positions[..request.positions.len().min(1)]);
        let is_function = |&id: &ItemId| self.program.items[id].kind == ItemKind::Function;
        let sites = if !first.is_empty() && first.iter().all(is_function) {
            first
        } else {
            self.macro_sites(request)
        };
        let text = format!("#[memoize({})] {}", request.options, request.item);
        let received = self
            .program
            .add_received(&text, &sites)
            .ok_or("the function was not found in the sources")?;
        self.references
            .resize_with(self.program.items.len(), OnceCell::new);

        let is_labelled = self.program.items[received[0]].attributes.labelled;
        let mut closure = Closure::new(self, is_labelled);
        let mut functions = Vec::new();
        for (&site, &received) in sites.iter().zip(&received) {
            let is_as_written = self.is_as_written(site, received)?;
            if is_labelled {
                self.seed_signature(&mut closure, received);
            } else {
                closure.seed(site, Depth::Behaviour);
                if !is_as_written {
                    closure.seed(received, Depth::Behaviour);
                }
            }
            functions.push(if is_as_written { site } else { received });
        }
        if sites.len() > 1 && !is_labelled {
            let order: Vec<u8> = sites
                .iter()
                .flat_map(|&site| *self.program.own_hash(site).as_bytes())
                .collect();
            closure
                .facts
                .push(Fact::new("the order of the macro calls", order));
        }
        let mut summary = closure.finish();

        // One macro call can make two functions that nothing tells apart but their order.
        let issued = self.issued.entry(summary.digest()).or_default();
        *issued += 1;
        if *issued > 1 {
            summary.add(Fact::new(
                "the order in a macro's output",
                issued.to_le_bytes(),
            ));
        }
        Ok(self.widen(summary, &functions, is_labelled))
    }

    /// Takes in the code that callers may supply.
    pub(super) fn widen(
        &self,
        mut summary: Summary,
        functions: &[ItemId],
        is_labelled: bool,
    ) -> Analysis {
        let program = &self.program;
        let outside = |what: &str| {
            let mut widening = Widening::default();
            if functions.iter().any(|&function| program.is_open(function)) {
                widening.executable(format!("another crate may supply {what}"));
            }
            widening.whole_crate(format!("its callers supply {what}"));
            widening
        };
        if !is_labelled
            && functions
                .iter()
                .any(|&function| program.takes_code(function))
        {
            summary
                .widening
                .absorb(&outside("a trait object or a function pointer"));
        }
        let version = self.version(summary.clone());
        if version.needs_executable
            || !functions
                .iter()
                .any(|&function| program.may_be_generic(function))
        {
            return Analysis {
                version,
                for_std_types: None,
            };
        }
        summary.widening.absorb(&outside("its type parameters"));
        Analysis {
            version: self.version(summary),
            for_std_types: Some(version),
        }
    }

    fn version(&self, mut summary: Summary) -> Version {
        if summary.widening.to_crate.is_some() && summary.widening.to_executable.is_none() {
            summary.absorb(self.whole());
        }
        let Widening {
            to_crate,
            to_executable,
        } = summary.widening.clone();
        Version {
            digest: *summary.digest().as_bytes(),
            items: summary.listing(),
            needs_executable: to_executable.is_some(),
            widened: to_executable.or(to_crate),
        }
    }

    fn seed_signature(&self, closure: &mut Closure<'_>, received: ItemId) {
        let item = &self.program.items[received];
        let source = self.program.source(item);
        // A `key(..)` expression is ordinary code, which may use anything about the arguments.
        let has_key = (item.tokens.start..item.head)
            .any(|at| source.spelling(at) == "key" && source.sym(at + 1) == s::PAREN);
        closure.seed(
            received,
            if has_key {
                Depth::Behaviour
            } else {
                Depth::Layout
            },
        );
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
        sites.retain(|&id| program.crate_id(id) == HOME);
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
                .is_some_and(|made| made.outline.has_macro)
        };
        if sites.iter().any(defines_macro)
            && sites.iter().filter(|id| is_call(id)).all(defines_macro)
        {
            return Vec::new();
        }
        if sites.is_empty() {
            sites.extend(
                (0..self.written).filter(|id| program.crate_id(*id) == HOME && expands(id)),
            );
        }
        sites
    }

    /// The innermost item at each position, in the order of the source.
    fn items_at(&self, positions: &[Position]) -> Vec<ItemId> {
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
                let items: Vec<ItemId> = (0..self.written)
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
