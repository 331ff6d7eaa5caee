//! Turns what a traversal reached into the components of a version.

use std::path::Path;

use super::graph::Graph;
use super::layout::{Observed, push};
use super::summary::{Component, Summary, Widening};
use super::traversal::{Depth, Goal, Traversal};
use crate::build::{Library, LibraryId, Origin};
use crate::program::{Crate, CrateId, ItemKind, LOCAL_CRATE, Program};

impl Graph {
    /// Every item of the crate and of its path dependencies, and every library, as one line.
    pub(super) fn whole(&self) -> &Summary {
        self.whole.get_or_init(|| {
            let program = &self.program;
            let mut traversal = Traversal::new(self, Goal::Version);
            for krate in 0..program.crates.len() {
                traversal.reach_crate(krate);
            }
            for &(_, library) in &program.crates[LOCAL_CRATE].externs {
                traversal.reach_library(library);
            }
            traversal.run();
            traversal.widen_for_state(&[]);
            let mut unseen = Collector::new(program);
            unseen.add_unseen(LOCAL_CRATE);
            traversal.widening.absorb(&unseen.widening);
            let summary = traversal.summary(unseen.components);
            let component = Component::new("the rest of the crate", summary.digest().as_bytes());
            Summary::new(vec![&component], summary.widening)
        })
    }
}

impl Traversal<'_> {
    pub(super) fn summary(&self, components: Vec<Component>) -> Summary {
        let mut others = Collector::new(&self.graph.program);
        others.components = components;
        others.widening = self.widening.clone();
        others.add_compiler();
        others.add_crates(self, Collector::settings);
        (self.libraries.iter()).for_each(|&id| others.add_library(id, Collector::identity));
        self.summary_with(others)
    }

    /// The components of the items that were reached, and `others`.
    pub(super) fn summary_with(&self, others: Collector) -> Summary {
        let program = &self.graph.program;
        let mut components: Vec<&Component> = others.components.iter().collect();
        for &id in &self.reached {
            let references = self.graph.references(id);
            for component in &references.components {
                components.push(component);
            }
            // Any of it may be the caller.
            if self.reads_caller && program.items[id].kind != ItemKind::Import {
                components.push(
                    references
                        .position
                        .get_or_init(|| program.position_component(id)),
                );
            }
        }
        Summary::new(components, others.widening)
    }
}

/// The components that are not items.
pub(super) struct Collector<'a> {
    pub(super) program: &'a Program,
    pub(super) components: Vec<Component>,
    pub(super) widening: Widening,
}

impl<'a> Collector<'a> {
    pub(super) fn new(program: &'a Program) -> Self {
        Self {
            program,
            components: Vec::new(),
            widening: Widening::default(),
        }
    }

    fn add_compiler(&mut self) {
        let (program, build) = (self.program, &self.program.build);
        let release = Component::new("the version of cachey", env!("CARGO_PKG_VERSION"));
        self.components.push(release);
        self.components.push(Component::new(
            "the compiler or its settings",
            &build.compiler,
        ));
        let name = format!("{} {}", build.name, build.edition);
        self.components
            .push(Component::new("the crate's name or edition", name));
        // Without that time, a file that is saved during the build would go unnoticed.
        if build.out_dir.is_some()
            && !build.is_doctest()
            && program.crates[LOCAL_CRATE].started.is_none()
        {
            (self.widening)
                .executable("the layout of Cargo's build folder is not known".to_owned());
        }
    }

    /// The path dependencies that were entered, apart from their items.
    pub(super) fn add_crates(
        &mut self,
        traversal: &Traversal,
        settings: fn(&mut Self, &Crate, &Library) -> String,
    ) {
        let program = self.program;
        for (id, krate) in program.crates.iter().enumerate() {
            let Some(library) = krate
                .library
                .filter(|_| traversal.crates[id] != Depth::Unreached)
            else {
                continue;
            };
            let settings = match krate.cfg {
                // The package's own library is built like the crate being compiled.
                Some(_) => String::new(),
                None => settings(self, krate, &program.libraries.all[library]),
            };
            let content = format!(
                "{settings} {} {:?}",
                krate.manifest.edition, krate.manifest.renames
            );
            self.components.push(Component::new(
                format!("the dependency {}", krate.name),
                content,
            ));
            self.add_unseen(id);
        }
    }

    pub(super) fn settings(&mut self, krate: &Crate, library: &Library) -> String {
        let libraries = &self.program.libraries;
        // Its code names the dependencies that it uses, but not which version of two.
        let is_doubled = |name: &str| {
            let below = library.below.iter().map(|&id| &libraries.all[id]);
            library.is_macro
                || krate.manifest.renames.contains_key(name)
                || below.filter(|other| other.name == name).count() > 1
        };
        self.known(libraries.settings(library, &is_doubled))
    }

    pub(super) fn add_unseen(&mut self, id: CrateId) {
        let krate = &self.program.crates[id];
        let mut files = Vec::from_iter(&krate.unseen);
        files.sort();
        for (index, file) in files.into_iter().enumerate() {
            match self.program.read(id, file) {
                Ok(bytes) => {
                    let Component { label, hash, .. } = Component::of_file(file, &bytes);
                    self.components.push(Component::new(
                        label,
                        format!("{} {index} {hash:?}", krate.name),
                    ));
                }
                Err(reason) => self.widening.executable(reason),
            }
        }
    }

    pub(super) fn add_library(
        &mut self,
        id: LibraryId,
        identity: fn(&mut Self, &Library, &mut Vec<u8>),
    ) {
        let library = &self.program.libraries.all[id];
        let mut content = match library.origin {
            Origin::Editable if library.is_macro => self.macro_source(id),
            Origin::Editable => return,
            _ => Vec::new(),
        };
        identity(self, library, &mut content);
        self.components.push(Component::new(
            format!("the dependency {}", library.name),
            content,
        ));
    }

    /// All the code of a procedural macro in a path dependency.
    pub(super) fn macro_source(&self, library: LibraryId) -> Vec<u8> {
        let (program, mut content) = (self.program, Vec::new());
        for (id, file) in program.files.iter().enumerate() {
            if file.krate == program.crate_of[&library] {
                program.write_tokens(id, file.source.all(), Observed::default(), &mut content);
                push(&mut content, "");
            }
        }
        content
    }

    pub(super) fn identity(&mut self, library: &Library, content: &mut Vec<u8>) {
        if library.origin == Origin::Editable {
            return write_variables(library, content);
        }
        push(
            content,
            &self.known(self.program.libraries.identity(library)),
        );
    }

    pub(super) fn known(&mut self, identity: Result<blake3::Hash, String>) -> String {
        let text = identity.map(|hash| hash.to_string());
        text.map_err(|reason| self.widening.executable(reason))
            .unwrap_or_default()
    }
}

pub(super) fn write_variables(library: &Library, content: &mut Vec<u8>) {
    for (name, value) in &library.env {
        if !Path::new(value).is_absolute() {
            push(content, &format!("{name}={value}"));
        }
    }
}
