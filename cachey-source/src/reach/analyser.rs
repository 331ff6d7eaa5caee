//! Works out the version of a memoized function.

use std::path::PathBuf;

use super::function::Function;
use super::graph::Graph;
use super::summary::{Component, Summary, Widening};
use super::traversal::{Depth, Goal, Traversal};
use crate::analysis::{Analysis, Behaviour, Request, Version};
use crate::build::Build;
use crate::program::{ItemId, ResolveOptions, Target};
use crate::syntax::symbol as s;

/// A crate's sources, read once and then asked about each memoized function.
pub struct Analyser {
    current: Graph,
    /// The same under the rules of the first release, once a function has a label.
    frozen: Option<Graph>,
}

impl Analyser {
    /// Reads the sources of the crate in `build` and of its path dependencies.
    #[must_use]
    pub fn new(build: Build) -> Self {
        Self {
            current: Graph::new(build, false),
            frozen: None,
        }
    }

    /// The version of a memoized function in this crate.
    pub fn function(&mut self, request: &Request) -> Analysis {
        self.try_function(request)
            .unwrap_or_else(|reason| Analysis::blind(request, reason))
    }

    /// The files that versions so far rest on and that the compiler does not read, if it was asked
    /// for a list of its inputs.
    ///
    /// The macro must have the compiler read them. Otherwise a cache of compilations would hand back
    /// a library with its old versions after a dependency's C code has changed.
    pub fn unlisted_inputs(&mut self) -> Vec<PathBuf> {
        let program = &self.current.program;
        let products = program.libraries.script_products.take().into_iter();
        products
            .filter(|_| program.build.only_lists_inputs)
            .collect()
    }

    fn try_function(&mut self, request: &Request) -> Result<Analysis, String> {
        let graph = &mut self.current;
        let function = graph.locate(request)?;
        if !graph.program.items[function.received[0]]
            .attributes
            .labelled
        {
            let (summary, behaviour) = graph.unlabelled(&function);
            return Ok(graph.finish(summary, behaviour, &function));
        }
        let behaviour = graph
            .traverse(&function, Goal::Execution)
            .behaviour(&function.compiled);
        let graph =
            (self.frozen).get_or_insert_with(|| Graph::new(graph.program.build.clone(), true));
        let function = graph.locate(request)?;
        let summary = graph.labelled(&function);
        Ok(graph.finish(summary, behaviour, &function))
    }
}

impl Graph {
    /// Reaches a function's code, and what its arguments can bring.
    fn traverse(&self, function: &Function, goal: Goal) -> Traversal<'_> {
        let mut traversal = Traversal::new(self, goal);
        for &id in function.sites.iter().chain(&function.compiled) {
            traversal.seed(id, Depth::Behaviour);
        }
        for &id in &function.compiled {
            match self.supplied_impls(id) {
                Some(impls) => impls
                    .into_iter()
                    .for_each(|id| traversal.seed(id, Depth::Behaviour)),
                None => (traversal.widening).absorb(
                    &self.supplied(function, "a trait object, a function pointer or a worker"),
                ),
            }
        }
        traversal.run();
        traversal
    }

    fn unlabelled(&self, function: &Function) -> (Summary, Behaviour) {
        let mut traversal = self.traverse(function, Goal::Version);
        let mut behaviour = traversal.behaviour(&function.compiled);
        if traversal.has_stopped {
            let all = self
                .traverse(function, Goal::Execution)
                .behaviour(&function.compiled);
            (behaviour.calls, behaviour.may_spawn) = (all.calls, all.may_spawn);
        }
        traversal.widen_for_state(&function.sites);
        let mut components = Vec::new();
        if function.sites.len() > 1 {
            let hashes = function
                .sites
                .iter()
                .map(|&site| self.program.own_hash(site));
            let order: Vec<u8> = hashes.flat_map(|hash| *hash.as_bytes()).collect();
            components.push(Component::new("the order of the macro calls", order));
        }
        (traversal.summary(components), behaviour)
    }

    fn labelled(&self, function: &Function) -> Summary {
        let mut traversal = Traversal::new(self, Goal::Label);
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
        traversal.summary(Vec::new())
    }

    /// How far to widen for code that the callers supply.
    fn supplied(&self, function: &Function, what: &str) -> Widening {
        let mut widening = Widening::default();
        if function.compiled.iter().any(|&id| self.program.is_open(id)) {
            widening.executable(format!("another crate may supply {what}"));
        }
        widening.whole_crate(format!("its callers supply {what}"));
        widening
    }

    fn finish(
        &mut self,
        mut summary: Summary,
        behaviour: Behaviour,
        function: &Function,
    ) -> Analysis {
        // One macro call can make two functions that nothing tells apart but their order.
        let issued = self.issued.entry(summary.digest()).or_default();
        *issued += 1;
        if *issued > 1 {
            summary.add(Component::new(
                "the order in a macro's output",
                issued.to_le_bytes(),
            ));
        }
        let is_generic = |&id: &ItemId| self.program.may_be_generic(id);
        if !function.compiled.iter().any(is_generic) {
            return Analysis {
                version: self.version(summary, behaviour),
                for_std_types: None,
            };
        }
        let unknown = Behaviour::unknown(behaviour.outside.clone());
        let narrow = self.version(summary.clone(), behaviour);
        if narrow.needs_executable {
            let version = Version {
                behaviour: unknown,
                ..narrow
            };
            return Analysis {
                version,
                for_std_types: None,
            };
        }
        summary
            .widening
            .absorb(&self.supplied(function, "its type parameters"));
        Analysis {
            version: self.version(summary, unknown),
            for_std_types: Some(narrow),
        }
    }

    pub(super) fn version(&self, mut summary: Summary, behaviour: Behaviour) -> Version {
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
            behaviour,
        }
    }
}
