//! Works out the version of a memoized function.

use std::path::PathBuf;

use super::closure::ClosureAnalysis;
use super::function::Function;
use super::graph::Graph;
use super::handover::Handover;
use super::summary::{Component, Summary, Widening};
use super::traversal::{Depth, Goal, Traversal};
use crate::analysis::{Analysis, Behaviour, Label, Request, Version};
use crate::build::Build;
use crate::program::{ItemId, Rules};

/// A crate's sources, read once and then asked about each memoized function.
pub struct Analyser {
    current: Graph,
    /// The same under the rules of the first release, once a function has a label.
    first_release: Option<Graph>,
}

impl Analyser {
    /// Reads the sources of the crate in `build` and of its path dependencies.
    #[must_use]
    pub fn new(build: Build) -> Self {
        Self {
            current: Graph::new(build, Rules::CURRENT),
            first_release: None,
        }
    }

    /// The version of a memoized function in this crate.
    pub fn function(&mut self, request: &Request) -> Analysis {
        self.try_function(request)
            .unwrap_or_else(|reason| Analysis::blind(request, reason))
    }

    /// The version of a closure in this crate. The request's options are the names of its captures,
    /// and its one position is that of the closure's first token.
    pub fn closure(&mut self, request: &Request) -> ClosureAnalysis {
        (self.current.closure(request))
            .unwrap_or_else(|reason| ClosureAnalysis::blind(request, reason))
    }

    /// What a function that has no version hands to other threads, if that may read anything.
    pub fn handover(&mut self, request: &Request) -> Option<Handover> {
        let function = self.current.locate(request).ok()?;
        (self.current.traverse(&function, Goal::Execution)).handover(&function.compiled)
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
        if !graph.is_labelled(&function) {
            let (summary, behaviour) = graph.unlabelled(&function);
            return Ok(graph.finish(summary, behaviour, &function));
        }
        let behaviour = graph
            .traverse(&function, Goal::Execution)
            .behaviour(&function.compiled);
        let mut analysis = graph.finish(graph.labelled(&function), behaviour, &function);
        let load = || Graph::new(graph.program.build.clone(), Rules::FIRST_RELEASE);
        let earlier = (!graph.is_batched(&function))
            .then(|| {
                self.first_release
                    .get_or_insert_with(load)
                    .first_digest(request)
            })
            .flatten();
        for version in analysis
            .for_std_types
            .iter_mut()
            .chain([&mut analysis.version])
        {
            version.label = Some(Label {
                earlier_digest: earlier.filter(|_| !version.needs_executable),
            });
        }
        Ok(analysis)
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
        traversal.reads_caller |= traversal.tells_a_library_its_line();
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

    /// How far to widen for code that the callers supply.
    pub(super) fn supplied(&self, function: &Function, what: &str) -> Widening {
        let mut widening = Widening::default();
        if function.compiled.iter().any(|&id| self.program.is_open(id)) {
            widening.executable(format!("another crate may supply {what}"));
        }
        widening.whole_crate(format!("its callers supply {what}"));
        widening
    }

    fn is_labelled(&self, function: &Function) -> bool {
        self.program.items[function.received[0]].attributes.labelled
    }

    /// One macro call can make two functions that nothing tells apart but their order.
    pub(super) fn tell_from_twins(&mut self, summary: &mut Summary) {
        let issued = self.issued.entry(summary.digest()).or_default();
        *issued += 1;
        if *issued > 1 {
            let order = Component::new("the order in a macro's output", issued.to_le_bytes());
            summary.add(order);
        }
    }

    fn finish(
        &mut self,
        mut summary: Summary,
        behaviour: Behaviour,
        function: &Function,
    ) -> Analysis {
        self.tell_from_twins(&mut summary);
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
        if self.is_labelled(function) {
            summary.absorb(&self.labelled_for_any_types(function));
        } else {
            (summary.widening).absorb(&self.supplied(function, "its type parameters"));
        }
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
            label: None,
            behaviour,
        }
    }
}
